// A table's properties: the `configuration` of its `metaData` action.

import { LakesinkError, quote } from '../../../core/error.ts';
import { DAY, HOUR, MINUTE } from '../../commit/store.ts';
import type { MetaData } from './actions.ts';

export type Configured = Pick<MetaData, 'configuration'>;

/** The table property that holds the time rule of each partition column that has one, as JSON. */
export const TIME_RULES = 'lakesink.timeRules';

/** The table property that holds the names in `sortBy`, as JSON. */
export const SORT_BY = 'lakesink.sortBy';

/** The table property that holds `TableMetadata.alterations`. */
export const ALTERATIONS = 'lakesink.alterations';

export const APPEND_ONLY = 'delta.appendOnly';
export const CHANGE_FEED = 'delta.enableChangeDataFeed';
export const CODEC = 'delta.parquet.compression.codec';
export const DELETION_VECTORS = 'delta.enableDeletionVectors';
export const MAX_COLUMN_ID = 'delta.columnMapping.maxColumnId';
export const STATS_AS_JSON = 'delta.checkpoint.writeStatsAsJson';
export const STATS_AS_STRUCT = 'delta.checkpoint.writeStatsAsStruct';
export const STATS_COLUMNS = 'delta.dataSkippingStatsColumns';
export const MAPPING_MODE = 'delta.columnMapping.mode';
export const TXN_RETENTION = 'delta.setTransactionRetentionDuration';

/** Spark takes a property's former name where the present one is not set. */
export const FORMER_PROPERTIES = new Map([[CHANGE_FEED, 'delta.enableChangeDataCapture']]);

export const DEFAULT_FILE_RETENTION = 7 * DAY;
const DEFAULT_LOG_RETENTION = 30 * DAY;

/** `vacuum` deletes a file that the log does not name once it is 7 days old, so a commit may add only younger ones. */
export const MAX_JOB_AGE = 6 * DAY;

const UNITS = new Map([
  ['week', 7 * DAY],
  ['day', DAY],
  ['hour', HOUR],
  ['minute', MINUTE],
  ['second', 1000],
  ['millisecond', 1],
  ['microsecond', 1e-3],
  ['nanosecond', 1e-6],
]);

/** One term of an interval such as `interval 1 day 12 hours`. */
const INTERVAL_TERM = /\s*(\d+(?:\.\d+)?)\s*([a-z]+?)s?(?:\s+|$)/gy;

export function propertyOf({ configuration }: Configured, property: string): string | undefined {
  const stored = (name: string): string | null =>
    Object.hasOwn(configuration, name) ? configuration[name] : null;
  return stored(property) ?? stored(FORMER_PROPERTIES.get(property) ?? property) ?? undefined;
}

/** Whether a table property such as `delta.appendOnly` is true. */
export function isEnabled(metaData: Configured, property: string): boolean {
  return propertyOf(metaData, property)?.toLowerCase() === 'true';
}

/** Whether a property that is on by default has been set to false. */
export function isDisabled({ configuration }: MetaData, property: string): boolean {
  return configuration[property]?.toLowerCase() === 'false';
}

/** The paths that the table chooses for statistics, if it names any, each in lower case and joined by dots. */
export function statsColumns({ configuration }: Configured): string[] | undefined {
  return configuration[STATS_COLUMNS]
    ?.match(/(?:`[^`]*`|[^,`]+|`)+/g)
    ?.map((name) => name.trim().replaceAll('`', '').toLowerCase());
}

/** A field's path as `statsColumns` spells it. */
export function statsPath(path: readonly { name: string }[]): string {
  return path.map(({ name }) => name.toLowerCase()).join('.');
}

/** In a serializable table, even a blind append conflicts with a running job that has read the same partitions. */
export function isSerializable({ configuration }: MetaData): boolean {
  return configuration['delta.isolationLevel']?.toLowerCase() === 'serializable';
}

/** For how many milliseconds a removed file is kept. */
export function fileRetention(url: string, metaData: MetaData): number {
  return intervalOf(url, metaData, 'delta.deletedFileRetentionDuration') ?? DEFAULT_FILE_RETENTION;
}

/** For how many milliseconds a version stays in the log. */
export function logRetention(url: string, metaData: MetaData): number {
  return intervalOf(url, metaData, 'delta.logRetentionDuration') ?? DEFAULT_LOG_RETENTION;
}

/** For how many milliseconds other engines keep a `txn` action. */
export function txnRetention(url: string, metaData: MetaData): number {
  return intervalOf(url, metaData, TXN_RETENTION) ?? Number.POSITIVE_INFINITY;
}

/** Text that is no interval is an error, since the default might be shorter than what was meant. */
function intervalOf(url: string, { configuration }: MetaData, property: string): number | undefined {
  const given = configuration[property];
  if (given === undefined || given === null) return undefined;

  const text = given.toLowerCase().replace(/^\s*interval\s/, '');
  let millis = 0;
  let parsed = '';
  for (const [term, amount, unit] of text.matchAll(INTERVAL_TERM)) {
    millis += Number(amount) * (UNITS.get(unit) ?? Number.NaN);
    parsed += term;
  }
  if (parsed !== '' && parsed === text && !Number.isNaN(millis)) return millis;

  throw new LakesinkError(
    'CORRUPT',
    `The property ${property} of ${url} is ${quote(given)}, which is not a length of time. ` +
      "Set it to one such as 'interval 30 days', in weeks or shorter units.",
  );
}
