// Which tables we may write to, and which jobs their features allow. Each refusal names its feature.

import { LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { invalidOption } from '../../../core/options.ts';
import { allColumns } from '../../metadata/metadata.ts';
import type { Intent } from '../../transaction.ts';
import { type Definition, editFeatures, writerFeatures } from '../log/features.ts';
import type { LogState } from '../log/log.ts';
import { APPEND_ONLY, CHANGE_FEED, isEnabled } from '../log/properties.ts';
import { CHAR_TYPE, type FieldJson, schemaJson, type TypeJson } from '../log/schema-json.ts';
import { callThatEnables, callThatSets } from './settable.ts';

const SYMLINK_MANIFESTS = 'delta.compatibility.symlinkFormatManifest.enabled';
const UNIFORM_FORMATS = 'delta.universalFormat.enabledFormats';

const NEWEST_WRITER_VERSION = 7;

const SUPPORTED = new Set([
  'appendOnly',
  'changeDataFeed',
  'checkpointProtection',
  'clustering',
  'columnMapping',
  'deletionVectors',
  'domainMetadata',
  'inCommitTimestamp',
  'rowTracking',
  'timestampNtz',
  'typeWidening',
  'v2Checkpoint',
  'vacuumProtocolCheck',
  // A column of this type is refused, like any other whose type we lack.
  'variantShredding',
  'variantType',
]);

/** Says where a table uses a feature, if it does. */
type FindUse = (definition: Definition) => string | undefined;

/** The features that we cannot honour. A table may list them, as long as it does not use them. */
const UNSUPPORTED = new Map<string, FindUse>([
  ['allowColumnDefaults', columnWith('CURRENT_DEFAULT')],
  ['checkConstraints', propertyLike(/^delta\.constraints\./i)],
  ['collations', columnWith('__COLLATIONS')],
  ['collations-preview', columnWith('__COLLATIONS')],
  ['generatedColumns', columnWith('delta.generationExpression')],
  ['icebergCompatV1', enabled('delta.enableIcebergCompatV1')],
  ['icebergCompatV2', enabled('delta.enableIcebergCompatV2')],
  ['icebergCompatV3', enabled('delta.enableIcebergCompatV3')],
  ['identityColumns', columnWith('delta.identity.start')],
  ['invariants', columnWith('delta.invariants')],
  ['materializePartitionColumns', ({ metaData }) => metaData.partitionColumns.map(inColumn)[0]],
]);

function inColumn(name: string): string {
  return `in column ${quote(name)}`;
}

function columnWith(key: string): FindUse {
  return (definition) => findField(definition, ({ metadata }) => metadata?.[key] !== undefined);
}

function propertyLike(pattern: RegExp): FindUse {
  return ({ metaData }) => {
    const property = Object.keys(metaData.configuration).find((name) => pattern.test(name));
    return property && `in ${quote(property)}`;
  };
}

function enabled(property: string): FindUse {
  return ({ metaData }) => (isEnabled(metaData, property) ? `through ${quote(property)}` : undefined);
}

function findField({ metaData }: Definition, test: (field: FieldJson) => boolean): string | undefined {
  const field = fieldsIn(schemaJson(metaData)).find(test);
  return field && inColumn(field.name);
}

function fieldsIn(type: TypeJson): FieldJson[] {
  if (typeof type === 'string') return [];
  if (type.type === 'struct') return type.fields.flatMap((field) => [field, ...fieldsIn(field.type)]);
  if (type.type === 'array') return fieldsIn(type.elementType);
  return type.type === 'map' ? [...fieldsIn(type.keyType), ...fieldsIn(type.valueType)] : [];
}

/** Our types cannot say that the elements of an array, or the values of a map, are never null. */
function forbidsNullElements(type: TypeJson): boolean {
  if (typeof type === 'string') return false;
  if (type.type === 'array') return type.containsNull === false || forbidsNullElements(type.elementType);
  return type.type === 'map' && (type.valueContainsNull === false || forbidsNullElements(type.valueType));
}

/** Only the length of a whole column's text is checked. */
function limitsNestedText(column: FieldJson): boolean {
  const fields = [column, ...fieldsIn(column.type)];
  return (
    typeof column.type !== 'string' && fields.some(({ metadata }) => metadata?.[CHAR_TYPE] !== undefined)
  );
}

function cannotWrite(url: string, reason: string): LakesinkError {
  return new LakesinkError(
    'UNSUPPORTED',
    `The Delta table ${url} ${reason}, which lakesink cannot write. Nothing was changed. Use an engine that can.`,
  );
}

/** Unity Catalog takes commits to its managed tables only through its own API. */
export function checkNotManaged({ storage, path, url }: Location): void {
  if (!storage.url(path).split('/').includes('__unitystorage')) return;
  throw new LakesinkError(
    'UNSUPPORTED',
    `${url} lies in __unitystorage, where Unity Catalog keeps its managed tables, and only Databricks may write ` +
      'there. Write to an external table.',
  );
}

/** An unknown writer feature forbids any commit, checkpoint or vacuum. */
export function checkKnownFeatures(url: string, { protocol }: Definition): void {
  if (protocol.minWriterVersion > NEWEST_WRITER_VERSION)
    throw cannotWrite(url, `needs writer version ${protocol.minWriterVersion}`);

  for (const feature of writerFeatures(protocol)) {
    if (!SUPPORTED.has(feature) && !UNSUPPORTED.has(feature))
      throw cannotWrite(url, `needs the feature ${quote(feature)}`);
  }
}

/** Throws if the table uses a feature that we cannot honour in adding rows. */
export function checkFeaturesInUse(url: string, definition: Definition): void {
  checkKnownFeatures(url, definition);
  for (const feature of writerFeatures(definition.protocol)) {
    const use = UNSUPPORTED.get(feature)?.(definition);
    if (use) throw cannotWrite(url, `uses the feature ${quote(feature)} ${use}`);
  }
  checkNoOtherFileList(url, definition);
}

/** With these properties a writer must keep a second list of the table's files up to date. No feature announces them. */
function checkNoOtherFileList(url: string, { metaData }: Definition): void {
  if (isEnabled(metaData, SYMLINK_MANIFESTS))
    throw cannotWrite(url, `keeps symlink manifests through ${quote(SYMLINK_MANIFESTS)}`);

  const formats = metaData.configuration[UNIFORM_FORMATS]?.trim();
  if (formats)
    throw cannotWrite(url, `keeps UniForm metadata for ${quote(formats)} through ${quote(UNIFORM_FORMATS)}`);
}

/** Throws unless this job may write data files to the table. */
export function checkWritable(url: string, state: LogState, { mode }: Intent): void {
  checkFeaturesInUse(url, state);

  const foreign = allColumns(state.metadata).find(({ foreignType }) => foreignType);
  if (foreign) throw cannotWrite(url, `has the type ${quote(foreign.foreignType)} ${inColumn(foreign.name)}`);
  // A compaction copies only values that the table has already.
  const strict = mode !== 'compact' && findField(state, ({ type }) => forbidsNullElements(type));
  if (strict) throw cannotWrite(url, `has NOT NULL on the elements of an array or map ${strict}`);
  const limited = mode !== 'compact' && findField(state, limitsNestedText);
  if (limited) throw cannotWrite(url, `has CHAR or VARCHAR inside an array, map or struct ${limited}`);

  if (!['error', 'ignore', 'append', 'compact', 'alter'].includes(mode)) checkMayRemoveRows(url, state);
}

export function checkMayRemoveRows(url: string, { metaData }: Definition): void {
  if (!isEnabled(metaData, APPEND_ONLY)) return;
  throw invalidOption(
    `The Delta table ${url} sets 'delta.appendOnly', so its rows cannot be replaced or deleted. Nothing was changed. ` +
      `Only append to it, or first call ${callThatSets(APPEND_ONLY, 'false')}.`,
    { option: 'mode' },
  );
}

/** An `alter` that rewrites files changes every row in them, in a way that a change feed cannot show. */
export function checkAlterMayRewrite(url: string, definition: Definition): void {
  checkMayRemoveRows(url, definition);
  if (!editFeatures(definition).changeFeed) return;
  throw new LakesinkError(
    'UNSUPPORTED',
    `The Delta table ${url} uses the feature 'changeDataFeed', and this alter must rewrite its files, after which no ` +
      `reader could follow the feed. Nothing was changed. First call ${callThatSets(CHANGE_FEED, 'false')}. To rename or ` +
      `drop a column and keep the feed, first call ${callThatEnables('columnMapping')}.`,
  );
}
