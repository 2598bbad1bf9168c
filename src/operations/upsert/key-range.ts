import type { Column } from '../../batch/column.ts';
import { appendOrdered } from '../../batch/ordered-bytes.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import type { Where, WhereValue } from '../../filter/where.ts';
import { KeyTable } from '../../partition/key-table.ts';
import { toText } from '../../schema/text.ts';

/** Up to this many values are listed. For more, only the least and the greatest are kept. */
const MAX_LISTED = 1000;
const MAX_LISTED_BYTES = 256;

interface Extreme {
  readonly ordered: ByteBuffer;
  value?: WhereValue;
}

/** A condition that all of the source's values in one key column pass, by which files and row groups are skipped. */
export class KeyRange {
  readonly #seen = new KeyTable();
  #listed: WhereValue[] | undefined = [];
  readonly #least: Extreme = { ordered: new ByteBuffer() };
  readonly #greatest: Extreme = { ordered: new ByteBuffer() };
  readonly #value = new ByteBuffer();

  get condition(): Where[string] {
    return this.#listed ?? { gte: this.#least.value, lte: this.#greatest.value };
  }

  /** The column holds no null. */
  add(column: Column, length: number): void {
    const value = this.#value;
    let leastRow = -1;
    let greatestRow = -1;
    for (let row = 0; row < length; row++) {
      value.length = 0;
      appendOrdered(value, column, row);
      const isFirst = row === 0 && this.#least.value === undefined;
      if (extend(this.#least, value, -1, isFirst)) leastRow = row;
      if (extend(this.#greatest, value, 1, isFirst)) greatestRow = row;
      if (this.#listed) this.#list(this.#listed, column, row);
    }
    if (leastRow >= 0) this.#least.value = whereValue(column, leastRow);
    if (greatestRow >= 0) this.#greatest.value = whereValue(column, greatestRow);
  }

  #list(listed: WhereValue[], column: Column, row: number): void {
    const { length } = this.#value;
    this.#seen.addBytes(this.#value, 0, length);
    if (this.#seen.finish() < listed.length) return;
    if (listed.length < MAX_LISTED && length <= MAX_LISTED_BYTES) listed.push(whereValue(column, row));
    else this.#listed = undefined;
  }
}

/** Makes `value` the extreme if it lies further to that side, and says whether it did. */
function extend({ ordered }: Extreme, value: ByteBuffer, side: 1 | -1, isFirst: boolean): boolean {
  if (!isFirst && side * value.compareSlice(0, value.length, ordered, 0, ordered.length) <= 0) return false;
  ordered.length = 0;
  ordered.appendSlice(value, 0, value.length);
  return true;
}

/** A value is given as text, since a `Date` would lose a timestamp's microseconds. */
function whereValue(column: Column, row: number): WhereValue {
  const datum = column.get(row) ?? '';
  return datum instanceof Uint8Array ? Uint8Array.from(datum) : toText(column.type, datum);
}
