import type { Column } from '../batch/column.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { Datum } from '../schema/datum.ts';
import { type Condition, isPast, matcherOf } from './condition.ts';

export type RowMatcher = (column: Column, row: number) => boolean;

/** Like `matcherOf`, for a value in a column. Text is compared as UTF-8, which has the order of its code points. */
export function rowMatcherOf(condition: Condition): RowMatcher {
  if (condition.type.kind !== 'string') {
    const matches = matcherOf(condition);
    return (column, row) => matches(column.get(row));
  }

  const among = condition.among?.map(utf8).sort((a, b) => Buffer.compare(a.bytes, b.bytes));
  const except = condition.except === undefined ? undefined : utf8(condition.except);
  const bounds = [
    ...condition.lower.map(({ value, inclusive }) => ({ text: utf8(value), inclusive, side: 1 })),
    ...condition.upper.map(({ value, inclusive }) => ({ text: utf8(value), inclusive, side: -1 })),
  ];
  return (column, row) => {
    if (column.nulls[row] === 1) return condition.takesNull;
    if (among) return isAmong(column, row, among);
    if (except && compare(column, row, except) === 0) return false;
    for (const { text, inclusive, side } of bounds) {
      if (!isPast(side * compare(column, row, text), inclusive)) return false;
    }
    return true;
  };
}

function utf8(text: Datum): ByteBuffer {
  return ByteBuffer.over(Buffer.from(text as string));
}

function compare(column: Column, row: number, text: ByteBuffer): number {
  return column.heap.compareSlice(column.start(row), column.end(row), text, 0, text.length);
}

function isAmong(column: Column, row: number, sorted: readonly ByteBuffer[]): boolean {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    const order = compare(column, row, sorted[middle]);
    if (order === 0) return true;
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return false;
}
