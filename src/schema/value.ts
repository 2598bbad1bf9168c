import { types } from 'node:util';
import type { DatumMap } from './datum.ts';
import { type Datum, parseDecimal } from './datum.ts';
import { convertTree } from './nested.ts';
import { fitFloat, fitInteger, fromText, toText } from './text.ts';
import { dateOfMicros, daysOfDate, formatDate, microsOfDate } from './time.ts';
import type { DataType, ScalarType } from './types.ts';

/** The types that a JavaScript string may be written to. */
const ACCEPTS_STRING = new Set([
  'string',
  'byte',
  'short',
  'int',
  'long',
  'decimal',
  'date',
  'timestamp',
  'timestamp_ntz',
]);

/** The types whose values `toValue` returns as strings. */
const READ_AS_STRING = new Set(['string', 'decimal', 'date']);

/** Converts a value from a user's row. */
export function fromValue(type: DataType, value: unknown): Datum | undefined {
  return convertTree(type, value, scalarFromValue);
}

/** Like `fromValue`, for an inferred type. Strings are not parsed as numbers or times: '007' may not mean 7. */
export function fromInferredValue(type: DataType, value: unknown): Datum | undefined {
  return convertTree(type, value, (scalar, leaf) =>
    typeof leaf === 'string' && !READ_AS_STRING.has(scalar.kind) ? undefined : scalarFromValue(scalar, leaf),
  );
}

function scalarFromValue(type: ScalarType, value: unknown): Datum | undefined {
  if (typeof value === 'string') return ACCEPTS_STRING.has(type.kind) ? fromText(type, value) : undefined;
  if (typeof value === 'number' || typeof value === 'bigint') return fromNumber(type, value);

  switch (type.kind) {
    case 'boolean':
      return typeof value === 'boolean' ? value : undefined;
    case 'binary':
      return types.isUint8Array(value) ? value : undefined;
    case 'date':
      return types.isDate(value) ? daysOfDate(value) : undefined;
    case 'timestamp':
    case 'timestamp_ntz':
      return types.isDate(value) ? microsOfDate(value) : undefined;
    default:
      return undefined;
  }
}

function fromNumber(type: ScalarType, value: number | bigint): Datum | undefined {
  switch (type.kind) {
    case 'byte':
    case 'short':
    case 'int':
    case 'long':
      return typeof value === 'bigint' || Number.isInteger(value)
        ? fitInteger(type.kind, BigInt(value))
        : undefined;
    case 'float':
    case 'double':
      return typeof value === 'number' ? fitFloat(type.kind, value) : fromText(type, String(value));
    case 'decimal':
      return parseDecimal(String(value), type);
    default:
      return undefined;
  }
}

/** Converts to the value that users read. A long is a `number` where that is exact, unless `bigint` is set. */
export function toValue(type: DataType, datum: Datum, bigint = false): unknown {
  if (datum === null) return null;
  switch (type.kind) {
    case 'long':
      return bigint || !Number.isSafeInteger(Number(datum)) ? datum : Number(datum);
    case 'binary':
      return new Uint8Array(datum as Uint8Array);
    case 'date':
      return formatDate(datum as number);
    case 'json':
      return JSON.parse(datum as string);
    case 'timestamp':
    case 'timestamp_ntz':
      return dateOfMicros(datum as bigint);
    case 'array':
      return (datum as Datum[]).map((item) => toValue(type.element, item, bigint));
    case 'map':
      return Object.fromEntries(
        Array.from(datum as DatumMap, ([key, item]) => [
          toText(type.key, key),
          toValue(type.value, item, bigint),
        ]),
      );
    case 'struct':
      return Object.fromEntries(
        type.fields.map((field, index) => [
          field.name,
          toValue(field.type, (datum as Datum[])[index], bigint),
        ]),
      );
    default:
      return datum;
  }
}
