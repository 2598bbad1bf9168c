import type { Storage } from '../../src/core/storage.ts';

/** Runs one request to the store, and decides when its caller gets the answer. */
export type Interceptor = <Result>(effect: () => Promise<Result>) => Promise<Result>;

/** Sends each call that would be a request to a remote store through `request`. A listing or a read is one request. */
export function interceptedStore(store: Storage, request: Interceptor): Storage {
  async function* inOneRequest<Item>(items: () => AsyncIterable<Item>): AsyncGenerator<Item> {
    yield* await request(() => collect(items()));
  }

  const putDataFile = store.putDataFile?.bind(store);
  return {
    uploadBuffer: store.uploadBuffer,
    url: (path) => store.url(path),
    list: (folder, options) => inOneRequest(() => store.list(folder, options)),
    read: (path, range) => inOneRequest(() => store.read(path, range)),
    stat: (path) => request(() => store.stat(path)),
    put: (path, bytes, options) => request(() => store.put(path, bytes, options)),
    putDataFile: putDataFile && ((path, bytes) => request(() => putDataFile(path, bytes))),
    publish: (files) => request(() => store.publish(files)),
    discard: (temps) => request(() => store.discard(temps)),
    remove: (paths) => request(() => store.remove(paths)),
    makeFolder: (path) => request(() => store.makeFolder(path)),
    removeFolder: (path) => request(() => store.removeFolder(path)),
    stage(temp, target) {
      const file = store.stage(temp, target);
      return { ...file, close: () => request(() => file.close()) };
    },
  };
}

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}
