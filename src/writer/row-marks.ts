import { type Bitset, hasBit, type RowSet, setBit } from '../files/row-set.ts';
import { SpillLists } from './spill.ts';

/**
 * Remembers which rows a job has picked, such as those to delete, and spills them past its memory. A *place* is the
 * caller's number for a file or another list of rows. Rows may be marked in any order, but each only once.
 */
export class RowMarks {
  total = 0;
  readonly #lists: SpillLists;
  readonly #counts: number[] = [];

  constructor(maxMemory: number) {
    this.#lists = new SpillLists({ maxMemory });
  }

  mark(place: number, row: number): void {
    const list = this.#lists.extend(place, 4);
    list.view.setUint32(list.length, row, true);
    list.length += 4;
    while (this.#counts.length <= place) this.#counts.push(0);
    this.#counts[place]++;
    this.total++;
  }

  /** The places that have a mark. */
  get places(): number[] {
    return [...this.#counts.keys()].filter((place) => this.#counts[place] > 0);
  }

  /** The marked rows of a place. The set can be loaded until `clear` is called. */
  rowsIn(place: number): RowSet {
    return { count: this.#counts[place] ?? 0, load: async () => this.#bitsOf(place) };
  }

  /** Returns a function that tells whether a row of this place is marked. The function holds a bit for each row. */
  testFor(place: number): (row: number) => boolean {
    const bits = this.#bitsOf(place);
    return (row) => hasBit(bits, row);
  }

  #bitsOf(place: number): Bitset {
    let bits = new Uint8Array(256);
    for (const { view, length } of this.#lists.read(place)) {
      for (let at = 0; at < length; at += 4) {
        const row = view.getUint32(at, true);
        if (row >>> 3 >= bits.length) {
          const grown = new Uint8Array(2 * (row >>> 3));
          grown.set(bits);
          bits = grown;
        }
        setBit(bits, row);
      }
    }
    return bits;
  }

  spillIfFull(): Promise<void> {
    return this.#lists.spillIfFull();
  }

  clear(): Promise<void> {
    return this.#lists.clear();
  }
}
