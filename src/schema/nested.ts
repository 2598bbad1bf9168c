import type { DatumMap } from './datum.ts';
import { type Datum, isRecord, type Row } from './datum.ts';
import { MAX_NESTING, MAX_RECORD_BYTES } from './limits.ts';
import { type DataType, isNested, type NestedType, type ScalarType, type Schema } from './types.ts';

type ScalarConversion = (type: ScalarType, value: unknown) => Datum | undefined;

/** Converts arrays and objects to any depth, with `convertScalar` at the leaves. */
export function convertTree(
  type: DataType,
  value: unknown,
  convertScalar: ScalarConversion,
): Datum | undefined {
  if (value === null || value === undefined) return null;
  return isNested(type) ? convertNested(type, value, convertScalar) : convertScalar(type, value);
}

function convertNested(type: NestedType, value: unknown, convertScalar: ScalarConversion): Datum | undefined {
  if (type.kind === 'array') {
    if (!Array.isArray(value)) return undefined;
    return allFit(Array.from(value, (item) => convertTree(type.element, item, convertScalar)));
  }

  const entries = entriesOf(value, type.kind === 'struct' ? type.fields : []);
  if (!entries) return undefined;

  if (type.kind === 'map') {
    const map: DatumMap = new Map();
    for (const [key, item] of entries) {
      const keyDatum = convertTree(type.key, key, convertScalar);
      const datum = convertTree(type.value, item, convertScalar);
      if (keyDatum === undefined || keyDatum === null || datum === undefined || map.has(keyDatum))
        return undefined;
      map.set(keyDatum, datum);
    }
    return map;
  }

  const unused = new Map(entries);
  const items = type.fields.map((field) => {
    const item = unused.get(field.name);
    unused.delete(field.name);
    return convertTree(field.type, item, convertScalar);
  });
  const wouldDropData = [...unused.values()].some((item) => item !== null && item !== undefined);
  return wouldDropData ? undefined : allFit(items);
}

function allFit(items: (Datum | undefined)[]): Datum[] | undefined {
  return items.includes(undefined) ? undefined : (items as Datum[]);
}

/**
 * The entries of a `Map` or an object, including those of `fields` that a class instance has as getters. Returns
 * `undefined` for an instance with nothing visible, such as an id in a private field: `{}` would lose its data.
 */
export function entriesOf(value: unknown, fields: Schema = []): [unknown, unknown][] | undefined {
  if (value instanceof Map) return [...value];
  if (!isRecord(value)) return undefined;

  const entries = Object.entries(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return entries;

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
  // A `Map` takes two levels here: its entries, and their keys and values.
  if (depth > 2 * MAX_NESTING + 1) return MAX_RECORD_BYTES;

  let size = 8;
  if (value.constructor === Object) {
    // Most rows are plain objects, so avoid allocating an array of their values.
    for (const name in value) {
      size += sizeOfValue((value as Row)[name], depth + 1);
      if (size >= MAX_RECORD_BYTES) break;
    }
    return size;
  }

  for (const item of value instanceof Map ? value : Object.values(value)) {
    size += sizeOfValue(item, depth + 1);
    if (size >= MAX_RECORD_BYTES) break;
  }
  return size;
}
