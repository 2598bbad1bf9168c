import { checkRows, RowCursor, type Rows } from '../batch/row-source.ts';
import { RowCopier } from './row-copier.ts';

interface Parcel {
  readonly cursor: RowCursor;
  readonly taken: () => void;
}

const END: IteratorResult<never> = { done: true, value: undefined };

/** Chains sources that are pushed into one that a job pulls. It reads none before the job is ready for it. */
export class RowChannel implements AsyncIterableIterator<unknown> {
  /** The job wants no more rows: it has failed or been skipped. */
  isClosed = false;
  readonly copier: RowCopier;
  readonly #arrived: Parcel[] = [];
  /** Oldest last, since `shift` is slow on a long array. */
  #due: Parcel[] = [];
  #hasEnded = false;
  #wake: (() => void) | undefined;

  constructor(copier = new RowCopier()) {
    this.copier = copier;
  }

  /** Resolves when the job is done with the rows. Those of an array are copied, so the caller may reuse them at once. */
  put(rows: Rows): Promise<void> {
    return this.putUncopied(Array.isArray(rows) ? rows.map((chunk) => this.copier.copy(chunk)) : rows);
  }

  /** The same for rows that nobody will change. */
  putUncopied(rows: Rows): Promise<void> {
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
