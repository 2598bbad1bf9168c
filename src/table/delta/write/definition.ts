// The metadata that a table has after a job, and the `protocol` and `metaData` actions that give it that.

import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import type { Field } from '../../../schema/types.ts';
import { WriteConflict } from '../../errors.ts';
import { metadataAfterCommit, policyOf } from '../../metadata/evolve.ts';
import { hasSameLayout } from '../../metadata/file-layout.ts';
import { type Alteration, allColumns, type TableMetadata } from '../../metadata/metadata.ts';
import type { Intent } from '../../transaction.ts';
import type { Action, MetaData } from '../log/actions.ts';
import { columnMapping } from '../log/features.ts';
import type { LogState } from '../log/log.ts';
import { ALTERATIONS, CODEC, MAPPING_MODE, MAX_COLUMN_ID, SORT_BY, TIME_RULES } from '../log/properties.ts';
import { schemaJson, schemaString } from '../log/schema-json.ts';
import {
  fieldsByPath,
  hasNoSchemaYet,
  isMapped,
  mappedInPlace,
  maxColumnId,
  NEEDS_MAPPING,
  outlineOf,
  wantsMapping,
  withMappings,
} from './column-mapping.ts';
import { FIRST_PROTOCOL, withFeatures } from './protocol.ts';
import {
  checkProtocolAllows,
  checkSettingsFit,
  checkSparkAccepts,
  fieldWithoutZone,
} from './schema-checks.ts';
import { askedFeatures } from './settable.ts';
import { checkSameProperties, propertiesAfter, withComments } from './settings.ts';

/** The actions that make `metadata` the table's. There are none if it is so already. */
export function definitionActions(
  url: string,
  state: LogState | undefined,
  metadata: TableMetadata,
  alters?: Alteration,
): Action[] {
  checkProtocolAllows(url, state, metadata);
  // The first schema is checked before any file is written, or before a conversion closes the journal.
  if (state) checkSparkAccepts(url, state, metadata);
  checkSettingsFit(url, metadata);
  const protocol = withFeatures(state?.protocol ?? FIRST_PROTOCOL, neededFeatures(state, metadata));

  const metaData = metaDataFor(state, metadata, alters);
  // Another writer may spell the same schema differently, so the old one is put in our spelling first.
  const isSame = state && isDeepStrictEqual(metaData, metaDataFor(state, state.metadata));
  return [...(protocol === state?.protocol ? [] : [{ protocol }]), ...(isSame ? [] : [{ metaData }])];
}

/** Only a table's first schema raises its protocol unasked. */
function neededFeatures(state: LogState | undefined, metadata: TableMetadata): string[] {
  const asked = askedFeatures(metadata.settings);
  if (!hasNoSchemaYet(state)) return asked;
  return [
    ...(isMapped(metadata) ? ['columnMapping'] : []),
    ...(fieldWithoutZone(metadata) ? ['timestampNtz'] : []),
    ...asked,
  ];
}

function metaDataFor(state: LogState | undefined, metadata: TableMetadata, alters?: Alteration): MetaData {
  const previous = state && alters ? withAlteredNames(state.metaData, alters) : state?.metaData;
  const { partitions, format, settings } = metadata;
  const configuration = { ...propertiesAfter(previous, settings).configuration };

  const rules = partitions.flatMap(({ name, rule }) => (rule ? [[name, rule]] : []));
  if (rules.length > 0) configuration[TIME_RULES] = JSON.stringify(Object.fromEntries(rules));
  else delete configuration[TIME_RULES];

  if (metadata.sortBy) configuration[SORT_BY] = JSON.stringify(metadata.sortBy);
  else delete configuration[SORT_BY];

  if (metadata.alterations) configuration[ALTERATIONS] = String(metadata.alterations);

  if (format.compression !== (state?.metadata.format.compression ?? 'snappy'))
    configuration[CODEC] = format.compression === 'none' ? 'uncompressed' : format.compression;

  if (isMapped(metadata)) {
    if (!state || columnMapping(state) === 'none') configuration[MAPPING_MODE] = 'name';
    configuration[MAX_COLUMN_ID] = String(maxColumnId(state, metadata));
  }

  const metaData = {
    ...(previous ?? {
      id: crypto.randomUUID(),
      format: { provider: 'parquet', options: {} },
      createdTime: Date.now(),
    }),
    schemaString: schemaString(metadata, hasNoSchemaYet(state) ? undefined : previous),
    partitionColumns: partitions.map(({ name }) => name),
    configuration,
  };
  return withComments(metaData, settings);
}

/** The old schema under the new names, so that a renamed column keeps its place and its comment. */
function withAlteredNames(metaData: MetaData, { renamed, dropped }: Alteration): MetaData {
  const schema = schemaJson(metaData);
  const fields = schema.fields
    .filter(({ name }) => !dropped.has(name))
    .map((field) => ({ ...field, name: renamed.get(field.name) ?? field.name }));
  return { ...metaData, schemaString: JSON.stringify({ ...schema, fields }) };
}

/** A job's files may lack what was added since it began. After a rename, a drop or a change of type they do not fit. */
export function checkOnlyGrown(url: string, begun: TableMetadata, current: TableMetadata): void {
  if (begun === current || begun.columns.length === 0 || current.columns.length === 0) return;
  const fields = fieldsByPath(current);
  for (const [path, before] of fieldsByPath(begun)) {
    const now = fields.get(path);
    const isSame = now && outlineOf(now.type) === outlineOf(before.type) && (before.notNull || !now.notNull);
    const isShorter = now?.maxLength !== undefined && now.maxLength < (before.maxLength ?? Infinity);
    if (!isSame || isShorter) throw columnChanged(url, before);
  }
}

/** The table's metadata once files with the metadata `own` are in. Throws if readers would not find their columns. */
export function mergedMetadata(
  url: string,
  state: LogState | undefined,
  intent: Intent,
  own: TableMetadata,
): TableMetadata {
  // Another job may have created the table since this one began.
  checkSameProperties(url, state, own.settings);
  const merged = { ...metadataAfterCommit(url, state?.metadata, intent, own), settings: undefined };
  if (!state || hasNoSchemaYet(state)) {
    const first = { ...merged, settings: own.settings };
    // A job with no rows has not mapped its partition columns, and nor has one that began before mapping was enabled.
    return wantsMapping(state, first) && !isMapped(first) ? mappedInPlace(first) : first;
  }
  if (own.columns.length === 0) {
    if (hasSameLayout(merged, state.metadata)) return state.metadata;
    throw invalidOption(
      `This job has no rows, so it needs a full schema to change the layout of ${url}. Declare every column in schema.`,
      { option: 'schema' },
    );
  }

  const mode = columnMapping(state);
  const [stored, written] = [fieldsByPath(state.metadata), fieldsByPath(own)];
  const lastId = maxColumnId(state);

  const keepsColumns = policyOf(intent) === 'replace' && !intent.overwriteSchema;
  const kept = keepsColumns ? withAddedColumns(merged, state.metadata) : merged;
  return withMappings(kept, (path, field) => {
    const [inTable, inFiles] = [stored.get(path), written.get(path)];
    if (!inFiles) return inTable ?? field;

    const { name, fieldId, physicalName = name } = inFiles;
    if (mode === 'none') {
      // A new name that needs mapping is refused later, with that reason.
      if (physicalName !== name && (inTable || !NEEDS_MAPPING.test(name))) throw columnChanged(url, field);
      return {};
    }
    const fits = inTable
      ? physicalName === inTable.physicalName &&
        (fieldId === undefined ? mode === 'name' : fieldId === inTable.fieldId)
      : fieldId !== undefined && fieldId > lastId;
    if (!fits) throw columnChanged(url, field);
    return inTable ?? inFiles;
  });
}

/** An overwrite keeps every column, so one that it lacks was added while it ran. Its files hold no value for it. */
function withAddedColumns(own: TableMetadata, table: TableMetadata): TableMetadata {
  const names = new Set(allColumns(own).map(({ name }) => name.toLowerCase()));
  const added = table.columns.filter(({ name, notNull }) => !notNull && !names.has(name.toLowerCase()));
  return { ...own, columns: [...own.columns, ...added] };
}

function columnChanged(url: string, { name }: Field): WriteConflict {
  return new WriteConflict(
    `While this job ran, another changed the schema of ${url}, and column ${quote(name)} no longer fits it.`,
  );
}
