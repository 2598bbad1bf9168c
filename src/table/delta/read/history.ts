// `history()`: what each commit did, by its `commitInfo` and its files.

import type { Location } from '../../../core/location.ts';
import { isObject } from '../../../core/options.ts';
import { notFound } from '../../../files/open-file.ts';
import { listStagingJobs, type StagingJob, withStagingJobs } from '../../commit/staging-jobs.ts';
import type { HistoryEntry } from '../../history.ts';
import type { JobMode } from '../../transaction.ts';
import type { Add, CommitInfo, FileAction } from '../log/actions.ts';
import { HISTORY_LENGTH, recentCommits, type TimedCommit } from '../log/commit-times.ts';
import { parseStats, totalLiveRows, withRowCountOnly } from '../log/file-stats.ts';
import type { DeltaLog } from '../log/log.ts';
import { type LogFile, listLog } from '../log/log-files.ts';
import { markerValue } from '../log/markers.ts';
import { type Commit, findCommitInfo, openCommits } from '../log/read-commits.ts';

/** How many of the commits that follow a job's last temp file are searched for that job's own. */
const CANDIDATES_PER_JOB = 20;

/** Spark's save modes, in lower case. */
const SAVE_MODES = new Map<string, JobMode>([
  ['append', 'append'],
  ['overwrite', 'overwrite'],
  ['errorifexists', 'error'],
  ['ignore', 'ignore'],
]);

type Counts = Pick<HistoryEntry, 'rejected' | 'inserted' | 'updated' | 'deleted'>;

/** A commit as the history shows it. */
interface ReadCommit {
  readonly entry: HistoryEntry;
  /** The files that it removed, if their rows are the rows that it took out and no metric counts those. */
  readonly uncounted?: FileAction[];
}

/** The jobs in progress and the last commits, by any engine, newest first. */
export async function readHistory(log: DeltaLog, limit = Number.POSITIVE_INFINITY): Promise<HistoryEntry[]> {
  const { root } = log;
  const listed = await listStagingJobs(root);
  const state = await log.latest();
  if (!state && listed.length === 0) throw notFound(root);
  if (!state) return withStagingJobs([], listed).slice(0, limit);

  const shown = await recentCommits(root, state, Math.min(limit, HISTORY_LENGTH));
  let entries = await readEntries(root, shown);
  // A limit must not change an entry, and a commit beyond it may hold the row counts of the files that one removed.
  if (entries.length === limit && limit < HISTORY_LENGTH && entries.some(lacksDeletedRows))
    entries = (await readEntries(root, await recentCommits(root, state, HISTORY_LENGTH))).slice(0, limit);

  const committed = new Set(entries.map(({ job }) => job));
  const isPastLimit = ({ time }: StagingJob): boolean =>
    entries.length === limit && time < entries[limit - 1].time;
  const unknown = listed
    .filter((job) => !isPastLimit(job))
    .filter(({ job }) => !committed.has(job) && markerValue(state.txns, 'job', job) === undefined);
  const earlier = await jobsCommittedBefore(root, shown[0], unknown);
  const running = unknown.filter(({ job }) => !earlier.has(job));
  return withStagingJobs(entries, running).slice(0, limit);
}

/**
 * A process that dies just after its commit may leave temp files. That commit closely follows the last of them, so
 * only those few commits are read for it.
 */
async function jobsCommittedBefore(
  root: Location,
  first: LogFile | undefined,
  jobs: readonly StagingJob[],
): Promise<Set<unknown>> {
  const committed = new Set<unknown>();
  const older = jobs.filter(({ lastActive }) => first && lastActive.getTime() <= first.modifiedAt);
  if (!first || first.version === 0 || older.length === 0) return committed;

  const commits = (await listLog(root, 0)).commits.filter(({ version }) => version < first.version);
  const candidates = older.flatMap(({ lastActive }) =>
    commits.filter(({ modifiedAt }) => modifiedAt >= lastActive.getTime()).slice(0, CANDIDATES_PER_JOB),
  );
  for (const { actions } of openCommits(root, [...new Set(candidates)]))
    committed.add((await findCommitInfo(actions)).txnId);
  return committed;
}

/** Newest first. A tombstone seldom has its file's row count, so that is taken from the `add` in an earlier commit. */
async function readEntries(root: Location, commits: readonly TimedCommit[]): Promise<HistoryEntry[]> {
  const read: ReadCommit[] = [];
  const wanted = new Map<string, string | undefined>();

  function keepRowCount(add: Add): void {
    if (wanted.has(add.path) && add.stats) wanted.set(add.path, withRowCountOnly(add).stats);
  }

  for (const commit of openCommits(root, commits.toReversed())) {
    const next = await readCommit(commit, keepRowCount);
    for (const { path, stats } of next.uncounted ?? []) wanted.set(path, stats);
    read.push(next);
  }
  return read.map(({ entry, uncounted }) => {
    const files = uncounted?.map((file) => ({ ...file, stats: wanted.get(file.path) }));
    return files ? { ...entry, deleted: totalLiveRows(files) } : entry;
  });
}

async function readCommit(
  { version, time, actions }: Commit & TimedCommit,
  onAdd: (add: Add) => void,
): Promise<ReadCommit> {
  let info: CommitInfo = {};
  let rows = 0;
  let files = 0;
  let removed = false;
  const removedData: FileAction[] = [];
  const added = new Set<string>();

  for await (const group of actions) {
    for (const { commitInfo, add, remove } of group) {
      if (isObject(commitInfo)) info = commitInfo;
      if (remove) removed = true;
      if (remove && remove.dataChange !== false) removedData.push(withRowCountOnly(remove));
      if (!add) continue;
      onAdd(add);
      added.add(add.path);
      // An add with a deletion vector names a file that an earlier commit wrote.
      if (add.deletionVector) continue;
      files++;
      rows += parseStats(add).numRecords ?? 0;
    }
  }

  const entry: HistoryEntry = {
    job: textOf(info.txnId) ?? '',
    outcome: 'committed',
    version,
    time: new Date(time),
    mode: modeOf(info),
    operation: textOf(info.operation),
    engine: textOf(info.engineInfo),
    userMetadata: textOf(info.userMetadata),
    upsertKey: textOf((info.operationParameters as CommitInfo | undefined)?.upsertKey),
    rows: metricsOf(info)('numSourceRows') ?? rows,
    files,
    removed,
    ...countsByMetrics(info, removedData.length > 0),
  };
  // A file that is removed and added again only changes its deletion vector.
  const isCountedByFiles = lacksDeletedRows(entry) && !removedData.some(({ path }) => added.has(path));
  return { entry, uncounted: isCountedByFiles ? removedData : undefined };
}

/**
 * Whether the entry has no count of deleted rows, although the files that it removed would give one. Other operations,
 * another engine's `replaceWhere` among them, may copy rows from the files that they remove.
 */
function lacksDeletedRows({ mode, operation, deleted }: HistoryEntry): boolean {
  const dropsWholeFiles = mode === 'overwrite' || mode === 'overwritePartitions' || operation === 'RESTORE';
  return dropsWholeFiles && deleted === undefined;
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

const ALTERS = ['ADD COLUMNS', 'REPLACE COLUMNS', 'SET TBLPROPERTIES'];

function modeOf({ operation, operationParameters, engineInfo }: CommitInfo): HistoryEntry['mode'] {
  const { mode, outputMode, predicate, partitionOverwriteMode } = (operationParameters ?? {}) as CommitInfo;
  const name = textOf(operation) ?? '';
  if (name === 'OPTIMIZE') return 'compact';
  if (engineInfo === 'lakesink' && name === 'MERGE') return 'upsert';
  if (engineInfo === 'lakesink' && name === 'UPDATE') return 'update';
  if (engineInfo === 'lakesink' && name === 'DELETE') return 'delete';
  if (engineInfo === 'lakesink' && ALTERS.includes(name)) return 'alter';
  if (name.startsWith('CREATE TABLE')) return 'error';
  if (name.includes('REPLACE TABLE')) return 'overwrite';

  const saveMode = SAVE_MODES.get(textOf(mode ?? outputMode)?.toLowerCase() ?? '');
  if (saveMode !== 'overwrite') return saveMode ?? 'other';
  if (predicate) return 'replaceWhere';
  return textOf(partitionOverwriteMode)?.toLowerCase() === 'dynamic' ? 'overwritePartitions' : 'overwrite';
}

/** `removesData` says whether the commit removes a file other than to rearrange its rows. */
function countsByMetrics(info: CommitInfo, removesData: boolean): Counts {
  const metric = metricsOf(info);
  const isOurs = info.engineInfo === 'lakesink';
  const keepsEveryRow =
    !removesData || info.operation === 'UPDATE' || (isOurs && info.operation === 'REPLACE COLUMNS');

  return {
    rejected: isOurs ? (metric('numRejectedRows') ?? 0) : undefined,
    inserted: metric('numTargetRowsInserted'),
    updated: metric('numTargetRowsUpdated') ?? metric('numUpdatedRows'),
    // A delete that removed files and reports 0 rows did not count them.
    deleted: keepsEveryRow ? 0 : (metric('numTargetRowsDeleted') ?? (metric('numDeletedRows') || undefined)),
  };
}

/** Spark writes `"numDeletedRows": "2"`, and delta-rs `"num_deleted_rows": 2`. */
function metricsOf({ operationMetrics }: CommitInfo): (name: string) => number | undefined {
  const keyOf = (name: string): string => name.replaceAll('_', '').toLowerCase();
  const counts = new Map<string, number>();
  for (const [name, value] of Object.entries(isObject(operationMetrics) ? operationMetrics : {})) {
    const isCount = (typeof value === 'string' || typeof value === 'number') && /^\d+$/.test(String(value));
    if (isCount) counts.set(keyOf(name), Number(value));
  }
  return (name) => counts.get(keyOf(name));
}
