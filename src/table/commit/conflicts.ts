// Whether the commits since a job read a table forbid its change.

import { joinPath } from '../../core/path.ts';
import { compileWhere } from '../../filter/where.ts';
import { amongPartitions, type PartitionFilter } from '../../partition/values.ts';
import { rowsChanged, WriteConflict } from '../errors.ts';
import type { Marker } from '../markers.ts';
import type { TableState, TableVersion } from '../snapshot.ts';
import type { Change, ChangeKind, Intent, ReadSet } from '../transaction.ts';

export interface ChangeQuery {
  /** Only later versions count. */
  readonly after: number;
  readonly kinds: readonly ChangeKind[];
  readonly partitions: PartitionFilter;
}

/** The folder of a partition that has changed, `'unknown'` if the history no longer reaches back so far, or else nothing. */
export type FoundChange = { readonly folder: string } | 'unknown' | undefined;

/** The newest version of a table, as the checks of a commit see it. */
export interface TableHead extends TableState {
  findChange(query: ChangeQuery): Promise<FoundChange>;
}

/**
 * Gives the check that each attempt at a commit runs against its head. The check looks at each version only once, since
 * a job that read a long history before every attempt would lose every race.
 */
export function conflictCheck(
  url: string,
  intent: Intent,
  change: Change,
): (head: TableHead) => Promise<void> {
  const replaced = replacedPartitions(change);
  // An overwrite cannot read its input again, so a conflict ends it.
  const isOverwrite = replaced !== undefined;
  const readSet: ReadSet | undefined =
    intent.base && replaced
      ? { base: intent.base, partitions: replaced, conflictsWith: ['appended', 'changed'] }
      : change.readSet;
  if (!readSet) return async () => {};

  const { base, partitions, conflictsWith: kinds } = readSet;
  let checked = base;
  return async (head) => {
    checkSameTable(url, checked, head);
    const found = await head.findChange({ after: checked.version, kinds, partitions });
    if (found === 'unknown') throw isOverwrite ? historyIsGone(url, base) : rowsChanged(url, base.version);
    if (found && isOverwrite) throw wouldUndo(joinPath(url, found.folder), base);
    if (found) throw rowsChanged(url, base.version, found.folder);
    checked = head;
  };
}

/**
 * Whether a row has changed after this version, or the history no longer tells. A clean-up of ours keeps the last commits
 * that changed no row, so upkeep alone does not make it true.
 */
export async function mayHaveChangedSince(head: TableHead, after: number): Promise<boolean> {
  const found = await head.findChange({ after, kinds: ['appended', 'changed'], partitions: () => true });
  return found !== undefined;
}

/** Throws if rows may have changed since the version that a marker holds: see `Marker.takesVersion`. */
export async function checkOnlyWriter(
  url: string,
  markers: readonly Marker[],
  head: TableHead,
): Promise<void> {
  for (const { takesVersion, expected } of markers) {
    if (takesVersion && expected !== undefined && (await mayHaveChangedSince(head, Number(expected))))
      throw new WriteConflict(`Another writer has changed ${url} since version ${expected}.`);
  }
}

/** The partitions that a change replaces whole, if it replaces any in that way. */
export function replacedPartitions({
  remove,
  metadata: { partitions },
}: Change): PartitionFilter | undefined {
  if (!remove || 'files' in remove) return undefined;
  if ('all' in remove) return () => true;
  if ('partitions' in remove) return amongPartitions(partitions, remove.partitions);
  return compileWhere(remove.where, [], partitions, 'replaceWhere').matchesPartition;
}

export function checkSameTable(url: string, base: TableVersion, current: TableVersion): void {
  if (current.version >= base.version && (base.tableId === '' || base.tableId === current.tableId)) return;
  throw new WriteConflict(
    `This job began at version ${base.version} of ${url}, which has been deleted or made anew.`,
  );
}

function wouldUndo(url: string, base: TableVersion): WriteConflict {
  return new WriteConflict(
    `Another job changed rows in ${url} after this one began at version ${base.version}, and the overwrite ` +
      'would undo that.',
  );
}

export function historyIsGone(url: string, base: TableVersion): WriteConflict {
  return new WriteConflict(
    `This job began at version ${base.version} of ${url}, and the history no longer tells what has changed ` +
      'since, so the overwrite might undo another job.',
  );
}
