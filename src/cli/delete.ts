import type { Command } from 'commander';
import { dataset } from '../api/dataset.ts';
import type { DatasetOptions } from '../api/dataset-options.ts';
import type { Where } from '../filter/where.ts';
import type { DeleteOptions } from '../operations/delete.ts';
import type { WriteResult } from '../operations/job.ts';
import {
  addSizeFlags,
  bucketFlag,
  examples,
  type JsonFlag,
  jsonFlag,
  schemaFlag,
  takeoverFlag,
  whereFlag,
} from './flags.ts';
import { interruptibly } from './interrupt.ts';
import { counted, summarise } from './output.ts';

interface DeleteFlags
  extends JsonFlag,
    DeleteOptions,
    Pick<DatasetOptions, 'schema' | 'bucketBy' | 'takeoverAfter'> {
  readonly where: Where;
}

const EXAMPLES = examples(
  'lakesink delete s3://lake/orders --where customerId=42',
  "lakesink delete s3://lake/orders --where 'dt<2024-01-01' --dry-run",
);

export function addDeleteCommand(program: Command): void {
  addSizeFlags(program.command('delete <url>'))
    .description('delete the rows that match, all of them or none')
    .addOption(whereFlag('the rows to delete, as read would find them').makeOptionMandatory())
    .option('--dry-run', 'report what would be deleted')
    .addOption(takeoverFlag())
    .addOption(jsonFlag())
    .addHelpText('after', EXAMPLES)
    .optionsGroup('For a folder that another tool wrote:')
    .addOption(schemaFlag())
    .addOption(bucketFlag())
    .action(deleteRows);
}

async function deleteRows(
  url: string,
  { where, json, takeoverAfter, schema, bucketBy, ...options }: DeleteFlags,
): Promise<void> {
  const data = dataset(url, { takeoverAfter, schema, bucketBy });
  const result = await interruptibly((signal) => data.delete(where, { ...options, signal }));
  await summarise(result, headline(result, data.url), json);
}

function headline({ status, deleted = 0 }: WriteResult, url: string): string {
  if (status === 'skipped') return `Nothing to delete: no row of ${url} matches.`;
  return `${status === 'dry-run' ? 'Dry run. Would delete' : 'Deleted'} ${counted(deleted, 'row')} from ${url}.`;
}
