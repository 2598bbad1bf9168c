import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { listAll } from '../../src/core/location.ts';

const PAGE = 1000;

/** A store in memory that records each request as S3 would count it: a listing takes one for each 1,000 entries. */
export function watchedStore() {
  const memory = new MemoryStorage('watched');
  const requests = [];

  async function* list(path, options) {
    const entries = await listAll({ storage: memory, path }, options);
    for (let start = 0; start === 0 || start < entries.length; start += PAGE) {
      requests.push({ method: 'list', path, recursive: options?.recursive ?? false });
      yield entries.slice(start, start + PAGE);
    }
  }

  const storage = new Proxy(memory, {
    get(target, method) {
      const value = target[method];
      if (method === 'list') return list;
      if (typeof value !== 'function') return value;
      return (...args) => {
        if (method !== 'url') requests.push({ method, path: args[0] });
        return value.apply(target, args);
      };
    },
  });
  return { storage, requests, put: (path, text) => memory.put(path, Buffer.from(text)), memory };
}
