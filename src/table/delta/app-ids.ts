// What we keep in `txn` actions, under names that no other application uses.

import type { LogState } from './log.ts';

export const STREAM_PREFIX = 'lakesink:stream:';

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
