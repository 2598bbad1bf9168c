// Which file each row came from, also after the rows have been objects outside any batch.

import { type Batch, type Position, reshape } from './batch.ts';
import type { ScanRequest } from './source.ts';

/** Consecutive rows of one file, or of none. */
interface FileRun {
  readonly file: string | undefined;
  readonly rows: number;
}

export function fileOf({ url, origin }: Position): string | undefined {
  return url ?? origin;
}

/** A file's rows come together, so a range whose ends are of one file needs no look at the rows between. */
export function fileRuns(batch: Batch, start = 0, end = batch.length): FileRun[] {
  if (start === end) return [];
  const file = fileOf(batch.positionOf(start));
  if (file === fileOf(batch.positionOf(end - 1))) return [{ file, rows: end - start }];
  const middle = (start + end) >> 1;
  return [...fileRuns(batch, start, middle), ...fileRuns(batch, middle, end)];
}

/** For a step that makes one row of each row that it is given, and numbers its results from 1. */
export class FileOrigins {
  readonly #starts: { readonly file: string | undefined; readonly number: number }[] = [];
  #nextNumber = 1;

  /** Call it with each batch of the input, before its rows are used. */
  remember(batch: Batch): void {
    for (const { file, rows } of fileRuns(batch)) {
      if (file !== this.#starts.at(-1)?.file) this.#starts.push({ file, number: this.#nextNumber });
      this.#nextNumber += rows;
    }
  }

  label(batch: Batch): Batch {
    if (this.#starts.length === 0) return batch;
    return reshape(batch, { positionOf: (row) => this.#withOrigin(batch.positionOf(row)) });
  }

  labelRejections(request: ScanRequest): ScanRequest {
    const { reject } = request;
    if (!reject) return request;
    return {
      ...request,
      reject: (rejection) => reject({ ...rejection, position: this.#withOrigin(rejection.position) }),
    };
  }

  /** Rows are asked about soon after they were read, so the search from the end is short. */
  #withOrigin(position: Position): Position {
    const origin = this.#starts.findLast(({ number }) => number <= position.number)?.file;
    return origin === undefined ? position : { ...position, origin };
  }
}
