import { Column } from '../batch/column.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import { KeyTable } from '../partition/key-table.ts';
import { periodText, type TimeRule, wallClock } from '../partition/time-rule.ts';
import { partitionDatum } from '../partition/values.ts';
import { compareDatums, type Datum } from '../schema/datum.ts';
import { DAY_MILLIS, millisOf } from '../schema/time.ts';
import { type DataType, isFloating, isNested } from '../schema/types.ts';

export interface Bound {
  readonly value: NonNullable<Datum>;
  readonly inclusive: boolean;
  /** The sign of a comparison with `value` that passes: 1 for a lower bound, and -1 for an upper one. */
  readonly side: 1 | -1;
}

/** What a `where` asks of one column, in that column's type. A value must pass all of it. */
export interface Condition {
  readonly type: DataType;
  readonly takesNull: boolean;
  /** The only values that pass, if they are listed. */
  readonly among?: readonly NonNullable<Datum>[];
  readonly except?: NonNullable<Datum>;
  readonly bounds: readonly Bound[];
}

/** What statistics say of one column in a file or a row group. `min` and `max` are left out if unknown. */
export interface ColumnBounds {
  readonly min?: Datum;
  readonly max?: Datum;
  readonly mayHaveNulls: boolean;
  readonly mayHaveValues: boolean;
  /** Asks a Bloom filter, if there is one. `false` means that the value is certainly absent. */
  readonly mayHave?: (value: NonNullable<Datum>) => boolean;
}

export function matcherOf(condition: Condition): (datum: Datum) => boolean {
  const { type, takesNull, among, except } = condition;
  const keys = among && new Set(among.map(keyOf));
  return (datum) => {
    if (datum === null) return takesNull;
    if (keys) return keys.has(keyOf(datum));
    if (except !== undefined && compareDatums(type, datum, except) === 0) return false;
    return overlaps(condition, datum, datum);
  };
}

/** Gives a test of whether a file or a row group with these statistics may hold a value that passes. */
export function boundsMatcherOf(condition: Condition): (bounds: ColumnBounds) => boolean {
  const { type, takesNull } = condition;
  const among = condition.among?.toSorted((a, b) => compareDatums(type, a, b));
  // Writers leave NaN out of a column's statistics.
  const takesNaN = isFloating(type) && matcherOf(condition)(Number.NaN);

  return ({ min = null, max = null, mayHaveNulls, mayHaveValues, mayHave }) => {
    if (takesNull && mayHaveNulls) return true;
    if (!mayHaveValues) return false;
    if (takesNaN) return true;

    const isBounded = min !== null && max !== null;
    if (!among) return !isBounded || overlaps(condition, min, max);

    for (let index = isBounded ? countBelow(type, among, min) : 0; index < among.length; index++) {
      if (isBounded && compareDatums(type, among[index], max) > 0) break;
      if (!mayHave || mayHave(among[index])) return true;
    }
    return false;
  };
}

function countBelow(type: DataType, sorted: readonly Datum[], value: Datum): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareDatums(type, sorted[middle], value) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Whether `max` passes every lower bound, and `min` every upper one. */
function overlaps({ type, bounds }: Condition, min: Datum, max: Datum): boolean {
  return bounds.every((bound) =>
    passes(bound, compareDatums(type, bound.side === 1 ? max : min, bound.value)),
  );
}

/** `order` is the result of comparing a value with the bound's. */
function passes({ inclusive, side }: Bound, order: number): boolean {
  return order === 0 ? inclusive : side * order > 0;
}

function keyOf(datum: Datum): unknown {
  return datum instanceof Uint8Array ? Buffer.from(datum).toString('latin1') : datum;
}

/** What a condition on a date or timestamp column implies for the periods that a time rule makes of it. */
export function periodCondition(source: Condition, rule: TimeRule, type: DataType): Condition {
  const isDate = source.type.kind === 'date';
  const wall = wallClock(source.type.kind === 'timestamp' ? rule.timeZone : 'UTC');

  /** The instant `ticks` days or microseconds after a value. */
  function instant(value: Datum, ticks = 0): number {
    return isDate ? ((value as number) + ticks) * DAY_MILLIS : millisOf((value as bigint) + BigInt(ticks));
  }

  function periodAt(wallMillis: number): Datum {
    return partitionDatum(type, periodText(rule.unit, wallMillis)) ?? null;
  }

  function periodBound({ value, inclusive, side }: Bound): Bound[] {
    const edge = instant(value, inclusive ? 0 : side);

    // Where the clocks go back, a time inside the range can show earlier than its start, or later than its end.
    const shift = side * DAY_MILLIS;
    const outermost = side === 1 ? Math.min : Math.max;
    const wallMillis = outermost(wall(edge), wall(edge + shift) - shift);

    const year = new Date(wallMillis).getUTCFullYear();
    const period = year >= 0 && year <= 9999 ? periodAt(wallMillis) : null;
    return period === null ? [] : [{ value: period, inclusive: true, side }];
  }

  return {
    type,
    takesNull: source.takesNull,
    among: source.among?.map((value) => periodAt(wall(instant(value)))).filter((period) => period !== null),
    bounds: source.bounds.flatMap(periodBound),
  };
}

export type RowMatcher = (column: Column, row: number) => boolean;

/** Like `matcherOf`, for a value in a column. It makes no string or bigint to look a value up in a list. */
export function rowMatcherOf(condition: Condition): RowMatcher {
  const { type, among } = condition;
  // Zero and NaN each have several forms, so floats are not compared by their bytes.
  if (among && !isFloating(type) && !isNested(type)) return listMatcher(condition, among);
  if (type.kind === 'string') return textMatcher(condition);

  const matches = matcherOf(condition);
  return (column, row) => matches(column.get(row));
}

function listMatcher({ type, takesNull }: Condition, among: readonly Datum[]): RowMatcher {
  const keys = new KeyTable();
  const listed = new Column(type, 1);
  for (const value of among) {
    listed.heap.length = 0;
    listed.set(0, value);
    buildKey(keys, listed, 0);
    keys.finish();
  }

  return (column, row) => {
    if (column.nulls[row] === 1) return takesNull;
    buildKey(keys, column, row);
    return keys.isKnown();
  };
}

function buildKey(keys: KeyTable, column: Column, row: number): void {
  if (column.slotKind === 'bytes') {
    keys.addBytes(column.heap, column.start(row), column.end(row));
  } else if (column.slotKind === 'number') {
    keys.addWord(column.numbers[row] | 0);
  } else {
    keys.addWord(column.words[2 * row]);
    keys.addWord(column.words[2 * row + 1]);
  }
}

/** Text is compared as UTF-8, which has the order of its code points. */
function textMatcher(condition: Condition): RowMatcher {
  const except = condition.except === undefined ? undefined : utf8(condition.except);
  const bounds = condition.bounds.map((bound) => ({ ...bound, text: utf8(bound.value) }));
  return (column, row) => {
    if (column.nulls[row] === 1) return condition.takesNull;
    if (except && compare(column, row, except) === 0) return false;
    for (const bound of bounds) {
      if (!passes(bound, compare(column, row, bound.text))) return false;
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
