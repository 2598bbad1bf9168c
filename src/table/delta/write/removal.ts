// Which live files a commit removes.

import { isDeepStrictEqual } from 'node:util';
import type { Location } from '../../../core/location.ts';
import type { DataFile } from '../../../files/scan-plan.ts';
import { replacedPartitions } from '../../commit/conflicts.ts';
import { pathsOf } from '../../commit/remove-files.ts';
import { fileReplaced } from '../../errors.ts';
import type { Change, Outcome } from '../../transaction.ts';
import type { Add, FileAction, Remove } from '../log/actions.ts';
import { pathKey } from '../log/file-paths.ts';
import { withRowCountOnly } from '../log/file-stats.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { hasPartitionValues, partitionFromLog } from '../log/partition-values.ts';
import { replayFiles } from '../log/replay.ts';
import type { LoggedDeletion } from './vector-files.ts';

/** The tombstone of a live file. It repeats the path as the log spells it, the deletion vector and the row ids. */
export function tombstoneOf(add: Add, dataChange: boolean): Remove {
  const { path, partitionValues, size, tags, deletionVector, baseRowId, defaultRowCommitVersion } = add;
  return {
    path,
    deletionTimestamp: Date.now(),
    dataChange,
    extendedFileMetadata: true,
    partitionValues,
    size,
    tags,
    deletionVector,
    baseRowId,
    defaultRowCommitVersion,
  };
}

/** Removed files, as a result lists them. */
export function pathsAndSizes(root: Location, removed: readonly Add[]): Outcome['replaced'] {
  return removed.map(({ path, size }) => ({ path: pathKey(root, path), bytes: size }));
}

/**
 * Gives a function that finds the live files which `selects` accepts, for each attempt at a commit. After the first
 * attempt it reads only the new commits, unless they touch such a file. Otherwise a job on a large table would lose
 * every race against a busy sink. `keep` says what to hold of each file.
 */
export function liveFiles(
  log: DeltaLog,
  selects: (state: LogState, file: FileAction) => boolean,
  signal: AbortSignal | undefined,
  keep = (add: Add): Add => add,
): (state: LogState | undefined) => Promise<readonly Add[]> {
  let seen: LogState | undefined;
  let found: readonly Add[] = [];

  async function isTouched(earlier: LogState, state: LogState): Promise<boolean> {
    const since = await log.actionsBetween(earlier, state, signal);
    if (!since) return true;

    for await (const { actions } of since) {
      const files = actions.flatMap(({ add, remove }) => add ?? remove ?? []);
      // A tombstone need not have partition values, so it may be of any file.
      const { partitions } = state.metadata;
      if (files.some((file) => !hasPartitionValues(partitions, file) || selects(state, file))) return true;
    }
    return false;
  }

  async function select(state: LogState): Promise<Add[]> {
    const files: Add[] = [];
    for await (const { adds } of replayFiles(log.root, state, { signal })) {
      for (const add of adds) if (selects(state, add)) files.push(keep(add));
    }
    return files;
  }

  return async (state) => {
    if (!state) return [];
    if (!seen || (await isTouched(seen, state))) found = await select(state);
    seen = state;
    return found;
  };
}

/** The live files that a change takes rows from. */
export interface Removed {
  /** Those that leave the table. */
  readonly files: readonly Add[];
  /** Those that stay, with a new deletion vector. */
  readonly deletions: readonly LoggedDeletion[];
}

/** Gives a function that finds what the change removes from a state. It throws if a named file has changed. */
export function removalOf(
  log: DeltaLog,
  change: Change,
  signal: AbortSignal | undefined,
): (state: LogState | undefined) => Promise<Removed> {
  const { root } = log;
  const { remove, deleteRows = [] } = change;
  if (!remove && deleteRows.length === 0) return async () => ({ files: [], deletions: [] });

  const isReplaced = replacedPartitions(change);
  if (isReplaced) {
    const selects = ({ metadata }: LogState, file: FileAction): boolean =>
      isReplaced(partitionFromLog(root.url, metadata.partitions, file));
    const liveAt = liveFiles(log, selects, signal, withRowCountOnly);
    return async (state) => ({ files: await liveAt(state), deletions: [] });
  }

  const named = remove && 'files' in remove ? remove.files : [];
  const leaving = new Set(pathsOf(named));
  const staying = new Set(deleteRows.map(({ file }) => file.path));
  const keyOf = ({ path }: FileAction): string => pathKey(root, path);
  const liveAt = liveFiles(
    log,
    (_state, file) => leaving.has(keyOf(file)) || staying.has(keyOf(file)),
    signal,
    (add) => (staying.has(keyOf(add)) ? add : withRowCountOnly(add)),
  );

  return async (state) => {
    const live = new Map((await liveAt(state)).map((add) => [keyOf(add), add]));
    function addOf(file: DataFile & Pick<FileAction, 'deletionVector'>): Add {
      const add = live.get(file.path);
      if (add && isDeepStrictEqual(vectorId(add), vectorId(file))) return add;
      throw fileReplaced(root, file.path);
    }
    return {
      files: named.map(addOf),
      deletions: deleteRows.map((deletion) => ({ ...deletion, add: addOf(deletion.file) })),
    };
  };
}

function vectorId({ deletionVector: vector }: Pick<FileAction, 'deletionVector'>): unknown[] {
  return [vector?.storageType, vector?.pathOrInlineDv, vector?.offset];
}
