import { type Command, Option } from 'commander';
import { dataset } from '../api/dataset.ts';
import { printable } from '../api/frame/printable.ts';
import { fs } from '../api/fs/fs.ts';
import type { FileInfo } from '../api/fs/list.ts';
import type { SqlEngine } from '../api/sql/index.ts';
import { printableStatement } from '../api/sql/printable-statement.ts';
import type { Where } from '../filter/where.ts';
import {
  addReadingFlags,
  type JsonFlag,
  jsonFlag,
  type ReadingFlags,
  readingOptions,
  schemaFlag,
  whereFlag,
} from './flags.ts';
import { counted, print, printJson, printTable, sizeText, tell } from './output.ts';

/** The commands that look at a dataset without reading its rows. */
export function addInspectCommands(program: Command): void {
  program
    .command('ls')
    .description('list a folder')
    .argument('<url>')
    .option('-R, --recursive', 'go down into folders')
    .option('-a, --all', "include lakesink's own _lakesink folder")
    .addOption(jsonFlag())
    .action(ls);

  addReadingFlags(program.command('schema'))
    .description('print the columns and their types')
    .argument('<url>')
    .addOption(schemaFlag())
    .addOption(jsonFlag())
    .action(schema);

  program
    .command('partitions')
    .description('list the partitions, with their files and size')
    .argument('<url>')
    .addOption(whereFlag('only these partitions'))
    .addOption(jsonFlag())
    .action(partitions);

  program
    .command('history')
    .description('list the last 100 jobs, newest first')
    .argument('<url>')
    .addOption(jsonFlag())
    .action(history);

  addReadingFlags(program.command('sql'))
    .description('print the statement that reads a dataset right in another engine')
    .argument('<url>')
    .addOption(new Option('--engine <name>').choices(['duckdb', 'spark']).default('duckdb'))
    .addOption(schemaFlag())
    .addOption(jsonFlag())
    .action(sql);
}

async function ls(
  url: string,
  { json, ...options }: JsonFlag & { recursive?: boolean; all?: boolean },
): Promise<void> {
  const entries = await fs.ls(url, options);
  if (json) return printJson(entries);
  await print(entries.map(lineOf).join(''));
}

function lineOf({ path, size, modificationTime, isDir }: FileInfo): string {
  const time = modificationTime === 0 ? '' : new Date(modificationTime).toISOString().replace(/\.\d+/, '');
  return `${time.padEnd(20)}  ${(isDir ? '' : sizeText(size)).padStart(9)}  ${printable(path)}\n`;
}

async function schema(url: string, flags: ReadingFlags & JsonFlag): Promise<void> {
  const frame = dataset(url, readingOptions(flags)).read();
  await (flags.json ? printJson(await frame.schema()) : frame.printSchema());
}

async function partitions(url: string, { where, json }: JsonFlag & { where?: Where }): Promise<void> {
  const found = await dataset(url).partitions(where);
  if (json) return printJson(found);

  await printTable(
    ['partition', 'files', 'size'],
    found.map(({ path, files, bytes }) => [path, String(files), sizeText(bytes)]),
  );
  tell(counted(found.length, 'partition'));
}

async function history(url: string, { json }: JsonFlag): Promise<void> {
  const jobs = await dataset(url).history();
  if (json) return printJson(jobs);

  // The mode 'error' would read as a job that failed.
  const rows = jobs.map(({ time, outcome, mode, rows, files, job }) =>
    [time.toISOString(), outcome, mode === 'error' ? 'create' : mode, rows, files, job].map(String),
  );
  await printTable(['time', 'outcome', 'mode', 'rows', 'files', 'job'], rows);
}

async function sql(url: string, flags: ReadingFlags & JsonFlag & { engine: SqlEngine }): Promise<void> {
  const statement = await dataset(url, readingOptions(flags)).sql(flags.engine);
  if (flags.json) return printJson({ engine: flags.engine, statement });
  await print(`${printableStatement(flags.engine, statement)}\n`);
}
