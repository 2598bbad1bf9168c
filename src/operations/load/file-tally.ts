import type { Batch, Position } from '../../batch/batch.ts';
import { fileOf, fileRuns } from '../../batch/origins.ts';
import type { BatchSource, Rejection } from '../../batch/source.ts';
import type { OpenDeadLetters } from '../../writer/dead-letters.ts';
import { type Place, withLetterIds } from '../../writer/letter-ids.ts';

/** Counts each file's rows in a job with dead letters, to find the files of which no row landed, and to place its letters. */
export class FileTally {
  /** The rows that the source gave or rejected, by their file's URL. `undefined` stands for an unknown file. */
  readonly #read = new Map<string | undefined, number>();
  readonly #rejected = new Map<string | undefined, number>();
  /** The number of each file's first row. */
  readonly #first = new Map<string | undefined, number>();

  /** If a row of unknown origin landed, it may be this file's, and loading the file again could double it. */
  isAllRejected(url: string): boolean {
    return this.#rejected.has(url) && this.#landed(url) === 0 && this.#landed(undefined) === 0;
  }

  watchSource(source: BatchSource): BatchSource {
    return {
      scan: async (request) => {
        this.#read.clear();
        this.#rejected.clear();
        this.#first.clear();
        const reject = (rejection: Rejection): void => {
          this.#addRead(rejection.position, 1);
          request.reject?.(rejection);
        };
        const scan = await source.scan({ ...request, reject: request.reject && reject });
        return { ...scan, batches: this.#counted(scan.batches) };
      },
      close: () => source.close(),
    };
  }

  /** Rows are also rejected after the source has given them, and only the dead letters see them all. */
  watchDeadLetters(open: OpenDeadLetters): OpenDeadLetters {
    const identifying = withLetterIds(open, (position) => this.#placeOf(position));
    return (job) => {
      const letters = identifying(job);
      return {
        write: (rows, rejections) => {
          for (const { position } of rejections) add(this.#rejected, fileOf(position), 1);
          return letters.write(rows, rejections);
        },
        commit: () => letters.commit(),
        abort: () => letters.abort(),
      };
    };
  }

  /** The results of `map` are numbered through all files, and another run may have other files before this one. */
  #placeOf(position: Position): Place {
    const file = fileOf(position);
    const first = position.url === undefined ? (this.#first.get(file) ?? 0) : 0;
    // A row of no known file must not be taken for one of another run.
    const row = file === undefined ? crypto.randomUUID() : undefined;
    return { source: ['file', file], offset: position.number - first, row };
  }

  #addRead(first: Position, rows: number): void {
    const file = fileOf(first);
    add(this.#read, file, rows);
    this.#first.set(file, Math.min(first.number, this.#first.get(file) ?? first.number));
  }

  #landed(url: string | undefined): number {
    return (this.#read.get(url) ?? 0) - (this.#rejected.get(url) ?? 0);
  }

  async *#counted(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
    for await (const batch of batches) {
      let start = 0;
      for (const { rows } of fileRuns(batch)) {
        this.#addRead(batch.positionOf(start), rows);
        start += rows;
      }
      yield batch;
    }
  }
}

function add(counts: Map<string | undefined, number>, file: string | undefined, rows: number): void {
  counts.set(file, (counts.get(file) ?? 0) + rows);
}
