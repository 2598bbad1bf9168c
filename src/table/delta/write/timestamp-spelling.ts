// How to spell a timestamp partition value in the log.
//
// Delta 3.2 compares these values as text, so its dynamic overwrite misses a file that spells the same instant in
// another way. And Spark reads a value with no zone in its session's zone, so a new spelling could move the rows.

import type { Location } from '../../../core/location.ts';
import { type PartitionValues, partitionDatum, partitionKey } from '../../../partition/values.ts';
import { formatTimestamp } from '../../../schema/time.ts';
import { type Field, isTimestamp, type Schema } from '../../../schema/types.ts';
import type { Add } from '../log/actions.ts';
import type { LogState } from '../log/log.ts';
import { partitionFromLog } from '../log/partition-values.ts';
import { replayFiles } from '../log/replay.ts';

/** Gives the text that the log is to have for a partition's timestamps, by column. Any other takes our own spelling. */
export type TimestampSpelling = (partition: PartitionValues) => PartitionValues;

/** The forms that engines write: the separator before the time, the fraction, and the zone. */
const FORM = /^\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.(\d{1,9}))?(Z?)$/;

/**
 * A value is spelt as in the files that the job rewrites, or else in the newest file that has it, or else in the form
 * of the table's newest value. If the rewritten files disagree, it takes our own spelling.
 */
export async function spellingOfTable(
  root: Location,
  state: LogState,
  columns: Schema,
  { partitions, rewritten, signal }: SpellingRequest,
): Promise<TimestampSpelling> {
  const stored = state.metadata.partitions;
  const spellings = columns
    .filter(({ type }) => isTimestamp(type))
    .filter(({ name, type }) => stored.some((old) => old.name === name && old.type.kind === type.kind))
    .map((column) => new ColumnSpelling(column, partitions));
  if (spellings.length === 0) return () => ({});

  for (const add of rewritten) {
    const values = partitionFromLog(root.url, stored, add);
    for (const spelling of spellings) spelling.noteRewritten(values);
  }
  for await (const { adds } of replayFiles(root, state, { signal })) {
    if (spellings.every(({ isComplete }) => isComplete)) break;
    for (const add of adds) {
      const values = partitionFromLog(root.url, stored, add);
      for (const spelling of spellings) spelling.noteLive(values);
    }
  }
  return (partition) => Object.fromEntries(spellings.flatMap((spelling) => spelling.entryFor(partition)));
}

interface SpellingRequest {
  /** The partitions of the job's new files. */
  readonly partitions: readonly PartitionValues[];
  readonly rewritten: readonly Add[];
  readonly signal?: AbortSignal;
}

class ColumnSpelling {
  readonly #column: Field;
  /** The keys of the instants whose text is still to be found. */
  readonly #missing: Set<string>;
  /** The text of each instant, by its key. It is null if the rewritten files disagree. */
  readonly #texts = new Map<string, string | null>();
  #newest: string | null = null;

  constructor(column: Field, partitions: readonly PartitionValues[]) {
    this.#column = column;
    const dated = partitions.filter((values) => values[column.name]);
    this.#missing = new Set(dated.map((values) => this.#keyOf(values)));
  }

  get isComplete(): boolean {
    return this.#missing.size === 0;
  }

  noteRewritten(values: PartitionValues): void {
    const key = this.#keyOf(values);
    const text = values[this.#column.name];
    if (this.#missing.delete(key)) this.#texts.set(key, text);
    else if (this.#texts.get(key) !== text) this.#texts.set(key, null);
  }

  /** Takes the table's files, newest first. */
  noteLive(values: PartitionValues): void {
    const key = this.#keyOf(values);
    const text = values[this.#column.name];
    this.#newest ??= text;
    if (this.#missing.delete(key)) this.#texts.set(key, text);
  }

  entryFor(values: PartitionValues): [string, string][] {
    const { name, type } = this.#column;
    const micros = partitionDatum(type, values[name]);
    if (typeof micros !== 'bigint') return [];

    const key = this.#keyOf(values);
    const text = this.#texts.has(key) ? this.#texts.get(key) : inFormOf(this.#newest ?? '', micros);
    return text ? [[name, text]] : [];
  }

  #keyOf(values: PartitionValues): string {
    return partitionKey([this.#column], values);
  }
}

function inFormOf(sample: string, micros: bigint): string | undefined {
  const [, separator, fraction = '', zone] = FORM.exec(sample) ?? [];
  if (!separator) return undefined;

  // In the form with no zone, Spark drops a fraction's final zeros, and other engines keep a fixed number of digits.
  const width = zone || fraction.endsWith('0') ? fraction.length : 0;
  const [seconds, digits] = formatTimestamp(micros).slice(0, -1).split('.');
  const shown = digits.replace(/0+$/, '').padEnd(width, '0');
  return `${seconds.replace('T', separator)}${shown && `.${shown}`}${zone}`;
}
