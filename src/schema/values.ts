import { types } from 'node:util';
import { isRecord } from './datum.ts';
import { MAX_NESTING, MAX_RECORD_BYTES } from './limits.ts';
import { dateOfMicros, hasExactTime, microsOfDate } from './time.ts';
import { type DataType, type Schema, typesByName } from './types.ts';

/**
 * What an object holds. An instance of a class may keep one of `fields` behind a getter. One that shows nothing,
 * such as an id with a private field, has no entries at all, since `{}` would lose it.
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
    if (Object.hasOwn(value, name) || name in Object.prototype || !(name in value)) continue;
    const item = value[name];
    if (typeof item !== 'function') entries.push([name, item]);
  }
  return entries.length > 0 ? entries : undefined;
}

/** A copy that later changes to the original do not reach, since a source may reuse its objects. */
export function copyValue(value: unknown, declared?: DataType, depth = 0): unknown {
  if (typeof value !== 'object' || value === null || depth > MAX_NESTING) return value;
  if (types.isDate(value))
    return hasExactTime(value) ? dateOfMicros(microsOfDate(value) ?? 0n) : new Date(value);
  if (types.isUint8Array(value)) return new Uint8Array(value);
  if (Array.isArray(value)) return value.map((item) => copyValue(item, typeWithin(declared), depth + 1));

  const copies = entriesOf(value, declared?.kind === 'struct' ? declared.fields : [])?.map(
    ([key, item]): [unknown, unknown] => [key, copyValue(item, typeWithin(declared, key), depth + 1)],
  );
  if (!copies) return value;
  return value instanceof Map ? new Map(copies) : Object.fromEntries(copies);
}

/** Searching a wide struct for each of its fields would take quadratic time. */
const fieldTypes = new WeakMap<DataType, Map<string, DataType>>();

function typeWithin(type: DataType | undefined, key?: unknown): DataType | undefined {
  if (type?.kind === 'array') return type.element;
  if (type?.kind === 'map') return type.value;
  if (type?.kind !== 'struct') return undefined;

  const byName = fieldTypes.get(type) ?? typesByName(type.fields);
  fieldTypes.set(type, byName);
  return byName.get(key as string);
}

/**
 * Roughly the bytes that a value takes in a file, before compression. It stops counting at the limit for a row,
 * which a value that holds itself is past.
 */
export function sizeOfValue(value: unknown, depth = 0): number {
  if (typeof value === 'string' || types.isUint8Array(value)) return value.length + 1;
  if (typeof value !== 'object' || value === null) return 8;
  // A map takes two levels here: its entries, and what they hold.
  if (depth > 2 * MAX_NESTING + 1) return MAX_RECORD_BYTES;

  let size = 8;
  for (const item of value instanceof Map ? value : Object.values(value)) {
    size += sizeOfValue(item, depth + 1);
    if (size >= MAX_RECORD_BYTES) break;
  }
  return size;
}
