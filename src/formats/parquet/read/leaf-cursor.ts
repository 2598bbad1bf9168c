import type { Datum } from '../../../schema/datum.ts';
import type { Block } from './blocks.ts';
import { damaged } from './fault.ts';

/** What an entry takes beside its bytes, at the least, in a row's JSON. */
const ENTRY_BYTES = 2;

/** Walks one leaf's entries. A row may span blocks, so it is loaded whole before it is walked. */
export class LeafCursor {
  readonly #source: AsyncIterator<Block, undefined>;
  #hasEnded = false;
  readonly #blocks: Block[] = [];
  #index = 0;
  /** Of each row that is loaded and not yet read. More of the last may follow. */
  readonly #rowSizes: number[] = [];

  constructor(source: AsyncIterator<Block, undefined>) {
    this.#source = source;
  }

  get hasRow(): boolean {
    return this.#hasEnded || this.#rowSizes.length > 1;
  }

  /** Roughly, the bytes of the next row so far. */
  get rowSize(): number {
    return this.#rowSizes[0] ?? 0;
  }

  async load(): Promise<void> {
    const { value: block } = await this.#source.next();
    if (!block) {
      this.#hasEnded = true;
      return;
    }

    const { column, repetitions } = block;
    const sizes = this.#rowSizes;
    for (let index = 0; index < column.nulls.length; index++) {
      if (!repetitions[index]) sizes.push(0);
      else if (sizes.length === 0) throw damaged('a column starts within a row');
      const hasBytes = column.layout === 'bytes' && column.nulls[index] === 0;
      sizes[sizes.length - 1] += ENTRY_BYTES + (hasBytes ? column.end(index) - column.start(index) : 0);
    }
    this.#blocks.push(block);
  }

  get definition(): number {
    return this.#block().definitions[this.#index];
  }

  /** 0 at the end, as at the start of a row. */
  get repetition(): number {
    return this.#blocks[0]?.repetitions[this.#index] ?? 0;
  }

  take(): Datum {
    const { column } = this.#block();
    const datum = column.get(this.#index);
    if (++this.#index === column.nulls.length) {
      this.#blocks.shift();
      this.#index = 0;
    }
    return datum;
  }

  endRow(): void {
    if (this.repetition !== 0) throw damaged('the fields of a nested column disagree');
    this.#rowSizes.shift();
  }

  get isExhausted(): boolean {
    return this.#blocks.length === 0;
  }

  #block(): Block {
    if (this.isExhausted) throw damaged('a nested column ends early');
    return this.#blocks[0];
  }
}
