import type { StagedFile, TempFile } from '../core/storage.ts';
import type { FileEncoder } from '../formats/format.ts';
import type { Block } from './backlog.ts';

export interface FileLimits {
  readonly maxRecordsPerFile: number;
  readonly maxFileSize: number;
}

export interface StagedPart extends StagedFile {
  readonly rows: number;
}

/** A file this close to `maxFileSize` is full: what is left is for its footer, and not worth a row group. */
const NEARLY_FULL = 0.95;

/** One data file on its way to the store. */
export class PartFile {
  readonly #encoder: FileEncoder;
  readonly #temp: TempFile;
  readonly #limits: FileLimits;
  #encodedBytes = 0;
  rows = 0;
  size = 0;

  constructor(encoder: FileEncoder, temp: TempFile, limits: FileLimits) {
    this.#encoder = encoder;
    this.#temp = temp;
    this.#limits = limits;
  }

  /** The file's bytes for each byte of encoded rows, so far. */
  get ratio(): number {
    return this.rows === 0 ? 1 : this.size / this.#encodedBytes;
  }

  get isFull(): boolean {
    return this.rows >= this.#limits.maxRecordsPerFile || this.size >= this.#limits.maxFileSize * NEARLY_FULL;
  }

  /** How many more encoded rows are safe to add. It errs low, the more so while nothing has been measured. */
  room(): { rows: number; bytes: number } {
    const caution = this.rows === 0 ? 0.5 : 0.9;
    return {
      rows: this.#limits.maxRecordsPerFile - this.rows,
      bytes: Math.floor(((this.#limits.maxFileSize - this.size) / this.ratio) * caution),
    };
  }

  async write({ bytes, rows }: Block): Promise<void> {
    await this.#send(await this.#encoder.write(bytes, rows));
    this.rows += rows;
    this.#encodedBytes += bytes.length;
  }

  async close(): Promise<StagedPart> {
    await this.#send(await this.#encoder.end());
    return { ...(await this.#temp.close()), rows: this.rows };
  }

  abort(): Promise<void> {
    return this.#temp.abort();
  }

  async #send(chunks: readonly Uint8Array[]): Promise<void> {
    for (const chunk of chunks) {
      await this.#temp.write(chunk);
      this.size += chunk.length;
    }
  }
}

/** For a dry run: measures a file and stores nothing. */
export function notionalFile(temp: string, target: string): TempFile {
  let size = 0;
  return {
    async write(chunk) {
      size += chunk.length;
    },
    close: async () => ({ temp, target, size }),
    abort: async () => undefined,
  };
}
