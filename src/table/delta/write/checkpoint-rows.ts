// The columns of the checkpoints that we write, and an action's value in them.

import { isObject } from '../../../core/options.ts';
import { partitionDatum } from '../../../partition/values.ts';
import type { Datum } from '../../../schema/datum.ts';
import { fromText, parseWithNumbersAsText } from '../../../schema/text.ts';
import type { DataType, Field, Schema } from '../../../schema/types.ts';
import { BOOLEAN, isNested, isTimestamp, LONG, TIMESTAMP } from '../../../schema/types.ts';
import { fromValue } from '../../../schema/value.ts';
import { ACTION_TYPES, type Add } from '../log/actions.ts';
import { damaged, parseJson } from '../log/damage.ts';
import type { LogState } from '../log/log.ts';
import { partitionFromLog } from '../log/partition-values.ts';
import { isDisabled, isEnabled, STATS_AS_JSON, STATS_AS_STRUCT } from '../log/properties.ts';

type Fields = Readonly<Record<string, unknown>>;

export function checkpointSchema(state: LogState): Schema {
  const { txn, remove, metaData, protocol, domainMetadata } = ACTION_TYPES;
  const tombstone = struct(remove.fields.filter(({ name }) => name !== 'tags'));
  const columns = { txn, add: addType(state), remove: tombstone, metaData, protocol, domainMetadata };
  return Object.entries(columns).map(([name, type]) => ({ name, type }));
}

/** The value of a column in an action's row, or of a field in a struct. Fields that the protocol lacks are left out. */
export function datumOf(url: string, partitions: Schema, { name, type }: Field, holder: object): Datum {
  const fields = holder as Fields;
  if (name === 'stats_parsed') return statsDatum(type, exactStats(fields.stats));
  if (name === 'partitionValues_parsed') {
    const values = partitionFromLog(url, partitions, holder as Add);
    return partitions.map((column) => partitionDatum(column.type, values[column.name]) ?? null);
  }

  const value = fields[name];
  if (value === undefined || value === null) return null;
  if (type.kind === 'struct') return type.fields.map((field) => datumOf(url, partitions, field, value));

  const datum = fromValue(type, value);
  if (datum === undefined) throw damaged(`${url}/_delta_log`, `an action has no valid ${name}`);
  return datum;
}

function struct(fields: Schema): DataType {
  return { kind: 'struct', fields };
}

function addType({ metaData, metadata: { columns, partitions } }: LogState): DataType {
  const hasJson = !isDisabled(metaData, STATS_AS_JSON);
  const fields = ACTION_TYPES.add.fields.filter(({ name }) => hasJson || name !== 'stats');
  // Spark writes the struct unless it is turned off. We add it unasked only where it is the one place for statistics.
  const hasStruct = hasJson ? isEnabled(metaData, STATS_AS_STRUCT) : !isDisabled(metaData, STATS_AS_STRUCT);
  if (!hasStruct) return struct(fields);

  const bounds = leavesAs(columns, ({ type, foreignType }) =>
    isNested(type) || foreignType || type.kind === 'binary' || type.kind === 'boolean' ? undefined : type,
  );
  const counts = leavesAs(columns, () => LONG);
  const stats = [
    { name: 'numRecords', type: LONG },
    ...group('minValues', bounds),
    ...group('maxValues', bounds),
    ...group('nullCount', counts),
    { name: 'tightBounds', type: BOOLEAN },
  ];
  const values = leavesAs(partitions, ({ type }) => type);
  return struct([...fields, ...group('partitionValues_parsed', values), ...group('stats_parsed', stats)]);
}

/** A struct of these fields, or nothing if there are none, since Parquet has no empty struct. */
function group(name: string, fields: Schema): Field[] {
  return fields.length === 0 ? [] : [{ name, type: struct(fields) }];
}

/** The same nesting of structs, by physical name, with each other field in the type that `typeOf` gives, if any. */
function leavesAs(fields: Schema, typeOf: (leaf: Field) => DataType | undefined): Field[] {
  return fields.flatMap((field) => {
    const name = field.physicalName ?? field.name;
    if (field.type.kind === 'struct') return group(name, leavesAs(field.type.fields, typeOf));
    const type = typeOf(field);
    return type ? [{ name, type }] : [];
  });
}

/** Statistics that cannot be parsed count as none. */
function exactStats(json: unknown): unknown {
  if (typeof json !== 'string') return undefined;
  try {
    // The first parse refuses text that would exhaust the memory.
    return isObject(parseJson(json)) ? parseWithNumbersAsText(json) : undefined;
  } catch {
    return undefined;
  }
}

/** A statistic that does not fit its column's type is left out. */
function statsDatum(type: DataType, value: unknown): Datum {
  if (type.kind === 'struct') {
    return isObject(value)
      ? type.fields.map(({ name, type }) => statsDatum(type, (value as Fields)[name]))
      : null;
  }
  if (typeof value !== 'string' && typeof value !== 'boolean') return null;
  // Writers differ on whether the bound of a timestamp with no zone ends in `Z`.
  return fromText(isTimestamp(type) ? TIMESTAMP : type, String(value)) ?? null;
}
