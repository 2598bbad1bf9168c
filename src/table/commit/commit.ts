// A commit, under any protocol.
//
//     read the head ──▶ check the job against it ──▶ draft ──▶ try to take the next version
//           ▲                                                              │
//           └──────────────────── another writer took it ──────────────────┘
//
// A protocol takes a version only if the head has not moved, so the checks still hold when the job commits.
// A check that fails ends the commit. `retry.ts` may then start the job again.

import { LakesinkError, quote } from '../../core/error.ts';
import type { DataFile } from '../../files/scan-plan.ts';
import { checkMarkers, endedByOverwrite, keyDigest, type Marker } from '../markers.ts';
import type { Change, Intent, Outcome, SkipReason } from '../transaction.ts';
import { checkOnlyWriter, conflictCheck, type TableHead } from './conflicts.ts';
import { restartIfChanged } from './retry.ts';

/** What a protocol does for one commit. */
export interface Committer<Head extends TableHead, Draft extends Pick<Outcome, 'replaced'>> {
  /** The newest version, once a commit may follow it. */
  readHead(): Promise<Head>;
  /** Makes the protocol's own checks, and works out the commit that would follow `head`. It stores nothing. */
  draft(head: Head): Promise<Draft>;
  /**
   * Publishes the job's files and commits. Gives nothing if another writer took the version first. `markers` take the
   * place of the change's own: they are those whose value changes after `head`.
   */
  tryCommit(head: Head, draft: Draft, markers: readonly Marker[]): Promise<Outcome | undefined>;
}

export async function commitChange<Head extends TableHead, Draft extends Pick<Outcome, 'replaced'>>(
  url: string,
  intent: Intent,
  change: Change,
  committer: Committer<Head, Draft>,
): Promise<Outcome> {
  const checkConflicts = conflictCheck(url, intent, change);

  async function prepare(): Promise<Outcome | { head: Head; draft: Draft; markers: Marker[] }> {
    const head = await committer.readHead();
    const unchanged = { version: head.version, replaced: [], warnings: [] };

    const [committedAt] = intent.isDistributed ? await head.markers.get('job', [intent.jobId]) : [];
    if (committedAt !== undefined) return { ...unchanged, status: 'repeated', version: Number(committedAt) };
    const skipped = await findSkipReason(url, intent, head);
    if (skipped) return { ...unchanged, status: 'skipped', skipped };

    await checkMarkers(url, change.markers ?? [], head.markers);
    await checkOnlyWriter(url, change.markers ?? [], head);
    await checkConflicts(head);
    const draft = await committer.draft(head);
    if (intent.dryRun) return { ...unchanged, status: 'dry-run', replaced: draft.replaced };
    return { head, draft, markers: await movedMarkers(change, head) };
  }

  for (;;) {
    const prepared = await restartIfChanged(intent.signal, prepare);
    if ('status' in prepared) return prepared;
    const outcome = await committer.tryCommit(prepared.head, prepared.draft, prepared.markers);
    if (outcome) return outcome;
  }
}

async function movedMarkers({ markers = [], remove }: Change, head: TableHead): Promise<Marker[]> {
  const ended = remove && 'all' in remove ? await endedByOverwrite(markers, head.markers) : [];
  const version = BigInt(head.version + 1);
  const own = markers.map((marker) => (marker.takesVersion ? { ...marker, next: version } : marker));
  return [...own.filter(({ expected, next }) => next !== expected), ...ended];
}

/**
 * Whether the job's idempotency key or its mode makes it skip. Throws if the mode is `error` and there is data.
 * It is called when a job begins, and again at its commit.
 */
export async function findSkipReason(
  url: string,
  { mode, idempotencyKey: key }: Intent,
  head: TableHead,
): Promise<SkipReason | undefined> {
  const [usedKey] = key === undefined ? [] : await head.markers.get('key', [keyDigest(key)]);
  if (usedKey !== undefined) return 'key';
  if ((mode !== 'error' && mode !== 'ignore') || !(await head.hasRows())) return undefined;
  if (mode === 'ignore') return 'exists';
  throw alreadyExists(url);
}

/**
 * The markers of the commit that makes `version` and removes these files. A job that took no row does not use up its
 * idempotency key, so that a rerun with the real or the corrected input still commits. The exception is a job that
 * removed files because its source was empty.
 */
export function markersOfCommit(
  { jobId, idempotencyKey: key, isDistributed }: Intent,
  { add, summary, rejected, markers = [] }: Change,
  version: number,
  removed: readonly unknown[],
): Marker[] {
  const tookRows = (summary?.sourceRows ?? add.length) > 0;
  const usesKey = key !== undefined && (tookRows || (removed.length > 0 && !rejected));

  const next = BigInt(version);
  const own: Marker[] = [];
  if (usesKey) own.push({ kind: 'key', name: keyDigest(key), next });
  if (isDistributed) own.push({ kind: 'job', name: jobId, next });
  return [...own, ...markers];
}

/** A source that gives no rows is more often broken than meant to empty a table. */
export function checkNotEmptying(
  url: string,
  intent: Intent,
  change: Change,
  replaced: readonly Pick<DataFile, 'path'>[],
): void {
  if (intent.allowEmpty || replaced.length === 0 || change.add.length > 0) return;
  throw new LakesinkError(
    'UNSAFE_OVERWRITE',
    `This job has no rows, and would delete data in ${url}, such as ${quote(replaced[0].path)} ` +
      `(${replaced.length} in all). Nothing was changed. If that is meant, set allowEmpty.`,
    { option: 'allowEmpty' },
  );
}

function alreadyExists(url: string): LakesinkError {
  return new LakesinkError(
    'ALREADY_EXISTS',
    `${url} already holds data. Set mode to 'append' to add to it, or to 'ignore' to skip this job. ` +
      "The mode 'overwrite' deletes all of its rows, and 'overwritePartitions' those in the partitions that get new ones.",
    { option: 'mode', suggestions: [{ option: 'mode', values: ['append'] }] },
  );
}
