import { isDeepStrictEqual } from 'node:util';
import { rewriteAdvice } from '../batch/source.ts';
import { LakesinkError, quote } from '../core/error.ts';
import type { CsvOptions, FileFormat } from '../formats/options.ts';
import type { BucketSpec } from '../partition/buckets.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { checkColumnCount, checkColumnNames } from '../schema/column-names.ts';
import { type Schema, sameType, typeName, typesByName } from '../schema/types.ts';
import type { Definition } from '../table/metadata.ts';

interface FileLayout {
  readonly format: FileFormat;
  readonly partitions: readonly Omit<PartitionColumn, 'type'>[];
  readonly buckets?: BucketSpec;
}

/** What we write where nothing else is said. Files that another tool wrote may differ in any of these. */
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

export function hasSameFiles(a: FileLayout, b: FileLayout): boolean {
  return isDeepStrictEqual(optionsOf(a), optionsOf(b));
}

export function checkSameFiles(wanted: FileLayout, existing: FileLayout, url: string): void {
  const theirs = optionsOf(existing);
  for (const [option, value] of optionsOf(wanted)) {
    if (theirs.get(option) === value) continue;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `${url} has ${option} ${theirs.get(option)}, and this job has ${value}. ` +
        `Leave ${option} out to follow the dataset. ${rewriteAdvice(`the new ${option}`)}`,
    );
  }
}

export function checkSameTypes(wanted: Schema, existing: Schema, url: string, mergeSchema: boolean): void {
  const types = typesByName(existing);
  for (const { name, type } of wanted) {
    const stored = types.get(name);
    if (!stored && !mergeSchema) {
      throw new LakesinkError(
        'SCHEMA_MISMATCH',
        `Column ${quote(name)} is not in the schema of ${url}. Remove it, or set mergeSchema to add it.`,
      );
    }
    if (stored && !sameType(stored, type)) {
      throw new LakesinkError(
        'SCHEMA_MISMATCH',
        `Column ${quote(name)} is ${typeName(stored)} in ${url}, and ${typeName(type)} in this job. ` +
          `Write it as ${typeName(stored)}. ${rewriteAdvice(`schema: ${quote({ [name]: typeName(type) })}`)}`,
      );
    }
  }
}

/**
 * The definition that covers both a job's files and the dataset as it is now, which a rival may have created
 * or changed since the job began.
 */
export function reconcile(
  own: Definition,
  stored: Definition | undefined,
  url: string,
  mergeSchema: boolean,
): Definition {
  if (!stored || stored.columns.length === 0) return own;
  if (own.columns.length === 0) return stored;

  checkSameFiles(own, stored, url);
  checkSameTypes(
    [...own.columns, ...own.partitions],
    [...stored.columns, ...stored.partitions],
    url,
    mergeSchema,
  );
  if (own.format.name === 'csv') checkSameOrder(own.columns, stored.columns, url);

  const known = typesByName(stored.columns);
  const columns = [...stored.columns, ...own.columns.filter(({ name }) => !known.has(name))];
  // Each of two jobs may have added a column that is only wrong beside the other's.
  checkColumnCount(columns.length, 'The dataset');
  checkColumnNames([...columns, ...stored.partitions]);
  return { ...stored, columns };
}

/** Spark takes CSV columns by position, whatever the header says. */
function checkSameOrder(own: Schema, stored: Schema, url: string): void {
  const index = own.findIndex(
    ({ name }, position) => position < stored.length && stored[position].name !== name,
  );
  if (index < 0) return;
  throw new LakesinkError(
    'CONFLICT',
    `While this job ran, another gave ${url} the column ${quote(stored[index].name)} where this one has ` +
      `${quote(own[index].name)}. Nothing was written. Write the rows again, and they follow the stored order.`,
    { retryable: true },
  );
}
