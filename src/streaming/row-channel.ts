import { checkRows, RowCursor, type Rows, type TypedRows, WITH_SCHEMA } from '../batch/row-cursor.ts';
import { rowSource } from '../batch/row-source.ts';
import { rowType } from '../schema/copy-value.ts';
import type { Schema } from '../schema/types.ts';
import type { OpenRows } from './offsets.ts';
import type { RowCopier } from './row-copier.ts';

/** A source that has been pushed, and the call to make when the job has read all of it. */
interface Pushed {
  readonly cursor: RowCursor;
  readonly taken: () => void;
}

const END: IteratorResult<never> = { done: true, value: undefined };

/** Joins the sources that are pushed to it into one that a job pulls. It reads none before the job is ready for it. */
export class RowChannel implements AsyncIterableIterator<unknown> {
  /** The job wants no more rows: it has failed or been skipped. */
  isClosed = false;
  /** The only columns that the job takes. It is absent until the job asks for rows, and if the job takes any column. */
  allowedColumns: readonly string[] | undefined;
  readonly #copier: RowCopier;
  readonly #arrived: Pushed[] = [];
  /** Oldest last, since `shift` is slow on a long array. */
  #queue: Pushed[] = [];
  /** The columns of the last source that knew its types. */
  #hints: Schema = [];
  #hasEnded = false;
  #wake: (() => void) | undefined;

  constructor(copier: RowCopier) {
    this.#copier = copier;
  }

  /** The job's side. The copier is told the job's types, since they decide what it must copy of a row. */
  readonly open: OpenRows = (keep, validate) => {
    const source = rowSource(this, { keep, validate, hints: () => this.#hints });
    return {
      scan: (request) => {
        this.#copier.rowType = rowType(request.types);
        const isClosed = request.closed || request.closedExceptFor !== undefined;
        this.allowedColumns = isClosed ? [...(request.types?.keys() ?? [])] : undefined;
        return source.scan(request);
      },
      close: () => source.close(),
    };
  };

  /** Resolves when the job is done with the rows. Until then, nobody may change them. */
  put(rows: Rows & Partial<TypedRows>): Promise<void> {
    checkRows(rows);
    const typed = rows[WITH_SCHEMA]?.((schema) => {
      this.#hints = schema.filter(({ isAllNull }) => !isAllNull);
    });
    const cursor = new RowCursor(typed ?? rows, (item) => item);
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
      if (this.#queue.length === 0) this.#queue = this.#arrived.splice(0).reverse();
      const pushed = this.#queue.at(-1);
      if (pushed) {
        await pushed.cursor.feed((value) => {
          next = { value };
          return false;
        });
        if (next.done) this.#queue.pop()?.taken();
      } else if (this.#hasEnded) {
        break;
      } else {
        await new Promise<void>((wake) => {
          this.#wake = wake;
        });
      }
    }
    return next;
  }

  async return(): Promise<IteratorResult<never>> {
    this.isClosed = true;
    this.end();
    for (const { cursor, taken } of [...this.#queue.splice(0), ...this.#arrived.splice(0)]) {
      await cursor.close();
      taken();
    }
    return END;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
