import { hasCode, LakesinkError } from '../../core/error.ts';
import { loadDefinition } from '../metadata.ts';
import { isDone, shouldSkip } from './checks.ts';
import { listDataFiles } from './data-files.ts';
import type { Job, Preflight, SkipReason } from './job.ts';
import { type Head, Journal } from './journal.ts';
import { refuseStrangers } from './replaced.ts';
import { refuseNesting, refuseTableLog } from './root.ts';
import { offsetsOf } from './state.ts';
import { Turn } from './turn.ts';
import { View, withRestarts } from './view.ts';
import { Waiter } from './waiter.ts';

interface Findings {
  readonly head: Head;
  readonly rootWasMissing: boolean;
}

/** What each job's preflight saw: its commit saves requests by it, and `abandon` leaves the folder as it was. */
export const findings = new WeakMap<Job, Findings>();

/** Makes the checks that need no rows, so that a job bound to fail or skip does so before it reads its source. */
export async function preflight(job: Job): Promise<Preflight> {
  job.signal?.throwIfAborted();
  await refuseTableLog(job.root, 'UNSAFE_OVERWRITE');
  return withRestarts(job.signal, () => inspect(job));
}

async function inspect(job: Job): Promise<Preflight> {
  const { root, signal } = job;
  const journal = new Journal(root);
  const head = await journal.head();
  const rootWasMissing = head.number === 0 && (await checkNewRoot(job)) === 'missing';
  findings.set(job, { head, rootWasMissing });

  // A job that is done is not skipped: its commit reports how it ended.
  const skip = (await isDone(job, head)) ? undefined : await skipsOrRefuses(job, head);
  if (!skip && job.mode === 'overwrite') refuseStrangers(root, await listDataFiles(root, { signal }));

  const definition = loadDefinition(head.definition);
  const foreign = !definition && !rootWasMissing && (await new View(journal, head).hasData());

  const movedOffsets = head.pending?.phase === 'committed' && head.pending.offsets !== undefined;
  if (skip || movedOffsets) await settlePending(job, head);
  return { skip, version: head.version, definition, foreign, offsets: offsetsOf(head) };
}

async function skipsOrRefuses(job: Job, head: Head): Promise<SkipReason | undefined> {
  try {
    return await shouldSkip(job, head);
  } catch (error) {
    if (hasCode(error, 'ALREADY_EXISTS') && head.pending?.phase === 'committed')
      await settlePending(job, head);
    throw error;
  }
}

/** A rerun that finds its work done commits nothing, so it must first finish what its dead forerunner began. */
export async function settlePending(job: Job, known?: Head): Promise<void> {
  if (job.dryRun || (known && !known.pending)) return;
  await Turn.run({ ...job, known }, (turn) => new Waiter(turn, job.signal).untilSettled());
}

async function checkNewRoot({ root, signal }: Job): Promise<'missing' | 'folder'> {
  await refuseNesting(root, signal);

  const entry = await root.storage.stat(root.path);
  if (!entry) return 'missing';
  if (entry.isFolder) return 'folder';
  throw new LakesinkError(
    'INVALID_OPTION',
    `${root.url} is a file, and a dataset is a folder of files. Give a folder's path, or move the file away.`,
  );
}
