import { loadDefinition, type StoredDefinition, storeDefinition } from '../metadata.ts';
import { selectedBy } from './changes.ts';
import { checkOffset, checkUnchanged, isDone, keysOf, shouldSkip } from './checks.ts';
import type { Job, Outcome, Proposal, SkipReason } from './job.ts';
import { type Head, Journal } from './journal.ts';
import { markerPath } from './paths.ts';
import type { Plan } from './plan.ts';
import { draftPlan, listReplaced } from './replaced.ts';
import { fateOf, type PendingJob, versionOf } from './state.ts';
import type { Turn } from './turn.ts';
import { View, withRestarts } from './view.ts';
import { Waiter } from './waiter.ts';

/** The definition under which a job may follow a head, or why it has nothing to do. */
type Admission = StoredDefinition | 'committed' | SkipReason;

/** Waits for idle, checks, and advances to `publishing`. The swap proves that the checks still hold. */
export async function begin(turn: Turn, job: Job, proposal: Proposal): Promise<Admission> {
  const waiter = new Waiter(turn, job.signal);
  let unchecked = proposal;

  async function admitWhenIdle(): Promise<Admission> {
    await waiter.waitWhile(() => fateOf(turn.head, job.id) !== 'committed');
    const { head } = turn;
    const admission = await admit(job, unchecked, head);
    // A later round reads only the changes that are new, so that a long history does not make it lose every race.
    if (typeof admission === 'object' && proposal.base && head.dataset !== '')
      unchecked = { ...proposal, base: head };

    // A job that the guards are likely to refuse should leave no record, and above all no new journal.
    const isDoubtful = proposal.replaces.kind !== 'nothing' && (proposal.rows === 0 || head.number === 0);
    if (typeof admission === 'object' && isDoubtful) await preview(job, proposal, head, admission);
    return admission;
  }

  for (;;) {
    const admission = await withRestarts(job.signal, admitWhenIdle, () => turn.refresh());

    // The key that makes a job of many machines skip may be its own, just committed by another call.
    if (typeof admission === 'string' && admission !== 'committed' && job.distributed) {
      await turn.refresh();
      if (fateOf(turn.head, job.id)) continue;
    }
    if (typeof admission === 'string') return admission;

    const pending = await pendingJob(turn, job, proposal, admission);
    job.signal?.throwIfAborted();
    await turn.advance({ ...turn.head, pending });
    if (turn.owned) return admission;
  }
}

/** What a commit would do now. */
export function dryRun(job: Job, proposal: Proposal): Promise<Outcome> {
  return withRestarts(job.signal, async () => {
    const head = await new Journal(job.root).head();
    const admission = await admit(job, proposal, head);
    if (typeof admission === 'string') return outcomeWithoutPublishing(job, head, admission);

    const { removes } = await preview(job, proposal, head, admission);
    return { status: 'dry-run', version: head.version, replaced: removes, warnings: [] };
  });
}

/** For a job that is skipped, or that another call has committed. */
export function outcomeWithoutPublishing(job: Job, head: Head, reason: 'committed' | SkipReason): Outcome {
  const nothing = { replaced: [], warnings: [] };
  return reason === 'committed'
    ? { status: 'committed', version: versionOf(head, job.id), ...nothing }
    : { status: 'skipped', skipped: reason, version: head.version, ...nothing };
}

async function admit(job: Job, proposal: Proposal, head: Head): Promise<Admission> {
  if (await isDone(job, head)) return 'committed';
  const skip = await shouldSkip(job, head);
  if (skip) return skip;
  checkOffset(job, proposal, head);
  await checkUnchanged(job, proposal, head);
  return storeDefinition(proposal.define(loadDefinition(head.definition)));
}

async function preview(
  job: Job,
  proposal: Proposal,
  head: Head,
  definition: StoredDefinition,
): Promise<Plan> {
  const { replaces } = proposal;
  const selects = selectedBy(replaces.kind === 'branches' ? replaces.filter : undefined);
  const view = new View(new Journal(job.root), head, selects);
  return draftPlan(job, proposal, await view.watch(() => listReplaced(job, proposal, definition)), view);
}

async function pendingJob(
  { head, root, owner }: Turn,
  job: Job,
  proposal: Proposal,
  definition: StoredDefinition,
): Promise<PendingJob> {
  const { rows, files, offset } = proposal;
  return {
    job: job.id,
    phase: 'publishing',
    owner,
    takeoverAfter: job.takeoverAfter,
    time: new Date(Date.now()).toISOString(),
    mode: job.mode,
    rows,
    files: files.length,
    removed: false,
    keys: keysOf(job, proposal),
    // After any commit of ours an idle folder should have the marker, so only other folders are asked.
    hadMarker: head.lastCommit !== undefined || (await root.storage.stat(markerPath(root))) !== undefined,
    definition,
    offsets: offset && { [offset.stream]: String(offset.to) },
  };
}
