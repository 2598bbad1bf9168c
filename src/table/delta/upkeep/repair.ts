// A Delta commit leaves nothing to finish or roll back, so a repair only sweeps.

import { newJobId } from '../../../files/names.ts';
import { DEFAULT_OLDER_THAN, sweepIdleJobs } from '../../commit/job-folder.ts';
import { storeTime } from '../../commit/store.ts';
import { requireFolder } from '../../errors.ts';
import type { RepairRequest, TableRepair } from '../../upkeep.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { listLog } from '../log/log-files.ts';
import { ABSENT, PREFIXES } from '../log/markers.ts';
import { commitToLog, type Draft } from '../write/log-writer.ts';
import { checkNotManaged } from '../write/writable.ts';

export async function repair(log: DeltaLog, options: RepairRequest): Promise<TableRepair> {
  const { olderThan = DEFAULT_OLDER_THAN, forgetKeysOlderThan, signal } = options;
  const { root } = log;
  signal?.throwIfAborted();
  checkNotManaged(root);
  await requireFolder(root);

  const now = await storeTime(root);
  return {
    settled: [],
    restoredMarker: false,
    sweptJobs: await sweepIdleJobs(root, now - olderThan),
    expiredKeys:
      forgetKeysOlderThan === undefined
        ? 0
        : await forgetKeys(log, (now || Date.now()) - forgetKeysOlderThan, signal),
  };
}

/** Sets the keys committed up to `before` to `ABSENT`, in one commit, and counts them. */
async function forgetKeys(log: DeltaLog, before: number, signal?: AbortSignal): Promise<number> {
  let expired: string[] = [];

  async function draft(state: LogState | undefined): Promise<Draft | undefined> {
    expired = state ? await keysUsedUpTo(log, state, before, signal) : [];
    if (expired.length === 0) return undefined;
    return {
      operation: 'FORGET KEYS',
      metrics: { numKeys: expired.length },
      actions: expired.map((appId) => ({ txn: { appId, version: ABSENT, lastUpdated: Date.now() } })),
    };
  }

  await commitToLog(log, { txnId: newJobId(), signal, draft });
  return expired.length;
}

/**
 * A key is as old as its commit, by the store's clock. `lastUpdated` is used if that commit has left the log, and
 * in version 0, which holds the older keys of a converted folder.
 */
async function keysUsedUpTo(
  log: DeltaLog,
  { txns }: LogState,
  before: number,
  signal?: AbortSignal,
): Promise<string[]> {
  const { commits } = await listLog(log.root, 0, signal);
  const times = new Map(commits.map(({ version, modifiedAt }) => [BigInt(version), modifiedAt]));

  return txns
    .inGroup(PREFIXES.key)
    .filter(({ version, lastUpdated = Number.POSITIVE_INFINITY }) => {
      const committedAt = times.get(version) || lastUpdated;
      const usedAt = version === 0n ? Math.min(committedAt, lastUpdated) : committedAt;
      return version !== ABSENT && usedAt <= before;
    })
    .map(({ appId }) => appId);
}
