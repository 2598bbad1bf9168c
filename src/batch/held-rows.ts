import type { Row } from '../schema/datum.ts';
import { isPlain } from './set-value.ts';

/** From about this many keys, V8 stores an object as a hash table, which takes some 50 bytes for each. */
const WIDE_ROW_KEYS = 128;

/** What a key of a wide row counts for, besides its value. */
const KEY_BYTES = 8;

interface HeldRow {
  /** The row itself, or its values if it has `names`. */
  readonly contents: unknown;
  readonly names?: readonly string[];
  readonly number: number;
}

/** The rows of a stream that wait while their types are inferred. Wide rows are held as arrays of their values. */
export class HeldRows {
  /** The size of the keys of wide rows. */
  keyBytes = 0;
  readonly #rows: HeldRow[] = [];

  get length(): number {
    return this.#rows.length;
  }

  add(row: unknown, number: number): void {
    const names = isPlain(row) ? Object.keys(row) : [];
    if (names.length < WIDE_ROW_KEYS) {
      this.#rows.push({ contents: row, number });
      return;
    }

    const last = this.#rows.at(-1)?.names;
    const isSame = last?.length === names.length && names.every((name, index) => name === last[index]);
    this.#rows.push({ contents: Object.values(row as Row), names: isSame ? last : names, number });
    this.keyBytes += names.length * KEY_BYTES;
  }

  /** Gives each row once, in order, and lets go of it. */
  *drain(): Generator<{ row: unknown; number: number }> {
    const rows = this.#rows.splice(0).reverse();
    for (let held = rows.pop(); held; held = rows.pop()) {
      const { contents, names, number } = held;
      const row = names
        ? Object.fromEntries(names.map((name, index) => [name, (contents as unknown[])[index]]))
        : contents;
      yield { row, number };
    }
  }
}
