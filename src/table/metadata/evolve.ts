// How a job changes a table's metadata. `evolveMetadata` is the one place where schemas are merged. A job calls it
// when it begins, when its source shows its columns, and through `metadataAfterCommit` when it commits.

import { alterAdvice, UNIX_TIME_SUGGESTION, unixTimeAdvice } from '../../batch/problems.ts';
import { LakesinkError, quote, quoteAll } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { typeOfUnit } from '../../partition/time-rule.ts';
import type { PartitionColumn } from '../../partition/values.ts';
import { checkColumnCount, checkColumnNames, innerRowsAdvice } from '../../schema/column-names.ts';
import { agreeOnFields, canGainFields, hasGrownFrom, withFieldsOf } from '../../schema/merge.ts';
import { asStored } from '../../schema/stored.ts';
import type { DataType, Field, Schema } from '../../schema/types.ts';
import {
  isInteger,
  isNested,
  isText,
  isTimestamp,
  STRING,
  sameType,
  typeName,
  typesByName,
} from '../../schema/types.ts';
import { WriteConflict } from '../errors.ts';
import type { Intent } from '../transaction.ts';
import { checkSameLayout, chooseLayout, hasSameLayout } from './file-layout.ts';
import type { FileLayout, PartitionSpec, ProtocolRules, TableMetadata, TableSpec } from './metadata.ts';
import { allColumns, BASIC_RULES, EMPTY_SPEC, layoutColumns, routingColumns } from './metadata.ts';
import { checkSameOrder, checkSortColumns, withOrderOf } from './sort-order.ts';

/** What a job may do to the stored columns: add none, add some, or put its own in their place. */
type SchemaPolicy = 'keep' | 'merge' | 'replace';

/** A table's stored metadata, the user's options, and which schema changes the job may make. */
export interface Evolution {
  /** For messages. */
  readonly url: string;
  readonly current: TableMetadata | undefined;
  readonly spec: TableSpec;
  readonly policy: SchemaPolicy;
  readonly rules: ProtocolRules;
}

interface SourceColumns {
  readonly schema: Schema;
  readonly hasRows: boolean;
}

/** What a job's source must conform to. */
export interface ColumnRules {
  /** The table's columns that the job must keep, in their order. */
  readonly stored: Schema;
  /** The types that the table keeps, and the declared ones. */
  readonly types: ReadonlyMap<string, DataType>;
  /** The columns in which this job's rows must have a value. */
  readonly notNull: ReadonlySet<string>;
  /** Whether any other column is refused. */
  readonly closed: boolean;
}

export function policyOf({ mode, mergeSchema }: Pick<Intent, 'mode' | 'mergeSchema'>): SchemaPolicy {
  if (mode === 'overwrite') return 'replace';
  return mergeSchema ? 'merge' : 'keep';
}

/** The rules for a job's input. A type that the job does not declare is flagged as stored, and so refuses text like `007`. */
export function columnRules(evolution: Evolution): ColumnRules {
  const rules = tableRules(evolution);
  const types = new Map(rules.types);
  for (const [name, type] of types) if (!evolution.spec.types.has(name)) types.set(name, asStored(type));
  return { ...rules, types };
}

function tableRules({ current, spec, policy, rules }: Evolution): ColumnRules {
  const existing: readonly PartitionColumn[] = current?.columns.length ? allColumns(current) : [];
  const stored = policy === 'replace' ? [] : existing;
  // An overwrite does not inherit a time rule's column, since it may have no such rule.
  const isInherited = ({ name, type, rule }: PartitionColumn): boolean =>
    !rule && sameType(type, spec.types.get(name) ?? type);
  const kept = policy === 'replace' ? rules.keptByOverwrite(existing).filter(isInherited) : stored;
  const types = new Map([...typesByName(kept), ...spec.types]);
  for (const { name, type } of stored) {
    if (canGainFields(type)) types.set(name, withFieldsOf(type, types.get(name)));
  }
  const notNull = new Set([
    ...kept.filter((field) => field.notNull).map(({ name }) => name),
    ...(spec.notNull ?? []),
  ]);
  return { stored, types, notNull, closed: stored.length > 0 && policy === 'keep' };
}

/**
 * The metadata of the files that a job writes from this source. It is pure, and throws if the job does not suit
 * the table. With no rows and no full schema the result has no columns, and later jobs may use any schema.
 */
export function evolveMetadata(
  evolution: Evolution,
  source: SourceColumns = { schema: [], hasRows: false },
): TableMetadata {
  const { url, current, spec } = evolution;
  const rules = tableRules(evolution);
  // A sink's second job may begin before the first has created the table. `current` then has the first one's settings.
  const settings = current?.columns.length ? current.settings : spec.settings;
  const layout = {
    ...chooseLayout(spec, current),
    ...(current?.alterations && { alterations: current.alterations }),
    ...(settings && { settings }),
  };
  if (current && rules.stored.length > 0) {
    checkSameLayout(layout, current, url);
    checkSameOrder(spec.sortBy, current.sortBy, url);
    checkDeclaredTypes(spec.types, rules, url);
  }

  // Only values can tell whether the text in a time rule's column is dates or timestamps.
  const isUndecided = ({ name, type }: Field): boolean =>
    !source.hasRows && type.kind === 'string' && layout.partitions.some(({ rule }) => rule?.source === name);
  const types = mergeColumns(
    rules,
    source.schema.filter((field) => !isUndecided(field)),
    evolution.policy,
  );
  const inFiles = [...types].filter(([name]) => !layout.partitions.some((column) => column.name === name));

  // A column with no value and no declaration has no type yet, and a table that was made without it would refuse it.
  const lacksTypes =
    rules.stored.length === 0 &&
    source.schema.some(({ name, isAllNull }) => isAllNull && !rules.types.has(name));

  if (source.hasRows) {
    checkRoutingColumns(layout, source.schema);
  } else if (lacksTypes || inFiles.length === 0 || !layoutColumns(layout).every((name) => types.has(name))) {
    const partitions = layout.partitions.map(({ name, rule }) => ({
      name,
      rule,
      type: rule ? typeOfUnit(rule.unit) : (types.get(name) ?? STRING),
    }));
    return { ...layout, columns: [], partitions };
  }

  // A stored column also says how its files encode it, and holds the ids and physical names of nested fields.
  const stored = new Map(rules.stored.map((field) => [field.name, field]));
  const limited = current ? allColumns(current).filter(({ maxLength }) => maxLength !== undefined) : [];
  function columnOf(name: string, type: DataType): Field {
    const column = stored.get(name);
    if (column) return { ...column, type: withFieldsOf(column.type, type) };
    // A VARCHAR column keeps its limit through an overwrite, as long as it holds text.
    const limit = isText(type) && limited.find((field) => field.name === name);
    return {
      name,
      type,
      // Rows that are there already may lack a value, so only the job that sets the schema can store `not null`.
      ...(stored.size === 0 && rules.notNull.has(name) && { notNull: true }),
      ...(limit && { maxLength: limit.maxLength }),
    };
  }
  const columns = inFiles.map(([name, type]) => columnOf(name, type));
  const metadata = {
    ...layout,
    columns,
    partitions: layout.partitions.map((spec) => {
      const column = partitionColumn(spec, types, rules);
      return { ...columnOf(column.name, column.type), ...column };
    }),
  };
  checkColumns(metadata);
  return evolution.rules.adapt(metadata, current);
}

/** The table's metadata once a job's files are in. Another job may have created or changed it since this one began. */
export function metadataAfterCommit(
  url: string,
  current: TableMetadata | undefined,
  intent: Pick<Intent, 'mode' | 'mergeSchema' | 'sortBy'>,
  own: TableMetadata,
): TableMetadata {
  const policy = policyOf(intent);
  if (!current) return own;

  const hasNoColumns = own.columns.length === 0;
  if (own.alterations !== current.alterations)
    throw new WriteConflict(`While this job ran, another renamed, dropped or converted a column of ${url}.`);

  // Emptying a table says nothing new about its columns, so they stay unless its layout changes.
  if (policy === 'replace' && hasNoColumns && hasSameLayout(own, current)) return current;
  if (policy === 'replace' || current.columns.length === 0)
    return intent.sortBy ? own : withOrderOf(current, own, url);
  if (hasNoColumns || intent.mode === 'compact') return current;

  checkSameLayout(own, current, url);
  const spec = { ...EMPTY_SPEC, types: typesByName(allColumns(own)) };
  const merged = evolveMetadata({ url, current, spec, policy, rules: BASIC_RULES });
  checkSameEncoding(own, merged, url);
  checkSameNullability(own, merged, url);
  return merged;
}

function checkDeclaredTypes(
  declared: TableSpec['types'],
  { stored, closed }: ColumnRules,
  url: string,
): void {
  const storedTypes = typesByName(stored);
  for (const [column, type] of declared) {
    const storedType = storedTypes.get(column);
    if (!storedType && closed) throw notInSchema(column, `the schema of ${url}`);
    if (!storedType || hasGrownFrom(storedType, type)) continue;
    if (agreeOnFields(storedType, type)) {
      if (!closed) continue;
      throw new LakesinkError(
        'SCHEMA_MISMATCH',
        `Column ${quote(column)} has fields in this job that it lacks in ${url}, where it is ` +
          `${typeName(storedType)}. Remove them, or set mergeSchema to add them.`,
        { column, option: 'mergeSchema' },
      );
    }
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Column ${quote(column)} is ${typeName(storedType)} in ${url}, and ${typeName(type)} in this job. ` +
        `Write it as ${typeName(storedType)}. ${alterAdvice(column, type)}`,
      { column, suggestions: [{ option: 'types', values: [typeName(type)] }] },
    );
  }
}

/** Stored columns keep their order, and so does a schema that declares them all. Others follow the source. */
function mergeColumns(
  { stored, types, closed }: ColumnRules,
  source: Schema,
  policy: SchemaPolicy,
): Map<string, DataType> {
  const unknown = source.find(({ name }) => !types.has(name));
  if (unknown && closed) {
    const names = [...types.keys()];
    throw notInSchema(
      unknown.name,
      `the dataset's schema, which has ${quoteAll(names)}`,
      innerRowsAdvice(source, names),
    );
  }
  const merged = new Map([...typesByName(unknown ? [...stored, ...source] : stored), ...types]);
  for (const { name, type } of policy === 'merge' ? source : []) {
    merged.set(name, withFieldsOf(merged.get(name) ?? type, type));
  }
  return merged;
}

function notInSchema(
  column: string,
  schema: string,
  inner?: ReturnType<typeof innerRowsAdvice>,
): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(column)} is not in ${schema}. Remove it, or set mergeSchema to add it.${inner?.text ?? ''}`,
    { column, option: 'mergeSchema', suggestions: inner?.suggestions },
  );
}

function checkRoutingColumns(layout: FileLayout, source: Schema): void {
  const names = source.map(({ name }) => name);
  const column = routingColumns(layout).find((name) => !names.includes(name));
  if (column === undefined) return;
  const { text, suggestions } = innerRowsAdvice(source, [column]);
  throw invalidOption(
    `The dataset is partitioned or bucketed by ${quote(column)}, and the rows have no such column. ` +
      `They have ${quoteAll(names)}.${text}`,
    { column, suggestions },
  );
}

function partitionColumn(
  { name, rule }: PartitionSpec,
  types: ReadonlyMap<string, DataType>,
  rules: ColumnRules,
): PartitionColumn {
  const source = rule?.source ?? name;
  const type = types.get(source) ?? STRING;
  if (!rule) {
    if (!isNested(type) && type.kind !== 'binary' && type.kind !== 'json') return { name, type };
    throw invalidOption(
      `Column ${quote(name)} is ${typeName(type)}, which cannot name a folder. Partition by another.`,
      { column: name, option: 'partitionBy' },
    );
  }

  // Text is the only type that keeps digits below the microsecond.
  const isDeclaredText = type.kind === 'string' && rules.types.has(source);
  if (isTimestamp(type) || isDeclaredText || (type.kind === 'date' && rule.unit !== 'hour')) {
    return { name, type: typeOfUnit(rule.unit), rule };
  }

  const isNumber = isInteger(type) || type.kind === 'double' || type.kind === 'decimal';
  throw invalidOption(
    `${rule.unit}(${quote(source)}) needs a ${rule.unit === 'hour' ? '' : 'date or '}timestamp, and the column ` +
      `is ${typeName(type)}. ${isNumber ? unixTimeAdvice(source) : 'Give it Dates or ISO text, or declare its type in schema.'}`,
    isNumber
      ? { column: source, option: 'unixTime', suggestions: [UNIX_TIME_SUGGESTION] }
      : { column: source, option: 'schema' },
  );
}

function checkColumns(metadata: TableMetadata): void {
  const { columns, buckets } = metadata;
  checkColumnCount(columns.length, 'The dataset');
  checkColumnNames(allColumns(metadata));
  if (columns.length === 0) {
    throw invalidOption(
      'No column is left for the files: the rows have none but partition columns. Add one, or partition by fewer.',
    );
  }

  checkSortColumns(metadata);

  const types = typesByName(columns);
  for (const column of buckets?.columns ?? []) {
    const type = types.get(column);
    if (type && type.kind !== 'map') continue;
    const problem = type
      ? 'is a map, which has no hash. Bucket by another.'
      : 'is in both partitionBy and bucketBy. Take it out of one.';
    throw invalidOption(`Column ${quote(column)} ${problem}`, { column, option: 'bucketBy' });
  }
}

/**
 * A job's files are encoded by the time that it commits. They must still suit the table in what its types do not
 * say: Spark takes CSV columns by position, and engines cannot mix INT96 with other Parquet timestamps.
 */
function checkSameEncoding(own: TableMetadata, table: TableMetadata, url: string): void {
  const inTable = new Map(table.columns.map((field) => [field.name, field]));
  const changed = own.columns.find(({ name, isInt96 }, position) =>
    own.format.name === 'csv'
      ? table.columns[position].name !== name
      : inTable.get(name)?.isInt96 !== isInt96,
  );
  if (!changed) return;
  throw new LakesinkError(
    'CONFLICT',
    `While this job ran, another changed the place or the encoding of column ${quote(changed.name)} in the files ` +
      `of ${url}. Nothing was written. Write the rows again, and they follow the dataset.`,
    { retryable: true, column: changed.name },
  );
}

/** A job's rows were checked for nulls only in the columns that were `not null` when it began. */
function checkSameNullability(own: TableMetadata, table: TableMetadata, url: string): void {
  const checked = new Set(allColumns(own).flatMap(({ name, notNull }) => (notNull ? [name] : [])));
  const unchecked = allColumns(table).find(({ name, notNull }) => notNull && !checked.has(name));
  if (!unchecked) return;
  throw new LakesinkError(
    'CONFLICT',
    `While this job ran, another declared column ${quote(unchecked.name)} of ${url} not null. ` +
      'Nothing was written. Write the rows again, and they are checked.',
    { retryable: true, column: unchecked.name },
  );
}
