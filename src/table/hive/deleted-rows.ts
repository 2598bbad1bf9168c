// How many rows a job takes out, for the history. An overwrite never reads the files that it replaces, so its count
// comes from the journal and from a few Parquet footers, or else stays unknown.

import { bestEffort, mapInParallel } from '../../core/async.ts';
import { childOf } from '../../core/location.ts';
import { nameOf } from '../../core/path.ts';
import { parsePartName } from '../../files/names.ts';
import { openFile } from '../../files/open-file.ts';
import { formatByName } from '../../formats/extensions.ts';
import type { Change, RowCounts } from '../transaction.ts';
import type { HiveJob } from './folder.ts';
import type { Plan } from './plan.ts';
import { listReplaced } from './replace.ts';
import { decidedJobs, type State } from './state.ts';

const MAX_FOOTERS = 64;
const FOOTERS_AT_ONCE = 32;

/** The rows of some files, by path. */
export type RowsByFile = ReadonlyMap<string, number>;

/**
 * Counts the rows of the Parquet files that an overwrite is about to replace, if the journal accounts for all but a
 * few. Call it before the lease is taken. It never rejects: a damaged file must not stop the job that replaces it.
 */
export async function readFooters(job: HiveJob, change: Change, state: State): Promise<RowsByFile> {
  const rowsByFile = new Map<string, number>();

  async function read(): Promise<void> {
    const { files } = await listReplaced(job, change);
    const { uncounted } = countByJournal(files, state);
    if (uncounted.length === 0 || uncounted.length > MAX_FOOTERS) return;
    if (uncounted.some(({ path }) => formatByName(path) !== 'parquet')) return;

    const { summariseFile } = await import('../../formats/parquet/read/summary.ts');
    await mapInParallel(uncounted, FOOTERS_AT_ONCE, async ({ path, size }) => {
      const { rows } = await summariseFile(openFile(childOf(job.root, path), size), job.signal);
      rowsByFile.set(path, rows);
    });
  }

  const { remove, metadata } = change;
  if (remove && !('files' in remove) && metadata.format.name === 'parquet') await bestEffort(read());
  return rowsByFile;
}

/** What the journal records of a job that commits this plan after `state`. */
export function rowCountsOf(
  { mode }: HiveJob,
  { summary, remove }: Change,
  { removes }: Plan,
  state: State,
  footers: RowsByFile,
): Partial<RowCounts> {
  if (summary) {
    const { inserted, updated, deleted } = summary;
    if (mode === 'upsert') return { inserted, updated, deleted };
    return mode === 'update' ? { updated, deleted } : { deleted };
  }
  if (!remove || 'files' in remove) return {};

  const { rows, uncounted } = countByJournal(removes, state);
  let deleted = rows;
  for (const { path } of uncounted) {
    const inFile = footers.get(path);
    if (inFile === undefined) return {};
    deleted += inFile;
  }
  return { deleted };
}

/** The journal has each recent job's total of rows. That counts the job's files, if all of them are among `files`. */
function countByJournal<File extends { readonly path: string }>(
  files: readonly File[],
  state: State,
): { rows: number; uncounted: File[] } {
  const jobOfFile = files.map(({ path }) => parsePartName(nameOf(path))?.job);
  const found = new Map<string | undefined, number>();
  for (const job of jobOfFile) found.set(job, (found.get(job) ?? 0) + 1);

  const whole = decidedJobs(state).filter(
    (ended) => ended.outcome === 'committed' && ended.files === found.get(ended.job),
  );
  const counted = new Set<string | undefined>(whole.map(({ job }) => job));
  return {
    rows: whole.reduce((sum, { rows }) => sum + rows, 0),
    uncounted: files.filter((_, index) => !counted.has(jobOfFile[index])),
  };
}
