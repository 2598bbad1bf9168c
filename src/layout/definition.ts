import type { Field, Schema } from '../schema/types.ts';

/** A file format. `'json'` is JSON Lines, as in Spark. */
export type FormatName = 'parquet' | 'csv' | 'json';

/** Parquet takes any of these; CSV and JSON Lines take `'none'` and `'gzip'`. */
export type Compression = 'none' | 'gzip' | 'snappy' | 'zstd';

/** How CSV is written and read. When reading, what is left out is taken from the dataset or the file. */
export interface CsvOptions {
  /** Whether each file starts with the column names. Default `true`. */
  header?: boolean;
  /** One character. Default `','`; a file that is read may also use a semicolon, tab or bar. */
  delimiter?: string;
  /** `'rfc4180'` (default) doubles a quote; `'spark'` puts a backslash before it. */
  dialect?: 'rfc4180' | 'spark';
  /** The text that stands for null. Default: an empty field, while an empty string is `""`. */
  nullValue?: string;
  /** Put `'` before text that a spreadsheet would run as a formula. */
  escapeFormulas?: boolean;
  /** For reading: a WHATWG label such as `'windows-1252'`. */
  encoding?: string;
  /** For reading: what stands before a number's fraction. The other of the two groups thousands. */
  decimalSeparator?: '.' | ',';
  /** For reading: a pattern such as `'dd/MM/yyyy'`. */
  dateFormat?: string;
  /** For reading: how many lines stand above the header. */
  skipRows?: number;
  /** For reading: how many lines below the header, such as a row of units, are no data. */
  skipRowsAfterHeader?: number;
  /** For reading: how many lines at the end, such as a total, are no data. Blank lines do not count. */
  skipFooter?: number;
}

export interface FileFormat {
  readonly name: FormatName;
  readonly compression: Compression;
  /** Empty for other formats. */
  readonly csv: CsvOptions;
}

/** The period that each folder of a time rule holds. */
export type TimeUnit = 'year' | 'month' | 'day' | 'hour';

/** How a partition column follows from a date or timestamp column. */
export interface TimeRule {
  readonly unit: TimeUnit;
  readonly source: string;
  /** An IANA name, or `'UTC'`. */
  readonly timeZone: string;
}

export interface PartitionColumn extends Field {
  readonly rule?: TimeRule;
}

/** Splits each folder's rows among `count` files by Spark's hash of `columns`. */
export interface BucketSpec {
  /** How many buckets. */
  readonly count: number;
  /** The columns to hash, in order. */
  readonly columns: readonly string[];
}

/** All that a dataset's files have in common. It is stored with each commit. */
export interface Definition {
  readonly format: FileFormat;
  /** The columns inside the files, in order. */
  readonly columns: Schema;
  /** The columns in the folder names, outermost first. */
  readonly partitions: readonly PartitionColumn[];
  readonly buckets?: BucketSpec;
}
