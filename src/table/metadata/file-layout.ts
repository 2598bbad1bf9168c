// A table's format, partitions and buckets: how a job chooses them, and how it compares them with the table's.

import { isDeepStrictEqual } from 'node:util';
import { LakesinkError, quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { type CsvOptions, type FileFormat, readingOption } from '../../formats/options.ts';
import type { FileLayout, TableSpec } from './metadata.ts';
import { chooseOrder } from './sort-order.ts';

/** The options that are left out follow `previous`. */
export function chooseLayout(spec: TableSpec, previous: FileLayout | undefined): FileLayout {
  return {
    format: chooseFormat(spec, previous?.format),
    partitions: spec.partitionBy ?? previous?.partitions ?? [],
    buckets: spec.bucketBy ?? previous?.buckets,
    sortBy: chooseOrder(spec.sortBy, previous?.sortBy),
  };
}

function chooseFormat(spec: TableSpec, previous: FileFormat | undefined): FileFormat {
  const name = spec.format ?? previous?.name ?? 'parquet';
  const inherited = previous?.name === name ? previous : undefined;
  const compression = spec.compression ?? inherited?.compression ?? (name === 'parquet' ? 'snappy' : 'none');

  if (name !== 'parquet' && compression !== 'none' && compression !== 'gzip') {
    throw invalidOption(
      `The format ${quote(name)} takes compression 'none' or 'gzip', not ${quote(compression)}.`,
      { option: 'compression' },
    );
  }
  if (spec.json?.rows !== undefined) {
    throw invalidOption(
      'json.rows is for reading: JSON is written as one object a line. Give it to the dataset that you read from.',
      { option: 'json.rows' },
    );
  }
  if (name === 'csv') return { name, compression, csv: chooseCsv(spec.csv, inherited?.csv ?? {}) };
  if (Object.keys(spec.csv).length > 0) {
    throw invalidOption(
      `The option csv does not apply to the format ${quote(name)}. Set format to 'csv', or leave it out.`,
      { option: 'csv', suggestions: [{ option: 'format', values: ['csv'] }] },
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
      { option: `csv.${forReading}` },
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
    throw invalidOption(`csv.nullValue ${quote(nullValue)} holds the delimiter. Choose another.`, {
      option: 'csv.nullValue',
    });
  }
  return { header, delimiter, dialect, nullValue, escapeFormulas };
}

/** The CSV options of a dataset that sets none. Files that another tool wrote may differ in any of these. */
const CSV_DEFAULTS: CsvOptions = {
  header: true,
  delimiter: ',',
  dialect: 'rfc4180',
  nullValue: '',
  escapeFormulas: false,
  encoding: 'utf-8',
  decimalSeparator: '.',
  dateFormat: undefined,
  skipRows: 0,
  skipRowsAfterHeader: 0,
  skipFooter: 0,
};

/** Each option that all files must share, as the user would write it. */
function optionsOf({ format, partitions, buckets }: FileLayout): Map<string, string> {
  const levels = partitions.map(({ name, rule }) =>
    rule
      ? `${rule.unit}(${quote(rule.source)}, ${quote({ as: name, timeZone: rule.timeZone })})`
      : quote(name),
  );
  const csv = Object.entries(CSV_DEFAULTS).map(([name, fallback]): [string, string] => [
    `csv.${name}`,
    quote(format.csv[name as keyof CsvOptions] ?? fallback),
  ]);
  return new Map([
    ['format', quote(format.name)],
    ['compression', quote(format.compression)],
    ['partitionBy', `[${levels.join(', ')}]`],
    [
      'bucketBy',
      buckets ? `{ count: ${buckets.count}, columns: [${buckets.columns.map(quote).join(', ')}] }` : 'none',
    ],
    ...csv,
  ]);
}

export function hasSameLayout(a: FileLayout, b: FileLayout): boolean {
  return isDeepStrictEqual(optionsOf(a), optionsOf(b));
}

export function checkSameLayout(wanted: FileLayout, existing: FileLayout, url: string): void {
  const theirs = optionsOf(existing);
  for (const [option, value] of optionsOf(wanted)) {
    if (theirs.get(option) === value) continue;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `${url} has ${option} ${theirs.get(option)}, and this job has ${value}. ` +
        `Leave ${option} out to follow the dataset. ` +
        `To change the dataset and keep its rows, write its own read() back to it once, with the new ${option} and mode ` +
        "'overwrite'. An overwrite from any other source deletes the rows that are there.",
      { option },
    );
  }
}
