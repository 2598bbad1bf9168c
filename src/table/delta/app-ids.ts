// What we keep in `txn` actions, under names that no other application uses.

import { keyDigest } from '../rules.ts';
import type { LogState } from './log.ts';

/** `restore` takes back every `txn` action whose `appId` starts with this. */
export const OWN_PREFIX = 'lakesink:';

export const STREAM_PREFIX = `${OWN_PREFIX}stream:`;

/** It is followed by the key's digest. The version is that of the commit which used the key. */
export const KEY_PREFIX = `${OWN_PREFIX}key:`;

/** It is followed by a loaded file's id. The version is the file's mark. */
export const FILE_PREFIX = `${OWN_PREFIX}file:`;

/** A `txn` action cannot be removed, so one with this version stands for none. */
export const ABSENT = -(2n ** 63n);

/** The version of each of our `txn` actions under a prefix, by the rest of its `appId`. */
export function versionsUnder({ txns }: LogState, prefix: string): Map<string, bigint> {
  const versions = new Map<string, bigint>();
  for (const { appId, version } of txns.values()) {
    if (appId.startsWith(prefix) && version !== ABSENT) versions.set(appId.slice(prefix.length), version);
  }
  return versions;
}

/** The version that committed under an idempotency key, or a distributed job's id, if one did. */
export function versionOfKey(state: LogState | undefined, key: string): number | undefined {
  const version = state?.txns.get(KEY_PREFIX + keyDigest(key))?.version ?? ABSENT;
  return version === ABSENT ? undefined : Number(version);
}

export function hasLoadedFiles({ txns }: LogState): boolean {
  for (const appId of txns.keys()) if (appId.startsWith(FILE_PREFIX)) return true;
  return false;
}
