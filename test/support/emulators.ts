import { inject } from 'vitest';

const { url, missing } = inject('emulators');

/** For `skipIf`: whether `minio`, `azurite`, `redis`, `postgres` or `kafka` cannot be had here. Never true in CI. */
export const isMissing = (name) => missing.includes(name);

/**
 * Starts a server unless this run has done so, and gives the variables that reach it: the AWS ones for `minio`,
 * AZURE_STORAGE_CONNECTION_STRING for `azurite` and `dfs`, REDIS_URL for `redis`, DATABASE_URL for `postgres`,
 * KAFKA_BROKER for `kafka`. Other tests share the server, so use names of your own in it.
 */
export async function emulator(name) {
  const { env, error } = await (await fetch(`${url}/${name}`)).json();
  if (error) throw new Error(error);
  return env;
}
