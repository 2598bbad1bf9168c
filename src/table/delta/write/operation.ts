// How a job appears in `commitInfo`, in the words that Spark uses for the same job.

import { inspect } from 'node:util';
import { typeName } from '../../../schema/types.ts';
import { type Alteration, allColumns } from '../../metadata/metadata.ts';
import type { Change, Intent, JobMode } from '../../transaction.ts';
import type { Add } from '../log/actions.ts';
import { totalLiveRows } from '../log/file-stats.ts';
import type { LogState } from '../log/log.ts';
import { isSerializable } from '../log/properties.ts';
import type { Draft } from './log-writer.ts';
import type { Removed } from './removal.ts';

type Operation = Omit<Draft, 'actions'>;
type Summary = NonNullable<Change['summary']>;
type Sized = Pick<Add, 'size'>;

const SAVE_MODES: Partial<Record<JobMode, string>> = {
  error: 'ErrorIfExists',
  ignore: 'Ignore',
  append: 'Append',
};

export function describeOperation(
  intent: Intent,
  change: Change,
  state: LogState | undefined,
  removed: Removed,
): Operation {
  const letsAppendsPass =
    state && !isSerializable(state.metaData) && change.readSet?.conflictsWith.includes('appended') === false;
  const described = {
    ...describeAsSpark(intent, change, removed),
    ...(letsAppendsPass && { isolationLevel: 'WriteSerializable' as const }),
  };
  // Spark has no dead letters, so this name is ours.
  const numRejectedRows = change.rejected;
  return numRejectedRows ? { ...described, metrics: { ...described.metrics, numRejectedRows } } : described;
}

/** Readers of changes rely on it: only `REPLACE COLUMNS` may alter a column that was there. */
function nameOfAlter({ from, metadata, renamed, dropped, converted }: Alteration): string {
  if (renamed.size + dropped.size + converted.size > 0) return 'REPLACE COLUMNS';
  const [before, after] = [from, metadata].map(({ columns }) =>
    columns.map(({ type }) => typeName(type)).join(),
  );
  return before === after ? 'SET TBLPROPERTIES' : 'ADD COLUMNS';
}

function describeAsSpark({ mode }: Intent, change: Change, removed: Removed): Operation {
  const { add, remove, metadata, summary, alters } = change;
  if (summary) return describeRowChanges(mode, summary, change, removed);
  if (mode === 'compact') return { ...describeOptimize(add, removed.files), rewritesRows: true };

  const removal = removalMetrics(removed.files);
  if (alters) {
    const columns = JSON.stringify(allColumns(metadata).map(({ name }) => name));
    const metrics = { numAddedFiles: add.length, numOutputRows: totalRows(add), ...removal };
    return { operation: nameOfAlter(alters), parameters: { columns }, metrics, rewritesRows: add.length > 0 };
  }

  const numDeletedRows = remove && totalLiveRows(removed.files);
  return {
    operation: 'WRITE',
    parameters: {
      mode: SAVE_MODES[mode] ?? 'Overwrite',
      partitionBy: JSON.stringify(metadata.partitions.map(({ name }) => name)),
      ...(mode === 'overwritePartitions' && { partitionOverwriteMode: 'dynamic' }),
      ...(remove &&
        'where' in remove && {
          predicate: inspect(remove.where, { depth: null, breakLength: Number.POSITIVE_INFINITY }),
        }),
    },
    metrics: {
      numFiles: add.length,
      numOutputRows: totalRows(add),
      numOutputBytes: totalSize(add),
      ...(remove && removal),
      ...(numDeletedRows !== undefined && { numDeletedRows }),
    },
    isBlindAppend: mode === 'append' && !remove,
  };
}

export function describeOptimize(added: readonly Sized[], removed: readonly Sized[]): Operation {
  const metrics = {
    numAddedFiles: added.length,
    numAddedBytes: totalSize(added),
    ...removalMetrics(removed),
  };
  return { operation: 'OPTIMIZE', parameters: { predicate: '[]', zOrderBy: '[]' }, metrics };
}

function removalMetrics(removed: readonly Sized[]): Operation['metrics'] {
  return { numRemovedFiles: removed.length, numRemovedBytes: totalSize(removed) };
}

function describeRowChanges(
  mode: JobMode,
  { predicate, upsertKey = '', sourceRows = 0, inserted, updated, deleted }: Summary,
  { add, changeFiles = [] }: Change,
  { files: removed, deletions }: Removed,
): Operation {
  const parameters = { predicate: JSON.stringify([predicate]) };
  const rewritesRows = totalRows(add) > inserted;
  const hasVector = ({ deletionVector }: Add): boolean => Boolean(deletionVector);
  const vectorsUpdated = deletions.filter(({ add }) => hasVector(add)).length;
  const vectorsRemoved = vectorsUpdated + removed.filter(hasVector).length;

  if (mode === 'upsert') {
    const metrics = {
      numSourceRows: sourceRows,
      numTargetRowsInserted: inserted,
      numTargetRowsUpdated: updated,
      numTargetRowsDeleted: deleted,
      numTargetRowsCopied: totalRows(add) - inserted - updated,
      numOutputRows: totalRows(add),
      numTargetFilesAdded: add.length,
      numTargetFilesRemoved: removed.length,
      numTargetBytesAdded: totalSize(add),
      numTargetBytesRemoved: totalSize(removed),
      numTargetChangeFilesAdded: changeFiles.length,
      numTargetDeletionVectorsAdded: deletions.length,
      numTargetDeletionVectorsRemoved: vectorsRemoved,
      numTargetDeletionVectorsUpdated: vectorsUpdated,
    };
    return { operation: 'MERGE', parameters: { ...parameters, upsertKey }, metrics, rewritesRows };
  }

  const metrics = {
    ...(mode === 'update' ? { numUpdatedRows: updated } : { numDeletedRows: deleted }),
    numCopiedRows: totalRows(add) - updated,
    numAddedFiles: add.length,
    numRemovedFiles: removed.length,
    numAddedBytes: totalSize(add),
    numRemovedBytes: totalSize(removed),
    numAddedChangeFiles: changeFiles.length,
    numDeletionVectorsAdded: deletions.length,
    numDeletionVectorsRemoved: vectorsRemoved,
    numDeletionVectorsUpdated: vectorsUpdated,
  };
  return { operation: mode === 'update' ? 'UPDATE' : 'DELETE', parameters, metrics, rewritesRows };
}

function totalRows(files: Change['add']): number {
  return files.reduce((sum, { rows }) => sum + rows, 0);
}

export function totalSize(files: readonly Sized[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}
