import { createReadStream, existsSync, statSync } from 'node:fs';
import { dataset } from '../api/dataset.ts';
import { createDataFrame } from '../api/frame/create-data-frame.ts';
import { type DataFrame, frameOf } from '../api/frame/data-frame.ts';
import { counted, LakesinkError } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { parentOf } from '../core/path.ts';
import { CSV_RULES, type FormatName } from '../formats/options.ts';
import { DELETES, type Incremental, type IncrementalOptions } from '../operations/incremental/options.ts';
import type { WriteResult } from '../operations/job.ts';
import { CHANGED_FILES, NEW_FILES_RULES, type NewFilesOptions } from '../operations/load/new-files.ts';
import { WRITE_MODES, WRITE_RULES, type WriteOptions } from '../operations/options.ts';
import { tableSource } from '../scan/scan-table.ts';
import { SETTING_RULES } from '../table/metadata/settings.ts';
import { parseChangingWhere } from './conditions.ts';
import { interruptibly } from './failure.ts';
import type { LakesinkCommand, SharedFlags } from './flags.ts';
import { FORMATS, optionsIn, parseColumns, parseCount, parsePartitionBy } from './flags.ts';
import { shellWord } from './hints.ts';
import { inputRef } from './inputs.ts';
import { sizeText, summarise, tell, warn } from './output.ts';
import type { ProgressBar } from './progress.ts';
import { addSettingFlags } from './settings.ts';

const UPSERT_COUNTS = ['inserted', 'updated', 'deleted', 'unchanged'] as const;

interface WriteFlags extends SharedFlags, NewFilesOptions {
  readonly fileColumn?: string;
  readonly inputFormat?: FormatName | 'delta';
  readonly inputJsonRows?: string;
  readonly incremental?: string;
  readonly incrementalDeletes?: Incremental['deletes'];
  readonly deadLetter?: string;
  readonly deadLetterMaxRows?: number;
}

export function addWriteCommand(program: LakesinkCommand): void {
  const command = program
    .command('write')
    .description('write a file, a folder or standard input as a dataset, all of it or nothing')
    .usage('[options] <input...> <url>')
    .argument(
      '<input>',
      'a CSV, JSON or Parquet file, a pattern in quotes, a dataset, or - for standard input',
    )
    .argument('<url...>', 'any more inputs, and last the dataset to write')
    .examples(
      'lakesink write athletes.csv out --partition-by Year,Country --format csv',
      "lakesink write events.jsonl.gz s3://lake/events --partition-by 'dt=day(ts)' --mode append",
      "lakesink write 'in/orders_*.csv' s3://lake/orders --mode append --new-files-only",
      'lakesink write fixed.csv s3://lake/events --replace-where dt=2024-03-01',
      'lakesink write changes.csv s3://lake/orders --mode upsert --key id --delete-when op=d',
      'lakesink write s3://lake/bronze s3://lake/silver --mode append --incremental orders',
      'curl -s "$EXPORT" | lakesink write - out --schema zip:string --dead-letter rejects',
    )
    .action((first: string, rest: string[], flags: WriteFlags) =>
      write([first, ...rest.slice(0, -1)], rest[rest.length - 1], flags),
    );

  command
    .optionsGroup('Output (what is left out follows the dataset that is there):')
    .choiceFlag('--format <format>', 'default parquet; json is JSON Lines', FORMATS)
    .option(
      '--partition-by <columns>',
      "Year,Country, or by time: 'dt=day(ts)', 'month(ts,Asia/Tokyo)'",
      parsePartitionBy,
    )
    .bucketFlag()
    .option('--sort-by <columns>', "the order of each folder's rows: customerId,ts", parseColumns)
    .schemaFlag()
    .unixTimeFlag()
    .option('--compression <codec>', 'snappy (default for Parquet), gzip, zstd or none')
    .dialectFlags()
    .option('--escape-formulas', 'keep CSV text from running in a spreadsheet');

  addSettingFlags(command);

  command
    .optionsGroup('Commit:')
    .choiceFlag('--mode <mode>', 'if there is data already (default error)', WRITE_MODES)
    .conditionFlag('--replace-where', 'replace exactly these partitions', parseChangingWhere)
    .option('--allow-empty', 'let an input with no rows delete data')
    .option(
      '--if-unchanged-since <version>',
      'fail if the rows that it changes were changed after it',
      parseCount,
    )
    .option('--merge-schema', 'let the input add columns')
    .option('--idempotency-key <key>', 'skip if this key was committed')
    .option('--new-files-only', 'load only the files that the dataset has never loaded')
    .choiceFlag('--changed-files <action>', 'if a loaded file has changed (default error)', CHANGED_FILES)
    .option('--incremental <name>', 'take only what a Delta table has changed since the last run')
    .choiceFlag('--incremental-deletes <action>', 'if it has removed rows (default: fail)', DELETES)
    .option('--dead-letter <url>', 'send rows that do not fit to this dataset, and go on')
    .option('--dead-letter-max-rows <n>', 'fail past this many; required when replacing data', parseCount)
    .option('--dry-run', 'report what would be written and replaced')
    .userMetadataFlag()
    .takeoverFlag()
    .jsonFlag();

  command
    .optionsGroup('With --mode upsert:')
    .option('--key <columns>', 'the columns that identify a row', parseColumns)
    .option(
      '--latest-by <columns>',
      'among the rows of a key, the greatest wins (default: the last)',
      parseColumns,
    )
    .choiceFlag('--missing-columns <action>', 'if a row lacks a stored value (default: fail)', [
      'keep',
      'null',
    ])
    .choiceFlag('--existing-rows <action>', 'only insert new keys', ['skip'])
    .choiceFlag('--missing-rows <action>', 'remove the keys that the input lacks', ['delete'])
    .conditionFlag('--delete-when', 'a row that matches removes its key', parseChangingWhere)
    .conditionFlag('--within', 'search only here for stored rows', parseChangingWhere);

  command
    .optionsGroup('Limits:')
    .sizeFlags()
    .option('--max-records-per-file <n>', 'begin the next file after this many rows', parseCount)
    .option('--max-partitions <n>', 'fail past this many (default 10000)', parseCount);

  command
    .optionsGroup('Input (what is left out is detected from the file):')
    .readingFlags('input-')
    .option('--file-column <name>', "add a column with each row's file");
}

async function write(inputs: readonly string[], url: string, flags: WriteFlags): Promise<void> {
  const { format, partitionBy, bucketBy, sortBy, compression } = flags;
  const { schema, unixTime, takeoverAfter, externalRoots } = flags;
  const layout = { format, partitionBy, bucketBy, sortBy, compression, csv: optionsIn(flags, CSV_RULES) };
  const settings = optionsIn(flags, SETTING_RULES);
  const output = dataset(url, { ...layout, ...settings, schema, unixTime, takeoverAfter, externalRoots });
  const options = writeOptions(flags);

  const bar = process.stderr.isTTY ? new (await import('./progress.ts')).ProgressBar() : undefined;
  const rows = await inputFrame(inputs, flags, bar);
  const result = await interruptibly((signal) =>
    output.write(rows, { ...options, signal, onProgress: (progress) => bar?.update(progress) }),
  ).finally(() => {
    bar?.stop();
    if (inputs[0] === '-') process.stdin.destroy();
  });

  await summarise(result, headline(result, output.url), flags.json);
  if (result.rejected > 0 && !flags.dryRun) {
    tell(`To see why: lakesink read ${shellWord(flags.deadLetter ?? '')} --columns reason --no-truncate`);
  }
  warnOfMisleadingName(output.url, result);
  if (result.rows === 0 && result.rejected > 0) {
    const message = `No row landed in ${output.url}. Correct the input, and run this again.`;
    throw new LakesinkError('INVALID_DATA', message);
  }
}

/** Warns about `write in.json out.csv`, which looks like a conversion to one CSV file but writes Parquet. */
function warnOfMisleadingName(url: string, { files }: WriteResult): void {
  const extension = /\.(csv|json)l?$/i.exec(url)?.[1].toLowerCase();
  if (extension && files[0]?.path.endsWith('.parquet')) {
    warn(
      `${url} is a folder of Parquet files. Give --format ${extension} for a folder in that format, ` +
        `or print one file with lakesink read --output ${extension}.`,
    );
  }
}

function writeOptions(flags: WriteFlags): WriteOptions & NewFilesOptions & IncrementalOptions {
  const { deadLetter, deadLetterMaxRows: maxRows, incremental: name, incrementalDeletes: deletes } = flags;
  if (name === undefined && deletes !== undefined) {
    throw invalidOption('--incremental-deletes needs --incremental, to name the copy.');
  }
  if (deadLetter === undefined && maxRows !== undefined) {
    throw invalidOption('--dead-letter-max-rows needs --dead-letter, to say where the rows go.');
  }
  return {
    ...optionsIn(flags, WRITE_RULES),
    ...optionsIn(flags, NEW_FILES_RULES),
    incremental: name === undefined ? undefined : { name, deletes },
    deadLetter: deadLetter === undefined ? undefined : { to: dataset(deadLetter), maxRows },
  };
}

async function inputFrame(
  inputs: readonly string[],
  flags: WriteFlags,
  bar: ProgressBar | undefined,
): Promise<DataFrame> {
  const { fileColumn, inputFormat: format } = flags;
  const [input] = inputs;
  const needsFiles = inputs.length > 1 || fileColumn !== undefined || flags.newFilesOnly;
  if (needsFiles && inputs.some(isPipe)) {
    throw invalidOption(
      'A pipe must be the only input, and has no file for --file-column or --new-files-only. Save it to a file first.',
    );
  }
  const csv = optionsIn(flags, CSV_RULES, 'input');
  const json = { rows: flags.inputJsonRows };
  if (isPipe(input)) {
    if (format === 'delta')
      throw invalidOption(
        'A Delta table is a folder, and cannot come through a pipe. Give its URL as the input.',
      );
    const pipe = input === '-' ? process.stdin : createReadStream(input);
    return createDataFrame(pipe, { format: format ?? (json.rows ? 'json' : 'csv'), csv, json });
  }

  const ref = await inputRef(inputs, { format, csv, json, externalRoots: flags.externalRoots });
  if (!bar) return frameOf(tableSource(ref, { fileColumn }));

  // A job that takes only what is new reads an unknown part of its input. If the input is at fault, the job says so.
  const readsAll = !flags.newFilesOnly && flags.incremental === undefined;
  if (readsAll)
    bar.inputSize = await tableSource(ref)
      .size()
      .catch(() => 0);
  const locate = async (): Promise<Location> => bar.watch(await ref.locate());
  return frameOf(tableSource({ ...ref, locate }, { fileColumn }));
}

/** Standard input, or a path that can be read only once, as a shell's `<(command)` is. */
function isPipe(input: string): boolean {
  return input === '-' || (existsSync(input) && statSync(input).isFIFO());
}

function headline(result: WriteResult, url: string): string {
  const { status, skipped, rows, files, bytes, loaded } = result;
  if (skipped === 'nothing-to-do' && loaded) return `Skipped: there is no new file for ${url}.`;
  if (skipped === 'nothing-to-do')
    return `Skipped: the source has not changed since it was copied to ${url}.`;
  if (skipped) return `Skipped: ${url} has ${skipped === 'key' ? 'committed this key' : 'data already'}.`;

  if (result.inserted !== undefined) {
    const counts = UPSERT_COUNTS.map((name) => `${(result[name] ?? 0).toLocaleString('en-US')} ${name}`);
    const what = `${counted(rows, 'row')} into ${url}: ${counts.join(', ')}.`;
    return `${status === 'dry-run' ? 'Dry run. Would upsert' : 'Upserted'} ${what}`;
  }

  const folders = new Set(files.map((file) => parentOf(file.path))).size;
  const from = loaded ? ` from ${counted(loaded.length, 'new file')}` : '';
  const what = `${counted(rows, 'row')}${from} to ${url}: ${counted(files.length, 'file')} in ${counted(folders, 'folder')}`;
  if (status === 'dry-run') return `Dry run. Would write ${what}, ${sizeText(bytes)}.`;
  return `Wrote ${what}, ${sizeText(bytes)}, in ${process.uptime().toFixed(1)} s.`;
}
