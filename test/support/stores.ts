import { randomUUID } from 'node:crypto';
import { locate } from '../../src/locate/locate.ts';
import { emulator, isMissing } from './emulators.ts';
import { tempFolder } from './temp.ts';

const wanted = process.env.LAKESINK_TEST_STORES?.split(',').map((name) => name.trim());

/**
 * Every kind of store; `LAKESINK_TEST_STORES=local,memory` skips the others. Inside a test, `fresh()` gives a
 * folder that does not exist yet: its `url` and the `options` to pass with it, the `env` with which another
 * process reaches it, and its `storage` and `path`.
 */
export const stores = [
  store('local', async () => ({ url: `${tempFolder()}/data`, options: {}, env: {} })),
  store('memory', async () => ({ url: `memory://${randomUUID()}/data`, options: {}, env: {} })),
  store('minio', async () => onS3(await emulator('minio'))),
  store('azurite', async () => onAzure(await emulator('azurite'))),
  store('dfs', async () => onAzure(await emulator('dfs'))),
];

export const storeNamed = (name) => stores.find((store) => store.name === name);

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
