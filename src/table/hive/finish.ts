import { bestEffort, together } from '../../core/async.ts';
import { successPath } from '../../files/names.ts';
import { removeJobFolder } from '../commit/job-folder.ts';
import { removeDataFiles } from '../commit/remove-files.ts';
import { jobFolder } from '../commit/staging.ts';
import { DAY, HOUR, NO_BYTES, retryStep } from '../commit/store.ts';
import type { StagedDataFile } from '../transaction.ts';
import { keyPath } from './folder.ts';
import type { Lease } from './lease.ts';
import { type Plan, readPlan, rollBack } from './plan.ts';
import { idle, type PendingJob, type RolledBackJob } from './state.ts';

/** What the call that published a job already knows, so that it need not read it from the store. */
export interface Published {
  readonly plan: Plan;
  readonly files: readonly StagedDataFile[];
}

/**
 * Finishes the committed job, or rolls back the aborted job, whose lease this call holds, and then frees the lease.
 * Every step can be repeated, since another call may take over at any moment.
 */
export async function finishOrRollBack(lease: Lease, published?: Published): Promise<void> {
  const { owned, root } = lease;
  if (!owned) return;

  lease.keepAlive();
  const aborted = await sweepAgain(lease);
  await retryStep(() =>
    owned.phase === 'committed' ? finish(lease, owned, published?.plan) : undo(lease, owned),
  );
  await lease.advanceFrom(owned.phase, (head) => idle(head, head.writtenAt, aborted));

  // If the job is still pending, another call has taken it over. That call and readers still need its plan.
  if (lease.head.pending?.job === owned.job) return;
  await together(
    () => bestEffort(lease.journal.trim()),
    () =>
      bestEffort(
        owned.phase === 'committed'
          ? removeJobFolder(lease, owned.job, published?.files)
          : root.storage.removeFolder(jobFolder(root, owned.job)),
      ),
  );
}

async function finish(lease: Lease, { job, removed, keys }: PendingJob, known?: Plan): Promise<void> {
  const { root } = lease;
  const plan = removed ? (known ?? (await readPlan(root, job))) : undefined;
  if (plan)
    await removeDataFiles(lease, [...plan.removes.map(({ path }) => path), ...plan.litter], plan.adds);

  const emptyFiles = [...keys.map((key) => keyPath(root, key)), successPath(root)];
  await together(...emptyFiles.map((path) => () => root.storage.put(path, NO_BYTES)));
}

async function undo(lease: Lease, { job, hadMarker }: PendingJob): Promise<void> {
  await rollBack(lease, job);
  if (hadMarker) await lease.root.storage.put(successPath(lease.root), NO_BYTES);
}

/** Azure gives up a pending copy after two weeks. No store takes longer over a request that it has accepted. */
const LATEST_RENAME = 14 * DAY;

/** An aborted job's files are deleted again after an hour, for other engines, and once more when no rename can still land. */
export function canBeSweptAgain({ at, isSwept }: RolledBackJob, now: number): boolean {
  return now - at >= (isSwept ? LATEST_RENAME : HOUR);
}

/** Sweeps the aborted jobs that are due, and gives those that readers must go on hiding, as after a failed sweep. */
async function sweepAgain(lease: Lease): Promise<RolledBackJob[]> {
  const { aborted, writtenAt } = lease.head;

  async function sweep(entry: RolledBackJob): Promise<RolledBackJob[]> {
    const plan = await rollBack(lease, entry.job);
    const mayStillLand = plan?.adds.length && writtenAt - entry.at < LATEST_RENAME;
    if (mayStillLand) return [{ ...entry, isSwept: true }];
    await removeJobFolder(lease, entry.job);
    return [];
  }

  const kept: RolledBackJob[] = [];
  for (const entry of aborted)
    kept.push(...(canBeSweptAgain(entry, writtenAt) ? await sweep(entry).catch(() => [entry]) : [entry]));
  return kept;
}
