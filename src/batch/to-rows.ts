import { isAscii } from 'node:buffer';
import type { Row } from '../schema/datum.ts';
import { toText } from '../schema/text.ts';
import { dateOfMicros, formatDate } from '../schema/time.ts';
import type { Schema } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import { BATCH_BYTES, type Batch } from './batch.ts';
import type { Column } from './column.ts';

/** Gives the value of a row that is not null. */
type ValueReader = (row: number) => unknown;

/** V8 copies a slice of a string up to this length. A longer slice would keep the whole string alive. */
const MAX_COPIED_SLICE = 12;

const MAX_CACHED_DATES = 50_000;
/** A cache of `formatDate`, which is slow. */
const dateTexts = new Map<number, string>();

/** Converts a batch to objects that share no memory with it. A long is a `number` if exact, unless `bigint` is set. */
export function toRows({ schema, columns, length }: Batch, bigint: boolean): Row[] {
  const template = templateOf(schema);
  const rows: Row[] = new Array(length);
  for (let row = 0; row < length; row++) rows[row] = { ...template };

  for (const [index, column] of columns.entries()) {
    fill(rows, schema[index].name, column.nulls, readerOf(column, length, bigint));
  }
  return rows;
}

/** Copies of one template share a hidden class, and in them even `__proto__` is an own, plain property. */
function templateOf(fields: Schema): Row {
  return Object.fromEntries(fields.map(({ name }) => [name, null]));
}

function fill(rows: readonly Row[], name: string, nulls: Uint8Array, read: ValueReader): void {
  for (let row = 0; row < rows.length; row++) {
    if (nulls[row] === 0) rows[row][name] = read(row);
  }
}

/** `length` is the number of rows that will be read from the start, or undefined for the items of a list. */
function readerOf(column: Column, length: number | undefined, bigint: boolean): ValueReader {
  const { type, numbers, longs } = column;
  switch (type.kind) {
    case 'boolean':
      return (row) => numbers[row] === 1;
    case 'byte':
    case 'short':
    case 'int':
    case 'float':
    case 'double':
      return (row) => numbers[row];
    case 'long':
      return bigint ? (row) => longs[row] : (row) => longAt(column, row);
    case 'date':
      return (row) => dateText(numbers[row]);
    case 'timestamp':
    case 'timestamp_ntz':
      return (row) => timestampAt(column, row);
    case 'string':
    case 'decimal':
      return length === undefined ? (row) => column.text(row) : textReader(column, length);
    case 'array':
      return arrayReader(column, bigint);
    case 'map':
      return mapReader(column, bigint);
    case 'struct':
      return structReader(column, type.fields, length, bigint);
    default:
      return (row) => toValue(type, column.get(row), bigint);
  }
}

function arrayReader(column: Column, bigint: boolean): ValueReader {
  const [items] = column.children;
  const { nulls, numbers, type } = items;
  const read = readerOf(items, undefined, bigint);
  const isFraction = type.kind === 'float' || type.kind === 'double';

  return (row) => {
    const start = column.start(row);
    const end = column.end(row);
    if (isFraction && !nulls.subarray(start, end).includes(1)) return numbersOf(numbers, start, end);

    const values: unknown[] = new Array(end - start);
    for (let item = start; item < end; item++) values[item - start] = nulls[item] === 1 ? null : read(item);
    return values;
  };
}

/** V8 stores the numbers unboxed, as long as the code that makes the array has only ever put numbers in one. */
function numbersOf(numbers: Float64Array, start: number, end: number): number[] {
  const values: number[] = new Array(end - start);
  for (let item = start; item < end; item++) values[item - start] = numbers[item];
  return values;
}

function mapReader(column: Column, bigint: boolean): ValueReader {
  const [keys, values] = column.children;
  const read = readerOf(values, undefined, bigint);
  return (row) => {
    const entries: [string, unknown][] = [];
    for (let entry = column.start(row); entry < column.end(row); entry++) {
      entries.push([
        toText(keys.type, keys.get(entry) ?? ''),
        values.nulls[entry] === 1 ? null : read(entry),
      ]);
    }
    return Object.fromEntries(entries);
  };
}

function structReader(
  { children }: Column,
  fields: Schema,
  length: number | undefined,
  bigint: boolean,
): ValueReader {
  const template = templateOf(fields);
  const readers = children.map((child) => readerOf(child, length, bigint));
  return (row) => {
    const value = { ...template };
    for (let index = 0; index < fields.length; index++) {
      if (children[index].nulls[row] === 0) value[fields[index].name] = readers[index](row);
    }
    return value;
  };
}

function longAt(column: Column, row: number): number | bigint {
  const value = column.integer(row);
  return Number.isSafeInteger(value) ? value : column.longs[row];
}

function timestampAt(column: Column, row: number): Date {
  const micros = column.integer(row);
  const millis = Math.floor(micros / 1000);
  const isPlain = Number.isSafeInteger(micros) && millis * 1000 === micros;
  return isPlain ? new Date(millis) : dateOfMicros(column.longs[row]);
}

function dateText(days: number): string {
  let text = dateTexts.get(days);
  if (text === undefined) {
    if (dateTexts.size >= MAX_CACHED_DATES) dateTexts.clear();
    text = formatDate(days);
    dateTexts.set(days, text);
  }
  return text;
}

/** Decodes a column's short ASCII strings in one call and slices the result, which is faster than a call each. */
function textReader(column: Column, length: number): ValueReader {
  const { nulls, words, heap } = column;
  let first = heap.bytes.length;
  let last = 0;
  for (let row = 0; row < length; row++) {
    const start = words[2 * row];
    const end = words[2 * row + 1];
    if (nulls[row] === 1 || end - start > MAX_COPIED_SLICE) continue;
    first = Math.min(first, start);
    last = Math.max(last, end);
  }

  const bytes = heap.bytes.subarray(first, last);
  if (bytes.length > BATCH_BYTES || !isAscii(bytes)) return (row) => column.text(row);

  const text = bytes.toString('latin1');
  return (row) => {
    const start = words[2 * row];
    const end = words[2 * row + 1];
    return end - start > MAX_COPIED_SLICE ? column.text(row) : text.slice(start - first, end - first);
  };
}
