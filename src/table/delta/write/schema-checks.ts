// The schemas that a table may take: those that its protocol and features allow, and that Spark could change again.

import { LakesinkError, quote, quoteAll } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import { findColumn, storedName } from '../../../schema/column-names.ts';
import type { DataType, Field, Schema } from '../../../schema/types.ts';
import { MissingFeature } from '../../errors.ts';
import { type Alteration, allColumns, type TableMetadata } from '../../metadata/metadata.ts';
import { writerFeatures } from '../log/features.ts';
import type { LogState } from '../log/log.ts';
import {
  APPEND_ONLY,
  CHANGE_FEED,
  isEnabled,
  STATS_COLUMNS,
  statsColumns,
  statsPath,
} from '../log/properties.ts';
import { nestedFields } from '../log/schema-json.ts';
import {
  fieldNeedingMapping,
  fieldsByPath,
  hasNoSchemaYet,
  outlineOf,
  wantsMapping,
} from './column-mapping.ts';
import { hiddenColumns } from './row-tracking.ts';
import { askedFeatures, callThatEnables, propertiesThatEnable } from './settable.ts';
import { propertiesAfter } from './settings.ts';
import { checkMayRemoveRows } from './writable.ts';

const CHANGE_TYPE = '_change_type';

/** A change feed adds these columns to each row, and the table's data files may hold the first. */
const CHANGE_FEED_COLUMNS = [CHANGE_TYPE, '_commit_version', '_commit_timestamp'];

const WITHOUT_STATISTICS = new Set<DataType['kind']>(['array', 'map', 'binary', 'boolean']);

export function fieldWithoutZone(metadata: TableMetadata): Field | undefined {
  return [...fieldsByPath(metadata).values()].find(({ type }) => outlineOf(type).includes('timestamp_ntz'));
}

/** Throws unless the table's features, with those that the job's properties ask for, allow this schema. */
export function checkProtocolAllows(url: string, state: LogState | undefined, metadata: TableMetadata): void {
  if (isEnabled(propertiesAfter(state?.metaData, metadata.settings), CHANGE_FEED)) {
    checkNotReserved(url, metadata, 'changeDataFeed', CHANGE_FEED_COLUMNS);
    checkFitsChangeFiles(url, metadata);
  }
  if (!state) return;
  checkNotReserved(url, metadata, 'rowTracking', hiddenColumns(state));
  if (writerFeatures(state.protocol).has('clustering')) checkClustering(url, state, metadata);
  if (!hasNoSchemaYet(state)) checkNeedsNoFeature(url, state, metadata);
}

/** A column does not raise the protocol of a table that is in use, since that could lock out its other readers and writers. */
function checkNeedsNoFeature(url: string, state: LogState, metadata: TableMetadata): void {
  function refuse({ name }: Field, feature: string, otherwise: string): never {
    throw new MissingFeature(
      `Column ${quote(name)} needs the Delta feature ${quote(feature)}, which ${url} does not have. ${otherwise}, ` +
        `or enable the feature with ${callThatEnables(feature)}. Readers that lack it can then not read the table.`,
      name,
      propertiesThatEnable(feature),
    );
  }

  const features = [...writerFeatures(state.protocol), ...askedFeatures(metadata.settings)];
  const zoneless = !features.includes('timestampNtz') && fieldWithoutZone(metadata);
  if (zoneless) refuse(zoneless, 'timestampNtz', 'Declare it as timestamp');

  // delta-rs makes tables with such names and no mapping. A name that the table has already does no new harm.
  const odd = !wantsMapping(state, metadata) && fieldNeedingMapping(metadata, fieldsByPath(state.metadata));
  if (odd) refuse(odd, 'columnMapping', 'Give it a name without spaces and ,;{}()=');
}

function checkNotReserved(
  url: string,
  metadata: TableMetadata,
  feature: string,
  names: readonly string[],
): void {
  const lowerCase = names.map((name) => name.toLowerCase());
  const reserved = allColumns(metadata).find(({ name }) => lowerCase.includes(name.toLowerCase()));
  if (!reserved) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `In the Delta table ${url}, the feature ${quote(feature)} reserves the name ${quote(reserved.name)}. ` +
      'Rename that column, or leave it out.',
    { column: reserved.name },
  );
}

/** Under column mapping a renamed column keeps its name in files, so a change file could have two of that name. */
function checkFitsChangeFiles(url: string, { columns }: TableMetadata): void {
  const column = columns.find((field) => storedName(field) === CHANGE_TYPE)?.name;
  if (column === undefined) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `The files of ${url} hold column ${quote(column)} under the name ${quote(CHANGE_TYPE)}, which a change feed ` +
      'reserves. While the feed is off, add a new column, copy the values to it with update, and drop this one.',
    { column },
  );
}

/** The physical names of the top-level columns that a table is clustered by, or by a field of. */
export function clusteringColumns({ domains }: LogState): string[] {
  const { clusteringColumns = [] } = JSON.parse(domains.get('delta.clustering')?.configuration ?? '{}');
  return clusteringColumns.map((path: string | string[]) => [path].flat()[0]);
}

function checkClustering(url: string, state: LogState, { columns, partitions }: TableMetadata): void {
  if (partitions.length > 0) {
    throw invalidOption(
      `The Delta table ${url} is clustered, so it cannot be partitioned. Leave partitionBy out.`,
      { option: 'partitionBy' },
    );
  }

  const clustered = clusteringColumns(state);
  const lost = state.metadata.columns.find(
    ({ name, physicalName = name }) =>
      clustered.includes(physicalName) &&
      !columns.some((kept) => (kept.physicalName ?? kept.name) === physicalName),
  );
  if (!lost) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `The Delta table ${url} is clustered by column ${quote(lost.name)}, so it must keep that column.`,
    { column: lost.name },
  );
}

/**
 * Refuses a schema that Delta's protocol allows, but after which Spark would refuse every change of the table's schema
 * or properties. A table that has such a fault already is still written, since that does no new harm.
 */
export function checkSparkAccepts(url: string, state: LogState | undefined, metadata: TableMetadata): void {
  checkNotNullFields(url, state, metadata);
  if (state) checkStatsColumns(url, state, metadata);
}

function checkNotNullFields(url: string, state: LogState | undefined, metadata: TableMetadata): void {
  // The column is left out of the comparison, so that it can be renamed.
  const withinColumn = (path: readonly string[]): string => JSON.stringify(path.slice(1));
  const stored = new Set(notNullInCollections(state ? allColumns(state.metadata) : []).map(withinColumn));
  const path = notNullInCollections(allColumns(metadata)).find((found) => !stored.has(withinColumn(found)));
  if (!path) return;
  throw invalidOption(
    `The field ${quote(path.join('.'))} is 'not null' inside an array or map, so Spark would refuse every later ` +
      `change to the schema of ${url}. Declare it without 'not null'.`,
    { option: 'schema', column: path[0] },
  );
}

/** The path of each field that is `not null` and lies inside an array or a map. */
function notNullInCollections(fields: Schema): string[][] {
  return nestedFields(fields)
    .filter(({ field, isInCollection }) => isInCollection && field.notNull)
    .map(({ path }) => path.map(({ name }) => name));
}

function checkStatsColumns(url: string, state: LogState, metadata: TableMetadata): void {
  const named = statsColumns(propertiesAfter(state.metaData, metadata.settings));
  if (!named) return;
  const [before, after] = [state.metadata, metadata].map(({ columns }) => new Set(pathsWithStats(columns)));
  const lost = named.find((path) => before.has(path) && !after.has(path));
  if (lost === undefined) return;

  const isPartition = metadata.partitions.some(({ name }) => name.toLowerCase() === lost);
  const needed = isPartition ? 'cannot be a partition column' : 'must stay, with a type that has statistics';
  throw invalidOption(
    `The Delta table ${url} names column ${quote(lost)} in ${quote(STATS_COLUMNS)}, so it ${needed}. Nothing was ` +
      'changed. Take it out of that property with alter({ properties }) first.',
    { column: lost, option: isPartition ? 'partitionBy' : undefined },
  );
}

/** The paths that the property may name. */
function pathsWithStats(fields: Schema): string[] {
  return nestedFields(fields)
    .filter(({ field, isInCollection }) => !isInCollection && !WITHOUT_STATISTICS.has(field.type.kind))
    .map(({ path }) => statsPath(path));
}

/** Throws if settings name a column that the table would lack. A job knows all of its columns only when it commits. */
export function checkSettingsFit(url: string, metadata: TableMetadata): void {
  const { columns, settings } = metadata;
  if (!settings || columns.length === 0) return;
  for (const name of Object.keys(settings.columnComments))
    findColumn(allColumns(metadata), name, 'columnComments');

  const usable = pathsWithStats(columns);
  const named = statsColumns(propertiesAfter(undefined, settings)) ?? [];
  const wrong = named.find((path, at) => !usable.includes(path) || named.indexOf(path) < at);
  if (wrong === undefined) return;
  throw invalidOption(
    `The property ${quote(STATS_COLUMNS)} cannot name ${quote(wrong)} in ${url}. Name each column once, and only ` +
      `those that have statistics: ${quoteAll(usable)}.`,
    { option: 'properties', column: wrong },
  );
}

export function checkAlterable(url: string, state: LogState, alteration: Alteration): void {
  const { metadata, renamed, dropped, converted } = alteration;
  if (dropped.size > 0) checkMayRemoveRows(url, state);
  const properties = propertiesAfter(state.metaData, metadata.settings);

  // Readers judge a commit's files by the properties that the same commit sets.
  const enabled = [APPEND_ONLY, CHANGE_FEED].find(
    (name) => isEnabled(properties, name) && !isEnabled(state.metaData, name),
  );
  if (enabled && renamed.size + dropped.size + converted.size > 0) {
    throw invalidOption(
      `One alter cannot both turn on ${quote(enabled)} and rename, drop or convert a column. Change the columns ` +
        'first, and set the property in a second call.',
      { option: 'properties' },
    );
  }

  // Spark refuses to write a table in which this property names a missing column.
  const remaining = new Set(allColumns(metadata).map(({ name }) => name.toLowerCase()));
  const paths = statsColumns(properties) ?? [];
  const column = [...renamed.keys(), ...dropped].find(
    (name) =>
      !remaining.has(name.toLowerCase()) &&
      paths.some((path) => `${path}.`.startsWith(`${name.toLowerCase()}.`)),
  );
  if (column === undefined) return;
  throw invalidOption(
    `The Delta table ${url} names column ${quote(column)} in ${quote(STATS_COLUMNS)}. Nothing was changed. ` +
      'Take it out of that property, by giving properties to this alter.',
    { column },
  );
}
