// For tests of what every table does. They use the public API alone, and name no protocol's files.
import { dataset } from '../../src/index.ts';
import { judgeDelta } from './delta-judge.ts';
import { duckdb } from './duckdb.ts';
import { isFullRun } from './full-run.ts';
import { everyStore, storeNamed, stores } from './stores.ts';

/**
 * `options` make a new dataset of the protocol. `judge` gives the rows of one on local disk, as a reader that
 * shares no code with ours finds them.
 */
const HIVE = {
  name: 'hive',
  options: {},
  judge: (url) =>
    duckdb(`FROM read_parquet('${url}/**/*.parquet', hive_partitioning = true, union_by_name = true)`),
};

const DELTA = { name: 'delta', options: { format: 'delta' }, judge: judgeDelta };

/** A table with a change feed refuses an `alter` that rewrites files, so this does what that refusal advises. */
async function alterWithoutFeed(data, changes) {
  await data.alter({ properties: { 'delta.enableChangeDataFeed': 'false' } });
  const result = await data.alter(changes);
  await data.alter({ properties: { 'delta.enableChangeDataFeed': 'true' } });
  return result;
}

const DELTA_WITH_FEATURES = {
  name: 'delta with vectors and a feed',
  options: {
    format: 'delta',
    properties: { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' },
  },
  judge: judgeDelta,
  hasFeatures: true,
  alter: alterWithoutFeed,
};

const ALL = [HIVE, DELTA, DELTA_WITH_FEATURES];
const USUAL = isFullRun ? ALL : [HIVE, DELTA];

function on(store, protocols) {
  return protocols.map((protocol) => ({
    name: `${protocol.name} on ${store.name}`,
    skip: store.skip,
    judge: protocol.judge,
    /** A file that loses rows is then not rewritten, and change files are staged too. */
    hasFeatures: protocol.hasFeatures ?? false,
    /** For changes that rewrite files. It may take several commits. */
    alter: protocol.alter ?? ((data, changes) => data.alter(changes)),
    /** A new place: its `url`, and the `options` that reach it and choose the protocol. */
    async place() {
      const { url, options } = await store.fresh();
      return { url, storeOptions: options, options: { ...options, ...protocol.options } };
    },
    async fresh(settings = {}) {
      const { url, options } = await this.place();
      return dataset(url, { ...options, ...settings });
    },
  }));
}

/**
 * Each protocol on local disk, and on the servers if they are asked for. Hive finds its files by listing folders, so it
 * also runs in memory, which like an object store has only the folders that its files imply.
 */
export const everywhere = stores.flatMap((store) =>
  on(store, store.name === 'memory' && !isFullRun ? [HIVE] : USUAL),
);

/** Each protocol on every store. */
export const onEveryStore = everyStore.flatMap((store) => on(store, store.name === 'local' ? ALL : USUAL));

/** Each protocol on local disk, for behaviour that does not depend on the store. */
export const onDisk = on(storeNamed('local'), USUAL);

/** For rules that an operation applies before a protocol sees its change. The full run has every protocol. */
export const onOneProtocol = isFullRun ? onDisk : on(storeNamed('local'), [DELTA]);

/** Each protocol in memory. */
export const inMemory = on(storeNamed('memory'), USUAL);

/** For tests of how files are rewritten. */
export const rewriting = (places) => places.filter(({ hasFeatures }) => !hasFeatures);
