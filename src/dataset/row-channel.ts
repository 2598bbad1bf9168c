interface Parcel {
  readonly rows: readonly unknown[];
  readonly taken: () => void;
}

const END: IteratorResult<never> = { done: true, value: undefined };

/** Turns rows that are pushed into a source that a job pulls. It holds none that the job is not ready for. */
export class RowChannel implements AsyncIterableIterator<readonly unknown[]> {
  /** The job wants no more rows: it has failed or been skipped. */
  isClosed = false;
  readonly #parcels: Parcel[] = [];
  #current: Parcel | undefined;
  #hasEnded = false;
  #wake: (() => void) | undefined;

  /** Resolves when the job is done with the rows, so that the caller may reuse them. */
  put(rows: readonly unknown[]): Promise<void> {
    if (this.isClosed) return Promise.resolve();
    return new Promise((taken) => {
      this.#parcels.push({ rows, taken });
      this.#wake?.();
    });
  }

  end(): void {
    this.#hasEnded = true;
    this.#wake?.();
  }

  async next(): Promise<IteratorResult<readonly unknown[]>> {
    this.#current?.taken();
    while (this.#parcels.length === 0 && !this.#hasEnded) {
      await new Promise<void>((wake) => {
        this.#wake = wake;
      });
    }
    this.#current = this.#parcels.shift();
    return this.#current ? { done: false, value: this.#current.rows } : END;
  }

  async return(): Promise<IteratorResult<never>> {
    this.isClosed = true;
    this.end();
    this.#current?.taken();
    for (const { taken } of this.#parcels.splice(0)) taken();
    return END;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
