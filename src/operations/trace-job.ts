// What a job's result adds to its span and to the counters.

import { type Operation, traced } from '../core/telemetry.ts';
import type { TableRef } from '../table/open.ts';
import type { WriteResult } from './job.ts';

/** Runs all of a job, with any restarts, under one span. */
export function traceJob(
  name: string,
  { url }: TableRef,
  job: () => Promise<WriteResult>,
): Promise<WriteResult> {
  return traced(name, url, async (operation) => recordResult(operation, await job()));
}

/** The same for a job that writes no rows, such as a vacuum. */
export function traceUpkeep<Result extends { status: string }>(
  name: string,
  { url }: TableRef,
  job: () => Promise<Result>,
): Promise<Result> {
  return traced(name, url, async (operation) => {
    const result = await job();
    operation.describe({ 'lakesink.status': result.status });
    return result;
  });
}

/** Adds a result to its span, and a commit to the counters too. With `isRepeat`, an earlier call has counted the commit. */
export function recordResult(operation: Operation, result: WriteResult, isRepeat = false): WriteResult {
  operation.describe({
    'lakesink.status': result.status,
    'lakesink.skip.reason': result.skipped,
    'lakesink.dataset.version': result.version,
  });
  // Dead letters are counted by the job that rejected them.
  if (result.status !== 'committed' || isRepeat || operation.name === 'write_dead_letters') return result;

  const attributes = { 'lakesink.operation': operation.name };
  operation.count('lakesink.rows.written', result.rows, attributes);
  operation.count('lakesink.rows.rejected', result.rejected, attributes);
  operation.count('lakesink.rows.duplicate', result.duplicates, attributes);
  operation.count('lakesink.files.written', result.files.length, attributes);
  operation.count('lakesink.files.removed', result.replaced.length, attributes);
  operation.count('lakesink.data.written', result.bytes, attributes);
  operation.describe({
    'lakesink.rows.inserted': result.inserted,
    'lakesink.rows.updated': result.updated,
    'lakesink.rows.deleted': result.deleted,
  });
  return result;
}
