import { type Batch, columnOf, describePosition, type Position } from '../batch/batch.ts';
import type { Column } from '../batch/column.ts';
import { type Problem, rowError } from '../batch/source.ts';
import { LakesinkError, quote } from '../core/error.ts';
import { wherePartitions } from '../filter/replace-where.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { placeRows } from '../partition/buckets.ts';
import { folderName, foldersOfValues } from '../partition/hive-names.ts';
import { HOUR_MILLIS, periodText, type TimeRule, wallClock } from '../partition/time-rule.ts';
import {
  type PartitionColumn,
  type PartitionFilter,
  type PartitionValues,
  partitionText,
} from '../partition/values.ts';
import { DAY_MILLIS, millisOf, parseDate, parseTimestamp, withoutSubMicros } from '../schema/time.ts';
import type { TableMetadata } from '../table/metadata.ts';
import type { Staging } from '../table/table.ts';
import type { Destination } from './file-set.ts';
import { KeyTable } from './key-table.ts';

export interface RouterOptions {
  readonly staging: Pick<Staging, 'checkPartition'>;
  readonly maxPartitions: number;
  /** The only partitions that may get rows. */
  readonly replaceWhere?: Where;
  /** The task of every row. If left out, each row's partition of its DataFrame. */
  readonly task?: number;
  addOutput(destination: Destination): number;
}

/** Finds each row's output. Partition values are turned into text and checked once, for the first row that has them. */
export class Router {
  readonly #metadata: TableMetadata;
  readonly #options: RouterOptions;
  readonly #levels: readonly ((batch: Batch) => Level)[];
  readonly #isAllowed: PartitionFilter;
  readonly #keys = new KeyTable();
  /** The output for each number that `#keys` gives. */
  readonly #outputByKey: number[] = [];
  /** Several keys can stand for one partition, as the days of a month do, and so share these. */
  readonly #outputByName = new Map<string, number>();
  readonly #partitions = new Map<string, PartitionValues>();

  constructor(metadata: TableMetadata, options: RouterOptions) {
    this.#metadata = metadata;
    this.#options = options;
    this.#levels = metadata.partitions.map(levelOf);
    const { replaceWhere = {} } = options;
    this.#isAllowed = compileWhere(
      wherePartitions(replaceWhere, metadata),
      [],
      metadata.partitions,
      'replaceWhere',
    ).matchesPartition;
  }

  /** Fills `outputs`, skipping the rows that are `NO_OUTPUT` or `DELETION`. The batch has all the table's columns. */
  route(batch: Batch, outputs: Int32Array, reject: (row: number, problem: Problem) => void): void {
    const keys = this.#keys;
    const levels = this.#levels.map((level) => level(batch));
    const tasks = this.#options.task === undefined ? batch.tasks : undefined;
    const buckets = this.#bucketsOf(batch);

    for (let row = 0; row < batch.length; row++) {
      if (outputs[row] < 0) continue;
      for (let depth = 0; depth < levels.length; depth++) levels[depth].addToKey(keys, row);
      if (tasks) keys.addWord(tasks[row]);
      if (buckets) keys.addWord(buckets[row]);

      const key = keys.finish();
      if (key === this.#outputByKey.length) {
        const task = this.#options.task ?? tasks?.[row] ?? 0;
        const output = this.#outputFor(levels, row, { task, bucket: buckets?.[row] }, batch.positionOf(row));
        if (typeof output !== 'number') {
          // Refused values may be many and long, so none is kept.
          keys.forgetLast();
          reject(row, output);
          continue;
        }
        this.#outputByKey.push(output);
      }
      outputs[row] = this.#outputByKey[key];
    }
  }

  #outputFor(
    levels: readonly Level[],
    row: number,
    { task, bucket }: Omit<Destination, 'partition'>,
    position: Position,
  ): number | Problem {
    const texts = levels.map((level) => level.text(row));
    const partition = Object.fromEntries(
      this.#metadata.partitions.map(({ name }, depth) => [name, texts[depth]]),
    );
    const problem =
      levels.map((level) => level.check?.(row)).find(Boolean) ??
      this.#options.staging.checkPartition(this.#metadata, partition);
    if (problem) return problem;

    const partitionName = JSON.stringify(texts);
    this.#admit(partitionName, partition, position);

    const name = `${task} ${bucket} ${partitionName}`;
    const output = this.#outputByName.get(name) ?? this.#options.addOutput({ partition, task, bucket });
    this.#outputByName.set(name, output);
    return output;
  }

  /** These faults fail the whole job, since they are no single row's. */
  #admit(name: string, partition: PartitionValues, position: Position): void {
    const { partitions: columns } = this.#metadata;
    const { maxPartitions } = this.#options;
    if (!this.#isAllowed(partition)) {
      const folder = foldersOfValues(columns, partition).map(folderName).join('/');
      const reason = `the row belongs in ${folder}, which is outside replaceWhere. Leave it out, or widen replaceWhere.`;
      throw rowError({ code: 'INVALID_DATA', reason, suggestions: [{ option: 'replaceWhere' }] }, position);
    }

    this.#partitions.set(name, partition);
    if (this.#partitions.size <= maxPartitions) return;

    const all = [...this.#partitions.values()];
    const counts = columns.map((column) => new Set(all.map((values) => values[column.name])).size);
    const most = Math.max(...counts);
    const column = columns[counts.indexOf(most)].name;
    throw new LakesinkError(
      'LIMIT_EXCEEDED',
      `By ${describePosition(position)} the job has more than ${maxPartitions} partitions. ` +
        `Column ${quote(column)} has the most values, ${most} so far. ` +
        'Partition by something coarser, use bucketBy for it, or raise maxPartitions.',
      { column, option: 'maxPartitions', suggestions: [{ option: 'bucketBy' }, { option: 'maxPartitions' }] },
    );
  }

  #bucketsOf(batch: Batch): Int32Array | undefined {
    const spec = this.#metadata.buckets;
    if (!spec) return undefined;
    const buckets = new Int32Array(batch.length);
    const columns = spec.columns.map((name) => columnOf(batch, name));
    placeRows(columns, batch.length, spec.count, buckets);
    return buckets;
  }
}

/** Stands for null in a key. No length is negative, and other values are marked as present. */
const NULL_WORD = -1;
const PRESENT_WORD = 0;
/** Marks text that a time rule cannot read. */
const NO_TIME_WORD = 1;

/** One partition column, for the rows of one batch. */
interface Level {
  /** Rows with equal keys must have equal partition values. Rows with different keys may too. */
  addToKey(keys: KeyTable, row: number): void;
  text(row: number): string | null;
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
    const text = this.text(row);
    if (text === null && this.#source.nulls[row] === 0) {
      const { unit, source } = this.#rule;
      return {
        code: 'SCHEMA_MISMATCH',
        reason:
          `${quote(this.#source.text(row))} in column ${quote(source)} is not an ISO date or time, which ${unit}() needs. ` +
          'Correct the value, or make it null.',
        column: source,
      };
    }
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

function millisAt(column: Column, row: number): number {
  const micros = column.integer(row);
  if (!Number.isSafeInteger(micros)) return millisOf(column.longs[row]);
  // Dividing first could round the last microsecond of a day up into the next.
  const rest = micros % 1000;
  return (micros - rest) / 1000 - (rest < 0 ? 1 : 0);
}
