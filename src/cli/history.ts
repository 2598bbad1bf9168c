import { dataset } from '../api/dataset.ts';
import type { HistoryEntry, HistoryOptions } from '../table/history.ts';
import { type LakesinkCommand, parseCount, type SharedFlags } from './flags.ts';
import { printJson, printTable, timeSince } from './output.ts';

/** How each column is filled. What is not known stays blank. */
const CELLS = {
  version: (job) => job.version,
  time: (job) => job.time.toISOString(),
  outcome: (job) => job.outcome,
  // The mode 'error' would look like a failed job.
  mode: ({ mode }) => (mode === 'error' ? 'create' : mode),
  operation: (job) => (job.outcome === 'running' ? 'running' : job.operation),
  rows: (job) => (job.phase === 'staging' ? undefined : job.rows),
  files: (job) => job.files,
  rejected: (job) => job.rejected,
  inserted: (job) => job.inserted,
  updated: (job) => job.updated,
  deleted: (job) => job.deleted,
  'last active': ({ lastActive, phase }) => lastActive && `${timeSince(lastActive)} ago, ${phase}`,
  engine: (job) => job.engine,
  job: (job) => job.job,
  'user metadata': (job) => job.userMetadata,
} satisfies Record<string, (job: HistoryEntry) => string | number | undefined>;

type Column = keyof typeof CELLS;

export function addHistoryCommand(program: LakesinkCommand): void {
  program
    .command('history <url>')
    .description('list the jobs in progress and the last 100, newest first')
    .option('--limit <n>', 'only the newest n of them', parseCount)
    .jsonFlag()
    .action(history);
}

async function history(url: string, { json, limit }: SharedFlags & HistoryOptions): Promise<void> {
  const jobs = await dataset(url).history({ limit });
  if (json) return printJson(jobs);

  // A job that died days ago would be lost among the later ones.
  const running = jobs.filter(({ outcome }) => outcome === 'running');
  const ended = jobs.filter(({ outcome }) => outcome !== 'running');
  const columns = columnsFor(jobs);
  await printTable(
    columns,
    [...running, ...ended].map((job) => columns.map((name) => String(CELLS[name](job) ?? ''))),
  );
}

function columnsFor(jobs: readonly HistoryEntry[]): Column[] {
  const ifUsed = (...names: Column[]): Column[] =>
    names.filter((name) => jobs.some((job) => CELLS[name](job) !== undefined));
  const counts: Column[] = ['rows', 'files', 'rejected', ...ifUsed('inserted', 'updated'), 'deleted'];
  const activity = ifUsed('last active');

  const isDelta = jobs.some(({ operation }) => operation !== undefined);
  if (!isDelta) return ['time', 'outcome', 'mode', ...counts, ...activity, 'job', ...ifUsed('user metadata')];
  return [
    'version',
    'time',
    'operation',
    'mode',
    ...counts,
    'engine',
    ...activity,
    'job',
    ...ifUsed('user metadata'),
  ];
}
