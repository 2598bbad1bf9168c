// The commands that rewrite stored files: `update`, `delete`, `alter` and `compact`.

import { type Dataset, dataset } from '../api/dataset.ts';
import { counted, quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import type { Where } from '../filter/where.ts';
import type { DeleteOptions } from '../operations/delete.ts';
import type { WriteResult } from '../operations/job.ts';
import type { BareText } from '../operations/update/set-columns.ts';
import type { SchemaChanges } from '../table/metadata/alteration.ts';
import { parseAssignment, parseChangingWhere } from './conditions.ts';
import { interruptibly } from './failure.ts';
import {
  type LakesinkCommand,
  parseColumns,
  parseCount,
  parseRenames,
  parseSchema,
  type SharedFlags,
} from './flags.ts';
import { sizeText, summarise } from './output.ts';
import { addSettingChangeFlags, type SettingChangeFlags, settingChanges } from './settings.ts';

type AlterFlags = Omit<SharedFlags & SchemaChanges, keyof SettingChangeFlags> &
  SettingChangeFlags & { readonly unsetSortBy?: true };

interface UpdateFlags extends SharedFlags {
  readonly where: Where;
  readonly set?: Record<string, BareText>;
  readonly setNull?: string[];
}

export function addRewriteCommands(program: LakesinkCommand): void {
  const updateCommand = program
    .command('update <url>')
    .description('set columns in the rows that match, all of them or none')
    .sizeFlags()
    .requiredOption(
      '--where <condition>',
      'the rows to change, as read would find them; repeat it for more',
      parseChangingWhere,
    )
    .option('--set <column=value>', 'a new value, spelled as in CSV; repeat it for more', parseAssignment)
    .option('--set-null <columns>', 'columns to clear: email,phone', parseColumns)
    .option('--dry-run', 'report what would be updated')
    .examples(
      'lakesink update s3://lake/orders --where country=UK --set country=GB',
      'lakesink update s3://lake/orders --where id=42 --set total=0 --set-null note',
    )
    .action(update);

  const deleteCommand = program
    .command('delete <url>')
    .description('delete the rows that match, all of them or none')
    .sizeFlags()
    .requiredOption(
      '--where <condition>',
      'the rows to delete, as read would find them; repeat it for more',
      parseChangingWhere,
    )
    .option('--dry-run', 'report what would be deleted')
    .examples(
      'lakesink delete s3://lake/orders --where customerId=42',
      "lakesink delete s3://lake/orders --where 'dt<2024-01-01' --dry-run",
    )
    .action((url: string, { where, ...flags }: SharedFlags & { where: Where }) =>
      rewrite(url, flags, (data, options) => data.delete(where, options), deleteHeadline),
    );

  const alterCommand = program
    .command('alter <url>')
    .description('add, rename or drop columns, change their types, or set the order, properties and comments')
    .sizeFlags()
    .option('--add <columns>', 'new columns: unit:string,due:date', parseSchema)
    .option('--rename <columns>', 'old and new names: qty:quantity', parseRenames)
    .option('--drop <columns>', 'columns to delete, with their values: ssn,phone', parseColumns)
    .option('--types <columns>', 'new types: price:decimal(18,2)', parseSchema)
    .option('--sort-by <columns>', 'the order in which later jobs write rows: customerId,ts', parseColumns)
    .option('--unset-sort-by', 'let later jobs write rows as they come')
    .option('--dry-run', 'check every value, and report what would be rewritten')
    .examples(
      'lakesink alter s3://lake/orders --add unit:string --rename qty:quantity',
      "lakesink alter s3://lake/orders --types 'price:decimal(18,2)' --dry-run",
      'lakesink alter s3://lake/orders --properties delta.enableChangeDataFeed=true',
    )
    .action(alter);

  const compactCommand = program
    .command('compact <url>')
    .description('merge the small files of each partition, and move Delta files to portable paths')
    .sizeFlags()
    .conditionFlag('--where', 'only these partitions')
    .option('--dry-run', 'report what would be merged')
    .examples("lakesink compact s3://lake/events --where 'dt<2024-03-01'")
    .action((url: string, flags: SharedFlags) =>
      rewrite(url, flags, (data, options) => data.compact(options), compactHeadline),
    );

  for (const command of [updateCommand, deleteCommand]) {
    command
      .option('--if-unchanged-since <version>', 'fail if these rows changed after it', parseCount)
      .option('--idempotency-key <key>', 'skip if this key was committed');
  }
  for (const command of [updateCommand, deleteCommand, alterCommand, compactCommand]) {
    command
      .userMetadataFlag()
      .takeoverFlag()
      .externalRootsFlag()
      .jsonFlag()
      .optionsGroup('For a folder that another tool wrote:')
      .schemaFlag()
      .bucketFlag();
  }
  addSettingChangeFlags(alterCommand);
}

function update(url: string, { where, set = {}, setNull = [], ...flags }: UpdateFlags): Promise<void> {
  const twice = setNull.find((name) => Object.hasOwn(set, name));
  if (twice !== undefined)
    throw invalidOption(`--set and --set-null both name ${quote(twice)}. Leave one out.`);

  const values = { ...set, ...Object.fromEntries(setNull.map((name) => [name, null])) };
  if (Object.keys(values).length === 0)
    throw invalidOption('update needs the new values, such as --set total=0 or --set-null note.');
  return rewrite(url, flags, (data, options) => data.update(where, values, options), updateHeadline);
}

function alter(
  url: string,
  { add, rename, drop, types, sortBy, unsetSortBy, ...flags }: AlterFlags,
): Promise<void> {
  if (sortBy && unsetSortBy) throw invalidOption('--sort-by cannot go with --unset-sort-by. Leave one out.');

  const { properties, comment, columnComments, unsetProperties, unsetColumnComments, ...shared } = flags;
  const changes = {
    add,
    rename,
    drop,
    types,
    sortBy: sortBy ?? (unsetSortBy && []),
    ...settingChanges(flags),
  };
  return rewrite(url, shared, (data, options) => data.alter(changes, options), alterHeadline);
}

async function rewrite(
  url: string,
  { json, takeoverAfter, schema, bucketBy, externalRoots, ...options }: SharedFlags,
  job: (data: Dataset, options: DeleteOptions) => Promise<WriteResult>,
  headline: (result: WriteResult, url: string) => string,
): Promise<void> {
  const data = dataset(url, { takeoverAfter, schema, bucketBy, externalRoots });
  const result = await interruptibly((signal) => job(data, { ...options, signal }));
  const skipped = result.skipped === 'key' && `Skipped: ${data.url} has committed this key.`;
  await summarise(result, skipped || headline(result, data.url), json);
}

function updateHeadline({ status, updated = 0 }: WriteResult, url: string): string {
  if (status === 'skipped') return `Nothing to update: no row of ${url} matches.`;
  return `${status === 'dry-run' ? 'Dry run. Would update' : 'Updated'} ${counted(updated, 'row')} in ${url}.`;
}

function deleteHeadline({ status, deleted = 0 }: WriteResult, url: string): string {
  if (status === 'skipped') return `Nothing to delete: no row of ${url} matches.`;
  return `${status === 'dry-run' ? 'Dry run. Would delete' : 'Deleted'} ${counted(deleted, 'row')} from ${url}.`;
}

function alterHeadline({ status, rows }: WriteResult, url: string): string {
  if (status === 'skipped') return `Nothing to alter: ${url} is like that already.`;
  const verb = status === 'dry-run' ? 'Dry run. Would alter' : 'Altered';
  return `${verb} ${url}, rewriting ${counted(rows, 'row')}.`;
}

function compactHeadline({ status, rows, files, bytes, warnings }: WriteResult): string {
  if (status === 'skipped' && warnings.length > 0) return 'Nothing was merged.';
  if (status === 'skipped') return 'Nothing to merge: no partition has more than one small file.';
  const verb = status === 'dry-run' ? 'Dry run. Would merge' : 'Merged';
  return `${verb} ${counted(rows, 'row')} into ${counted(files.length, 'file')}, ${sizeText(bytes)}.`;
}
