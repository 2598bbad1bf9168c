import type { Storage } from '../../src/core/storage.ts';

/** Bounds what a program holds on to if it passes new credentials with every call. */
const MOST_STORES = 256;

/** Gives one `Storage` for equal arguments, so that its sockets are reused and writers can queue by it. */
export class StoreCache {
  readonly #stores = new Map<string, Promise<Storage>>();
  readonly #ids = new WeakMap<object, number>();
  #lastId = 0;

  /** Plain data in `args` is compared by value, and clients and functions by identity. */
  get(args: readonly unknown[], open: () => Promise<Storage>): Promise<Storage> {
    const key = JSON.stringify(this.#comparable(args));
    const store =
      this.#stores.get(key) ??
      open().catch((error: unknown) => {
        this.#stores.delete(key);
        throw error;
      });

    // A map keeps the order of insertion, so its first key is the one longest unused.
    this.#stores.delete(key);
    this.#stores.set(key, store);
    const [oldest = key] = this.#stores.keys();
    if (this.#stores.size > MOST_STORES) this.#stores.delete(oldest);
    return store;
  }

  #comparable(value: unknown): unknown {
    if (value === null || (typeof value !== 'object' && typeof value !== 'function')) return value;
    if (Array.isArray(value)) return value.map((item) => this.#comparable(item));

    if (Object.getPrototypeOf(value) === Object.prototype) {
      const entries = Object.entries(value).filter(([, item]) => item !== undefined);
      return this.#comparable(entries.sort(([a], [b]) => a.localeCompare(b)));
    }
    if (!this.#ids.has(value)) this.#ids.set(value, ++this.#lastId);
    return { id: this.#ids.get(value) };
  }
}
