import bytes from 'bytes';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { DatasetOptions } from '../api/dataset-options.ts';
import { day, hour, month, type TimePartition, year } from '../api/time-partition.ts';
import type { Rules } from '../core/options.ts';
import type { Where } from '../filter/where.ts';
import { CSV_RULES, type CsvOptions } from '../formats/options.ts';
import { millisOf, parseTimestamp } from '../schema/time.ts';
import { parseWhere } from './conditions.ts';

export const FORMATS = ['parquet', 'csv', 'json', 'delta'];

/** The values of the flags that several commands take. Each command gets only those that it declares. */
export interface SharedFlags extends Omit<DatasetOptions, 'json'>, CsvOptions {
  readonly json?: boolean;
  readonly jsonRows?: string;
  readonly where?: Where;
  readonly userMetadata?: string;
  readonly dryRun?: boolean;
}

/** A command with a method for each flag, or group of flags, that several commands take. */
export class LakesinkCommand extends Command {
  override createCommand(name?: string): LakesinkCommand {
    return new LakesinkCommand(name);
  }

  examples(...lines: string[]): this {
    return this.addHelpText('after', `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`);
  }

  choiceFlag(flag: string, description: string, choices: readonly string[], byDefault?: string): this {
    return this.addOption(new Option(flag, description).choices(choices).default(byDefault));
  }

  conditionFlag(flag: string, description: string, parse = parseWhere): this {
    return this.option(`${flag} <condition>`, `${description}; repeat it for more`, parse);
  }

  jsonFlag(): this {
    return this.option('--json', 'print the result, or a failure, as JSON');
  }

  schemaFlag(): this {
    const description = 'types for some or all columns: id:long,total:decimal(18,2)';
    return this.option('--schema <columns>', description, parseSchema);
  }

  unixTimeFlag(): this {
    const description = 'numbers that are times since 1970: created:seconds, or millis, micros or days';
    return this.option('--unix-time <columns>', description, parseUnixTime);
  }

  bucketFlag(): this {
    const description = "split each folder by Spark's hash: 8:user_id";
    return this.option('--bucket-by <count:columns>', description, parseBucketBy);
  }

  userMetadataFlag(): this {
    return this.option('--user-metadata <text>', 'a note to store with the commit, which history shows');
  }

  takeoverFlag(): this {
    const description = 'when others may roll back our stalled commit (default 30s)';
    return this.option('--takeover-after <time>', description);
  }

  externalRootsFlag(): this {
    const description = 'a folder outside a Delta table that its log may name files in; repeat it for more';
    return this.option('--external-roots <url>', description, (url, urls: string[] = []) => [...urls, url]);
  }

  sizeFlags(): this {
    this.option('--max-file-size <size>', 'begin the next file at this size (default 256MB)', parseSize);
    return this.option(
      '--max-memory <size>',
      'for all buffers; the rest spills to a temp file (default up to 128MB)',
      parseSize,
    );
  }

  dialectFlags(prefix = ''): this {
    return this.option(`--${prefix}header`, 'CSV files start with the column names (default)')
      .option(`--no-${prefix}header`, 'CSV files start with data')
      .option(`--${prefix}delimiter <character>`, 'such as ";" or "tab"', parseDelimiter)
      .choiceFlag(`--${prefix}dialect <name>`, 'how quotes are escaped', ['rfc4180', 'spark'])
      .option(`--${prefix}null-value <text>`, 'the text that stands for null (default: an empty field)');
  }

  /** Adds the flags that describe a single file, or a folder that has no journal. */
  readingFlags(prefix = ''): this {
    return this.choiceFlag(`--${prefix}format <format>`, 'if the extension does not say', FORMATS)
      .dialectFlags(prefix)
      .option(`--${prefix}json-rows <path>`, 'the array of rows inside JSON, such as Records or data.items')
      .option(`--${prefix}quote`, 'CSV fields may be quoted (default)')
      .option(`--no-${prefix}quote`, 'quotes in CSV are plain text')
      .option(`--${prefix}encoding <name>`, 'such as windows-1252')
      .option(`--${prefix}decimal-separator <char>`, '"." or ","')
      .option(`--${prefix}date-format <pattern>`, 'such as dd/MM/yyyy')
      .option(`--${prefix}skip-rows <n>`, 'lines above the header', parseCount)
      .option(`--${prefix}skip-rows-after-header <n>`, 'lines below it, such as units', parseCount)
      .option(`--${prefix}skip-footer <n>`, 'lines at the end, such as a total', parseCount)
      .externalRootsFlag();
  }
}

/** Picks from the flags the options that `rules` names. With the prefix `input`, `--input-header` gives `header`. */
export function optionsIn<Options>(flags: object, rules: Rules<Options>, prefix = ''): Options {
  const flagOf = (name: string): string => (prefix ? prefix + name[0].toUpperCase() + name.slice(1) : name);
  const entries = Object.keys(rules).map((name) => [name, Reflect.get(flags, flagOf(name))]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function readingOptions(flags: SharedFlags): DatasetOptions {
  const { files, format, schema, unixTime, externalRoots, jsonRows } = flags;
  const csv = optionsIn(flags, CSV_RULES);
  return { files, format, schema, unixTime, externalRoots, csv, json: { rows: jsonRows } };
}

const TIME_RULES = { year, month, day, hour };
const TIME_RULE = /^(?:([^=]+)=)?\s*(year|month|day|hour)\((.+?)(?:,\s*([\w/+-]+))?\)$/i;

export function parseCount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

/** A time with no zone is in UTC, as it is in `--where`. */
export function parseAsOf(text: string): number | Date {
  if (/^\d+$/.test(text)) return Number(text);
  const micros = parseTimestamp(text);
  if (micros === undefined)
    throw new InvalidArgumentError('Give a version, or a time such as 2024-03-01T12:00:00Z.');
  return new Date(millisOf(micros));
}

function parseSize(text: string): number {
  // The `bytes` package reads `MB` as 2^20, does not know `MiB`, and would read `12M` as 12.
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text) ?? [];
  const size = amount === undefined ? null : bytes.parse(unit ? `${amount}${unit}b` : amount);
  if (size === null) throw new InvalidArgumentError('Give a number of bytes, or a size such as 128MB.');
  return size;
}

/** A tab is hard to type in a shell. */
function parseDelimiter(text: string): string {
  return text === '\\t' || text.toLowerCase() === 'tab' ? '\t' : text;
}

/** Splits at commas outside brackets, so that `decimal(10,2)` stays one item. */
function parseList(text: string): string[] {
  const items = [''];
  let depth = 0;
  for (const character of text) {
    if ('(<'.includes(character)) depth++;
    if (')>'.includes(character)) depth = Math.max(0, depth - 1);
    if (character === ',' && depth === 0) items.push('');
    else items[items.length - 1] += character;
  }
  return items.map((item) => item.trim()).filter((item) => item !== '');
}

export function parseColumns(text: string, previous: string[] = []): string[] {
  return [...previous, ...parseList(text)];
}

export function parsePartitionBy(
  text: string,
  previous: (string | TimePartition)[] = [],
): (string | TimePartition)[] {
  const items = parseList(text).map((item) => {
    const [, name, unit, column, timeZone] = TIME_RULE.exec(item) ?? [];
    if (!unit) return item;
    return TIME_RULES[unit.toLowerCase() as keyof typeof TIME_RULES](column.trim(), {
      as: name?.trim(),
      timeZone,
    });
  });
  return [...previous, ...items];
}

function parseBucketBy(text: string): { count: number; columns: string[] } {
  const [, count, columns] = /^(\d+)[:,](.+)$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('Give a count and columns, such as 8:user_id.');
  return { count: Number(count), columns: parseList(columns) };
}

/** Makes a parser of lists such as `a:1,b:2`. `pattern` captures an item's name and its value. */
function pairsParser(pattern: RegExp, advice: string) {
  return (text: string, previous: Record<string, string> = {}): Record<string, string> => {
    const entries = parseList(text).map((item) => {
      const [, name, value] = pattern.exec(item) ?? [];
      if (!name) throw new InvalidArgumentError(advice);
      return [name.trim(), value];
    });
    return { ...previous, ...Object.fromEntries(entries) };
  };
}

export const parseSchema = pairsParser(
  /^(.+?):\s*(\w+(?:[(<].*|\s+not\s+null)?)$/i,
  'Give names and types, such as id:long,total:decimal(18,2).',
);

export const parseRenames = pairsParser(
  /^([^:]+):\s*([^:]*)$/,
  'Give the old name and the new, such as qty:quantity.',
);

const parseUnixTime = pairsParser(
  /^(.+):\s*(seconds|millis|micros|days)$/,
  'Give a name and seconds, millis, micros or days, such as created:seconds.',
);
