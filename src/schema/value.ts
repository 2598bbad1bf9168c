import { types } from 'node:util';
import type { Datum, DatumMap } from './datum.ts';
import { meaningOf } from './instances.ts';
import { jsonOfValue, valueOfJson } from './json-values.ts';
import { TypedText } from './library-values.ts';
import { convertTree } from './nested-values.ts';
import { takesString } from './stored.ts';
import { fitFloat, fitInteger, fromText, toText } from './text.ts';
import { dateOfMicros, daysOfDate, formatDate, hasSubMicros, microsOfDate, tediousText } from './time.ts';
import type { DataType, ScalarType } from './types.ts';
import { isFloating, isInteger, isNumeric, isTimestamp, unixUnitOf } from './types.ts';

/** The types whose values `toValue` returns as strings. */
const READ_AS_STRING = new Set(['string', 'decimal', 'date']);

/** Converts a user's value. */
export function fromValue(type: DataType, value: unknown): Datum | undefined {
  return convertTree(type, value, { scalar: scalarFromValue });
}

/** Like `fromValue`, for a declared or stored type. It throws if an object's `toJSON` leaves out one of its fields. */
export function fromDeclaredValue(type: DataType, value: unknown): Datum | undefined {
  return convertTree(type, value, { scalar: scalarFromValue, needsAllFields: true });
}

/**
 * Like `fromValue`, for an inferred type, which the user has not agreed to. Strings are not parsed as numbers or times,
 * since '007' may not mean 7. No digit is dropped, and no object becomes text.
 */
export function fromInferredValue(type: DataType, value: unknown): Datum | undefined {
  return convertTree(type, value, { scalar: scalarOfSameKind });
}

function scalarOfSameKind(type: ScalarType, given: unknown, isKey = false): Datum | undefined {
  const value = meaningOf(given);
  return isKey || isOfKind(type, value) ? scalarFromValue(type, value, isKey) : undefined;
}

function isOfKind(type: ScalarType, value: unknown): boolean {
  if (type.kind === 'json' || value === null || value === undefined) return true;
  if (typeof value === 'string') return READ_AS_STRING.has(type.kind);
  if (type.kind === 'float') return typeof value !== 'number' || Object.is(Math.fround(value), value);
  if (isTimestamp(type) && hasSubMicros(exactText(value))) return false;
  if (value instanceof TypedText && isTimestamp(type)) return value.kind === type.kind;
  if (value instanceof TypedText && type.kind === 'double') return value.kind !== 'decimal';
  return type.kind !== 'string';
}

/** The text in which a value may have digits below the microsecond. It is '' for an object that has none. */
export function exactText(value: unknown): string {
  if (value instanceof TypedText) return value.text;
  if (types.isDate(value)) return tediousText(value) ?? '';
  return typeof value === 'object' ? '' : String(value);
}

function scalarFromValue(type: ScalarType, given: unknown, isKey = false): Datum | undefined {
  const value = meaningOf(given);
  if (value === null || value === undefined) return null;
  if (type.kind === 'json') return jsonOfValue(value);
  if (typeof value === 'string') {
    const mayBeString = isKey || READ_AS_STRING.has(type.kind) || isInteger(type) || isTimestamp(type);
    return mayBeString && takesString(type, value) ? fromText(type, value) : undefined;
  }
  if (typeof value === 'number' || typeof value === 'bigint') return fromNumber(type, value);
  if (type.isStored && isTimestamp(type) && hasSubMicros(exactText(value))) return undefined;
  if (value instanceof TypedText) return type.kind === 'binary' ? undefined : fromText(type, value.text);
  if (types.isDate(value)) return fromDate(type, value);
  if (types.isUint8Array(value)) return type.kind === 'binary' ? value : undefined;
  if (typeof value === 'boolean') return type.kind === 'boolean' ? value : undefined;
  return typeof value === 'object' && type.kind === 'string' ? jsonOfValue(value) : undefined;
}

function fromDate(type: ScalarType, date: Date): Datum | undefined {
  if (isTimestamp(type)) return microsOfDate(date);
  if (type.kind === 'date') return daysOfDate(date);
  return type.kind === 'string' ? tediousText(date) : undefined;
}

function fromNumber(type: ScalarType, value: number | bigint): Datum | undefined {
  if (isInteger(type)) {
    const isWhole = typeof value === 'bigint' || Number.isInteger(value);
    return isWhole ? fitInteger(type.kind, BigInt(value)) : undefined;
  }
  if (isFloating(type) && typeof value === 'number') return fitFloat(type.kind, value);
  return isNumeric(type) || unixUnitOf(type) ? fromText(type, String(value)) : undefined;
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
      return valueOfJson(datum as string);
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
