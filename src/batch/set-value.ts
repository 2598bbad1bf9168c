// Fast paths that copy the usual JavaScript values into a column without allocating. They accept only what the
// conversions in src/schema accept, and leave everything else to those.

import { types } from 'node:util';
import type { Row } from '../schema/datum.ts';
import { hasToJson } from '../schema/instances.ts';
import { MAX_RECORD_BYTES } from '../schema/limits.ts';
import { hasExactTime } from '../schema/time.ts';
import { INTEGER_BITS, indexOfField, type Schema } from '../schema/types.ts';
import type { Column } from './column.ts';

/** Up to here, a time in microseconds is a safe integer: the years 1685 to 2255. */
const MAX_FAST_MILLIS = 9e12;

export function isPlain(value: unknown): value is Row {
  return typeof value === 'object' && value !== null && value.constructor === Object && !hasToJson(value);
}

/**
 * Stores a value that is not null, or returns false if it needs the full conversion, which must then set the row.
 * Only a declared `float` rounds.
 */
export function trySet(column: Column, row: number, value: unknown, isDeclared: boolean): boolean {
  switch (column.type.kind) {
    case 'string':
      return typeof value === 'string' && column.setText(row, value);
    case 'long':
      if (!Number.isSafeInteger(value)) return false;
      column.setInteger(row, value as number);
      return true;
    case 'double':
      if (typeof value !== 'number') return false;
      column.setNumber(row, value);
      return true;
    case 'boolean':
      if (typeof value !== 'boolean') return false;
      column.setNumber(row, value ? 1 : 0);
      return true;
    case 'timestamp':
    case 'timestamp_ntz': {
      const millis = value instanceof Date && !hasExactTime(value) ? value.getTime() : Number.NaN;
      if (!(Math.abs(millis) < MAX_FAST_MILLIS)) return false;
      column.setInteger(row, millis * 1000);
      return true;
    }
    default:
      return trySetOther(column, row, value, isDeclared);
  }
}

/** The rarer types are kept apart, so that `trySet` is small enough for V8 to inline. */
function trySetOther(column: Column, row: number, value: unknown, isDeclared: boolean): boolean {
  const { type } = column;
  switch (type.kind) {
    case 'byte':
    case 'short':
    case 'int':
      if (typeof value !== 'number' || !fitsBits(value, INTEGER_BITS[type.kind])) return false;
      column.setNumber(row, value | 0);
      return true;
    case 'float':
      if (typeof value !== 'number' || !fitsFloat(value, isDeclared)) return false;
      column.setNumber(row, Math.fround(value));
      return true;
    case 'array':
      return isList(value) && trySetArray(column, row, value, isDeclared);
    case 'map':
      return type.key.kind === 'string' && isPlain(value) && trySetMap(column, row, value, isDeclared);
    case 'struct':
      return isPlain(value) && trySetStruct(column, type.fields, row, value, isDeclared);
    default:
      return false;
  }
}

/** Whether a number is a signed integer of at most 32 bits. */
export function fitsBits(value: number, bits: number): boolean {
  return (value << (32 - bits)) >> (32 - bits) === value;
}

function fitsFloat(value: number, mayRound: boolean): boolean {
  const rounded = Math.fround(value);
  return rounded === value || (mayRound && Number.isFinite(rounded));
}

/** A subclass of `Array` may have a `toJSON`, and a `Uint8Array` is binary. */
function isList(value: unknown): value is ArrayLike<unknown> {
  if (Array.isArray(value)) return value.constructor === Array;
  return types.isTypedArray(value) && !types.isUint8Array(value);
}

function trySetChild(column: Column, row: number, value: unknown, isDeclared: boolean): boolean {
  if (value !== null && value !== undefined) return trySet(column, row, value, isDeclared);
  column.nulls[row] = 1;
  return true;
}

function trySetArray(column: Column, row: number, values: ArrayLike<unknown>, isDeclared: boolean): boolean {
  const { length } = values;
  if (length > MAX_RECORD_BYTES) return false;
  const [items] = column.children;
  const first = column.addItems(length);

  for (let index = copyNumbers(values, items, first, isDeclared); index < length; index++) {
    if (trySetChild(items, first + index, values[index], isDeclared)) continue;
    column.itemCount = first;
    return false;
  }
  column.setSlice(row, first, first + length);
  return true;
}

/** Copies values to a column of floats or doubles for as long as they are numbers that fit, and returns how many. */
function copyNumbers(values: ArrayLike<unknown>, items: Column, first: number, isDeclared: boolean): number {
  const { type, numbers, nulls } = items;
  const isFloat = type.kind === 'float';
  if (!isFloat && type.kind !== 'double') return 0;

  let count = 0;
  if (values instanceof Float32Array || (values instanceof Float64Array && !isFloat)) {
    numbers.set(values, first);
    count = values.length;
  } else {
    for (; count < values.length; count++) {
      const value = values[count];
      if (typeof value !== 'number' || (isFloat && !fitsFloat(value, isDeclared))) break;
      numbers[first + count] = isFloat ? Math.fround(value) : value;
    }
  }
  nulls.fill(0, first, first + count);
  return count;
}

function trySetMap(column: Column, row: number, record: Row, isDeclared: boolean): boolean {
  const [keys, values] = column.children;
  const first = column.itemCount;
  for (const key in record) {
    const entry = column.addItems(1);
    if (keys.setText(entry, key) && trySetChild(values, entry, record[key], isDeclared)) continue;
    column.itemCount = first;
    return false;
  }
  column.setSlice(row, first, column.itemCount);
  return true;
}

function trySetStruct(
  column: Column,
  fields: Schema,
  row: number,
  record: Row,
  isDeclared: boolean,
): boolean {
  const { children } = column;
  column.startStruct(row);

  let index = -1;
  for (const name in record) {
    index++;
    if (index >= fields.length || fields[index].name !== name) index = indexOfField(fields, name);
    if (index < 0 || !trySetChild(children[index], row, record[name], isDeclared)) return false;
  }
  return hasRequiredFields(column, fields, row);
}

/** Whether a struct has a value in each field that is declared `not null`. */
export function hasRequiredFields({ children }: Column, fields: Schema, row: number): boolean {
  for (let index = 0; index < fields.length; index++) {
    if (fields[index].notNull && children[index].nulls[row] === 1) return false;
  }
  return true;
}
