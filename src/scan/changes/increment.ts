// The rows that a `read()` has lost and gained over a range of commits, for a copy that holds its earlier rows.

import { type Batch, type RowChange, reshape } from '../../batch/batch.ts';
import type { Scan, ScanRequest } from '../../batch/source.ts';
import { hasCode, LakesinkError } from '../../core/error.ts';
import type { ChangeRange } from '../../table/changes.ts';
import type { MemoryLimit } from '../../writer/memory.ts';
import { namesIn, type Query } from '../query.ts';
import { sourceOf, type TableRead, type TableSource } from '../source.ts';
import { type ChangeBatch, ChangeScan, isRemoval, sizeOfCommits } from './change-scan.ts';
import { columnsSince } from './schema-changes.ts';

/** The changed rows, and what else is known of their commits. */
export interface Increment extends TableSource, Pick<ChangeRange, 'restores'> {
  /** Whether a commit of the range added a row, also if the read's `where` rules that out. It reads the commit's files. */
  addsRows(version: number, signal?: AbortSignal): Promise<boolean>;
}

/**
 * The rows have the columns of the read, and each one's position says what happened to it. `limit` bounds the memory for
 * comparing rows. `advice` is the last sentence of the error for a range that cannot be read.
 */
export function incrementSource(
  { ref, query }: TableRead,
  range: ChangeRange,
  limit: MemoryLimit,
  advice: string,
): Increment {
  // A column may be dropped with no change to any row, so this is checked also for a range that is never scanned.
  const columns = columnsSince(range, namesIn(query), advice);

  async function scan(asked: Query, { signal }: ScanRequest): Promise<Scan> {
    const changes = new ChangeScan(range, columns, asked, limit, signal);

    async function* batches(): AsyncIterable<Batch> {
      try {
        yield* withChanges(changes.read(range.commits));
      } catch (error) {
        throw explainIfGone(error, range.root.url, range.after, advice);
      }
    }
    return { schema: changes.schema, batches: batches() };
  }

  async function addsRows(version: number, signal?: AbortSignal): Promise<boolean> {
    const commit = range.commits.filter((commit) => commit.version === version);
    const changes = new ChangeScan(range, columns, { countOnly: true }, limit, signal);
    try {
      for await (const { type } of changes.read(commit)) if (!isRemoval(type)) return true;
      return false;
    } catch (error) {
      throw explainIfGone(error, range.root.url, range.after, advice);
    }
  }

  const rows = sourceOf(ref, query, scan, async () => sizeOfCommits(range.commits));
  return { ...rows, restores: range.restores, addsRows };
}

/** Restates the error for a commit or a file that a vacuum has deleted. Any other error is returned as it is. */
export function explainIfGone(error: unknown, url: string, after: number, advice: string): unknown {
  if (!hasCode(error, 'NOT_FOUND')) return error;
  const { file } = error.details;
  return new LakesinkError(
    'NOT_FOUND',
    `This copy stands at version ${after} of ${url}, and the history since then is gone, as it is after a vacuum` +
      `${file ? `: ${file} is missing` : ''}. Nothing was written, so the target may still hold rows that the source has deleted. ${advice}`,
    { option: 'incremental', file, cause: error },
  );
}

async function* withChanges(batches: AsyncIterable<ChangeBatch>): AsyncIterable<Batch> {
  let last: RowChange | undefined;
  for await (const batch of batches) {
    const own = { version: batch.version, isRemoval: isRemoval(batch.type) };
    const change = last?.version === own.version && last.isRemoval === own.isRemoval ? last : own;
    last = change;
    yield reshape(batch, { positionOf: (row) => ({ ...batch.positionOf(row), change }) });
  }
}
