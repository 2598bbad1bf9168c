import { ignore } from '../../src/core/async.ts';
import { dataset, LakesinkError } from '../../src/index.ts';
import { ROOT } from './store.ts';

const NEVER = new Promise(() => {});

export const OPTIONS = { format: 'json', partitionBy: 'k' };

export const isRead = ({ method }) => method === 'list' || method === 'stat' || method === 'read';

/**
 * One process's connection to the shared store. Every call becomes single requests, and `fate(request)` says
 * what befalls each:
 * - `before`, `after`: milliseconds, or a promise, to wait before it takes effect and before the reply;
 * - `fail`, `die`: `'before'` or `'after'` it takes effect;
 * - `landsAfter`: milliseconds, or a promise, after which a request that failed `'before'` takes effect anyway;
 * - `repeat`: the reply is lost, and the request is sent again, as an SDK does.
 */
export class Machine {
  uploadBuffer = 0;
  isDead = false;
  requests = [];
  /** The write that every commit of this machine belongs to, if it runs only one. Otherwise the staged rows tell. */
  job = undefined;
  fate = (_request) => ({});

  #onDeath;
  death = new Promise((resolve) => {
    this.#onDeath = resolve;
  });

  constructor(world, store, { skew = 0, latency = 1, uploads = false } = {}) {
    Object.assign(this, { world, store, skew, latency });
    if (uploads) this.putDataFile = (path, bytes) => this.#putDataFile(path, bytes);
  }

  dataset(options = {}, path = ROOT) {
    return dataset(path, { ...OPTIONS, storage: this, ...options });
  }

  url(path) {
    return this.store.memory.url(path);
  }

  async *list(folder, options) {
    for (let after = '', more = true; more; ) {
      const page = await this.#request('list', folder, () => this.store.page(folder, options, after));
      more = page.more;
      after = page.entries.at(-1)?.path;
      yield page.entries;
    }
  }

  stat(path) {
    return this.#request('stat', path, () => this.store.stat(path));
  }

  async *read(path, range) {
    yield await this.#request('read', path, () => this.store.read(path, range));
  }

  put(path, bytes, options) {
    const text = Buffer.from(bytes).toString('latin1');
    return this.#request('put', path, () => this.store.put(path, text, { ...options, machine: this }), text);
  }

  stage(temp, target) {
    const chunks = [];
    return {
      write: async (chunk) => void chunks.push(chunk),
      close: async () => {
        const bytes = Buffer.concat(chunks);
        await this.#request('stage', temp, () => this.store.put(temp, bytes.toString('latin1')));
        return { temp, target, size: bytes.length };
      },
      abort: () => this.discard([temp]),
    };
  }

  publish(files) {
    return each(files, async (file) => {
      if (this.store.kind !== 'blob')
        return this.#request('publish', file.target, () => this.store.rename(file));

      const text = await this.#request('copy', file.temp, () => this.store.source(file));
      if (text !== undefined)
        await this.#request('publish', file.target, () => this.store.put(file.target, text));
    });
  }

  discard(temps) {
    return each(temps, (temp) => this.#request('discard', temp, () => this.store.remove(temp)));
  }

  remove(paths) {
    return each(paths, (path) => this.#request('remove', path, () => this.store.remove(path, this)));
  }

  makeFolder(path) {
    return this.#request('makeFolder', path, () => this.store.memory.makeFolder(path));
  }

  removeFolder(path) {
    return this.#request('removeFolder', path, () => this.store.memory.removeFolder(path));
  }

  #putDataFile(path, bytes) {
    const text = Buffer.from(bytes).toString('latin1');
    return this.#request('publish', path, () => this.store.put(path, text, { machine: this }));
  }

  async #request(method, path, effect, text = undefined) {
    if (this.isDead) return NEVER;
    const request = { method, path, text };
    this.requests.push(request);
    const { before, after, fail, die, landsAfter, repeat } = this.fate(request) ?? {};

    await this.#wait(before, 0);
    if (landsAfter !== undefined) this.#wait(landsAfter, 0).then(effect).catch(ignore);
    if (die === 'before' || this.isDead) return this.#die();

    if (repeat) await Promise.allSettled([attempt(effect)]);
    const [result] = fail === 'before' ? [] : await Promise.allSettled([attempt(effect)]);
    if (die === 'after') return this.#die();

    await this.#wait(after, this.skew);
    if (this.isDead) return NEVER;
    if (fail) throw new LakesinkError('STORAGE', `Could not ${method} ${path}.`, { retryable: true });
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  }

  /** The store's clock is true, and the machine's is off by its skew. */
  #wait(delay = this.latency, skew) {
    if (typeof delay === 'number') return this.world.sleep(delay, skew);
    return delay.then(() => this.world.sleep(0, skew));
  }

  #die() {
    this.isDead = true;
    this.#onDeath();
    return NEVER;
  }
}

const attempt = async (effect) => effect();

async function each(items, work) {
  const failure = (await Promise.allSettled(items.map(work))).find(({ status }) => status === 'rejected');
  if (failure) throw failure.reason;
}
