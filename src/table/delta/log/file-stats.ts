// The statistics of a file in the log. Writers round and truncate their bounds, so each is widened to one that holds.

import { isObject } from '../../../core/options.ts';
import type { ColumnBounds } from '../../../filter/condition.ts';
import { type Datum, formatDecimal } from '../../../schema/datum.ts';
import { toJson } from '../../../schema/text.ts';
import { millisOf, parseDate, parseTimestamp } from '../../../schema/time.ts';
import { type DataType, type Field, isNested, isTimestamp } from '../../../schema/types.ts';
import type { FileAction } from './actions.ts';
import { parseJson } from './damage.ts';

/** `minValues`, `maxValues` and `nullCount` each hold a value for some of the columns, by physical name. */
export interface FileStats {
  /** Includes the rows that a deletion vector removes. */
  readonly numRecords?: number;
  readonly minValues?: Readonly<Record<string, unknown>>;
  readonly maxValues?: Readonly<Record<string, unknown>>;
  readonly nullCount?: Readonly<Record<string, unknown>>;
  /** Unless it is false, the bounds may leave out the rows that a deletion vector removes. */
  readonly tightBounds?: boolean;
}

/** The direction in which a bound is widened: down for a minimum, and up for a maximum. */
type Side = -1 | 1;

/** A double holds any number of up to 15 digits exactly enough to tell it from its neighbours. */
const EXACT_IN_DOUBLE = 1e15;

/** Liberia had the last zone whose offset had seconds, until January 1972. */
const WHOLE_MINUTE_OFFSETS_SINCE = BigInt(Date.UTC(1972, 1)) * 1000n;
const MINUTE_MICROS = 60_000_000n;

/** Statistics are optional, so those that cannot be parsed count as none. */
export function parseStats({ stats }: FileAction): FileStats {
  try {
    const parsed = parseJson(stats ?? '{}') as FileStats;
    if (!isObject(parsed)) return {};
    const isCount = Number.isSafeInteger(parsed.numRecords) && (parsed.numRecords as number) >= 0;
    return isCount ? parsed : { ...parsed, numRecords: undefined };
  } catch {
    return {};
  }
}

/** The null count is used only if it is none or all of the rows, which stays true whatever rows are deleted. */
export function boundsOf(
  stats: FileStats,
  { name, type, physicalName = name }: Field,
): ColumnBounds | undefined {
  if (isNested(type)) return undefined;
  const nulls = stats.nullCount?.[physicalName];
  return {
    mayHaveNulls: nulls !== 0,
    mayHaveValues: nulls === undefined || nulls !== stats.numRecords,
    min: safeBound(type, stats.minValues?.[physicalName], -1),
    max: safeBound(type, stats.maxValues?.[physicalName], 1),
  };
}

function safeBound(type: DataType, bound: unknown, side: Side): Datum | undefined {
  if (typeof bound === 'number') return numberBound(type, bound, side);
  if (typeof bound !== 'string') return undefined;

  switch (type.kind) {
    case 'string':
      if (!bound.isWellFormed()) return undefined;
      // A maximum may be a prefix, with or without a last character that was meant to be higher than any other.
      return side < 0 ? bound : `${bound.replace(/[\x7F\uFFFD]$/, '')}\u{10FFFF}\u{10FFFF}`;
    case 'date':
      return parseDate(bound);
    case 'timestamp':
    case 'timestamp_ntz':
      return timeBound(type, bound, side);
    default:
      return undefined;
  }
}

function timeBound({ kind }: DataType, bound: string, side: Side): bigint | undefined {
  const micros = parseTimestamp(bound);
  if (micros === undefined) return undefined;

  // Spark cuts the seconds off a zone's offset, as in `+00:53` for `+00:53:28`. A checkpoint keeps that error, and
  // not the offset, so every bound of those years is widened.
  const offsetError = kind === 'timestamp' && micros < WHOLE_MINUTE_OFFSETS_SINCE ? MINUTE_MICROS : 0n;
  // Bounds are cut to milliseconds. Some writers cut towards 1970, which raises an earlier minimum.
  const cut = side < 0 && micros > 0n ? 0n : 1000n;
  return micros + BigInt(side) * (offsetError + cut);
}

function numberBound(type: DataType, bound: number, side: Side): Datum | undefined {
  switch (type.kind) {
    case 'byte':
    case 'short':
    case 'int':
      return bound;
    case 'long':
      if (!Number.isInteger(bound)) return undefined;
      // `JSON.parse` has rounded a long past 2^53, by at most 512.
      return BigInt(bound) + (Number.isSafeInteger(bound) ? 0n : BigInt(side * 1024));
    case 'float':
    case 'double':
      // The shortest text of a float is not its value, and a double column may have been a float when it was written.
      return (side < 0 ? Math.min : Math.max)(bound, Math.fround(bound));
    case 'decimal': {
      // delta-rs writes these through a double, so one with more digits than that holds is not a bound.
      const unscaled = Math.round(bound * 10 ** type.scale);
      return Math.abs(unscaled) < EXACT_IN_DOUBLE ? formatDecimal(BigInt(unscaled), type.scale) : undefined;
    }
    default:
      return undefined;
  }
}

/** A checkpoint's `stats_parsed` as the JSON that `stats` would hold. */
export function statsJson(type: DataType, datum: NonNullable<Datum>): string {
  if (isTimestamp(type)) return toJson(type, BigInt(millisOf(datum as bigint)) * 1000n);
  if (type.kind !== 'struct') return toJson(type, datum);

  const members = type.fields.flatMap(({ name, type }, index) => {
    const value = (datum as Datum[])[index];
    return value === null || type.kind === 'binary'
      ? []
      : `${JSON.stringify(name)}:${statsJson(type, value)}`;
  });
  return `{${members.join(',')}}`;
}

/** The rows that the files' deletion vectors leave. Gives nothing unless every file has a row count. */
export function totalLiveRows(files: readonly FileAction[]): number | undefined {
  let total = 0;
  for (const file of files) {
    const { numRecords } = parseStats(file);
    if (numRecords === undefined) return undefined;
    total += numRecords - (file.deletionVector?.cardinality ?? 0);
  }
  return total;
}

/** Drops the rest of a file's statistics, which are most of an action's size. */
export function withRowCountOnly<File extends FileAction>(file: File): File {
  return { ...file, stats: JSON.stringify({ numRecords: parseStats(file).numRecords }) };
}
