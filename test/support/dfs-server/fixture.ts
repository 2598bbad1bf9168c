import { onTestFinished } from 'vitest';
import { openAdls } from '../../../adapters/adls/open.ts';
import { concatenate, listAll } from '../../../src/core/location.ts';
import { type Fault, type Quirks, type Request, startDfsServer } from '../dfs-server.ts';

/** What a flat account answers to the probe. With it, the adapter takes its Blob-only path. */
export const flatAnswer = { status: 400, code: 'HierarchicalNamespaceNotEnabled' };

export const isProbe = ({ query }) => query.get('action') === 'getAccessControl';
export const isRename = ({ headers }) => 'x-ms-rename-source' in headers;
export const isCopy = ({ headers }) => 'x-ms-copy-source' in headers;

/** A server for one test, with the container `lake` and a store on it. */
export async function dfsFixture({ quirks = {} as Partial<Quirks>, options = {}, flat = false } = {}) {
  const server = await startDfsServer(quirks);
  onTestFinished(() => server.close());
  const { items } = server.createContainer('lake');

  const rules: { when: (request: Request) => boolean; fault: Fault; times: number }[] = [];
  server.intercept = (request) => {
    const rule = rules.find(({ when, times }) => times > 0 && when(request));
    if (rule) rule.times--;
    return rule?.fault;
  };
  const inject = (when, fault: Fault, times = 1) => rules.push({ when, fault, times });
  if (flat) inject(isProbe, flatAnswer, Number.POSITIVE_INFINITY);

  const address = { host: server.host, container: 'lake' };
  const storage = await openAdls(address, { connectionString: server.connectionString, ...options });
  return { server, items, inject, address, storage, ...helpersFor(storage) };
}

export function helpersFor(storage) {
  return {
    put: (path, text = 'rows', options = {}) => storage.put(path, Buffer.from(text), options),
    text: async (path, range?) => (await concatenate(storage.read(path, range))).toString(),
    /** Sorted paths; a folder's ends in `/`. */
    async names(path, options = {}) {
      const entries = await listAll({ storage, path, url: '' }, options);
      return entries.map((entry) => entry.path + (entry.isFolder ? '/' : '')).sort();
    },
    async stage(target, content: string | Buffer = 'rows', temp = '_job/_0.tmp') {
      const file = storage.stage(temp, target);
      await file.write(Buffer.from(content));
      return file.close();
    },
  };
}
