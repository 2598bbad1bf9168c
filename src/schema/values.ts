import { isRecord, type Row } from './datum.ts';
import { MAX_NESTING, MAX_RECORD_BYTES } from './limits.ts';
import type { Schema } from './types.ts';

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
    const isListed = Object.prototype.propertyIsEnumerable.call(value, name);
    if (isListed || name in Object.prototype || !(name in value)) continue;
    const item = value[name];
    if (typeof item !== 'function') entries.push([name, item]);
  }
  return entries.length > 0 ? entries : undefined;
}

/**
 * Roughly the bytes that a value takes in a file, before compression. It stops counting at the limit for a row,
 * which a value that holds itself is past.
 */
export function sizeOfValue(value: unknown, depth = 0): number {
  if (typeof value === 'string') return value.length + 1;
  if (typeof value !== 'object' || value === null || value instanceof Date) return 8;
  if (ArrayBuffer.isView(value)) return value.byteLength + 1;
  // A map takes two levels here: its entries, and what they hold.
  if (depth > 2 * MAX_NESTING + 1) return MAX_RECORD_BYTES;

  let size = 8;
  if (value.constructor === Object) {
    // This is the usual row, and is spared a list of its values.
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
