// Where each row came from, also after the rows have been objects outside any batch.

import { type Batch, type Position, type RowChange, reshape } from './batch.ts';
import type { Rejection } from './source.ts';

/** Consecutive rows that have the same file and the same change. Either may be absent. */
interface FileRun {
  readonly file: string | undefined;
  readonly change: RowChange | undefined;
  readonly rows: number;
}

/** Stands for the URL of bytes that were given directly, and are no file. */
export const INPUT_NAME = 'the input';

export function fileOf({ url, origin }: Position): string | undefined {
  return url ?? origin;
}

/** Finds the runs by bisection. A file's rows are adjacent, so if a range's two ends match, so do the rows between. */
export function fileRuns(batch: Batch, start = 0, end = batch.length): FileRun[] {
  if (start === end) return [];
  const [first, last] = [batch.positionOf(start), batch.positionOf(end - 1)];
  const [file, change] = [fileOf(first), first.change];
  if (file === fileOf(last) && change === last.change) return [{ file, change, rows: end - start }];
  const middle = (start + end) >> 1;
  return [...fileRuns(batch, start, middle), ...fileRuns(batch, middle, end)];
}

/** The `change` of each row's position. */
export function changesOf(batch: Batch): (RowChange | undefined)[] {
  return fileRuns(batch).flatMap(({ change, rows }) => new Array<RowChange | undefined>(rows).fill(change));
}

/** What is kept of a batch of input, whose memory is reused before all of its results have been loaded. */
interface Input extends Pick<Batch, 'length' | 'tasks' | 'positionOf' | 'recordOf'> {
  /** The number that the result of its first row will have. */
  readonly firstNumber: number;
  /** For each column that some row lacks, 1 for the rows that do. */
  readonly missing: ReadonlyMap<string, Uint8Array>;
}

/**
 * Serves a step that passes each row to a user's function, and loads the results as rows numbered from 1. It gives each
 * result the file and DataFrame partition of its input. The function sees a missing cell as null, so a null that it
 * returns in that place is missing too.
 */
export class RowOrigins {
  readonly #step: 'map' | 'validate';
  readonly #inputs: Input[] = [];
  #nextNumber = 1;
  #lastNumberUsed = 0;

  /** A validated row also keeps its position and text. The result of `map` is a new row, which has neither. */
  constructor(step: 'map' | 'validate') {
    this.#step = step;
  }

  /** Call it with each batch of the input, before its rows are used. */
  remember(batch: Batch): void {
    const { length, tasks } = batch;
    if (length === 0) return;
    const firstNumber = this.#nextNumber;
    const places = this.#step === 'map' ? copyFiles(batch, firstNumber) : copyPositions(batch);
    const missing = missingByName(batch);
    this.#inputs.push({ ...places, firstNumber, length, tasks: tasks?.slice(0, length), missing });
    this.#nextNumber += length;
  }

  trace(rejection: Rejection): Rejection {
    const { number } = rejection.position;
    const { firstNumber, positionOf, recordOf } = inputOf(this.#inputs, number);
    this.#lastNumberUsed = number;
    const row = number - firstNumber;
    return { ...rejection, position: positionOf(row), record: recordOf?.(row) ?? rejection.record };
  }

  /** Call it with each batch of results. It forgets the inputs that no later result can have. */
  label(batch: Batch): Batch {
    const numberOf = (row: number): number => batch.positionOf(row).number;
    if (batch.length > 0) this.#lastNumberUsed = Math.max(this.#lastNumberUsed, numberOf(batch.length - 1));
    const inputs = this.#inputs.filter(({ firstNumber }) => firstNumber <= this.#lastNumberUsed);
    this.#inputs.splice(0, inputs.length - 1);

    function locate(row: number): [Input, number] {
      const number = numberOf(row);
      const input = inputOf(inputs, number);
      return [input, number - input.firstNumber];
    }

    const tasks = inputs.some((input) => input.tasks) ? new Int32Array(batch.length) : undefined;
    if (tasks || inputs.some(({ missing }) => missing.size > 0)) {
      const columns = new Map(batch.schema.map(({ name }, index) => [name, batch.columns[index]]));
      for (let row = 0; row < batch.length; row++) {
        const [input, at] = locate(row);
        if (tasks) tasks[row] = input.tasks?.[at] ?? 0;
        for (const [name, flags] of input.missing) {
          const column = flags[at] === 1 ? columns.get(name) : undefined;
          if (column?.nulls[row] === 1) column.setMissing(row);
        }
      }
    }

    return reshape(batch, {
      tasks,
      positionOf(row) {
        const [input, at] = locate(row);
        return input.positionOf(at);
      },
      recordOf(row) {
        const [input, at] = locate(row);
        return input.recordOf?.(at);
      },
    });
  }
}

/** The input of the result with this number, by binary search. */
function inputOf(inputs: readonly Input[], number: number): Input {
  let low = 0;
  let high = inputs.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (inputs[middle].firstNumber <= number) low = middle;
    else high = middle - 1;
  }
  return inputs[low];
}

function copyPositions(batch: Batch): Pick<Batch, 'positionOf' | 'recordOf'> {
  const positions = Array.from({ length: batch.length }, (_, row) => batch.positionOf(row));
  const records = positions.map((_, row) => batch.recordOf?.(row));
  return { positionOf: (row) => positions[row], recordOf: (row) => records[row] };
}

function copyFiles(batch: Batch, firstNumber: number): Pick<Batch, 'positionOf'> {
  const runs = fileRuns(batch);
  function positionOf(row: number): Position {
    let at = 0;
    for (let end = runs[0].rows; end <= row; end += runs[at].rows) at++;
    return { unit: 'row', number: firstNumber + row, origin: runs[at].file, change: runs[at].change };
  }
  return { positionOf };
}

function missingByName({ schema, columns, length }: Batch): Map<string, Uint8Array> {
  const missing = new Map<string, Uint8Array>();
  for (const [index, { name }] of schema.entries()) {
    const flags = columns[index].missing?.subarray(0, length);
    if (flags?.includes(1)) missing.set(name, flags.slice());
  }
  return missing;
}
