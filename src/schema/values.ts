import { types } from 'node:util';
import { isRecord } from './datum.ts';
import { MAX_NESTING } from './limits.ts';
import { dateOfMicros, hasExactTime, microsOfDate } from './time.ts';

/** A copy that later changes to the original do not reach, since a source may reuse its objects. */
export function copyValue(value: unknown, depth = 0): unknown {
  if (typeof value !== 'object' || value === null || depth > MAX_NESTING) return value;
  if (types.isDate(value))
    return hasExactTime(value) ? dateOfMicros(microsOfDate(value) ?? 0n) : new Date(value);
  if (types.isUint8Array(value)) return new Uint8Array(value);
  if (Array.isArray(value)) return value.map((item) => copyValue(item, depth + 1));
  if (!(value instanceof Map) && !isRecord(value)) return value;

  const entries = value instanceof Map ? [...value] : Object.entries(value);
  const copies = entries.map(([key, item]): [string, unknown] => [key, copyValue(item, depth + 1)]);
  return value instanceof Map ? new Map(copies) : Object.fromEntries(copies);
}

/** Roughly the bytes that a value takes in a file, before compression. */
export function sizeOfValue(value: unknown, depth = 0): number {
  if (typeof value === 'string' || types.isUint8Array(value)) return value.length + 1;
  if (typeof value !== 'object' || value === null || depth > MAX_NESTING) return 8;

  let size = 8;
  for (const item of value instanceof Map ? value : Object.values(value))
    size += sizeOfValue(item, depth + 1);
  return size;
}
