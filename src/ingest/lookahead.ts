/** The parts of a source that have been fetched and not yet read, in order. */
export class Lookahead<Item extends { readonly size: number }> {
  readonly #source: AsyncGenerator<Item>;
  readonly #items: Item[] = [];
  #size = 0;
  /** A failure to fetch waits for its turn, since an earlier row may fail first. */
  #failure: { readonly error: unknown } | undefined;

  constructor(source: AsyncGenerator<Item>) {
    this.#source = source;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  /** Fetches until it holds more than `size` bytes. */
  async fill(size: number, onItem?: (item: Item) => void): Promise<void> {
    while (this.#size <= size && !this.#failure) {
      const next = await this.#source.next().catch((error) => {
        this.#failure = { error };
      });
      if (!next || next.done) return;
      this.#items.push(next.value);
      this.#size += next.value.size;
      onItem?.(next.value);
    }
  }

  /** Removes the first item. It gives nothing at the source's end. */
  async take(): Promise<Item | undefined> {
    await this.fill(0);
    const item = this.#items.shift();
    if (!item && this.#failure) throw this.#failure.error;
    this.#size -= item?.size ?? 0;
    return item;
  }

  async close(): Promise<void> {
    await this.#source.return(undefined);
  }
}
