// A write with `incremental`. README.md in this folder explains it.

import { fileOf } from '../../batch/origins.ts';
import type { BatchSource } from '../../batch/source.ts';
import { ignore } from '../../core/async.ts';
import { hasCode } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { phase } from '../../core/telemetry.ts';
import { notFound } from '../../files/open-file.ts';
import { explainIfGone, incrementSource } from '../../scan/changes/increment.ts';
import { tableSource } from '../../scan/scan-table.ts';
import type { TableRead, TableSource } from '../../scan/source.ts';
import { inCallOrder } from '../../table/commit/call-order.ts';
import { retryAfter } from '../../table/commit/retry.ts';
import { needsDelta } from '../../table/errors.ts';
import { copyMoved } from '../../table/markers.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import type { TableVersion } from '../../table/snapshot.ts';
import type { Table } from '../../table/table.ts';
import { Job, type WriteResult } from '../job.ts';
import { placingLetters, type WriteRequest } from '../request.ts';
import { prepareWrite, type StreamSource } from '../write.ts';
import type { Incremental } from './options.ts';
import { CopyPosition } from './position.ts';
import { withoutUnwantedRemovals } from './removals.ts';
import { explainIfInHistory, howToStartAfresh } from './start-afresh.ts';

/** The source of a copy, taken apart. */
export interface CopySource {
  readonly read: TableRead;
  /** Applies the user's steps to these rows of the table. */
  open(rows: TableSource): BatchSource;
}

/** What one run copies. */
interface Run {
  /** The version of the source that the target has afterwards. */
  readonly until: TableVersion;
  open(): BatchSource;
}

export async function writeIncrement(
  target: TableRef,
  source: CopySource,
  incremental: Incremental,
  given: WriteRequest,
): Promise<WriteResult> {
  if (source.read.ref.url === target.url) {
    const message = `incremental copies from one table to another, and both are ${target.url}. Use update, or another target.`;
    throw invalidOption(message, { option: 'incremental' });
  }

  const { name, deletes = 'refuse' } = incremental;
  const removals = deletes === 'skip' ? undefined : deletes;
  const request: WriteRequest = { ...given, upsert: given.upsert && { ...given.upsert, removals } };
  const { mode, signal } = request.job;
  const readPosition = (): Promise<CopyPosition> => CopyPosition.read(target, name, signal);

  async function attempt(): Promise<WriteResult> {
    const position = await phase('plan', readPosition);
    const after = mode === 'overwrite' ? undefined : position.version;
    const placed = placingLetters(request, (row) => ({
      source: ['copy', name],
      offset: position.version ?? -1,
      row: [fileOf(row), row.number],
    }));
    try {
      const run = await phase('plan', () =>
        after === undefined
          ? planFullRun(source)
          : planNextRun(source, incremental, position, after, request),
      );
      const result = await (run ? copy(target, run, position, placed) : Job.skip(target, request.job));
      const version = result.skipped ? position.version : run?.until.version;
      return { ...result, offsets: version === undefined ? {} : { [name]: version } };
    } catch (error) {
      // The rows that another run has just committed look like repeated keys to this one.
      if (hasCode(error, 'INVALID_DATA') && !position.equals(await readPosition()))
        throw copyMoved(target.url, { name });
      throw after === undefined ? error : explainIfInHistory(error, request);
    }
  }

  const startedAt = performance.now();
  const result = await inCallOrder(target.identify(), ['copies', name], signal, () =>
    retryAfter(['stream'], signal, attempt),
  );
  return { ...result, durationMs: Math.round(performance.now() - startedAt) };
}

async function openSource(ref: TableRef): Promise<{ table: Table; newest: TableVersion }> {
  const table = await openTable(ref);
  if (table.protocol !== 'delta') {
    const { storage, path } = table.location;
    throw (await storage.stat(path))
      ? needsDelta(ref.url, 'incremental', 'incremental')
      : notFound(table.location);
  }
  const newest = await table.state();
  if (newest.version < 0) throw notFound(table.location);
  return { table, newest };
}

async function planFullRun({ read: { ref, query }, open }: CopySource): Promise<Run> {
  const { newest } = await openSource(ref);
  return { until: newest, open: () => open(tableSource(ref, { ...query, asOf: newest.version })) };
}

/** Gives nothing if no commit since `after` has changed a row or the table's definition. It reads no data file. */
async function planNextRun(
  source: CopySource,
  incremental: Incremental,
  position: CopyPosition,
  after: number,
  request: WriteRequest,
): Promise<Run | undefined> {
  const { ref, query } = source.read;
  const { signal } = request.job;
  const afresh = howToStartAfresh(request);
  const { table, newest } = await openSource(ref);

  position.checkIsOf(ref.url, newest, afresh);
  // An append that skips removals must know if their commits added rows, so `where` may not leave those files out.
  const where = incremental.deletes === 'skip' && !request.upsert ? undefined : query.where;
  const range = await table
    .changes({ after, where, signal })
    .catch((error: unknown) => Promise.reject(explainIfGone(error, ref.url, after, afresh)));
  position.checkIsOf(ref.url, range, afresh);

  // Under 'skip', the files of a commit that only removed rows are not needed, and may have been vacuumed.
  const commits = range.commits.filter(({ added }) => added.length > 0 || incremental.deletes !== 'skip');
  const { maxMemory, sharesMemory } = request.limits;
  const rows = incrementSource(
    source.read,
    { ...range, commits },
    { maxMemory: maxMemory / 2, sharesMemory },
    afresh,
  );
  if (range.commits.length === 0 && range.schemaChanges.length === 0) return undefined;
  return {
    until: range,
    open: () => withoutUnwantedRemovals(source.open(rows), rows, incremental, request),
  };
}

async function copy(
  target: TableRef,
  run: Run,
  position: CopyPosition,
  request: WriteRequest,
): Promise<WriteResult> {
  const rows = run.open();
  const source: StreamSource = {
    duplicates: 0,
    offsets: new Map(),
    markers: position.markersTo(run.until),
    start: async () => {},
    scan: (wanted) => rows.scan(wanted),
    close: () => rows.close(),
  };
  try {
    return await (await prepareWrite(target, source, request)).commit();
  } finally {
    await source.close().catch(ignore);
  }
}
