import { type Command, Option } from 'commander';
import type { CsvOptions } from '../formats/options.ts';
import type { DatasetOptions } from '../operations/target.ts';
import {
  parseBucketBy,
  parseCount,
  parseDelimiter,
  parseDuration,
  parseSchema,
  parseSize,
  parseWhere,
} from './values.ts';

export const FORMATS = ['parquet', 'csv', 'json'];

const CSV_NAMES = [
  'header',
  'delimiter',
  'dialect',
  'nullValue',
  'escapeFormulas',
  'encoding',
  'decimalSeparator',
  'dateFormat',
  'skipRows',
  'skipRowsAfterHeader',
  'skipFooter',
] as const;

export interface JsonFlag {
  readonly json?: boolean;
}

/** The flags that `addReadingFlags` and `schemaFlag` give. */
export type ReadingFlags = Pick<DatasetOptions, 'format' | 'schema'> & CsvOptions;

export function jsonFlag(): Option {
  return new Option('--json', 'print the result as JSON, for scripts');
}

export function schemaFlag(): Option {
  return new Option(
    '--schema <columns>',
    'types for some or all columns: id:long,total:decimal(18,2)',
  ).argParser(parseSchema);
}

export function bucketFlag(): Option {
  return new Option('--bucket-by <count:columns>', "split each folder by Spark's hash: 8:user_id").argParser(
    parseBucketBy,
  );
}

export function whereFlag(description: string): Option {
  return new Option('--where <condition>', `${description}; repeat it for more`).argParser(parseWhere);
}

export function takeoverFlag(): Option {
  return new Option(
    '--takeover-after <time>',
    'when others may roll back our stalled commit (default 30s)',
  ).argParser(parseDuration);
}

export function addSizeFlags(command: Command): Command {
  return command
    .option('--max-file-size <size>', 'begin the next file at this size (default 256MB)', parseSize)
    .option(
      '--max-memory <size>',
      'for all buffers; the rest spills to a temp file (default 128MB)',
      parseSize,
    );
}

export function addDialectFlags(command: Command, prefix = ''): Command {
  return command
    .option(`--${prefix}header`, 'CSV files start with the column names (default)')
    .option(`--no-${prefix}header`, 'CSV files start with data')
    .option(`--${prefix}delimiter <character>`, 'such as ";" or "tab"', parseDelimiter)
    .addOption(
      new Option(`--${prefix}dialect <name>`, 'how quotes are escaped').choices(['rfc4180', 'spark']),
    )
    .option(`--${prefix}null-value <text>`, 'the text that stands for null (default: an empty field)');
}

/** What a file, or a folder with no journal, may need said about it. */
export function addReadingFlags(command: Command, prefix = ''): Command {
  command.addOption(
    new Option(`--${prefix}format <format>`, 'if the extension does not say').choices(FORMATS),
  );
  return addDialectFlags(command, prefix)
    .option(`--${prefix}encoding <name>`, 'such as windows-1252')
    .option(`--${prefix}decimal-separator <mark>`, '"." or ","')
    .option(`--${prefix}date-format <pattern>`, 'such as dd/MM/yyyy')
    .option(`--${prefix}skip-rows <n>`, 'lines above the header', parseCount)
    .option(`--${prefix}skip-rows-after-header <n>`, 'lines below it, such as units', parseCount)
    .option(`--${prefix}skip-footer <n>`, 'lines at the end, such as a total', parseCount);
}

/** The `csv` option from the flags with this prefix, which for `--input-header` is `input`. */
export function csvOf(flags: object, prefix = ''): CsvOptions {
  const flagOf = (name: string): string => (prefix ? prefix + name[0].toUpperCase() + name.slice(1) : name);
  const entries = CSV_NAMES.map((name) => [name, Reflect.get(flags, flagOf(name))]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function readingOptions(flags: ReadingFlags): DatasetOptions {
  return { format: flags.format, schema: flags.schema, csv: csvOf(flags) };
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}
