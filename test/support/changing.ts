import { LocalStorage } from '../../adapters/local/storage.ts';
import { dataset } from '../../src/index.ts';
import { duckdb } from './duckdb.ts';
import { onDisk } from './protocols.ts';

const [hive] = onDisk;

/** Each protocol on local disk, and a Hive folder in each of the text formats too. */
export const inEachFormat = [
  ...onDisk,
  ...['csv', 'json'].map((format) => ({
    name: `hive as ${format}`,
    alter: hive.alter,
    fresh: (settings = {}) => hive.fresh({ format, ...settings }),
    judge: (url) =>
      duckdb(`FROM read_${format}('${url}/**/*.${format}', hive_partitioning = true, union_by_name = true)`),
  })),
];

/**
 * The same dataset as another machine sees it. `meanwhile` is awaited before each staged file is closed, and so after the
 * job has searched and before it commits. It gets the file's number, from 1. `stagedFiles` shows whether work was redone.
 */
export function beforeCommits({ url }, meanwhile, options = {}) {
  const disk = new LocalStorage();
  let count = 0;

  function stage(temp, target) {
    const file = disk.stage(temp, target);
    async function close() {
      await meanwhile(++count);
      return file.close();
    }
    return { write: (chunk) => file.write(chunk), abort: () => file.abort(), close };
  }

  const storage = new Proxy(disk, {
    get: (_, name) => (name === 'stage' ? stage : (disk[name]?.bind?.(disk) ?? disk[name])),
  });
  return { data: dataset(url.slice(1), { ...options, storage }), stagedFiles: () => count };
}
