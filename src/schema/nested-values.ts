import { types } from 'node:util';
import { type Datum, type DatumMap, isRecord, type Row } from './datum.ts';
import { meaningOf } from './instances.ts';
import { hasClass, INTERVAL_UNITS, TypedText } from './library-values.ts';
import { MAX_RECORD_BYTES, MAX_ROW_NESTING } from './limits.ts';
import { type DataType, isNested, type NestedType, type ScalarType, type Schema } from './types.ts';

export interface Conversion {
  /** Converts a leaf. `isKey` is set for a map's key, which an object can hold only as text. */
  scalar(type: ScalarType, value: unknown, isKey?: boolean): Datum | undefined;
  /** Whether it is an error that an object's `toJSON` leaves out a field of its struct. */
  readonly needsAllFields?: boolean;
}

type Entry = [unknown, unknown];

/** Converts arrays and objects to any depth. */
export function convertTree(type: DataType, value: unknown, conversion: Conversion): Datum | undefined {
  if (value === null || value === undefined) return null;
  return isNested(type) ? convertNested(type, value, conversion) : conversion.scalar(type, value);
}

function convertNested(type: NestedType, given: unknown, conversion: Conversion): Datum | undefined {
  const fields = type.kind === 'struct' ? type.fields : undefined;
  const value = meaningOf(given, conversion.needsAllFields ? fields : undefined);
  if (value === null || value === undefined) return null;

  if (type.kind === 'array') {
    const items = itemsOf(value);
    return items && allFit(Array.from(items, (item) => convertTree(type.element, item, conversion)));
  }
  const entries = entriesOf(value, fields);
  if (!entries) return undefined;
  return type.kind === 'map'
    ? convertMap(type.key, type.value, entries, conversion)
    : convertStruct(type.fields, entries, conversion);
}

function convertMap(
  keyType: ScalarType,
  valueType: DataType,
  entries: readonly Entry[],
  conversion: Conversion,
): Datum | undefined {
  const map: DatumMap = new Map();
  for (const [key, item] of entries) {
    const keyDatum = conversion.scalar(keyType, key, true);
    const datum = convertTree(valueType, item, conversion);
    if (keyDatum === undefined || keyDatum === null || datum === undefined) return undefined;
    map.set(keyDatum, datum);
  }
  return hasDistinctKeys(map, keyType, entries.length) ? map : undefined;
}

/** Whether a map still has `count` different keys. Keys that differed, such as 1 and '1', may be equal once converted. */
export function hasDistinctKeys(map: DatumMap, keyType: DataType, count: number): boolean {
  const keys =
    keyType.kind === 'binary' ? new Set(Array.from(map.keys(), (key) => (key as Uint8Array).join())) : map;
  return keys.size === count;
}

function convertStruct(fields: Schema, entries: readonly Entry[], conversion: Conversion): Datum | undefined {
  const unused = new Map(entries);
  const items = fields.map(({ name, type, notNull }) => {
    const datum = convertTree(type, unused.get(name), conversion);
    unused.delete(name);
    return datum === null && notNull ? undefined : datum;
  });
  const wouldDropData = [...unused.values()].some((item) => item !== null && item !== undefined);
  return wouldDropData ? undefined : allFit(items);
}

/** The items of an array or a typed array. */
export function itemsOf(value: unknown): ArrayLike<unknown> | undefined {
  return Array.isArray(value) || types.isTypedArray(value) ? value : undefined;
}

/** Whether a value is an array of only numbers, such as an embedding, which need not be handled item by item. */
export function isNumberArray(value: unknown): value is number[] {
  if (!Array.isArray(value) || value.constructor !== Array) return false;
  for (let index = 0; index < value.length; index++) if (typeof value[index] !== 'number') return false;
  return true;
}

export function allFit(items: (Datum | undefined)[]): Datum[] | undefined {
  return items.includes(undefined) ? undefined : (items as Datum[]);
}

/**
 * The entries of a `Map` or an object, including those of `fields` that a class instance has as getters. Returns
 * `undefined` for an instance with nothing visible, such as an id in a private field: `{}` would lose its data.
 */
export function entriesOf(value: unknown, fields: Schema = []): Entry[] | undefined {
  if (value instanceof Map) return [...value];
  if (value instanceof TypedText && value.units) {
    const zeros = fields.filter(({ name }) => INTERVAL_UNITS.includes(name)).map(({ name }) => [name, 0]);
    return Object.entries({ ...Object.fromEntries(zeros), ...value.units });
  }
  if (!isRecord(value)) return undefined;

  const entries = Object.entries(value);
  if (!hasClass(value)) return entries;

  const inherited = new Set(fields.map(({ name }) => name));
  for (const name in value) inherited.add(name);
  for (const name of inherited) {
    const isEnumerable = Object.prototype.propertyIsEnumerable.call(value, name);
    if (isEnumerable || name in Object.prototype || !(name in value)) continue;
    const item = value[name];
    if (typeof item !== 'function') entries.push([name, item]);
  }
  return entries.length > 0 ? entries : undefined;
}

/**
 * Estimates the bytes that a value takes in a file, before compression. It stops counting at the size limit of a row,
 * so a circular value ends at that limit.
 */
export function sizeOfValue(value: unknown, depth = 0): number {
  if (typeof value === 'string') return value.length + 1;
  if (typeof value !== 'object' || value === null || value instanceof Date) return 8;
  if (ArrayBuffer.isView(value)) return value.byteLength + 1;
  if (isNumberArray(value)) return 8 + 8 * value.length;
  // A `Map` takes two levels here: its entries, and their keys and values.
  if (depth > 2 * MAX_ROW_NESTING) return MAX_RECORD_BYTES;

  let size = 8;
  if (value.constructor === Object) {
    // Most rows are plain objects, so avoid allocating an array of their values.
    for (const name in value) {
      size += sizeOfValue((value as Row)[name], depth + 1);
      if (size >= MAX_RECORD_BYTES) break;
    }
    return size;
  }

  // The properties of an ORM's row lead to its whole model, which is not written.
  const data = meaningOf(value);
  if (data !== value) return sizeOfValue(data, depth + 1);

  for (const item of value instanceof Map ? value : Object.values(value)) {
    size += sizeOfValue(item, depth + 1);
    if (size >= MAX_RECORD_BYTES) break;
  }
  return size;
}
