import { createHash } from 'node:crypto';
import { LakesinkError, quote } from '../../core/error.ts';
import { childOf } from '../../core/location.ts';
import { findChange, selectedBy } from './changes.ts';
import type { Job, Proposal, SkipReason } from './job.ts';
import { type Head, Journal } from './journal.ts';
import { keyPath } from './paths.ts';
import { fateOf, offsetsOf } from './state.ts';
import { View } from './view.ts';

const MAX_STREAMS = 10_000;

class OffsetMoved extends LakesinkError {}

/** Whether a job failed only because a rival committed to its stream first. */
export function isOffsetConflict(error: unknown): boolean {
  return error instanceof OffsetMoved;
}

class ReplacedPartChanged extends LakesinkError {}

/** Whether a job would undo a later commit. Committing it again cannot help: it must be run again from its start. */
export function isStaleJob(error: unknown): boolean {
  return error instanceof ReplacedPartChanged;
}

function digest(key: string): string {
  return createHash('sha256').update(key).digest('hex');
}

/** The digests of the keys that a job's commit marks. */
export function keysOf({ id, idempotencyKey, distributed }: Job, { leavesKeyUnused }: Proposal): string[] {
  const keys = [leavesKeyUnused ? undefined : idempotencyKey, distributed ? id : undefined];
  return keys.filter((key) => key !== undefined).map(digest);
}

/** A key's marker is put before its job ends, so one that is missing after `head` was read is not committed there. */
async function isCommitted({ root }: Job, { pending }: Head, key: string): Promise<boolean> {
  if (pending?.phase === 'committed' && pending.keys.includes(digest(key))) return true;
  return (await root.storage.stat(keyPath(root, digest(key)))) !== undefined;
}

/** Whether another call has committed this very job. Throws if the job was rolled back. */
export async function isDone(job: Job, head: Head): Promise<boolean> {
  const fate = fateOf(head, job.id);
  if (fate === 'aborted') throw rolledBack(job);
  return fate === 'committed' || (job.distributed === true && (await isCommitted(job, head, job.id)));
}

/** Whether a job of many machines has committed or been rolled back, so that nothing staged for it is of use. */
export async function isDecided(job: Job): Promise<boolean> {
  const head = await new Journal(job.root).head();
  return fateOf(head, job.id) !== undefined || isCommitted(job, head, job.id);
}

export function rolledBack({ id, root }: Job): LakesinkError {
  return new LakesinkError(
    'CONFLICT',
    `Job ${id} was rolled back, and none of its rows are in ${root.url}: its commit failed, or made no ` +
      'progress for longer than takeoverAfter. Write the rows again, as a new job.',
    { retryable: true },
  );
}

/** Checks the key and the mode. */
export async function shouldSkip(job: Job, head: Head): Promise<SkipReason | undefined> {
  const { root, mode, idempotencyKey } = job;
  if (idempotencyKey !== undefined && (await isCommitted(job, head, idempotencyKey))) return 'key';
  if (mode !== 'error' && mode !== 'ignore') return undefined;

  const hasData = await new View(new Journal(root), head).hasData();
  if (!hasData) return undefined;
  if (mode === 'ignore') return 'exists';
  throw new LakesinkError(
    'ALREADY_EXISTS',
    `${root.url} already holds data. Set mode to 'append' to add to it, or to 'ignore' to skip this job. ` +
      "The mode 'overwrite' deletes all of its rows, and 'overwritePartitions' those in the partitions that get new ones.",
  );
}

export function checkOffset({ root }: Job, { offset }: Proposal, head: Head): void {
  if (!offset) return;
  const offsets = offsetsOf(head);
  const current = offsets.get(offset.stream);

  if (current !== offset.from) {
    throw new OffsetMoved(
      'CONFLICT',
      `Another writer moved stream ${quote(offset.stream)} of ${root.url} to offset ${current ?? 'none'} while ` +
        'this job ran. Nothing was written. Write the rows again: those already there are dropped.',
      { retryable: true },
    );
  }
  if (current === undefined && offsets.size >= MAX_STREAMS) {
    throw new LakesinkError(
      'LIMIT_EXCEEDED',
      `${root.url} already keeps offsets for ${MAX_STREAMS} streams, so ${quote(offset.stream)} cannot be added. ` +
        'Name a stream after a partition of the source, not after a batch; for batches, use idempotencyKey.',
    );
  }
}

/** An overwrite never undoes a commit that was made after it began. */
export async function checkUnchanged({ root }: Job, { base, replaces }: Proposal, head: Head): Promise<void> {
  if (!base || replaces.kind === 'nothing' || replaces.kind === 'files') return;

  function conflict(cause: string): LakesinkError {
    const message = `${cause} Nothing was changed. Run the job again from its start, reading its input afresh.`;
    return new ReplacedPartChanged('CONFLICT', message, { retryable: true });
  }

  if (head.version < base.version || (base.dataset !== '' && base.dataset !== head.dataset)) {
    throw conflict(
      `This job began at version ${base.version} of ${root.url}, which has been deleted or made anew.`,
    );
  }

  const change = await findChange(root, head.changes, {
    after: base.version,
    kinds: ['appended', 'changed'],
    selects: selectedBy(replaces.kind === 'branches' ? replaces.filter : undefined),
  });
  if (change === 'unknown') {
    throw conflict(
      `This job began at version ${base.version} of ${root.url}, and the history no longer tells what has ` +
        'changed since, so the overwrite might undo another job.',
    );
  }
  if (change) {
    throw conflict(
      `Another job changed rows in ${childOf(root, change.folder).url} after this one began at version ` +
        `${base.version}, and the overwrite would undo that.`,
    );
  }
}
