// A plain folder's side of `commitChange`. README.md gives the reason for each step.
//
//     idle ──▶ publishing ──▶ committed ──▶ idle
//                   └───────▶ aborted ────▶ idle

import { bestEffort, together } from '../../core/async.ts';
import { hasCode, LakesinkError, messageOf } from '../../core/error.ts';
import { successPath } from '../../files/names.ts';
import { HIDDEN_LOGS, refuseNesting, refuseTables } from '../../files/nesting.ts';
import { amongPartitions } from '../../partition/values.ts';
import { type Committer, commitChange, markersOfCommit } from '../commit/commit.ts';
import type { TableHead } from '../commit/conflicts.ts';
import { discardTemps, publishFiles } from '../commit/job-folder.ts';
import { pathsOf, removeDataFiles } from '../commit/remove-files.ts';
import { removeSuperseded } from '../deletes.ts';
import { isConflictOverRows, outcomeUnknown } from '../errors.ts';
import type { Marker } from '../markers.ts';
import { metadataAfterAlter } from '../metadata/alteration.ts';
import { metadataAfterCommit } from '../metadata/evolve.ts';
import { metadataToJson, type TableMetadata } from '../metadata/metadata.ts';
import type { Change, Outcome, RowCounts } from '../transaction.ts';
import { archiveIfLong, logChanges } from './changes.ts';
import { type RowsByFile, readFooters, rowCountsOf } from './deleted-rows.ts';
import { finishOrRollBack, type Published } from './finish.ts';
import { type HiveJob, rolledBack } from './folder.ts';
import { FolderDeleted, type Head, refuseIfClosed } from './journal.ts';
import type { Lease } from './lease.ts';
import { LeaseWaiter } from './lease-waiter.ts';
import { type CommitRecord, pendingMarkers, stageMarkers } from './markers.ts';
import { type Plan, storePlan } from './plan.ts';
import { draftPlan, listReplaced, previewPlan } from './replace.ts';
import { sweepSegments } from './segments.ts';
import { aborted, committed, outcomeOf, type PendingJob, type State, versionOf } from './state.ts';
import { sweepOnceADay } from './sweep.ts';
import { folderHead } from './table-head.ts';
import { VersionView } from './view.ts';

interface Draft extends Pick<Outcome, 'replaced'> {
  /** The table's metadata after the commit. */
  readonly metadata: TableMetadata;
}

/** Makes a job's staged files part of the table, all of them or none. The job began at the version `begun`. */
export async function commitToFolder(
  lease: Lease,
  job: HiveJob,
  change: Change,
  begun: number,
): Promise<Outcome> {
  const { root, jobId, dryRun } = job;
  // Another engine may have made a table here since the job began, or a dataset may have appeared above or below.
  if (lease.head.number === 0 && !dryRun) {
    await refuseTables([root], HIDDEN_LOGS, 'UNSAFE_OVERWRITE');
    await refuseNesting(root, job.signal);
  }

  const footers = dryRun ? new Map() : await readFooters(job, change, lease.head);
  const commit = (): Promise<Outcome> =>
    commitChange(root.url, job, change, folderCommitter(lease, job, change, footers, begun));
  let outcome = await commit();

  // The key or the rows that make a distributed job skip may be its own, just committed by another call.
  if (outcome.skipped && job.isDistributed) {
    await lease.refresh();
    if (outcomeOf(lease.head, jobId)) outcome = await commit();
  }
  return outcome.status === 'repeated'
    ? { ...outcome, warnings: await finishCommitted(lease, job) }
    : outcome;
}

function folderCommitter(
  lease: Lease,
  job: HiveJob,
  change: Change,
  footers: RowsByFile,
  begun: number,
): Committer<TableHead, Draft> {
  const { root, jobId, dryRun } = job;
  const waiter = new LeaseWaiter(lease, job.signal);
  /** The lease's head when `readHead` last gave it. Nothing else moves that head until `tryCommit`. */
  let given: Head | undefined;
  /** A version at which the files that the change names were all there. */
  let hadFilesAt = begun;

  /** Waits until the journal is idle or held for this commit, or shows that another call has committed this job. */
  async function readHead(): Promise<TableHead> {
    if (lease.head === given || lease.isHolding) await lease.refresh();
    if (!dryRun && !lease.isHolding)
      await waiter.waitWhile(() => outcomeOf(lease.head, jobId) !== 'committed');
    if (outcomeOf(lease.head, jobId) === 'aborted') throw rolledBack(job);

    given = lease.head;
    return folderHead(job, lease.head);
  }

  async function draft(state: TableHead): Promise<Draft> {
    const { head } = lease;
    refuseIfClosed(root, head);
    const metadata = change.alters
      ? metadataAfterAlter(root.url, state, change)
      : metadataAfterCommit(root.url, state.metadata, job, change.metadata);

    // A job whose plan is likely to be refused should leave no record, and above all should not create a journal.
    const needsPreview =
      change.remove &&
      (dryRun || change.add.length === 0 || head.number === 0 || (await mayHaveLostFiles(state)));
    const replaced = needsPreview ? (await previewPlan(job, change, head)).removes : [];
    hadFilesAt = state.version;
    return { metadata, replaced };
  }

  /**
   * Whether another job may have replaced a file that the change names. A job that learns this before it takes the
   * lease keeps its staged files. For a change with a read set, the check of that has answered already.
   */
  async function mayHaveLostFiles(state: TableHead): Promise<boolean> {
    const { remove, readSet, metadata } = change;
    if (readSet || !remove || !('files' in remove)) return false;
    const partitions = amongPartitions(
      metadata.partitions,
      remove.files.map(({ partition }) => partition),
    );
    return (await state.findChange({ after: hadFilesAt, kinds: ['removed'], partitions })) !== undefined;
  }

  async function tryCommit(
    _state: TableHead,
    { metadata }: Draft,
    markers: readonly Marker[],
  ): Promise<Outcome | undefined> {
    const marked = { ...change, markers };
    const lastWrite = lease.head.writtenAt;
    const pending = await pendingJob(lease, job, marked, metadata);
    job.signal?.throwIfAborted();
    await lease.advance({ ...lease.head, pending });
    if (lease.owned?.job !== jobId) return undefined;

    let plan: Plan;
    try {
      const published = await publish(lease, job, marked);
      plan = published.plan;
      await passCommitPoint(lease, job, published, rowCountsOf(job, change, plan, lease.head, footers));
    } catch (error) {
      if (!hasCode(error, 'COMMIT_UNKNOWN')) await abort(lease, job, change);
      // The job has been rolled back, so it cannot catch up with the table and commit again.
      throw isConflictOverRows(error)
        ? new LakesinkError('CONFLICT', messageOf(error), { retryable: true })
        : error;
    }

    const version = versionOf(lease.head, jobId);
    const warnings = await finishCommitted(lease, job, { plan, files: change.add });
    if (markers.some(({ kind }) => kind === 'file' || kind === 'letters'))
      await bestEffort(sweepSegments(root, lease.head));
    // A plain folder keeps no earlier versions, so nothing needs the remembered deletes of the last one.
    const deletes = markers.find(({ kind }) => kind === 'deletes');
    if (deletes) await bestEffort(removeSuperseded(root, deletes));
    await bestEffort(sweepOnceADay(lease, lastWrite));
    return { status: 'committed', version, replaced: plan.removes, warnings };
  }

  return { readHead, draft, tryCommit };
}

async function pendingJob(
  { head, root, owner }: Lease,
  job: HiveJob,
  change: Change,
  metadata: TableMetadata,
): Promise<PendingJob> {
  const { add } = change;
  return {
    job: job.jobId,
    phase: 'publishing',
    owner,
    takeoverAfter: job.takeoverAfter,
    time: new Date(Date.now()).toISOString(),
    mode: job.mode,
    rows: add.reduce((rows, file) => rows + file.rows, 0),
    sourceRows: change.summary?.sourceRows,
    upsertKey: change.summary?.upsertKey,
    files: add.length,
    removed: false,
    rejected: change.rejected ?? 0,
    userMetadata: job.userMetadata,
    keys: [],
    // An idle folder that we have committed to should have `_SUCCESS`, so only other folders are checked for it.
    hadMarker: head.lastCommit !== undefined || (await root.storage.stat(successPath(root))) !== undefined,
    definition: metadataToJson(metadata),
    ...pendingMarkers(change.markers),
  };
}

/** What the record that commits a job is made from. */
interface Publication extends Pick<State, 'changes'> {
  readonly plan: Plan;
  withMarkers(record: CommitRecord): CommitRecord;
}

/** Stores the plan and the markers, removes `_SUCCESS`, and renames the job's files into place. */
async function publish(lease: Lease, job: HiveJob, change: Change): Promise<Publication> {
  const { root, jobId } = job;

  function checkStillPublishing(): void {
    job.signal?.throwIfAborted();
    if (lease.owned?.phase !== 'publishing') throw rolledBack(job);
    lease.keepAlive();
  }

  checkStillPublishing();
  let plan: Plan;
  try {
    const listing = await listReplaced(job, change, lease.keepAlive);
    plan = draftPlan(job, change, listing, new VersionView(lease.journal, lease.head));
  } catch (error) {
    // If the job was taken over meanwhile, the listing showed later jobs' files, and the refusal is mistaken.
    await bestEffort(lease.refresh());
    checkStillPublishing();
    throw error;
  }

  checkStillPublishing();
  const { head } = lease;
  const version = head.version + 1;
  const markers = markersOfCommit(job, change, version, plan.removes);
  let { changes } = head;
  let withMarkers: Publication['withMarkers'] = (record) => record;
  await together(
    async () => {
      plan = await storePlan(root, jobId, plan);
      changes = await archiveIfLong(root, jobId, version, logChanges(changes, version, job.mode, plan));
    },
    () => root.storage.remove([successPath(root)]),
    async () => {
      withMarkers = await stageMarkers(job, head, markers);
    },
  );

  await publishFiles(root, jobId, change.add, checkStillPublishing);
  checkStillPublishing();
  return { plan, changes, withMarkers };
}

async function passCommitPoint(
  lease: Lease,
  job: HiveJob,
  { plan, changes, withMarkers }: Publication,
  counts: Partial<RowCounts>,
): Promise<void> {
  try {
    await lease.advanceFrom('publishing', (head, owned) =>
      withMarkers(committed(head, { ...owned, ...counts, removed: plan.removes.length > 0 }, changes)),
    );
  } catch (error) {
    throw error instanceof FolderDeleted ? error : outcomeUnknown(job.root, job.jobId, error);
  }

  const outcome = outcomeOf(lease.head, job.jobId);
  if (outcome === 'aborted') throw rolledBack(job);
  if (outcome === undefined)
    throw outcomeUnknown(job.root, job.jobId, new Error('the journal no longer remembers the job'));
}

/** Rolls back a job that can no longer commit. It never rejects: the next write or `repair` does what fails here. */
async function abort(lease: Lease, job: HiveJob, { add }: Change): Promise<void> {
  async function rollBackUnderLease(): Promise<boolean> {
    await lease.advanceFrom('publishing', aborted);
    if (!lease.owned) return false;
    await finishOrRollBack(lease);
    return true;
  }

  // A call that took the job over may have rolled it back before our last renames took effect.
  async function removeOwnFiles(): Promise<void> {
    await discardTemps(lease, job.jobId);
    await removeDataFiles(lease, pathsOf(add));
  }

  if (!(await rollBackUnderLease().catch(() => false))) await bestEffort(removeOwnFiles());
}

/** The job is committed whatever happens here. So a failure is only a warning: a rejection would invite a rerun. */
async function finishCommitted(lease: Lease, job: HiveJob, published?: Published): Promise<string[]> {
  try {
    await finishOrRollBack(lease, published);
    if (lease.head.pending?.job === job.jobId) await new LeaseWaiter(lease, job.signal).untilJobEnds();
    return [];
  } catch (error) {
    return [
      `The rows are committed, but ${job.root.url} needs repair before other engines read it. ` +
        `Run repair, or write to it again. The cause: ${messageOf(error)}`,
    ];
  }
}
