import { ignore } from '../core/async.ts';
import { MIB } from '../core/units.ts';
import type { InputFile, Prefetcher } from '../formats/format.ts';
import { fileInMemory } from './open-file.ts';

export const MAX_BYTES_AHEAD = 16 * MIB;
const MAX_FILES_AHEAD = 32;

/** The window starts small and grows with what has been read, so that a reader of the first rows fetches little. */
const FIRST_BYTES_AHEAD = MIB;

/** No file takes more than this fraction of the full window, so that several are always being fetched. */
const FILE_PART = 1 / 4;

/** Fetches a file whole if it fits. A larger one streams when its turn comes. */
const WHOLE_FILES: Prefetcher = {
  bytesFor: ({ size }, maxBytes) => (size <= maxBytes ? size : 0),

  async fetch(file, maxBytes, signal) {
    if (file.size > maxBytes) return file;
    const chunks: Uint8Array[] = [];
    for await (const chunk of file.read()) {
      signal.throwIfAborted();
      chunks.push(chunk);
    }
    return fileInMemory(file.url, chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
  },
};

interface Fetch {
  readonly bytes: number;
  readonly file: Promise<InputFile>;
}

/** Fetches the next files while one is read. The files must be read one after another. */
export class ReadAhead {
  /** The files to read. A failure to fetch one is reported when that one is read. */
  readonly inputs: InputFile[];
  readonly #files: readonly InputFile[];
  readonly #prefetcher: Prefetcher;
  readonly #maxBytes: number;
  readonly #closer = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  /** The fetches of the current file and of those after it, by index. */
  #window = new Map<number, Fetch>();
  #current = -1;
  #windowBytes = FIRST_BYTES_AHEAD;

  constructor(files: readonly InputFile[], prefetcher = WHOLE_FILES, maxBytes = MAX_BYTES_AHEAD) {
    this.#files = files;
    this.#prefetcher = prefetcher;
    this.#maxBytes = maxBytes;
    const open = (index: number): Promise<InputFile> => this.#open(index);
    this.inputs = files.map((file, index) => ({
      ...file,
      async *read(range) {
        yield* (await open(index)).read(range);
      },
    }));
  }

  /** Starts no more requests, and waits for those in flight. After it, `inputs` read straight from the store. */
  async close(): Promise<void> {
    this.#closer.abort();
    this.#window.clear();
    await Promise.all(this.#running);
  }

  async #open(index: number): Promise<InputFile> {
    if (this.#closer.signal.aborted) return this.#files[index];
    if (index !== this.#current) this.#moveTo(index);
    return (this.#window.get(index) as Fetch).file;
  }

  #moveTo(first: number): void {
    const previous = this.#files[this.#current];
    this.#windowBytes = Math.min(this.#maxBytes, this.#windowBytes + 2 * (previous?.size ?? 0));
    const fileBytes = Math.min(this.#windowBytes, this.#maxBytes * FILE_PART);
    const last = Math.min(this.#files.length - 1, first + Math.min(MAX_FILES_AHEAD, 2 * (first + 1)));

    const window = new Map<number, Fetch>();
    let total = 0;
    for (let index = first; index <= last; index++) {
      const begun = this.#window.get(index);
      const bytes = begun?.bytes ?? this.#prefetcher.bytesFor(this.#files[index], fileBytes);
      total += bytes;
      if (index > first && !begun && total > this.#windowBytes) break;
      window.set(index, begun ?? { bytes, file: this.#fetch(this.#files[index], fileBytes) });
    }
    this.#window = window;
    this.#current = first;
  }

  #fetch(file: InputFile, maxBytes: number): Promise<InputFile> {
    const fetched = this.#prefetcher.fetch(file, maxBytes, this.#closer.signal);
    const ended = fetched.then(ignore, ignore).finally(() => this.#running.delete(ended));
    this.#running.add(ended);
    return fetched;
  }
}
