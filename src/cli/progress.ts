import { Presets, SingleBar } from 'cli-progress';
import { printable } from '../api/frame/printable.ts';
import type { CopyProgress } from '../connectors/postgres/index.ts';
import { counted } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import type { Storage } from '../core/storage.ts';
import type { Progress } from '../operations/options.ts';

const BAR_OPTIONS = { barsize: 24, clearOnComplete: true, linewrap: true };

/** Shows on a terminal how much of the input has been read. */
export class ProgressBar {
  /** In bytes. If it is 0, as for standard input, only the counts of rows and files are shown. */
  inputSize = 0;
  #bar: SingleBar | undefined;
  #read = 0;

  /** Returns the same location, with a storage that counts the bytes read. */
  watch(input: Location): Location {
    return { ...input, storage: this.#countingReads(input.storage) };
  }

  update({ phase, rows, files }: Progress): void {
    const status = `${phase}, ${counted(rows, 'row')}, ${counted(files, 'file')}`;
    this.#bar ??= this.#start(status);
    // The input is read again if its inferred types prove wrong, so the count wraps around.
    const fraction = phase === 'reading' ? (this.#read % (this.inputSize + 1)) / (this.inputSize + 1) : 1;
    this.#bar.update(fraction, { status });
  }

  stop(): void {
    this.#bar?.stop();
  }

  #start(status: string): SingleBar {
    const format = this.inputSize > 0 ? '{bar} {percentage}% {status}' : '{status}';
    const bar = new SingleBar({ ...BAR_OPTIONS, format }, Presets.shades_classic);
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

/** Shows how far the copy of a table has come: as a bar on a terminal, and as a line now and then in a log. */
export class CopyBar {
  #bar: SingleBar | undefined;

  update({ table, rows, estimatedRows }: CopyProgress): void {
    const status = `${printable(table)}: copying, ${counted(rows, 'row')}`;
    const fraction = Math.min(1, rows / estimatedRows || 0);
    if (!this.#bar) {
      const format = estimatedRows > 0 ? '{bar} {percentage}% {status}' : '{status}';
      const inLog = { noTTYOutput: true, notTTYSchedule: 10_000 };
      this.#bar = new SingleBar({ ...BAR_OPTIONS, ...inLog, format }, Presets.shades_classic);
      this.#bar.start(1, fraction, { status });
    }
    this.#bar.update(fraction, { status });
  }

  stop(): void {
    this.#bar?.stop();
    this.#bar = undefined;
  }
}
