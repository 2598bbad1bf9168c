// A version of the log, as the operations and the checks of a commit see it.

import { quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import { joinPath } from '../../../core/path.ts';
import { folderName, foldersOfValues } from '../../../partition/hive-names.ts';
import type { ChangeQuery, FoundChange, TableHead } from '../../commit/conflicts.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { MARKER_KINDS, type MarkerKind } from '../../markers.ts';
import type { TableVersion } from '../../snapshot.ts';
import type { FileAction } from './actions.ts';
import { undoneError, undoneTxns } from './foreign-restore.ts';
import type { DeltaLog, LogState } from './log.ts';
import { markerValue, PREFIXES, versionsUnder } from './markers.ts';
import { hasPartitionValues, partitionFromLog } from './partition-values.ts';
import { isSerializable, TXN_RETENTION } from './properties.ts';
import { replayFiles } from './replay.ts';

export interface LogHead extends TableHead {
  /** Nothing before the first commit. */
  readonly state: LogState | undefined;
}

export function versionOfState(state: LogState | undefined): TableVersion {
  return { version: state?.version ?? -1, tableId: state?.metaData.id ?? '' };
}

export async function readLogHead(log: DeltaLog, signal?: AbortSignal): Promise<LogHead> {
  const state = await log.latest(signal);
  return {
    ...versionOfState(state),
    state,
    metadata: state?.metadata,
    markers: {
      async get(kind, names) {
        // No row depends on a marker of dead letters, so one that is lost or undone must not stop their job.
        if (state && kind !== 'job' && kind !== 'letters')
          await checkMarkersHold(log, state, kind, names, signal);
        return names.map((name) => markerValue(state?.txns, kind, name));
      },
      all: async (kind) => (state ? versionsUnder(state.txns, PREFIXES[kind]) : new Map()),
    },
    hasRows: async () => state !== undefined && hasFiles(log, state, signal),
    findChange: async (query) => state && findChange(log, state, query, signal),
  };
}

/** Throws if another engine may drop these markers, or has taken back the rows that they were committed with. */
async function checkMarkersHold(
  log: DeltaLog,
  state: LogState,
  kind: MarkerKind,
  names: readonly string[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const { option } = MARKER_KINDS[kind];
  if (state.metaData.configuration[TXN_RETENTION]) {
    throw invalidOption(
      `The Delta table ${log.root.url} sets ${quote(TXN_RETENTION)}, so it would forget what ${option} records, and a ` +
        `later run would double the rows. Unset that property by giving alter null for it, or leave ${option} out.`,
      { option },
    );
  }

  const undone = await restartIfChanged(signal, () => undoneTxns(log, state, signal));
  const name = names.find((name) => undone.has(PREFIXES[kind] + name));
  if (name !== undefined) throw undoneError(log.root.url, state.version, kind, name);
}

async function hasFiles({ root }: DeltaLog, state: LogState, signal?: AbortSignal): Promise<boolean> {
  for await (const { adds } of replayFiles(root, state, { signal })) if (adds.length > 0) return true;
  return false;
}

async function findChange(
  log: DeltaLog,
  state: LogState,
  { after, kinds, partitions: selects }: ChangeQuery,
  signal: AbortSignal | undefined,
): Promise<FoundChange> {
  const commits = await log.commitsAfter(after, state, signal);
  if (!commits) return 'unknown';

  const columns = state.metadata.partitions;
  function folderIfSelected(file: FileAction): string | undefined {
    // A tombstone need not have partition values, and an older file may have those of another partitioning.
    if (!hasPartitionValues(columns, file)) return '';
    const values = partitionFromLog(log.root.url, columns, file);
    return selects(values) ? joinPath(...foldersOfValues(columns, values).map(folderName)) : undefined;
  }

  for (const commit of commits) {
    let addedTo: string | undefined;
    let isBlindAppend = false;
    for await (const actions of commit.actions) {
      for (const { add, remove, commitInfo } of actions) {
        isBlindAppend ||= commitInfo?.isBlindAppend === true;
        const file = add ?? remove;
        const folder = file && folderIfSelected(file);
        if (!file || folder === undefined) continue;

        const changesRows = file.dataChange !== false;
        if (add && changesRows) addedTo ??= folder;
        else if (kinds.includes('removed') || (changesRows && kinds.includes('changed'))) return { folder };
      }
    }
    // Some writers put `commitInfo` last, so the kind of an add is known only now.
    const kind = isBlindAppend && !isSerializable(state.metaData) ? 'appended' : 'changed';
    if (addedTo !== undefined && kinds.includes(kind)) return { folder: addedTo };
  }
  return undefined;
}
