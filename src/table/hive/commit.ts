import { hasCode, LakesinkError, messageOf } from '../../core/error.ts';
import { relativeTo } from '../../core/path.ts';
import type { StoredDefinition } from '../metadata.ts';
import { abandon } from './abandon.ts';
import { begin, dryRun, outcomeWithoutPublishing } from './begin.ts';
import { archiveIfLong, type ChangeLog, logChanges, sweepChanges } from './changes.ts';
import { isStaleJob, rolledBack } from './checks.ts';
import { discardTemps, removeDataFiles } from './cleanup.ts';
import { DAY } from './clock.ts';
import type { Job, Outcome, Proposal } from './job.ts';
import { FolderDeleted } from './journal.ts';
import { markerPath } from './paths.ts';
import { type Plan, storePlan } from './plan.ts';
import { findings } from './preflight.ts';
import { inCallOrder } from './queue.ts';
import { draftPlan, listReplaced } from './replaced.ts';
import { ifPossible, slices, together } from './requests.ts';
import { refuseNesting } from './root.ts';
import { type Published, settle } from './settle.ts';
import { aborted, committed, fateOf, versionOf } from './state.ts';
import { DEFAULT_OLDER_THAN, sweepJobs } from './sweep.ts';
import { Turn } from './turn.ts';
import { View } from './view.ts';
import { Waiter } from './waiter.ts';

export { abandon } from './abandon.ts';
export { isDecided, isOffsetConflict, isStaleJob } from './checks.ts';

/**
 * Makes a job's staged files part of the dataset, all of them or none.
 *
 *     idle ──▶ publishing ──▶ committed ──▶ idle
 *                   └───────▶ aborted ────▶ idle
 *
 * If it rejects, this call committed nothing, unless the code is `COMMIT_UNKNOWN`.
 */
export async function commit(job: Job, proposal: Proposal): Promise<Outcome> {
  if (job.dryRun) return dryRun(job, proposal);

  try {
    return await inCallOrder(job.root, job.signal, () =>
      Turn.run({ ...job, known: findings.get(job)?.head }, (turn) => takeTurn(turn, job, proposal)),
    );
  } catch (error) {
    if (!hasCode(error, 'COMMIT_UNKNOWN') && !mayBeCommittedAgain(job, error)) await ifPossible(abandon(job));
    throw error;
  }
}

/** The work of many machines outlives one call's bad luck: another call may be committing it, now or later. */
function mayBeCommittedAgain({ distributed }: Job, error: unknown): boolean {
  if (!distributed || isStaleJob(error)) return false;
  return !(error instanceof LakesinkError) || error.retryable || error.code === 'STORAGE';
}

async function takeTurn(turn: Turn, job: Job, proposal: Proposal): Promise<Outcome> {
  // A dataset may have appeared above or below since the preflight, and a compaction has no preflight.
  if (turn.head.number === 0) await refuseNesting(job.root, job.signal);

  const lastWrite = turn.head.writtenAt;
  const admission = await begin(turn, job, proposal);
  if (typeof admission === 'string') {
    const warnings = admission === 'committed' ? await finish(turn, job) : [];
    await ifPossible(abandon(job));
    return { ...outcomeWithoutPublishing(job, turn.head, admission), warnings };
  }

  let plan: Plan;
  try {
    const published = await publish(turn, job, proposal, admission);
    plan = published.plan;
    await passCommitPoint(turn, job, plan, published.changes);
  } catch (error) {
    if (!hasCode(error, 'COMMIT_UNKNOWN')) await abort(turn, job, proposal);
    throw error;
  }

  const version = versionOf(turn.head, job.id);
  const warnings = await finish(turn, job, { plan, temps: proposal.files.map(({ temp }) => temp) });
  await ifPossible(sweepOnceADay(turn, lastWrite));
  return { status: 'committed', version, replaced: plan.removes, warnings };
}

async function publish(
  turn: Turn,
  job: Job,
  proposal: Proposal,
  definition: StoredDefinition,
): Promise<{ plan: Plan; changes: ChangeLog }> {
  const { root, id } = job;

  function carryOn(): void {
    job.signal?.throwIfAborted();
    if (turn.owned?.phase !== 'publishing') throw rolledBack(job);
    turn.progress();
  }

  carryOn();
  let plan: Plan;
  try {
    const listing = await listReplaced(job, proposal, definition, turn.progress);
    plan = draftPlan(job, proposal, listing, new View(turn.journal, turn.head));
  } catch (error) {
    // If the job was taken over meanwhile, the listing showed later jobs' files, and the refusal is mistaken.
    await ifPossible(turn.refresh());
    carryOn();
    throw error;
  }

  carryOn();
  const version = turn.head.version + 1;
  let changes = turn.head.changes;
  await together(
    async () => {
      plan = await storePlan(root, id, plan);
      changes = await archiveIfLong(root, id, version, logChanges(changes, version, job.mode, plan));
    },
    () => root.storage.remove([markerPath(root)]),
  );

  for (const slice of slices(proposal.files)) {
    carryOn();
    await root.storage.publish(slice).catch((error: unknown) => {
      throw hasCode(error, 'NOT_FOUND') ? tempFilesGone(job, error) : error;
    });
  }
  carryOn();
  return { plan, changes };
}

async function passCommitPoint(turn: Turn, job: Job, plan: Plan, changes: ChangeLog): Promise<void> {
  try {
    await turn.leave('publishing', (head, owned) => committed(head, owned, plan.removes.length > 0, changes));
  } catch (error) {
    throw error instanceof FolderDeleted ? error : outcomeUnknown(job, error);
  }

  const fate = fateOf(turn.head, job.id);
  if (fate === 'aborted') throw rolledBack(job);
  if (fate === undefined) throw outcomeUnknown(job, new Error('the journal no longer remembers the job'));
}

/** Only for a job that can no longer commit. Whatever fails here, the next write or `repair` does. */
async function abort(turn: Turn, job: Job, { files }: Proposal): Promise<void> {
  const { root } = job;

  async function inTheJournal(): Promise<boolean> {
    await turn.leave('publishing', aborted);
    if (!turn.owned) return false;
    await settle(turn);
    return true;
  }

  // Whoever took the job over may have rolled it back before our last renames landed.
  async function onOurOwn(): Promise<void> {
    await discardTemps(turn, job.id);
    await removeDataFiles(
      turn,
      files.map(({ target }) => relativeTo(root.path, target)),
    );
  }

  if (!(await inTheJournal().catch(() => false))) await ifPossible(onOurOwn());
}

/** The job is committed whatever happens here. A rejection would invite a rerun, and so duplicates. */
async function finish(turn: Turn, job: Job, published?: Published): Promise<string[]> {
  try {
    await settle(turn, published);
    if (turn.head.pending?.job === job.id) await new Waiter(turn, job.signal).untilSettled();
    return [];
  } catch (error) {
    return [
      `The rows are committed, but ${job.root.url} needs repair before other engines read it. ` +
        `Run repair, or write to it again. The cause: ${messageOf(error)}`,
    ];
  }
}

async function sweepOnceADay({ root, head }: Turn, lastWrite: number): Promise<void> {
  const now = head.writtenAt;
  if (lastWrite === 0 || Math.floor(lastWrite / DAY) === Math.floor(now / DAY)) return;
  await together(
    () => sweepJobs(root, now - DEFAULT_OLDER_THAN),
    () => sweepChanges(root, now),
  );
}

function tempFilesGone({ id, root }: Job, cause: unknown): LakesinkError {
  return new LakesinkError(
    'CONFLICT',
    `The temp files of job ${id} in ${root.url} are gone: it was aborted, swept by repair, or taken over after ` +
      'a stall. None of its rows were committed. Write them again, as a new job.',
    { retryable: true, cause },
  );
}

function outcomeUnknown({ id, root }: Job, cause: unknown): LakesinkError {
  return new LakesinkError(
    'COMMIT_UNKNOWN',
    `Could not learn whether job ${id} committed to ${root.url}: ${messageOf(cause)}. Its rows are all in or all ` +
      'out. Run repair and look for the job in history, or rerun it if it has an idempotencyKey or offsets.',
    { cause },
  );
}
