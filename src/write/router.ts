import type { Definition, PartitionColumn } from '../layout/definition.ts';
import { partitionText } from '../layout/partition-value.ts';
import { placeRows } from '../layout/spark-hash.ts';
import { HOUR_MILLIS, periodText, wallClock } from '../layout/time-rule.ts';
import type { Batch } from '../schema/batch.ts';
import type { Column } from '../schema/column.ts';
import type { Problem } from '../schema/rejection.ts';
import { DAY_MILLIS, millisOf } from '../schema/time.ts';
import { type Destination, NO_OUTPUT } from './file-set.ts';
import { KeyTable } from './key-table.ts';
import type { Partitions } from './partitions.ts';

/** Stands for null in a key. No length is negative, and other values are marked as present. */
const NULL_WORD = -1;
const PRESENT_WORD = 0;

/** One level of folders. */
interface Level {
  /** The column that decides it. */
  readonly source: string;
  /** Adds the row's value to its key. Equal keys must mean equal folders, but not the reverse. */
  addToKey(keys: KeyTable, column: Column, row: number): void;
  text(column: Column, row: number): string | null;
}

export interface RouterOptions {
  readonly partitions: Partitions;
  /** The number in every file's name. If left out, each row's partition of its DataFrame. */
  readonly task?: number;
  addOutput(destination: Destination): number;
}

/** Finds each row's output. A folder's name is built once, for the first row that has its values. */
export class Router {
  readonly #definition: Definition;
  readonly #options: RouterOptions;
  readonly #levels: readonly Level[];
  readonly #keys = new KeyTable();
  readonly #byKey: (number | Problem)[] = [];
  readonly #byName = new Map<string, number>();

  constructor(definition: Definition, options: RouterOptions) {
    this.#definition = definition;
    this.#options = options;
    this.#levels = definition.partitions.map(levelOf);
  }

  /** Fills `outputs`, passing over rows that are `NO_OUTPUT` already. The batch has all the dataset's columns. */
  route(batch: Batch, outputs: Int32Array, reject: (row: number, problem: Problem) => void): void {
    const levels = this.#levels;
    const keys = this.#keys;
    const columns = levels.map((level) => columnOf(batch, level.source));
    const tasks = this.#options.task === undefined ? batch.tasks : undefined;
    const buckets = this.#bucketsOf(batch);

    for (let row = 0; row < batch.length; row++) {
      if (outputs[row] === NO_OUTPUT) continue;
      for (let depth = 0; depth < levels.length; depth++) {
        if (columns[depth].nulls[row] === 1) keys.addWord(NULL_WORD);
        else levels[depth].addToKey(keys, columns[depth], row);
      }
      if (tasks) keys.addWord(tasks[row]);
      if (buckets) keys.addWord(buckets[row]);

      const key = keys.finish();
      if (key === this.#byKey.length) {
        const values = levels.map((level, depth) => level.text(columns[depth], row));
        const folder = this.#options.partitions.admit(values, batch.positionOf(row));
        const task = this.#options.task ?? tasks?.[row] ?? 0;
        this.#byKey.push(
          typeof folder === 'string' ? this.#outputFor({ folder, task, bucket: buckets?.[row] }) : folder,
        );
      }

      const output = this.#byKey[key];
      if (typeof output === 'number') outputs[row] = output;
      else reject(row, output);
    }
  }

  #bucketsOf(batch: Batch): Int32Array | undefined {
    const spec = this.#definition.buckets;
    if (!spec) return undefined;
    const buckets = new Int32Array(batch.length);
    const columns = spec.columns.map((name) => columnOf(batch, name));
    placeRows(columns, batch.length, spec.count, buckets);
    return buckets;
  }

  #outputFor(destination: Destination): number {
    const name = `${destination.task}/${destination.bucket}/${destination.folder}`;
    const output = this.#byName.get(name) ?? this.#options.addOutput(destination);
    this.#byName.set(name, output);
    return output;
  }
}

function columnOf({ schema, columns }: Batch, name: string): Column {
  return columns[schema.findIndex((field) => field.name === name)];
}

function levelOf({ name, type, rule }: PartitionColumn): Level {
  if (!rule) {
    return { source: name, addToKey: addValue, text: (column, row) => partitionText(type, column.get(row)) };
  }

  const toWallClock = wallClock(rule.timeZone);
  const step = rule.unit === 'hour' ? HOUR_MILLIS : DAY_MILLIS;
  // A date is the same day in every zone.
  const wallMillis = (column: Column, row: number): number =>
    column.type.kind === 'date' ? column.numbers[row] * DAY_MILLIS : toWallClock(millisAt(column, row));

  return {
    source: rule.source,
    addToKey(keys, column, row) {
      keys.addWord(PRESENT_WORD);
      keys.addWord(Math.floor(wallMillis(column, row) / step));
    },
    text: (column, row) => (column.nulls[row] === 1 ? null : periodText(rule.unit, wallMillis(column, row))),
  };
}

function addValue(keys: KeyTable, column: Column, row: number): void {
  if (column.layout === 'bytes') {
    keys.addBytes(column.heap, column.start(row), column.end(row));
    return;
  }
  keys.addWord(PRESENT_WORD);
  keys.addWord(column.words[2 * row]);
  keys.addWord(column.words[2 * row + 1]);
}

function millisAt(column: Column, row: number): number {
  const micros = column.integer(row);
  if (!Number.isSafeInteger(micros)) return millisOf(column.longs[row]);
  // Dividing first could round the last microsecond of a day up into the next.
  const rest = micros % 1000;
  return (micros - rest) / 1000 - (rest < 0 ? 1 : 0);
}
