import { isObject } from '../core/options.ts';
import type { OffsetOptions } from '../operations/options.ts';
import { copyValue, type ExpectedType } from '../schema/copy-value.ts';
import { noteOnCopy, OFFSET, STREAM } from './row-offset.ts';

/** Copies rows as they are pushed, since their owner may change them before a job reads them. */
export class RowCopier {
  rowType: ExpectedType = 'pending';
  readonly #offsets: OffsetOptions | undefined;

  constructor(offsets: OffsetOptions | undefined) {
    this.#offsets = offsets;
  }

  /** Copies a row or an array of rows. It never throws: an error is thrown where the job reads the copy. */
  copy(chunk: unknown): unknown {
    return Array.isArray(chunk) ? Array.from(chunk, (row) => this.#copyRow(row)) : this.#copyRow(chunk);
  }

  #copyRow(row: unknown): unknown {
    try {
      const copy = copyValue(row, this.rowType);
      if (this.#offsets && isObject(copy) && copy !== row) noteOnCopy(this.#offsets, row, copy);
      return copy;
    } catch (error) {
      return throwingRow(error);
    }
  }
}

function throwingRow(error: unknown): object {
  const property: PropertyDescriptor = {
    enumerable: true,
    get() {
      throw error;
    },
  };
  return Object.defineProperties({}, { error: property, [STREAM]: property, [OFFSET]: property });
}
