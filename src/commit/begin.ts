import { checkOffset, checkSource, isDone, keysOf, shouldSkip } from './checks.ts';
import type { Job, Outcome, Proposal } from './job.ts';
import { type Head, Journal } from './journal.ts';
import { markerPath } from './paths.ts';
import type { Plan } from './plan.ts';
import { draftPlan, listReplaced } from './replaced.ts';
import { fateOf, type PendingJob } from './state.ts';
import { loadDefinition, type StoredDefinition, storeDefinition } from './stored-definition.ts';
import type { Turn } from './turn.ts';
import { View, withRestarts } from './view.ts';
import { Waiter } from './waiter.ts';

/** The definition under which a job may follow a head, or why it has nothing to do. */
type Admission = StoredDefinition | 'committed' | 'skipped';

/** Waits for idle, checks, and advances to `publishing`. The swap proves that the checks still hold. */
export async function begin(turn: Turn, job: Job, proposal: Proposal): Promise<Admission> {
  const waiter = new Waiter(turn, job.signal);

  async function admitWhenIdle(): Promise<Admission> {
    await waiter.waitWhile(() => fateOf(turn.head, job.id) !== 'committed');
    const { head } = turn;
    const admission = await admit(job, proposal, head);

    // A job that the guards are likely to refuse should leave no record, and above all no new journal.
    const isDoubtful = proposal.replaces.kind !== 'nothing' && (proposal.rows === 0 || head.number === 0);
    if (typeof admission === 'object' && isDoubtful) await preview(job, proposal, head, admission);
    return admission;
  }

  for (;;) {
    const admission = await withRestarts(job.signal, admitWhenIdle, () => turn.refresh());

    // The key that makes a job of many machines skip may be its own, just committed by another call.
    if (admission === 'skipped' && job.distributed) {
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
    if (typeof admission === 'string') return { status: 'skipped', replaced: [], warnings: [] };

    const { removes } = await preview(job, proposal, head, admission);
    return { status: 'dry-run', replaced: removes, warnings: [] };
  });
}

async function admit(job: Job, proposal: Proposal, head: Head): Promise<Admission> {
  if (await isDone(job, head)) return 'committed';
  if (await shouldSkip(job, head)) return 'skipped';
  checkOffset(job, proposal, head);
  await checkSource(job, proposal, head);
  return storeDefinition(proposal.define(loadDefinition(head.definition)));
}

async function preview(
  job: Job,
  proposal: Proposal,
  head: Head,
  definition: StoredDefinition,
): Promise<Plan> {
  const view = new View(new Journal(job.root), head);
  return draftPlan(job, proposal, await view.watch(() => listReplaced(job, proposal, definition)), view);
}

async function pendingJob(
  { head, root, owner }: Turn,
  job: Job,
  { rows, files, offset }: Proposal,
  definition: StoredDefinition,
): Promise<PendingJob> {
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
    keys: keysOf(job),
    // After any commit of ours an idle folder should have the marker, so only other folders are asked.
    hadMarker: head.lastCommit !== undefined || (await root.storage.stat(markerPath(root))) !== undefined,
    definition,
    offsets: offset && { [offset.stream]: String(offset.to) },
  };
}
