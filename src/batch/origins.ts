// Which file each row came from, also after the rows have been objects outside any batch.

import { type Batch, type Lacks, type Position, reshape } from './batch.ts';
import type { ScanRequest } from './source.ts';

/** Consecutive rows of one file, or of none. */
interface FileRun {
  readonly file: string | undefined;
  readonly lacks: Lacks | undefined;
  readonly rows: number;
}

export function fileOf({ url, origin }: Position): string | undefined {
  return url ?? origin;
}

/** A file's rows come together, so a range whose ends are of one file needs no look at the rows between. */
export function fileRuns(batch: Batch, start = 0, end = batch.length): FileRun[] {
  if (start === end) return [];
  const [first, last] = [batch.positionOf(start), batch.positionOf(end - 1)];
  const file = fileOf(first);
  if (file === fileOf(last) && first.lacks === last.lacks)
    return [{ file, lacks: first.lacks, rows: end - start }];
  const middle = (start + end) >> 1;
  return [...fileRuns(batch, start, middle), ...fileRuns(batch, middle, end)];
}

/** Gives a function that replaces `Position.lacks` in a batch. Rows that shared one still do. */
export function lacksReplacer(
  replace: (given: Lacks | undefined) => Lacks | undefined,
): (batch: Batch) => Batch {
  const replaced = new Map<Lacks | undefined, Lacks | undefined>();
  function relabel(position: Position): Position {
    if (!replaced.has(position.lacks)) replaced.set(position.lacks, replace(position.lacks));
    return { ...position, lacks: replaced.get(position.lacks) };
  }
  return (batch) => reshape(batch, { positionOf: (row) => relabel(batch.positionOf(row)) });
}

/** For a step that makes one row of each row that it is given, and numbers its results from 1. */
export class FileOrigins {
  readonly #starts: (Omit<FileRun, 'rows'> & { readonly number: number })[] = [];
  #nextNumber = 1;

  /** Call it with each batch of the input, before its rows are used. */
  remember(batch: Batch): void {
    for (const { file, lacks, rows } of fileRuns(batch)) {
      const last = this.#starts.at(-1);
      if (file !== last?.file || lacks !== last?.lacks)
        this.#starts.push({ file, lacks, number: this.#nextNumber });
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
    const start = this.#starts.findLast(({ number }) => number <= position.number);
    return start ? { ...position, origin: start.file, lacks: start.lacks } : position;
  }
}
