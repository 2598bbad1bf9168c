import { isAscii } from 'node:buffer';
import type { Row } from '../schema/datum.ts';
import { dateOfMicros, formatDate } from '../schema/time.ts';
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
  // Copies of one template share a hidden class, and in them even `__proto__` is an own, plain property.
  const template: Row = Object.fromEntries(schema.map(({ name }) => [name, null]));
  const rows: Row[] = new Array(length);
  for (let row = 0; row < length; row++) rows[row] = { ...template };

  for (const [index, column] of columns.entries()) {
    fill(rows, schema[index].name, column.nulls, readerOf(column, length, bigint));
  }
  return rows;
}

function fill(rows: readonly Row[], name: string, nulls: Uint8Array, read: ValueReader): void {
  for (let row = 0; row < rows.length; row++) {
    if (nulls[row] === 0) rows[row][name] = read(row);
  }
}

function readerOf(column: Column, length: number, bigint: boolean): ValueReader {
  const { type, numbers, longs } = column;
  switch (type.kind) {
    case 'boolean':
      return (row) => numbers[row] === 1;
    case 'int':
    case 'float':
    case 'double':
      return (row) => numbers[row];
    case 'long':
      return bigint ? (row) => longs[row] : (row) => longAt(column, row);
    case 'date':
      return (row) => dateText(numbers[row]);
    case 'timestamp':
      return (row) => timestampAt(column, row);
    case 'string':
    case 'decimal':
      return textReader(column, length);
    default:
      return (row) => toValue(type, column.get(row), bigint);
  }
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
  let first = column.heap.bytes.length;
  let last = 0;
  for (let row = 0; row < length; row++) {
    if (column.nulls[row] === 1 || column.end(row) - column.start(row) > MAX_COPIED_SLICE) continue;
    first = Math.min(first, column.start(row));
    last = Math.max(last, column.end(row));
  }

  const bytes = column.heap.bytes.subarray(first, last);
  if (bytes.length > BATCH_BYTES || !isAscii(bytes)) return (row) => column.text(row);

  const text = bytes.toString('latin1');
  return (row) => {
    const start = column.start(row);
    const end = column.end(row);
    return end - start > MAX_COPIED_SLICE ? column.text(row) : text.slice(start - first, end - first);
  };
}
