import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import type { Compression, CsvOptions, FileFormat, FormatName } from '../formats/options.ts';
import { readingOption } from '../formats/options.ts';
import type { BucketSpec } from '../partition/buckets.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { type DataType, type Schema, typesByName } from '../schema/types.ts';
import type { Definition } from '../table/metadata.ts';
import { checkSameFiles, checkSameTypes } from './reconcile.ts';

/** A partition column whose type the rows have yet to show. */
export type PartitionSpec = Omit<PartitionColumn, 'type'>;

/** What the user said of a dataset's files. */
export interface Settings {
  readonly format?: FormatName;
  readonly compression?: Compression;
  readonly csv: CsvOptions;
  readonly partitionBy?: readonly PartitionSpec[];
  readonly bucketBy?: BucketSpec;
  readonly types: ReadonlyMap<string, DataType>;
}

/** All that is settled about a job's files before its source is read. */
export interface Blueprint {
  readonly format: FileFormat;
  readonly partitions: readonly PartitionSpec[];
  readonly buckets?: BucketSpec;
  /** The dataset's columns, which the job must keep in their order. */
  readonly stored: Schema;
  /** Stored and declared. */
  readonly types: ReadonlyMap<string, DataType>;
  /** Whether any other column is refused. */
  readonly closed: boolean;
}

/** The columns in the files, then those in folder names. */
export function allColumns({ columns, partitions }: Definition): Schema {
  return [...columns, ...partitions];
}

/** For a new dataset, or an overwrite: the options left out come from `previous`, and the types afresh. */
export function blueprintAfresh(settings: Settings, previous: Definition | undefined): Blueprint {
  return {
    format: chooseFormat(settings, previous?.format),
    partitions: settings.partitionBy ?? previous?.partitions ?? [],
    buckets: settings.bucketBy ?? previous?.buckets,
    stored: [],
    types: settings.types,
    closed: false,
  };
}

/** For a job whose files will lie beside those of `existing`. */
export function blueprintBeside(
  settings: Settings,
  existing: Definition,
  url: string,
  mergeSchema: boolean,
): Blueprint {
  const afresh = blueprintAfresh(settings, existing);
  // An empty write that declared nothing has bound nothing.
  if (existing.columns.length === 0) return afresh;

  const stored = allColumns(existing);
  const declared = Array.from(settings.types, ([name, type]) => ({ name, type }));
  checkSameFiles(afresh, existing, url);
  checkSameTypes(declared, stored, url, mergeSchema);
  return { ...afresh, stored, types: typesByName([...stored, ...declared]), closed: !mergeSchema };
}

/** For a task of a job whose definition is fixed. */
export function blueprintOf(definition: Definition): Blueprint {
  const stored = allColumns(definition);
  return { ...definition, stored, types: typesByName(stored), closed: true };
}

function chooseFormat(settings: Settings, previous: FileFormat | undefined): FileFormat {
  const name = settings.format ?? previous?.name ?? 'parquet';
  const inherited = previous?.name === name ? previous : undefined;
  const compression =
    settings.compression ?? inherited?.compression ?? (name === 'parquet' ? 'snappy' : 'none');

  if (name !== 'parquet' && compression !== 'none' && compression !== 'gzip') {
    throw invalidOption(
      `The format ${quote(name)} takes compression 'none' or 'gzip', not ${quote(compression)}.`,
    );
  }
  if (name === 'csv') return { name, compression, csv: chooseCsv(settings.csv, inherited?.csv ?? {}) };
  if (Object.keys(settings.csv).length > 0) {
    throw invalidOption(
      `The option csv does not apply to the format ${quote(name)}. Set format to 'csv', or leave it out.`,
    );
  }
  return { name, compression, csv: {} };
}

function chooseCsv(given: CsvOptions, inherited: CsvOptions): CsvOptions {
  const forReading = readingOption(given);
  if (forReading) {
    throw invalidOption(
      `csv.${forReading} is for reading: files are written in UTF-8, with ISO dates and a decimal point. ` +
        'Give it to the dataset that you read from.',
    );
  }

  const {
    header = true,
    delimiter = ',',
    dialect = 'rfc4180',
    nullValue = '',
    escapeFormulas = false,
  } = { ...inherited, ...given };
  if (nullValue.includes(delimiter)) {
    throw invalidOption(`csv.nullValue ${quote(nullValue)} holds the delimiter. Choose another.`);
  }
  return { header, delimiter, dialect, nullValue, escapeFormulas };
}
