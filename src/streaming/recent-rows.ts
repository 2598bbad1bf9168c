import type { Place } from '../writer/letter-ids.ts';

/** A row is nearly always rejected within its batch or the sample for its types, which are much smaller than this. */
const CAPACITY = 1 << 16;

/** The streams and offsets of a job's latest rows, by their numbers in its source, for the ids of their dead letters. */
export class RecentRows {
  readonly #numbers = new Float64Array(CAPACITY);
  readonly #streams = new Array<string>(CAPACITY);
  readonly #offsets = new BigInt64Array(CAPACITY);
  readonly #indexes = new Uint32Array(CAPACITY);

  /** `index` counts the earlier rows that have the same offset. */
  add(number: number, stream: string, offset: bigint, index: number): void {
    const slot = number % CAPACITY;
    this.#numbers[slot] = number;
    this.#streams[slot] = stream;
    this.#offsets[slot] = offset;
    this.#indexes[slot] = index;
  }

  placeOf(number: number): Place | undefined {
    const slot = number % CAPACITY;
    if (this.#numbers[slot] !== number) return undefined;
    return { source: ['stream', this.#streams[slot]], offset: this.#offsets[slot], row: this.#indexes[slot] };
  }
}
