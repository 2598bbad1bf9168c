import type { Storage } from '../../src/core/storage.ts';

/** Limits the cache's memory when a program passes new credentials with every call. */
const MAX_STORES = 256;

/** Returns the same `Storage` for equal arguments, so that they share sockets and a queue of writers. */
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

    // A map keeps insertion order, so its first key is the least recently used.
    this.#stores.delete(key);
    this.#stores.set(key, store);
    const [oldest = key] = this.#stores.keys();
    if (this.#stores.size > MAX_STORES) this.#stores.delete(oldest);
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
