// A file's partition values, between the log's form (by physical name) and ours (by column name).

import { quote } from '../../../core/error.ts';
import { type PartitionColumn, type PartitionValues, partitionDatum } from '../../../partition/values.ts';
import { formatTimestamp } from '../../../schema/time.ts';
import { type DataType, type Schema, typeName } from '../../../schema/types.ts';
import type { FileAction, TextMap } from './actions.ts';
import { damaged } from './damage.ts';

/** Other writers do not know our time rules, so a partition's value says nothing about the rule's source column. */
export function withoutTimeRules(partitions: readonly PartitionColumn[]): PartitionColumn[] {
  return partitions.map(({ rule: _rule, ...column }) => column);
}

/** A timestamp with no zone is taken as UTC, since the log does not record its writer's zone. */
export function partitionFromLog(
  url: string,
  columns: Schema,
  { path, partitionValues = {} }: FileAction,
): PartitionValues {
  // Without column mapping, Spark spells a key as the job that wrote the file did.
  const given = new Map(Object.entries(partitionValues).map(([key, text]) => [key.toLowerCase(), text]));

  const entries = columns.map(({ name, type, physicalName = name }) => {
    const text = given.get(physicalName.toLowerCase()) ?? '';
    if (text === '') return [name, null];
    if (type.kind === 'binary') return [name, Buffer.from(text).toString('base64')];
    if (partitionDatum(type, text) !== undefined) return [name, text];
    throw damaged(
      `${url}/_delta_log`,
      `it gives ${quote(path)} the value ${quote(text)} in column ${quote(name)}, which is ${typeName(type)}`,
    );
  });
  return Object.fromEntries(entries);
}

/** `spelt` has the text of each timestamp that is to be spelt as in the table's other files. */
export function partitionToLog(
  columns: Schema,
  values: PartitionValues,
  spelt: PartitionValues = {},
): TextMap {
  const entries = columns.map(({ name, type, physicalName = name }) => {
    const text = values[name];
    return [physicalName, Object.hasOwn(spelt, name) ? spelt[name] : text && textInLog(type, text)];
  });
  return Object.fromEntries(entries);
}

function textInLog(type: DataType, text: string): string {
  // The log holds a binary value as text. We write one only in a rewrite, so it was read from such text.
  if (type.kind === 'binary') return Buffer.from(text, 'base64').toString();
  if (type.kind !== 'timestamp') return text;
  // Spark reads a timestamp with no zone in its session's zone. The protocol's form for UTC has six digits of fraction.
  return formatTimestamp(partitionDatum(type, text) as bigint).replace(/(?<=\.\d{3})Z/, '000Z');
}

export function hasPartitionValues(columns: Schema, { partitionValues = {} }: FileAction): boolean {
  return columns.every(({ name, physicalName = name }) => Object.hasOwn(partitionValues, physicalName));
}
