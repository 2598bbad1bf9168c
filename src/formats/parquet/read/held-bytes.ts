import { SLOT_BYTES } from '../../../batch/column.ts';
import { MAX_HELD_BYTES, MAX_HELD_RATIO } from '../spec.ts';
import { SMALLER_PAGES } from './encodings.ts';
import { tooLarge } from './errors.ts';

/** What a `Column` takes for each entry, apart from the bytes of a string: its slot, and its byte in `nulls`. */
export const HELD_ENTRY_BYTES = SLOT_BYTES + 1;

/** States how many bytes its caller now holds, in place of those that it stated last. */
export type Hold = (bytes: number) => void;

/** Limits what the columns of a row group hold together. Each page has a limit too, but a file may have thousands of columns. */
export class HeldBytes {
  readonly #limit: number;
  #total = 0;

  constructor(fileSize: number) {
    this.#limit = Math.max(MAX_HELD_BYTES, MAX_HELD_RATIO * fileSize);
  }

  holder(): Hold {
    let held = 0;
    return (bytes) => {
      this.#total += bytes - held;
      held = bytes;
      if (this.#total <= this.#limit) return;
      const what = `the pages of this and the other columns take ${this.#total} bytes at once`;
      throw tooLarge(what, this.#limit, `${SMALLER_PAGES}, or read fewer columns`, 'columns');
    };
  }
}
