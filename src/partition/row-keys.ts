import { type Batch, columnOf } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import type { Problem } from '../batch/source.ts';
import { quote } from '../core/error.ts';
import { DAY_MILLIS, millisOf, parseDate, parseTimestamp, withoutSubMicros } from '../schema/time.ts';
import { type BucketSpec, placeRows } from './buckets.ts';
import { KeyTable } from './key-table.ts';
import { HOUR_MILLIS, periodText, type TimeRule, wallClock } from './time-rule.ts';
import { type PartitionColumn, partitionText } from './values.ts';

/** What decides which rows may share a file. */
export interface KeyLayout {
  readonly partitions: readonly PartitionColumn[];
  readonly buckets?: BucketSpec;
}

const NO_KEY = -1;

/** Numbers rows from 0 by their partition, bucket and task, in order of first appearance. */
export class RowKeys {
  /** The current batch's partition columns, and the bucket of each of its rows. */
  levels: readonly Level[] = [];
  buckets: Int32Array | undefined;
  #tasks: Int32Array | undefined;
  /** Whether all of the batch's rows have one key, as those of a partitioned file do. */
  #isUniform = false;
  #lastKey = NO_KEY;
  readonly #table = new KeyTable();
  readonly #levelMakers: readonly ((batch: Batch) => Level)[];
  readonly #bucketing: KeyLayout['buckets'];

  constructor({ partitions, buckets }: KeyLayout) {
    this.#levelMakers = partitions.map(levelOf);
    this.#bucketing = buckets;
  }

  /** Moves to a batch, which has every column that the layout names. */
  start(batch: Batch, tasks?: Int32Array): void {
    this.levels = this.#levelMakers.map((make) => make(batch));
    this.buckets = this.#bucketsOf(batch);
    this.#tasks = tasks;
    this.#isUniform =
      !tasks && !this.buckets && this.levels.every((level) => level.isConstant?.(batch.length));
    this.#lastKey = NO_KEY;
  }

  keyOf(row: number): number {
    if (!this.#isUniform || this.#lastKey === NO_KEY) this.#lastKey = this.#lookUp(row);
    return this.#lastKey;
  }

  #lookUp(row: number): number {
    const { levels, buckets } = this;
    const table = this.#table;
    for (let depth = 0; depth < levels.length; depth++) levels[depth].addToKey(table, row);
    if (this.#tasks) table.addWord(this.#tasks[row]);
    if (buckets) table.addWord(buckets[row]);
    return table.finish();
  }

  /** Removes the new key that `keyOf` has just given. */
  forgetLast(): void {
    this.#table.forgetLast();
    this.#lastKey = NO_KEY;
  }

  #bucketsOf(batch: Batch): Int32Array | undefined {
    const spec = this.#bucketing;
    if (!spec) return undefined;
    const buckets = new Int32Array(batch.length);
    const columns = spec.columns.map((name) => columnOf(batch, name));
    placeRows(columns, batch.length, spec.count, buckets);
    return buckets;
  }
}

/** Stands for null in a key. Text starts with its length, which is never negative, and other values with `PRESENT_WORD`. */
const NULL_WORD = -1;
const PRESENT_WORD = 0;
/** Stands for text that a time rule cannot read. */
const NO_TIME_WORD = 1;

/** One partition column, for the rows of one batch. */
export interface Level {
  /**
   * Adds the row's value to the key. Different values always give different keys, but equal values need not give equal
   * ones.
   */
  addToKey(keys: KeyTable, row: number): void;
  /** True only if the first `count` rows have one key. */
  isConstant?(count: number): boolean;
  /** The partition's value for this row. */
  text(row: number): string | null;
  /** Why the row cannot have a partition, if there is a reason. */
  check?(row: number): Problem | undefined;
}

function levelOf({ name, rule }: PartitionColumn): (batch: Batch) => Level {
  if (!rule) return (batch) => new ValueLevel(columnOf(batch, name));
  const toWallClock = wallClock(rule.timeZone);
  return (batch) => new TimeLevel(batch, name, rule, toWallClock);
}

class ValueLevel implements Level {
  readonly #column: Column;

  constructor(column: Column) {
    this.#column = column;
  }

  addToKey(keys: KeyTable, row: number): void {
    const column = this.#column;
    if (column.nulls[row] === 1) {
      keys.addWord(NULL_WORD);
    } else if (column.slotKind === 'bytes') {
      keys.addBytes(column.heap, column.start(row), column.end(row));
    } else {
      keys.addWord(PRESENT_WORD);
      keys.addWord(column.words[2 * row]);
      keys.addWord(column.words[2 * row + 1]);
    }
  }

  isConstant(count: number): boolean {
    const { nulls, words } = this.#column;
    for (let row = 1; row < count; row++) {
      if (nulls[row] !== nulls[0] || words[2 * row] !== words[0] || words[2 * row + 1] !== words[1])
        return false;
    }
    return true;
  }

  text(row: number): string | null {
    return partitionText(this.#column.type, this.#column.get(row));
  }
}

/** A row may have a value for the rule's own column, as rows read from such a table do. It must agree with the rule. */
class TimeLevel implements Level {
  readonly #name: string;
  readonly #rule: TimeRule;
  readonly #source: Column;
  readonly #given: ValueLevel;
  readonly #step: number;
  readonly #toWallClock: (millis: number) => number;

  constructor(batch: Batch, name: string, rule: TimeRule, toWallClock: (millis: number) => number) {
    this.#name = name;
    this.#rule = rule;
    this.#source = columnOf(batch, rule.source);
    this.#given = new ValueLevel(columnOf(batch, name));
    this.#step = rule.unit === 'hour' ? HOUR_MILLIS : DAY_MILLIS;
    this.#toWallClock = toWallClock;
  }

  addToKey(keys: KeyTable, row: number): void {
    this.#given.addToKey(keys, row);
    if (this.#source.nulls[row] === 1) {
      keys.addWord(NULL_WORD);
    } else {
      const millis = this.#wallMillis(row);
      keys.addWord(Number.isNaN(millis) ? NO_TIME_WORD : PRESENT_WORD);
      keys.addWord(Math.floor(millis / this.#step) | 0);
    }
  }

  text(row: number): string | null {
    const millis = this.#source.nulls[row] === 1 ? Number.NaN : this.#wallMillis(row);
    return Number.isNaN(millis) ? null : periodText(this.#rule.unit, millis);
  }

  check(row: number): Problem | undefined {
    const { unit, source, timeZone } = this.#rule;
    const text = this.text(row);
    if (text === null && this.#source.nulls[row] === 0) {
      const what = `${quote(this.#source.text(row))} in column ${quote(source)} is not an ISO date or time, which ${unit}() needs.`;
      return badTime('SCHEMA_MISMATCH', source, what);
    }
    // A time zone can move the first or last hours of the range to a day that no reader takes for a date.
    if (unit === 'day' && text !== null && parseDate(text) === undefined) {
      const what = `the time in column ${quote(source)} is outside the years 0000 to 9999 in ${timeZone}.`;
      return badTime('INVALID_DATA', source, what);
    }

    const given = this.#given.text(row);
    if (given === null || given === text) return undefined;
    return {
      code: 'SCHEMA_MISMATCH',
      reason:
        `column ${quote(this.#name)} is ${quote(given)}, but ${unit}(${quote(source)}) ` +
        `makes it ${quote(text)}. Leave the column out, or give the rule another name.`,
      column: this.#name,
    };
  }

  /** A date, or a time with no zone, is the same in every zone. Gives NaN for text that is no time. */
  #wallMillis(row: number): number {
    const source = this.#source;
    switch (source.type.kind) {
      case 'timestamp':
        return this.#toWallClock(millisAt(source, row));
      case 'timestamp_ntz':
        return millisAt(source, row);
      case 'date':
        return source.numbers[row] * DAY_MILLIS;
      default:
        return this.#wallMillisOfText(source.text(row));
    }
  }

  #wallMillisOfText(text: string): number {
    const micros = parseTimestamp(withoutSubMicros(text));
    if (micros === undefined) return Number.NaN;
    return parseDate(text) === undefined ? this.#toWallClock(millisOf(micros)) : millisOf(micros);
  }
}

function badTime(code: Problem['code'], column: string, what: string): Problem {
  return { code, reason: `${what} Correct the value, or make it null.`, column };
}

function millisAt(column: Column, row: number): number {
  const micros = column.integer(row);
  if (!Number.isSafeInteger(micros)) return millisOf(column.longs[row]);
  // Dividing first could round the last microsecond of a day up into the next.
  const rest = micros % 1000;
  return (micros - rest) / 1000 - (rest < 0 ? 1 : 0);
}
