// The files of one version that a query may need.

import { LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { locateFile, openLoggedFile } from '../../../files/open-file.ts';
import type { ColumnMatching, DataFile, ScanTask } from '../../../files/scan-plan.ts';
import { compileWhere, type Filter } from '../../../filter/where.ts';
import type { PartitionValues } from '../../../partition/values.ts';
import { isNested, type Schema, sameType, typeName, typesByName } from '../../../schema/types.ts';
import { type TableSpec, withDeclaredTypes } from '../../metadata/metadata.ts';
import { emptyPlan, NO_COLUMNS, type Snapshot, type SnapshotQuery } from '../../snapshot.ts';
import type { Add } from '../log/actions.ts';
import { deletedRows } from '../log/deletion-vector.ts';
import { columnMapping, editFeatures } from '../log/features.ts';
import { storedPath } from '../log/file-paths.ts';
import { boundsOf, type FileStats, parseStats } from '../log/file-stats.ts';
import type { LogState } from '../log/log.ts';
import { partitionFromLog, withoutTimeRules } from '../log/partition-values.ts';
import { replayFiles } from '../log/replay.ts';
import { isReadable, schemaJson } from '../log/schema-json.ts';
import { versionOfState } from '../log/table-head.ts';

/** A file of a Delta snapshot. A commit that removes it checks that its deletion vector is still this one. */
interface LoggedFile extends DataFile, Pick<Add, 'deletionVector'> {}

/** The files have no `stats`, which would take most of a large snapshot's memory. `where` prunes by them here. */
export async function takeSnapshot(
  root: Location,
  state: LogState | undefined,
  spec: TableSpec,
  { where = {}, signal }: SnapshotQuery,
): Promise<Snapshot> {
  const features = editFeatures(state);
  if (!state)
    return { ...versionOfState(state), ...emptyPlan(root), exists: false, metadata: undefined, features };

  const { version, metadata } = state;
  checkDeclaredTypes(root, metadata.columns, spec.types);
  const described = withDeclaredTypes(metadata, spec.types);
  const declared = described ?? metadata;
  const partitions = withoutTimeRules(declared.partitions);

  // A table that has never held a row may know no columns yet but its partitions, and a query may name the others.
  const onPartitions = ([name]: [string, unknown]): boolean =>
    partitions.some((column) => column.name === name);
  const conditions = described ? where : Object.fromEntries(Object.entries(where).filter(onPartitions));
  const filter = compileWhere(conditions, declared.columns, partitions, 'where');
  const selectPartition = partitionSelector(root, metadata.partitions, filter);
  const mayMatch = statsFilter(state, declared.columns, filter);

  const files: DataFile[] = [];
  for await (const { adds } of replayFiles(root, state, { signal })) {
    for (const add of adds) {
      const partition = selectPartition(add);
      if (!partition) continue;

      const stats = parseStats(add);
      if (mayMatch(stats)) files.push(dataFile(root, add, partition, stats));
    }
  }

  files.sort((a, b) => (a.path < b.path ? -1 : 1));
  return {
    version,
    tableId: state.metaData.id,
    root,
    exists: true,
    metadata,
    features,
    partitions: described || files.length > 0 ? partitions : [],
    files,
    matching: matchingOf(state),
    taskFor: (file) => scanTask(root, file),
    describe: async () => described ?? NO_COLUMNS,
  };
}

export function matchingOf(state: LogState): ColumnMatching {
  const unreadable = state.metadata.columns.filter(({ foreignType }) => !isReadable(foreignType));
  return {
    matchFields: columnMapping(state) === 'id' ? 'byId' : 'inAnyCase',
    unreadable: unreadable.map(({ name }) => name),
    isSchemaBinding: true,
  };
}

export function scanTask(root: Location, file: LoggedFile): ScanTask {
  const { path, size, deletionVector } = file;
  const input = openLoggedFile(locateFile(root, path), size);
  return { file, input, deletedRows: deletionVector && deletedRows(root, file, deletionVector) };
}

export function dataFile(
  root: Location,
  add: Pick<Add, 'path' | 'size' | 'deletionVector'>,
  partition: PartitionValues,
  { numRecords }: FileStats,
): LoggedFile {
  const { size, deletionVector } = add;
  const rows = numRecords === undefined ? undefined : numRecords - (deletionVector?.cardinality ?? 0);
  return {
    path: storedPath(root, add.path),
    size,
    partition,
    rows: rows !== undefined && rows >= 0 ? rows : undefined,
    deletionVector,
  };
}

/** A declared struct has no physical names, so under column mapping its fields would all be read as null. */
export function checkDeclaredTypes({ url }: Location, columns: Schema, declared: TableSpec['types']): void {
  const changed = columns.find(
    ({ name, type, physicalName }) =>
      physicalName !== undefined && isNested(type) && !sameType(type, declared.get(name) ?? type),
  );
  if (!changed) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(changed.name)} of ${url} is ${typeName(changed.type)}, and under column mapping it cannot be ` +
      'read as another type. Take it out of schema.',
    { column: changed.name, option: 'schema' },
  );
}

/** Gives a file's partition values if the filter accepts them. Files of one partition share the work and the result. */
function partitionSelector(
  root: Location,
  columns: Schema,
  filter: Filter,
): (add: Add) => PartitionValues | undefined {
  const selected = new Map<string, PartitionValues | undefined>();

  return (add) => {
    const key = JSON.stringify(add.partitionValues);
    if (!selected.has(key)) {
      const values = partitionFromLog(root.url, columns, add);
      selected.set(key, filter.matchesPartition(values) ? values : undefined);
    }
    return selected.get(key);
  };
}

/** Gives a test of whether a file with these statistics may hold a row that the filter accepts. */
export function statsFilter(
  { metadata, metaData }: LogState,
  declared: Schema,
  filter: Filter,
): (stats: FileStats) => boolean {
  // Statistics follow the order of the stored type, so they say nothing under another type or a collation.
  const types = typesByName(declared);
  const collated = schemaJson(metaData).fields.filter((field) => field.metadata?.__COLLATIONS);
  const usable = metadata.columns.filter(
    ({ name, type }) =>
      sameType(type, types.get(name) ?? type) && !collated.some((field) => field.name === name),
  );
  const byName = new Map(usable.map((column) => [column.name, column]));

  return (stats) =>
    filter.mayMatch((name) => {
      const column = byName.get(name);
      return column && boundsOf(stats, column);
    });
}
