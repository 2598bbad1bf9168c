import { type Dataset, dataset } from '../api/dataset.ts';
import { counted, hasCode, quote } from '../core/error.ts';
import type { WriteResult } from '../operations/job.ts';
import type { MaintainResult } from '../operations/maintain.ts';
import type { HistoryEntry } from '../table/history.ts';
import type {
  MaintainOptions,
  RepairOptions,
  RepairReport,
  VacuumOptions,
  VacuumResult,
} from '../table/upkeep.ts';
import { interruptibly } from './failure.ts';
import { type LakesinkCommand, parseAsOf, type SharedFlags } from './flags.ts';
import { printJson, printTable, sizeText, tell, timeSince, warn } from './output.ts';
import { addSettingFlags } from './settings.ts';

const PARTLY_DONE = 'Interrupted. Some of the upkeep may be done; run it again for the rest.';

/** Adds the commands that maintain a dataset. All are safe to run at the same time as writers and readers. */
export function addMaintainCommands(program: LakesinkCommand): void {
  program
    .command('maintain <url>')
    .description('repair, compact, and delete what has passed its retention')
    .option('--older-than <time>', "one age for replaced files, temp files and the log (default the table's)")
    .option('--force', "allow an --older-than below the table's retention")
    .option('--dry-run', 'report what would be merged and deleted')
    .userMetadataFlag()
    .takeoverFlag()
    .externalRootsFlag()
    .jsonFlag()
    .examples(
      'lakesink maintain s3://lake/orders',
      'lakesink maintain s3://lake/people --older-than 0 --force',
    )
    .optionsGroup('For a folder that another tool wrote:')
    .schemaFlag()
    .bucketFlag()
    .action(maintain);

  program
    .command('repair <url>')
    .description('finish or roll back a job whose writer died, and delete old temp files')
    .option('--older-than <time>', 'discard the temp files of jobs idle this long (default 7d)')
    .option('--forget-keys-older-than <time>', 'forget idempotency keys this old (default never)')
    .option(
      '--forget-deletes-older-than <time>',
      'forget the keys that upserts deleted this long ago (default never)',
    )
    .takeoverFlag()
    .jsonFlag()
    .action(repair);

  program
    .command('vacuum <url>')
    .description("delete a Delta table's old files and log entries, for good")
    .option('--older-than <time>', "delete files removed this long ago (default the table's, or 7d)")
    .option('--force', "allow an --older-than below the table's retention")
    .option('--dry-run', 'list what would be deleted')
    .jsonFlag()
    .action(vacuum);

  program
    .command('restore')
    .description('bring back the rows of an earlier version of a Delta table')
    .argument('<url>')
    .argument('<version|time>', 'a version by number, or an ISO time', parseAsOf)
    .option('--dry-run', 'report what would change')
    .userMetadataFlag()
    .externalRootsFlag()
    .jsonFlag()
    .examples('lakesink restore s3://lake/orders 12')
    .action(restore);

  const convertCommand = program
    .command('convert <url>')
    .description('make a Delta table of a Hive folder of Parquet files, in place')
    .option('--dry-run', 'make every check, and change nothing')
    .userMetadataFlag()
    .takeoverFlag()
    .jsonFlag()
    .optionsGroup('For a folder that another tool wrote:')
    .schemaFlag()
    .action(convert);
  addSettingFlags(convertCommand);
}

async function maintain(
  url: string,
  { json, takeoverAfter, externalRoots, schema, bucketBy, ...options }: SharedFlags & MaintainOptions,
): Promise<void> {
  const data = dataset(url, { takeoverAfter, externalRoots, schema, bucketBy });
  const result = await interruptibly((signal) => data.maintain({ ...options, signal }), PARTLY_DONE);
  if (json) return printJson(result);

  const { status, settled, compacted, left, warnings } = result;
  const lines = [...settled.map(describeSettled), ...describeMerge(compacted), ...describeDeleted(result)];
  if (status === 'dry-run') tell('Dry run.');
  for (const line of lines.length > 0 ? lines : ['Nothing needed upkeep.']) tell(line);
  for (const { path, reason } of left) tell(`Left ${path}: ${reason}`);
  warn(...warnings);
}

function describeSettled({ job, outcome }: RepairReport['settled'][number]): string {
  return `${outcome === 'committed' ? 'Finished' : 'Rolled back'} job ${job}.`;
}

function describeMerge(compacted: WriteResult | undefined): string[] {
  if (!compacted || compacted.status === 'skipped') return [];
  const { status, replaced, files } = compacted;
  const verb = status === 'dry-run' ? 'Would merge' : 'Merged';
  return [`${verb} ${counted(replaced.length, 'file')} into ${files.length.toLocaleString('en-US')}.`];
}

function describeDeleted({
  status,
  files,
  bytes,
  logFiles,
  sweptJobs,
}: MaintainResult | VacuumResult): string[] {
  const verb = status === 'dry-run' ? 'Would delete' : 'Deleted';
  const lines: string[] = [];
  if (files.length + logFiles.length > 0) {
    lines.push(
      `${verb} ${counted(files.length, 'file')}, ${sizeText(bytes)}, and ${counted(logFiles.length, 'log file')}.`,
    );
  }
  if (sweptJobs.length > 0) lines.push(`${verb} the temp files of ${counted(sweptJobs.length, 'job')}.`);
  return lines;
}

async function repair(
  url: string,
  { json, takeoverAfter, ...options }: SharedFlags & RepairOptions,
): Promise<void> {
  const data = dataset(url, { takeoverAfter });
  const report = await data.repair(options);
  const repairs = describeRepairs(report);
  if (json) await printJson(report);
  else for (const line of repairs) tell(line);

  const staging = await stagingJobs(data);
  if (staging.length > 0) tellOfStagingJobs(staging);
  else if (!json && repairs.length === 0) tell('Nothing needed repair.');
}

function describeRepairs(report: RepairReport): string[] {
  const { settled, restoredMarker, sweptJobs, expiredKeys, expiredDeletes } = report;
  const lines = settled.map(describeSettled);
  if (restoredMarker) lines.push('Wrote the missing _SUCCESS.');
  if (sweptJobs.length > 0) lines.push(`Swept the temp files of ${counted(sweptJobs.length, 'job')}.`);
  if (expiredKeys > 0) lines.push(`Forgot ${counted(expiredKeys, 'idempotency key')}.`);
  if (expiredDeletes > 0) lines.push(`Forgot ${counted(expiredDeletes, 'remembered delete')}.`);
  return lines;
}

async function stagingJobs(data: Dataset): Promise<HistoryEntry[]> {
  try {
    return (await data.history()).filter(({ phase }) => phase === 'staging');
  } catch (error) {
    // If the first job died, sweeping its temp files may leave no dataset.
    if (hasCode(error, 'NOT_FOUND')) return [];
    throw error;
  }
}

/** A job that was killed looks the same as one that is slow, so the user must decide whether to discard it. */
function tellOfStagingJobs(jobs: readonly HistoryEntry[]): void {
  tell(`Left ${counted(jobs.length, 'job')} that ${jobs.length === 1 ? 'is' : 'are'} still staging:`);
  for (const { job, time, lastActive = time } of jobs) tell(`  ${job}, idle for ${timeSince(lastActive)}`);
  tell(
    'To discard the temp files of a job, give --older-than a time shorter than it has been idle. ' +
      'A job that is really running then fails, and commits nothing.',
  );
}

async function vacuum(url: string, { json, ...options }: SharedFlags & VacuumOptions): Promise<void> {
  const result = await dataset(url).vacuum(options);
  if (json) return printJson(result);

  const { status, files, logFiles, warnings } = result;
  warn(...warnings);
  const lines = describeDeleted(result);
  if (lines.length === 0) return tell('Nothing is old enough to delete.');
  if (status !== 'dry-run') return tell(lines.join(' '));

  const rows = [...files.map(({ path }) => [path]), ...logFiles.map((path) => [path])];
  await printTable(['file'], rows);
  tell(`Dry run. ${lines.join(' ')}`);
}

async function restore(
  url: string,
  asOf: number | Date,
  { json, userMetadata, dryRun, ...options }: SharedFlags,
): Promise<void> {
  const result = await interruptibly((signal) =>
    dataset(url, options).restore(asOf, { userMetadata, dryRun, signal }),
  );
  if (json) return printJson(result);

  const { status, version, restoredVersion, addedFiles, removedFiles, streams, warnings } = result;
  if (status === 'skipped')
    return tell(`Nothing to restore: the table is as it was at version ${restoredVersion}.`);

  const files = `${counted(addedFiles, 'file')} back, ${counted(removedFiles, 'file')} out`;
  tell(
    status === 'dry-run'
      ? `Dry run. Would restore version ${restoredVersion}: ${files}.`
      : `Restored version ${restoredVersion} as version ${version}: ${files}.`,
  );
  for (const { stream, from = 'none', to = 'none' } of streams)
    tell(`Stream ${quote(stream)}: offset ${from} to ${to}.`);
  warn(...warnings);
}

async function convert(url: string, { json, userMetadata, dryRun, ...options }: SharedFlags): Promise<void> {
  const result = await interruptibly((signal) =>
    dataset(url, options).convertToDelta({ userMetadata, dryRun, signal }),
  );
  if (json) return printJson(result);

  const { status, files, rows, warnings } = result;
  if (status === 'skipped') return tell('Nothing to convert: it is a Delta table already.');
  const verb = status === 'dry-run' ? 'Dry run. Would convert' : 'Converted';
  tell(`${verb} ${counted(rows, 'row')} in ${counted(files, 'file')} to a Delta table.`);
  warn(...warnings);
}
