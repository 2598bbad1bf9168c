import { type Batch, columnOf } from '../batch/batch.ts';
import { LakesinkError, quote, quoteAll } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { typeOfUnit } from '../partition/time-rule.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { checkColumnCount, checkColumnNames } from '../schema/column-names.ts';
import { parseDate, parseTimestamp } from '../schema/time.ts';
import {
  DATE,
  type DataType,
  type Field,
  isNested,
  type Schema,
  STRING,
  TIMESTAMP,
  typeName,
  typesByName,
} from '../schema/types.ts';
import type { Definition } from '../table/metadata.ts';
import type { Blueprint, PartitionSpec } from './blueprint.ts';

/** The source's columns that decide where a row goes. */
export function keyColumns({ partitions, buckets }: Blueprint): string[] {
  return [...partitions.map(({ name, rule }) => rule?.source ?? name), ...(buckets?.columns ?? [])];
}

/** The definition of the files that rows of this schema make. */
export function define(blueprint: Blueprint, source: Schema): Definition {
  const types = columnTypes(blueprint, source);
  const available = typesByName(source);
  const missing = keyColumns(blueprint).find((name) => !available.has(name));
  if (missing !== undefined) {
    throw invalidOption(
      `The dataset is partitioned or bucketed by ${quote(missing)}, and the rows have no such column. ` +
        `They have ${quoteAll([...available.keys()])}.`,
    );
  }

  const partitions = blueprint.partitions.map((spec) => partitionColumn(spec, types));
  for (const { name } of partitions) types.delete(name);
  // A stored column also says how its files hold it.
  const stored = new Map(blueprint.stored.map((field) => [field.name, field]));
  const columns = Array.from(types, ([name, type]) => ({ ...stored.get(name), name, type }));

  checkColumnCount(columns.length, 'The dataset');
  checkColumnNames([...columns, ...partitions]);
  if (columns.length === 0) {
    throw invalidOption(
      'No column is left for the files: the rows have none but partition columns. Add one, or partition by fewer.',
    );
  }
  checkBuckets(blueprint, columns);
  return { format: blueprint.format, columns, partitions, buckets: blueprint.buckets };
}

/** With no rows there may be too little to go on. The definition then has no columns, and binds no later job. */
export function defineEmpty(blueprint: Blueprint, source: Schema): Definition {
  // Only values can tell whether a time rule's text is dates or timestamps.
  const isUntold = ({ name, type }: Field): boolean =>
    type.kind === 'string' && blueprint.partitions.some(({ rule }) => rule?.source === name);
  const told = source.filter((field) => !isUntold(field));
  const types = columnTypes(blueprint, told);
  const schema = Array.from(types, ([name, type]) => ({ name, type }));
  const isPartition = (name: string): boolean => blueprint.partitions.some((spec) => spec.name === name);
  const isWhole =
    keyColumns(blueprint).every((name) => types.has(name)) && ![...types.keys()].every(isPartition);
  if (isWhole) return define(blueprint, schema);

  const partitions = blueprint.partitions.map(({ name, rule }) => ({
    name,
    rule,
    type: rule ? typeOfUnit(rule.unit) : (types.get(name) ?? STRING),
  }));
  return { format: blueprint.format, columns: [], partitions, buckets: blueprint.buckets };
}

/** A time rule says that its source is a time, so there, and only there, JavaScript strings are read as ISO text. */
export function timeTypes(blueprint: Blueprint, batch: Batch): Map<string, DataType> {
  const types = new Map<string, DataType>();
  for (const { rule } of blueprint.partitions) {
    if (!rule || typesByName(batch.schema).get(rule.source)?.kind !== 'string') continue;
    const column = columnOf(batch, rule.source);
    // Text that is no time at all is a bad row, and has no say.
    const texts = Array.from({ length: batch.length }, (_, row) => String(column.get(row)));
    const times = texts.filter((text) => parseTimestamp(text) !== undefined);
    const areDates = times.length > 0 && times.every((text) => parseDate(text) !== undefined);
    types.set(rule.source, areDates ? DATE : TIMESTAMP);
  }
  return types;
}

/** Stored columns keep their order, and so does a schema that declares them all. Others follow the source. */
function columnTypes({ stored, types, closed }: Blueprint, source: Schema): Map<string, DataType> {
  const unknown = source.find(({ name }) => !types.has(name));
  if (unknown && closed) {
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Column ${quote(unknown.name)} is not in the dataset's schema, which has ` +
        `${quoteAll([...types.keys()])}. Remove it, or set mergeSchema to add it.`,
    );
  }
  const inOrder = typesByName(unknown ? [...stored, ...source] : stored);
  return new Map([...inOrder, ...types]);
}

function partitionColumn(
  { name, rule }: PartitionSpec,
  types: ReadonlyMap<string, DataType>,
): PartitionColumn {
  const source = rule?.source ?? name;
  const type = types.get(source) ?? STRING;
  if (!rule) {
    if (!isNested(type) && type.kind !== 'binary') return { name, type };
    throw invalidOption(
      `Column ${quote(name)} is ${typeName(type)}, which cannot name a folder. Partition by another.`,
    );
  }

  if (type.kind !== 'timestamp' && (type.kind !== 'date' || rule.unit === 'hour')) {
    throw invalidOption(
      `${rule.unit}(${quote(source)}) needs a ${rule.unit === 'hour' ? '' : 'date or '}timestamp, and the column ` +
        `is ${typeName(type)}. Give it Dates or ISO text, or declare its type in schema.`,
    );
  }
  return { name, type: typeOfUnit(rule.unit), rule };
}

function checkBuckets({ buckets }: Blueprint, columns: Schema): void {
  const types = typesByName(columns);
  for (const name of buckets?.columns ?? []) {
    const type = types.get(name);
    if (!type)
      throw invalidOption(`Column ${quote(name)} is in both partitionBy and bucketBy. Take it out of one.`);
    if (type.kind === 'map')
      throw invalidOption(`Column ${quote(name)} is a map, which has no hash. Bucket by another.`);
  }
}
