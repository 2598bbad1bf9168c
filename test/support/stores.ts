import { randomUUID } from 'node:crypto';
import { locate } from '../../src/locate/locate.ts';
import { emulator, isMissing } from './emulators.ts';
import { tempFolder } from './temp.ts';

/** `all`, or names such as `local,minio`. Every test then runs on the stores that are named, and on no other. */
const setting = process.env.LAKESINK_TEST_STORES || undefined;
const wanted = setting === 'all' ? undefined : setting?.split(',').map((name) => name.trim());

/**
 * Every kind of store, for what can differ from one to the next. Inside a test, `fresh()` gives a
 * folder that does not exist yet: its `url` and the `options` to pass with it, the `env` with which another
 * process reaches it, and its `storage` and `path`.
 */
export const everyStore = [
  store('local', async () => ({ url: `${tempFolder()}/data`, options: {}, env: {} })),
  store('memory', async () => ({ url: `memory://${randomUUID()}/data`, options: {}, env: {} })),
  store('minio', async () => onS3(await emulator('minio'))),
  store('azurite', async () => onAzure(await emulator('azurite'))),
  store('dfs', async () => onAzure(await emulator('dfs'))),
];

export const storeNamed = (name) => everyStore.find((store) => store.name === name);

/** For behaviour that is the same on any store. The servers are slow, so they take part only when asked for. */
export const stores = setting ? everyStore : ['local', 'memory'].map(storeNamed);

/** One store for each adapter. Azurite is left to the full run, since the stand-in for ADLS has the same adapter. */
export const eachAdapter = everyStore.filter(({ name }) => setting || name !== 'azurite');

/** For further cases of a behaviour that each server has met once. Of the servers, only the stand-in for ADLS is quick. */
export const quickStores = setting ? everyStore : ['local', 'memory', 'dfs'].map(storeNamed);

for (const name of wanted ?? []) {
  if (!storeNamed(name)) throw new Error(`LAKESINK_TEST_STORES names an unknown store, "${name}".`);
}

function store(name, freshFolder) {
  return {
    name,
    skip: isMissing(name) || (wanted !== undefined && !wanted.includes(name)),
    async fresh() {
      const folder = await freshFolder();
      const { storage, path } = await locate(folder.url, folder.options);
      return { ...folder, storage, path };
    },
  };
}

function onS3(env) {
  const s3 = {
    endpoint: env.AWS_ENDPOINT_URL,
    region: env.AWS_REGION,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
  };
  return { url: `s3://lake/${randomUUID()}/data`, options: { s3 }, env };
}

function onAzure(env) {
  const adls = { connectionString: env.AZURE_STORAGE_CONNECTION_STRING };
  return {
    url: `abfss://lake@devstoreaccount1.dfs.core.windows.net/${randomUUID()}/data`,
    options: { adls },
    env,
  };
}
