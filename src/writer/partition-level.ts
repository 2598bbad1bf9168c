import { type Batch, columnOf } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import type { Problem } from '../batch/source.ts';
import { quote } from '../core/error.ts';
import type { TimeRule } from '../partition/time-rule.ts';
import { HOUR_MILLIS, periodText, wallClock } from '../partition/time-rule.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { partitionText } from '../partition/values.ts';
import { DAY_MILLIS, millisOf, parseDate } from '../schema/time.ts';
import type { KeyTable } from './key-table.ts';

/** Stands for null in a key. No length is negative, and other values are marked as present. */
const NULL_WORD = -1;
const PRESENT_WORD = 0;

/** One partition column, for the rows of one batch. */
export interface Level {
  /** Rows with equal keys must have equal partition values. Rows with different keys may too. */
  addToKey(keys: KeyTable, row: number): void;
  text(row: number): string | null;
  check?(row: number): Problem | undefined;
}

export function levelOf({ name, rule }: PartitionColumn): (batch: Batch) => Level {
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
      keys.addWord(PRESENT_WORD);
      keys.addWord(Math.floor(this.#wallMillis(row) / this.#step));
    }
  }

  text(row: number): string | null {
    return this.#source.nulls[row] === 1 ? null : periodText(this.#rule.unit, this.#wallMillis(row));
  }

  check(row: number): Problem | undefined {
    const text = this.text(row);
    // A time zone can move the first or last hours of the range to a day that no reader takes for a date.
    if (this.#rule.unit === 'day' && text !== null && parseDate(text) === undefined) {
      return {
        code: 'INVALID_DATA',
        reason:
          `the time in column ${quote(this.#rule.source)} is outside the years 0000 to 9999 in ` +
          `${this.#rule.timeZone}. Correct the value, or make it null.`,
        column: this.#rule.source,
      };
    }

    const given = this.#given.text(row);
    if (given === null || given === text) return undefined;
    return {
      code: 'SCHEMA_MISMATCH',
      reason:
        `column ${quote(this.#name)} is ${quote(given)}, but ${this.#rule.unit}(${quote(this.#rule.source)}) ` +
        `makes it ${quote(text)}. Leave the column out, or give the rule another name.`,
      column: this.#name,
    };
  }

  /** A date is the same day in every zone. */
  #wallMillis(row: number): number {
    const source = this.#source;
    return source.slotKind === 'number'
      ? source.numbers[row] * DAY_MILLIS
      : this.#toWallClock(millisAt(source, row));
  }
}

function millisAt(column: Column, row: number): number {
  const micros = column.integer(row);
  if (!Number.isSafeInteger(micros)) return millisOf(column.longs[row]);
  // Dividing first could round the last microsecond of a day up into the next.
  const rest = micros % 1000;
  return (micros - rest) / 1000 - (rest < 0 ? 1 : 0);
}
