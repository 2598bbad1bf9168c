// The command `replicate`. It loads the connector only when it runs, since `pg` may not be installed.

import ms from 'ms';
import type * as postgres from '../connectors/postgres/index.ts';
import { counted, LakesinkError, quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { interruptibly } from './failure.ts';
import { type LakesinkCommand, parseColumns, parseSchema } from './flags.ts';
import { printJson, sizeText, tell, warn } from './output.ts';
import { CopyBar, CopyLog } from './progress.ts';
import { addPropertiesFlag } from './settings.ts';

type PassedOn =
  'name' | 'once' | 'resync' | 'properties' | 'maintain' | 'maxMemory' | 'maxFileSize' | 'userMetadata';

interface ReplicateFlags extends Pick<postgres.ReplicateOptions, PassedOn> {
  readonly tables?: readonly string[];
  /** Here and in `schema`, a column is named with its table, as in `public.orders.id`. */
  readonly columns?: readonly string[];
  readonly schema?: Readonly<Record<string, string>>;
  readonly commitEvery?: string;
  readonly dropSlot?: boolean;
  readonly json?: boolean;
}

export function addReplicateCommand(program: LakesinkCommand): void {
  const command = program
    .command('replicate [url]')
    .summary('keep Delta tables equal to PostgreSQL tables')
    .description(
      'Keep a Delta table at <url>/<schema>/<table> equal to each PostgreSQL table, by logical replication. ' +
        'The database is the one in DATABASE_URL, or in the PG* variables.',
    )
    .requiredOption('--name <name>', 'names the replication slot and the publication')
    .option('--tables <tables>', 'public.orders,public.customers', parseColumns)
    .option(
      '--columns <columns>',
      "only these of their tables' columns: public.orders.id,public.orders.total",
      parseColumns,
    )
    .option('--schema <columns>', "types in place of the database's: public.orders.due:string", parseSchema)
    .option('--once', 'stop when all that was committed before is in the lake')
    .option('--resync', 'replace every table with a new copy, and then stop')
    .option(
      '--drop-slot',
      'only drop the slot and the publication, so that the database keeps no WAL for them',
    )
    .option('--commit-every <time>', 'the longest that a change waits (default 60s)')
    .option('--maintain', 'also delete what has passed its retention, about hourly')
    .option('--no-maintain', 'do not even compact')
    .sizeFlags()
    .userMetadataFlag()
    .option('--json', 'print each commit, or a failure, as a line of JSON')
    .examples(
      'lakesink replicate s3://lake/shop --name lake --tables public.orders,public.customers --once',
      'lakesink replicate --name lake --drop-slot',
    )
    .action(run);
  addPropertiesFlag(command);
}

async function run(url: string | undefined, flags: ReplicateFlags): Promise<void> {
  const { tables: _, columns, schema, commitEvery, dropSlot, json, ...options } = flags;
  const connection = process.env.DATABASE_URL || undefined;
  const { dropReplication, replicate } = await loadConnector();

  if (dropSlot) {
    await dropReplication({ connection, name: flags.name });
    if (json) return printJson({ dropped: flags.name });
    return tell(`Dropped the replication ${quote(flags.name)}.`);
  }
  if (url === undefined || !flags.tables)
    throw invalidOption("replicate needs the lake's URL, and --tables.");

  const bar = process.stderr.isTTY ? new CopyBar() : new CopyLog();
  async function onCommit(commit: postgres.ReplicaCommit): Promise<void> {
    bar.stop();
    if (json) await printJson(commit);
    else if (commit.kind !== 'position') tell(describeCommit(commit));
  }
  function onWarning(warning: string): void {
    bar.stop();
    warn(warning);
  }

  const result = await interruptibly(
    (signal) =>
      replicate({
        ...options,
        connection,
        to: url,
        tables: tablesOf(flags),
        commitEvery: { ms: commitEvery },
        onProgress: (progress) => bar.update(progress),
        onCommit,
        onWarning,
        signal,
      }).finally(() => bar.stop()),
    'Interrupted before it had caught up. Run it again to go on.',
  );
  if (!json && (flags.once || flags.resync)) tell(`Caught up: ${counted(result.tables.length, 'table')}.`);
}

async function loadConnector(): Promise<typeof postgres> {
  try {
    return await import('../connectors/postgres/index.ts');
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    throw new LakesinkError(
      'UNSUPPORTED',
      "replicate needs the package 'pg' beside lakesink. Run: npm install pg",
      { cause },
    );
  }
}

/** Gives each table the columns and the types that start with its name, as `--tables` spells it. */
function tablesOf({ tables = [], columns = [], schema = {} }: ReplicateFlags): postgres.TableOptions[] {
  const stray = [...columns, ...Object.keys(schema)].find(
    (path) => !tables.some((table) => path.startsWith(`${table}.`)),
  );
  if (stray !== undefined)
    throw invalidOption(
      `${quote(stray)} must be a table of --tables and one of its columns, such as ${tables[0]}.id.`,
    );

  return tables.map((table) => {
    const inTable = (path: string): string[] =>
      path.startsWith(`${table}.`) ? [path.slice(table.length + 1)] : [];
    const chosen = columns.flatMap(inTable);
    const types = Object.entries(schema).flatMap(([path, type]) =>
      inTable(path).map((column) => [column, type]),
    );
    return { table, columns: chosen.length > 0 ? chosen : undefined, schema: Object.fromEntries(types) };
  });
}

function describeCommit(commit: postgres.ReplicaCommit): string {
  const { table, kind, rows, inserted, updated, deleted, lag } = commit;
  const what =
    kind === 'copy'
      ? `copied ${counted(rows, 'row')}`
      : `${inserted} inserted, ${updated} updated, ${deleted} deleted`;
  return `${table}: ${what}. Lag: ${ms(lag.ms)}, ${sizeText(lag.bytes)} of WAL.`;
}
