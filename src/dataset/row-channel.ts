import { checkRows, RowCursor, type Rows } from '../schema/row-cursor.ts';

interface Parcel {
  readonly cursor: RowCursor;
  readonly taken: () => void;
}

const END: IteratorResult<never> = { done: true, value: undefined };

/** Chains sources that are pushed into one that a job pulls. It reads none before the job is ready for it. */
export class RowChannel implements AsyncIterableIterator<unknown> {
  /** The job wants no more rows: it has failed or been skipped. */
  isClosed = false;
  readonly #arrived: Parcel[] = [];
  /** Oldest last, since `shift` is slow on a long array. */
  #due: Parcel[] = [];
  #hasEnded = false;
  #wake: (() => void) | undefined;

  /** Resolves when the job is done with the rows, so that the caller may reuse them. */
  put(rows: Rows): Promise<void> {
    checkRows(rows);
    const cursor = new RowCursor(rows, (item) => item);
    if (this.isClosed) return cursor.close();
    return new Promise((taken) => {
      this.#arrived.push({ cursor, taken });
      this.#wake?.();
    });
  }

  end(): void {
    this.#hasEnded = true;
    this.#wake?.();
  }

  async next(): Promise<IteratorResult<unknown>> {
    let next: IteratorResult<unknown> = END;
    while (next.done) {
      if (this.#due.length === 0) this.#due = this.#arrived.splice(0).reverse();
      const parcel = this.#due.at(-1);
      if (parcel) {
        await parcel.cursor.feed((value) => {
          next = { value };
          return false;
        });
        if (next.done) this.#due.pop()?.taken();
      } else if (this.#hasEnded) {
        break;
      } else {
        await this.#change();
      }
    }
    return next;
  }

  async return(): Promise<IteratorResult<never>> {
    this.isClosed = true;
    this.end();
    for (const { cursor, taken } of [...this.#due.splice(0), ...this.#arrived.splice(0)]) {
      await cursor.close();
      taken();
    }
    return END;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #change(): Promise<void> {
    return new Promise((wake) => {
      this.#wake = wake;
    });
  }
}
