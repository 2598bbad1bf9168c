// A writer in a process of its own, for tests that race or kill writers. Its argument is JSON.
import { dataset } from '../../src/index.ts';
import { locate } from '../../src/locate/locate.ts';

const { url, options, format, rows, write, takeoverAfter, dieAt } = JSON.parse(process.argv[2]);
const { storage, path } = await locate(url, options);

/** Kills this process with the first chosen call still under way, once `dieAt.done` of its items are done, or all. */
function mortal(store) {
  const smallFiles = [];

  /** A Delta job publishes each small file by a call of its own. */
  async function putDataFile(path, bytes) {
    if (smallFiles.length < dieAt.done) {
      smallFiles.push(store.putDataFile(path, bytes));
      return smallFiles.at(-1);
    }
    await Promise.all(smallFiles);
    process.kill(process.pid, 'SIGKILL');
  }

  return new Proxy(store, {
    get(target, method) {
      const member = target[method];
      if (typeof member !== 'function') return member;
      if (method === 'putDataFile' && dieAt.method === 'publish') return putDataFile;

      return (first, ...rest) => {
        if (method !== dieAt.method || !JSON.stringify(first).includes(dieAt.path)) {
          return member.call(target, first, ...rest);
        }
        return (async () => {
          if (dieAt.done === 'all') await member.call(target, first, ...rest);
          else if (dieAt.done) await member.call(target, first.slice(0, dieAt.done));
          process.kill(process.pid, 'SIGKILL');
        })();
      };
    },
  });
}

const lake = dataset(path, {
  storage: dieAt ? mortal(storage) : storage,
  format,
  partitionBy: 'k',
  takeoverAfter,
});

// All racers start together.
await new Promise((resolve) => {
  process.once('message', resolve);
  process.send('ready');
});
await lake.write(rows, write);
process.disconnect();
