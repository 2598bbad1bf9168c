import type { Command } from 'commander';
import { dataset } from '../api/dataset.ts';
import type { DatasetOptions } from '../api/dataset-options.ts';
import type { CompactOptions } from '../operations/compact.ts';
import type { WriteResult } from '../operations/job.ts';
import type { RepairOptions } from '../table/table.ts';
import {
  addSizeFlags,
  bucketFlag,
  examples,
  type JsonFlag,
  jsonFlag,
  parseDuration,
  schemaFlag,
  takeoverFlag,
  whereFlag,
} from './flags.ts';
import { interruptibly } from './interrupt.ts';
import { counted, printJson, sizeText, summarise, tell } from './output.ts';

interface CommonFlags extends JsonFlag {
  readonly takeoverAfter?: number;
}

interface CompactFlags extends CommonFlags, CompactOptions, Pick<DatasetOptions, 'schema' | 'bucketBy'> {}

/** Adds `compact` and `repair`. Both are safe to run at the same time as writers and readers. */
export function addMaintainCommands(program: Command): void {
  addSizeFlags(program.command('compact <url>'))
    .description('merge the small files of each partition')
    .addOption(whereFlag('only these partitions'))
    .option('--dry-run', 'report what would be merged')
    .addOption(takeoverFlag())
    .addOption(jsonFlag())
    .addHelpText('after', examples("lakesink compact s3://lake/events --where 'dt<2024-03-01'"))
    .optionsGroup('For a folder that another tool wrote:')
    .addOption(schemaFlag())
    .addOption(bucketFlag())
    .action(compact);

  program
    .command('repair <url>')
    .description('finish or roll back a job whose writer died, and delete old temp files')
    .option(
      '--older-than <time>',
      'discard the temp files of jobs idle this long (default 7d)',
      parseDuration,
    )
    .option(
      '--forget-keys-older-than <time>',
      'forget idempotency keys this old (default never)',
      parseDuration,
    )
    .addOption(takeoverFlag())
    .addOption(jsonFlag())
    .action(repair);
}

async function compact(
  url: string,
  { json, takeoverAfter, schema, bucketBy, ...options }: CompactFlags,
): Promise<void> {
  const result = await interruptibly((signal) =>
    dataset(url, { takeoverAfter, schema, bucketBy }).compact({ ...options, signal }),
  );
  await summarise(result, compactHeadline(result), json);
}

function compactHeadline({ status, rows, files, bytes, warnings }: WriteResult): string {
  if (status === 'skipped' && warnings.length > 0) return 'Nothing was merged.';
  if (status === 'skipped') return 'Nothing to merge: no partition has more than one small file.';
  const verb = status === 'dry-run' ? 'Dry run. Would merge' : 'Merged';
  return `${verb} ${counted(rows, 'row')} into ${counted(files.length, 'file')}, ${sizeText(bytes)}.`;
}

async function repair(
  url: string,
  { json, takeoverAfter, ...options }: CommonFlags & RepairOptions,
): Promise<void> {
  const report = await dataset(url, { takeoverAfter }).repair(options);
  if (json) return printJson(report);

  const { settled, restoredMarker, sweptJobs, expiredKeys } = report;
  const lines = settled.map(
    ({ job, outcome }) => `${outcome === 'committed' ? 'Finished' : 'Rolled back'} job ${job}.`,
  );
  if (restoredMarker) lines.push('Wrote the missing _SUCCESS.');
  if (sweptJobs.length > 0) lines.push(`Swept the temp files of ${counted(sweptJobs.length, 'job')}.`);
  if (expiredKeys > 0) lines.push(`Forgot ${counted(expiredKeys, 'idempotency key')}.`);
  for (const line of lines.length > 0 ? lines : ['Nothing needed repair.']) tell(line);
}
