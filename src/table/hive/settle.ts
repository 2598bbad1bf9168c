import { removeDataFiles, removeJobFolder, rollBack } from './cleanup.ts';
import { HOUR } from './clock.ts';
import { jobFolder, keyPath, markerPath } from './paths.ts';
import { type Plan, readPlan } from './plan.ts';
import { ifPossible, NO_BYTES, persistently, together } from './requests.ts';
import { idle, type PendingJob, type RolledBackJob } from './state.ts';
import type { Turn } from './turn.ts';

/** What the call that published a job knows, and need not ask the store. */
export interface Published {
  readonly plan: Plan;
  readonly temps: readonly string[];
}

/** Finishes or undoes the decided job that `turn` owns, and goes idle. Every step may be repeated by another. */
export async function settle(turn: Turn, published?: Published): Promise<void> {
  const { owned, root } = turn;
  if (!owned) return;

  turn.progress();
  const swept = await sweepAgain(turn);
  await persistently(() =>
    owned.phase === 'committed' ? finish(turn, owned, published?.plan) : undo(turn, owned),
  );
  await turn.leave(owned.phase, (head) => idle(head, head.writtenAt, swept));

  // Whoever took the job over still needs its plan, as do readers.
  if (turn.head.pending?.job === owned.job) return;
  await together(
    () => ifPossible(turn.journal.trim()),
    () =>
      ifPossible(
        owned.phase === 'committed'
          ? removeJobFolder(turn, owned.job, published?.temps)
          : root.storage.removeFolder(jobFolder(root, owned.job)),
      ),
  );
}

async function finish(turn: Turn, { job, removed, keys }: PendingJob, known?: Plan): Promise<void> {
  const { root } = turn;
  const plan = removed ? (known ?? (await readPlan(root, job))) : undefined;
  if (plan) await removeDataFiles(turn, [...plan.removes.map(({ path }) => path), ...plan.litter], plan.adds);

  const marks = [...keys.map((key) => keyPath(root, key)), markerPath(root)];
  await together(...marks.map((path) => () => root.storage.put(path, NO_BYTES)));
}

async function undo(turn: Turn, { job, hadMarker }: PendingJob): Promise<void> {
  await rollBack(turn, job);
  if (hadMarker) await turn.root.storage.put(markerPath(turn.root), NO_BYTES);
}

/** Whether any rename that the store accepted from this job has had time to land. */
export function isLongDead({ at }: RolledBackJob, now: number): boolean {
  return now - at >= HOUR;
}

/** Rolls long-dead jobs back a second time. One that fails stays listed, and so hidden from readers. */
async function sweepAgain(turn: Turn): Promise<string[]> {
  const { aborted, writtenAt } = turn.head;
  const swept: string[] = [];

  async function sweep(job: string): Promise<void> {
    await rollBack(turn, job);
    await removeJobFolder(turn, job);
    swept.push(job);
  }

  for (const entry of aborted) if (isLongDead(entry, writtenAt)) await ifPossible(sweep(entry.job));
  return swept;
}
