import { Presets, SingleBar } from 'cli-progress';
import { type Location, listAll } from '../core/location.ts';
import type { Storage } from '../core/storage.ts';
import type { Progress } from '../operations/options.ts';
import { counted } from './output.ts';

/** Shows on a terminal how much of the input has been read. Standard input has no size, so it gets only counts. */
export class ProgressBar {
  #bar: SingleBar | undefined;
  #size = 0;
  #read = 0;

  /** Returns the same location, with a storage that counts the bytes read. */
  async watch(input: Location): Promise<Location> {
    const entry = await input.storage.stat(input.path);
    const files = entry?.isFolder ? await listAll(input, { recursive: true }) : [entry];
    this.#size = files.reduce((size, file) => size + (file?.size ?? 0), 0);
    return { ...input, storage: this.#countingReads(input.storage) };
  }

  update({ phase, rows, files }: Progress): void {
    const status = `${phase}, ${counted(rows, 'row')}, ${counted(files, 'file')}`;
    this.#bar ??= this.#start(status);
    // The input is read again if its inferred types prove wrong, so the count wraps around.
    const fraction = phase === 'reading' ? (this.#read % (this.#size + 1)) / (this.#size + 1) : 1;
    this.#bar.update(fraction, { status });
  }

  stop(): void {
    this.#bar?.stop();
  }

  #start(status: string): SingleBar {
    const format = this.#size > 0 ? '{bar} {percentage}% {status}' : '{status}';
    const options = { format, barsize: 24, clearOnComplete: true, linewrap: true };
    const bar = new SingleBar(options, Presets.shades_classic);
    bar.start(1, 0, { status });
    return bar;
  }

  #countingReads(storage: Storage): Storage {
    const count = (bytes: number): void => {
      this.#read += bytes;
    };
    async function* read(...args: Parameters<Storage['read']>): AsyncIterable<Uint8Array> {
      for await (const chunk of storage.read(...args)) {
        count(chunk.length);
        yield chunk;
      }
    }
    return new Proxy(storage, {
      get(target, name) {
        const member = name === 'read' ? read : Reflect.get(target, name);
        return typeof member === 'function' ? member.bind(target) : member;
      },
    });
  }
}
