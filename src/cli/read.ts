import { Option } from 'commander';
import type { ChangesOptions, ReadOptions } from '../api/call-types.ts';
import { dataset } from '../api/dataset.ts';
import { DataFrame } from '../api/frame/data-frame.ts';
import { printable } from '../api/frame/printable.ts';
import { fs } from '../api/fs/fs.ts';
import type { FileInfo, ListOptions } from '../api/fs/list.ts';
import type { SqlEngine } from '../api/sql/index.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import { counted } from '../core/error.ts';
import { CsvEncoder } from '../formats/csv/encoder.ts';
import { jsonEncoder } from '../formats/json/format.ts';
import type { FileFormat } from '../formats/options.ts';
import { JsonWriter } from '../formats/text/write-json.ts';
import { addDescribeCommand } from './describe.ts';
import type { LakesinkCommand, SharedFlags } from './flags.ts';
import { parseAsOf, parseColumns, parseCount, readingOptions } from './flags.ts';
import { addHistoryCommand } from './history.ts';
import { print, printData, printJson, printTable, sizeText, tell } from './output.ts';
import { printableStatement } from './printable-statement.ts';

interface OutputFlags extends SharedFlags {
  readonly output: 'table' | 'csv' | 'json';
  readonly truncate: boolean;
}

interface ReadFlags extends OutputFlags, Omit<ReadOptions, 'where'> {}

const TABLE_ROWS = 20;

/** Adds `read` and `changes`, and the commands that describe a dataset without printing its rows. */
export function addReadCommands(program: LakesinkCommand): void {
  const readCommand = program
    .command('read <url>')
    .description('print the rows of a dataset, a partition folder or a file')
    .conditionFlag('--where', 'keep rows by =, !=, <, <=, >, >=, "is null" or "is not null"')
    .option('--columns <names>', 'only these, in this order', parseColumns)
    .option('--files <pattern>', "only these files below the URL, such as '**/*.csv'")
    .option('--file-column <name>', "add a column with each row's file")
    .option('--limit <n>', 'stop after this many rows', parseCount)
    .option(
      '--as-of <version|time>',
      'an earlier version of a Delta table, by number or ISO time',
      parseAsOf,
    );
  withOutputFlags(readCommand)
    .examples(
      'lakesink read out --where Year=2012',
      "lakesink read out --where Country=China --where Country=Russia --where 'Gold>=1'",
      "lakesink read out --where 'Country is null' --columns Athlete",
      'lakesink read s3://lake/events --where dt=2024-03-01 --output csv > day.csv',
    )
    .optionsGroup('For files that no journal describes:')
    .schemaFlag()
    .unixTimeFlag()
    .readingFlags()
    .action(read);

  const changesCommand = program
    .command('changes <url>')
    .description("print the rows that a Delta table's commits removed and added")
    .option('--after <version|time>', 'begin after this version (default: with the first)', parseAsOf)
    .option('--until <version|time>', 'end with this version (default: the newest)', parseAsOf)
    .conditionFlag('--where', 'keep rows as in read')
    .option('--columns <names>', 'only these, and those that describe the change', parseColumns)
    .externalRootsFlag();
  withOutputFlags(changesCommand)
    .examples(
      'lakesink changes s3://lake/orders --after 12',
      'lakesink changes s3://lake/orders --after 2024-03-01T12:00:00Z --where _change_type=delete --json',
    )
    .action(changes);

  program
    .command('ls <url>')
    .description('list a folder')
    .option('-R, --recursive', 'go down into folders')
    .option('-a, --all', "include lakesink's own _lakesink folder")
    .jsonFlag()
    .action(ls);

  program
    .command('schema <url>')
    .description('print the columns and their types')
    .readingFlags()
    .schemaFlag()
    .jsonFlag()
    .action(schema);

  program
    .command('partitions <url>')
    .description('list the partitions, with their files and size')
    .conditionFlag('--where', 'only these partitions')
    .externalRootsFlag()
    .jsonFlag()
    .action(partitions);

  addDescribeCommand(program);
  addHistoryCommand(program);

  program
    .command('sql <url>')
    .description('print the statement that reads a dataset right in another engine')
    .readingFlags()
    .choiceFlag('--engine <name>', '', ['duckdb', 'spark'], 'duckdb')
    .schemaFlag()
    .jsonFlag()
    .action(sql);
}

function withOutputFlags(command: LakesinkCommand): LakesinkCommand {
  return command
    .choiceFlag(
      '--output <form>',
      `a table of the first ${TABLE_ROWS} rows and the count, or every row`,
      ['table', 'csv', 'json'],
      'table',
    )
    .addOption(
      new Option('--json', '--output json, which is JSON Lines, and a failure as JSON').implies({
        output: 'json',
      }),
    )
    .option('--no-truncate', 'show long values whole in the table')
    .option('--escape-formulas', 'keep the text of --output csv from running in a spreadsheet');
}

/** `escapeFormulas` is a CSV option too, but here it is for the output and not for the files that are read. */
async function read(url: string, { escapeFormulas, ...flags }: ReadFlags): Promise<void> {
  const { where, columns, limit, asOf, fileColumn, output, format } = flags;
  const frame = dataset(url, readingOptions(flags)).read({ where, columns, limit, asOf, fileColumn });
  await printFrame(frame, { ...flags, escapeFormulas });
  if (output === 'table' && (format === 'csv' || format === 'json')) {
    tell(
      `--format describes the files that are read. To print every row in that form, add --output ${format}.`,
    );
  }
}

function changes(url: string, flags: OutputFlags & Omit<ChangesOptions, 'where'>): Promise<void> {
  const { after, until, where, columns, externalRoots } = flags;
  return printFrame(dataset(url, { externalRoots }).changes({ after, until, where, columns }), flags);
}

async function printFrame(
  frame: DataFrame<unknown>,
  { output, truncate, escapeFormulas }: OutputFlags,
): Promise<void> {
  if (output !== 'table')
    return printEveryRow(frame, { name: output, compression: 'none', csv: { escapeFormulas } });

  await frame.show({ n: TABLE_ROWS, truncate });
  await print(`${counted(await frame.count(), 'row')}\n`);
}

/** Prints with the encoders that write files, so that longs, decimals and microseconds are exact. */
async function printEveryRow(frame: DataFrame<unknown>, format: FileFormat): Promise<void> {
  const source = DataFrame.open(frame);
  try {
    const { schema, batches } = await source.scan({});
    const encoder =
      format.name === 'csv' ? new CsvEncoder(schema, format) : jsonEncoder(schema, format, JsonWriter.inline);
    const file = encoder.startFile();
    const rows = new ByteBuffer();

    for await (const batch of batches) {
      rows.length = 0;
      encoder.encodeRows(batch, rows, new Uint32Array(batch.length));
      await printData(Buffer.concat(await file.write(rows.contents(), batch.length)));
    }
    await printData(Buffer.concat(await file.end()));
  } finally {
    await source.close();
  }
}

async function ls(url: string, { json, ...options }: SharedFlags & ListOptions): Promise<void> {
  const entries = await fs.ls(url, options);
  if (json) return printJson(entries);
  await print(entries.map(lineOf).join(''));
}

function lineOf({ path, size, modificationTime, isDir }: FileInfo): string {
  const time = modificationTime === 0 ? '' : new Date(modificationTime).toISOString().replace(/\.\d+/, '');
  return `${time.padEnd(20)}  ${(isDir ? '' : sizeText(size)).padStart(9)}  ${printable(path)}\n`;
}

async function schema(url: string, flags: SharedFlags): Promise<void> {
  const frame = dataset(url, readingOptions(flags)).read();
  await (flags.json ? printJson(await frame.schema()) : frame.printSchema());
}

async function partitions(url: string, { where, json, externalRoots }: SharedFlags): Promise<void> {
  const found = await dataset(url, { externalRoots }).partitions(where);
  if (json) return printJson(found);

  await printTable(
    ['partition', 'files', 'size'],
    found.map(({ path, files, bytes }) => [path, String(files), sizeText(bytes)]),
  );
  tell(counted(found.length, 'partition'));
}

async function sql(url: string, flags: SharedFlags & { engine: SqlEngine }): Promise<void> {
  const statement = await dataset(url, readingOptions(flags)).sql(flags.engine);
  if (flags.json) return printJson({ engine: flags.engine, statement });
  await print(`${printableStatement(flags.engine, statement)}\n`);
}
