import { isFolder, type Location } from '../../core/location.ts';
import { successPath } from '../../files/names.ts';
import { findRoot } from '../../files/nesting.ts';
import { DEFAULT_OLDER_THAN } from '../commit/job-folder.ts';
import { storeTime } from '../commit/store.ts';
import { requireFolder } from '../errors.ts';
import type { RepairRequest, TableRepair } from '../upkeep.ts';
import { sweepChanges } from './changes.ts';
import { canBeSweptAgain, finishOrRollBack } from './finish.ts';
import { ownFolder } from './folder.ts';
import { refuseIfClosed } from './journal.ts';
import { Lease } from './lease.ts';
import { LeaseWaiter } from './lease-waiter.ts';
import { rollBack } from './plan.ts';
import { sweepDeletes, sweepJobs, sweepKeys } from './sweep.ts';

/** Finishes or rolls back a dead job, and sweeps leftovers. It waits for a live job, and is safe beside writers and readers. */
export async function repair(
  folder: Location,
  takeoverAfter: number,
  options: RepairRequest,
): Promise<TableRepair> {
  const { olderThan = DEFAULT_OLDER_THAN, forgetKeysOlderThan, signal } = options;
  signal?.throwIfAborted();
  const root = await findRoot(folder);

  if (!(await isFolder({ ...root, path: ownFolder(root) }))) {
    await requireFolder(root);
    return { settled: [], restoredMarker: false, sweptJobs: [], expiredKeys: 0 };
  }

  return Lease.run({ root, takeoverAfter }, async (lease) => {
    const waiter = new LeaseWaiter(lease, signal);
    await waiter.untilJobEnds();
    refuseIfClosed(root, lease.head);

    // A file whose rename took effect after its job was rolled back is hidden from our reader, but not from others.
    for (const { job } of lease.head.aborted) await rollBack(lease, job);

    const now = await storeTime(root);
    const restoredMarker = await repairUnderLease(lease, waiter, now);
    signal?.throwIfAborted();
    await sweepChanges(root, now);
    await sweepDeletes(root, lease.head, now);

    return {
      settled: waiter.takenOver
        .filter(({ mode }) => mode !== 'repair')
        .map(({ job, phase }) => ({ job, outcome: phase === 'committed' ? 'committed' : 'aborted' })),
      restoredMarker,
      sweptJobs: await sweepJobs(root, now - olderThan),
      expiredKeys: forgetKeysOlderThan === undefined ? 0 : await sweepKeys(root, now - forgetKeysOlderThan),
    };
  });
}

/** Writes a missing `_SUCCESS` and sweeps aborted jobs. It takes the lease, so that no job is publishing meanwhile. */
async function repairUnderLease(lease: Lease, waiter: LeaseWaiter, now: number): Promise<boolean> {
  const { root } = lease;
  for (;;) {
    await waiter.waitWhile(() => true);
    const { head } = lease;
    const lacksSuccess = head.lastCommit !== undefined && !(await root.storage.stat(successPath(root)));
    if (!lacksSuccess && !head.aborted.some((job) => canBeSweptAgain(job, now))) return false;

    await lease.hold({ writesSuccess: lacksSuccess });
    if (lease.owned) {
      await finishOrRollBack(lease);
      return lacksSuccess;
    }
  }
}
