import { quote } from '../core/error.ts';
import type { Duration, Rule, Rules } from '../core/options.ts';
import {
  checkOptions,
  duration,
  invalidOption,
  isObject,
  OBJECT,
  oneOf,
  required,
  secret,
  TEXT,
  toMillis,
  wholeNumber,
} from '../core/options.ts';
import type { ColumnName } from '../filter/column-types.ts';
import type { Compression, CsvOptions, FormatName, JsonOptions } from '../formats/options.ts';
import { CSV_RULES, JSON_RULES } from '../formats/options.ts';
import { checkUrl, identify, locate } from '../locate/locate.ts';
import { STORE_RULES, type StoreOptions } from '../locate/stores.ts';
import type { BucketSpec } from '../partition/buckets.ts';
import { parseDeclared } from '../schema/declared.ts';
import type { PartitionSpec } from '../table/metadata/metadata.ts';
import { SETTING_RULES, type SettingOptions, settingsOf } from '../table/metadata/settings.ts';
import { SORT_RULE } from '../table/metadata/sort-order.ts';
import type { TableRef } from '../table/open.ts';
import { TableCache } from '../table/table.ts';
import type { TimePartition } from './time-partition.ts';

type OneOrMore<Item> = Item | readonly Item[];

/** What a dataset's files are like. An option that is left out is taken from the dataset that is there. */
export interface DatasetOptions<Row = object, TimeName extends string = string>
  extends StoreOptions,
    SettingOptions {
  /**
   * Default `'parquet'` for a new dataset. When reading a file or another tool's folder, its extension.
   * A folder with a `_delta_log` is `'delta'`.
   */
  format?: FormatName | 'delta';
  /** A glob for the files to read below the URL, such as `'orders_*.csv'`. It makes the dataset read-only. */
  files?: string;
  /** The columns that become folders, outermost first. An item may be `year()`, `month()`, `day()` or `hour()`. */
  partitionBy?: OneOrMore<ColumnName<Row> | TimePartition<ColumnName<Row>, TimeName>>;
  /** Splits each folder's rows among `count` files by Spark's hash of `columns`. */
  bucketBy?: { count: number; columns: OneOrMore<ColumnName<Row>> };
  /**
   * The columns by which each job sorts a partition's rows, ascending and with nulls first, so that a read with a
   * condition on the first can skip most of them. An existing dataset gets it by `alter`.
   */
  sortBy?: OneOrMore<ColumnName<Row>>;
  /** Types by column, such as `{ id: 'long', total: 'decimal(18,2)' }`. Columns left out are inferred. */
  schema?: { readonly [Name in ColumnName<Row>]?: string };
  /**
   * Columns of numbers to take as times, with what each counts since 1970: `{ created: 'seconds' }`. `'days'` gives a
   * `date`, and the others a timestamp. It applies to writing and to reading, and is not stored.
   */
  unixTime?: { readonly [Name in ColumnName<Row>]?: 'seconds' | 'millis' | 'micros' | 'days' };
  /** Default `'snappy'` for Parquet and `'none'` for text, which also takes `'gzip'`. */
  compression?: Compression;
  /** The dialect of CSV files. */
  csv?: CsvOptions;
  /** For reading: where the rows are inside JSON documents. */
  json?: JsonOptions;
  /**
   * The folders outside a Delta table in which its log may name files, as a shallow clone's does. By default such a
   * file is refused, since whoever can write the log could have any Parquet file read with your credentials.
   */
  externalRoots?: OneOrMore<string>;
  /** The time after which others may roll back a commit of ours that shows no progress. Default `'30s'`. */
  takeoverAfter?: Duration;
}

/** Spark's limit: a bucket's number has five digits in a file's name. */
const MAX_BUCKETS = 100_000;

function oneOrMore(expected: string, accepts: (item: unknown) => boolean): Rule {
  return { expected: `${expected}, or a list of them`, accepts: (value) => [value].flat().every(accepts) };
}

function isTimePartition(item: unknown): item is TimePartition {
  return isObject(item) && 'rule' in item && 'name' in item;
}

const RULES: Rules<DatasetOptions> = {
  format: oneOf('parquet', 'csv', 'json', 'delta'),
  files: {
    expected: "a pattern for files below the URL, such as '**/*.csv'",
    accepts: (value) =>
      typeof value === 'string' &&
      value.split('/').every((part, depth) => part !== '' && part !== '..' && (part !== '.' || depth === 0)),
  },
  partitionBy: oneOrMore(
    "a column's name or a rule such as day('ts')",
    (item) => TEXT.accepts(item) || isTimePartition(item),
  ),
  bucketBy: OBJECT,
  sortBy: SORT_RULE,
  schema: { ...OBJECT, expected: "an object such as { id: 'long' }" },
  unixTime: { ...OBJECT, expected: "an object such as { created: 'seconds' }" },
  compression: oneOf('snappy', 'gzip', 'zstd', 'none'),
  csv: OBJECT,
  json: OBJECT,
  externalRoots: secret(oneOrMore("a folder's URL", TEXT.accepts)),
  takeoverAfter: duration(1),
  ...SETTING_RULES,
  ...STORE_RULES,
};

const BUCKET_RULES: Rules<BucketSpec> = {
  count: required(wholeNumber(1, MAX_BUCKETS)),
  columns: required(oneOrMore("a column's name", TEXT.accepts)),
};

/** Checks a dataset's URL and options. */
export function tableRef(url: string, options: DatasetOptions): TableRef {
  checkOptions('dataset()', options, RULES);
  const { format, compression, partitionBy, bucketBy, schema = {}, csv = {}, s3, adls, storage } = options;
  checkOptions('csv', csv, CSV_RULES);
  checkOptions('json', options.json ?? {}, JSON_RULES);

  const store = { s3, adls, storage };
  const externalRoots = [options.externalRoots ?? []].flat();
  for (const folder of externalRoots) checkUrl(folder, store);

  return {
    url: checkUrl(url, store),
    locate: async () => ({
      ...(await locate(url, store)),
      externalRoots: await Promise.all(externalRoots.map((folder) => locate(folder, store))),
    }),
    identify: () => identify(url, store),
    takeoverAfter: toMillis(options.takeoverAfter ?? '30s'),
    cache: new TableCache(),
    files: options.files === undefined ? undefined : [{ path: '', pattern: options.files }],
    spec: {
      ...(format === 'delta' ? { protocol: format, format: 'parquet' } : { format }),
      compression,
      csv: Object.fromEntries(Object.entries(csv).filter(([, value]) => value !== undefined)),
      json: { ...options.json },
      partitionBy: partitionBy === undefined ? undefined : partitionSpecs([partitionBy].flat()),
      bucketBy: bucketBy && bucketSpec(bucketBy),
      sortBy: options.sortBy === undefined ? undefined : [options.sortBy].flat(),
      settings: settingsOf(options),
      ...parseDeclared(schema, options.unixTime),
    },
  };
}

function partitionSpecs(items: readonly (string | TimePartition)[]): PartitionSpec[] {
  const specs = items.map((item): PartitionSpec => (typeof item === 'string' ? { name: item } : item));
  for (const [index, { name, rule }] of specs.entries()) {
    if (/^[_.]/.test(name)) {
      throw invalidOption(
        `partitionBy has ${quote(name)}, but other engines skip folders that start with _ or a dot. Rename it.`,
        { option: 'partitionBy', column: name },
      );
    }
    if (specs.findIndex((other) => other.name === name) < index) {
      throw invalidOption(`partitionBy has ${quote(name)} twice. Remove one.`, {
        option: 'partitionBy',
        column: name,
      });
    }
    if (rule && specs.some((other) => other.name === rule.source)) {
      throw invalidOption(
        `partitionBy has both ${quote(rule.source)} and a time rule on it, whose source must stay in the files. Keep one, under its own name.`,
        { option: 'partitionBy', column: rule.source },
      );
    }
  }
  return specs;
}

function bucketSpec(bucketBy: NonNullable<DatasetOptions['bucketBy']>): BucketSpec {
  checkOptions('bucketBy', bucketBy, BUCKET_RULES);
  const columns = [bucketBy.columns].flat();
  if (columns.length === 0)
    throw invalidOption('bucketBy.columns is empty. Name at least one column.', { option: 'bucketBy' });
  return { count: bucketBy.count, columns };
}
