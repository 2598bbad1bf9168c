import { Presets, SingleBar } from 'cli-progress';
import { printable } from '../api/frame/printable.ts';
import type { CopyProgress } from '../connectors/postgres/index.ts';
import { counted } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import type { Storage } from '../core/storage.ts';
import type { Progress } from '../operations/options.ts';
import { tell } from './output.ts';

const BAR_OPTIONS = { barsize: 24, clearOnComplete: true, linewrap: true };

/** The least time between two lines about one copy, in milliseconds. */
const LOG_INTERVAL = 10_000;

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

/** Shows on a terminal how far the copy of a table has come. */
export class CopyBar {
  #bar: SingleBar | undefined;

  update(progress: CopyProgress): void {
    const { rows, estimatedRows } = progress;
    const status = copyStatus(progress);
    const fraction = Math.min(1, rows / estimatedRows || 0);
    if (!this.#bar) {
      const format = estimatedRows > 0 ? '{bar} {percentage}% {status}' : '{status}';
      this.#bar = new SingleBar({ ...BAR_OPTIONS, format }, Presets.shades_classic);
      this.#bar.start(1, fraction, { status });
    }
    this.#bar.update(fraction, { status });
  }

  stop(): void {
    this.#bar?.stop();
    this.#bar = undefined;
  }
}

/** Takes the place of `CopyBar` in a log, with a line now and then. */
export class CopyLog {
  #nextLineAt = 0;

  update(progress: CopyProgress): void {
    if (Date.now() < this.#nextLineAt) return;
    this.#nextLineAt = Date.now() + LOG_INTERVAL;
    tell(copyStatus(progress));
  }

  stop(): void {
    this.#nextLineAt = 0;
  }
}

function copyStatus({ table, rows }: CopyProgress): string {
  return `${printable(table)}: copying, ${counted(rows, 'row')}`;
}
