// `maintain`: repair, compact, and delete what has passed the table's retention.

import { hasCode } from '../core/error.ts';
import { openTable, type TableRef } from '../table/open.ts';
import type { CleanUpResult, MaintainRequest, RepairReport } from '../table/upkeep.ts';
import { type CompactRequest, compactFiles } from './compact.ts';
import type { WriteResult } from './job.ts';
import { limitsOf } from './request.ts';
import { traceJob } from './trace-job.ts';

/** What `maintain` did, or would do. `files`, `bytes`, `logFiles` and `sweptJobs` say what it deleted. */
export interface MaintainResult extends CleanUpResult, Pick<RepairReport, 'settled'> {
  /** Whether anything could be changed. */
  readonly status: 'maintained' | 'dry-run';
  /** The result of its compaction. It is absent if the table's features forbid one. */
  readonly compacted?: WriteResult;
}

export async function maintain(
  ref: TableRef,
  request: MaintainRequest,
  sizes: Pick<CompactRequest, 'limits' | 'isFull'> = { limits: limitsOf({}) },
): Promise<MaintainResult> {
  const { olderThan, userMetadata, dryRun, signal } = request;
  signal?.throwIfAborted();
  const table = await openTable(ref);
  const { overdue, cleanUp } = await table.beginMaintenance(request);
  const repaired = dryRun ? undefined : await table.repair({ olderThan, signal });

  const warnings: string[] = [];
  const compacted = await traceJob('compact', ref, () =>
    compactFiles(ref, { ...sizes, overdue, userMetadata, dryRun, signal }),
  ).catch((error: unknown) => {
    if (!hasCode(error, 'UNSUPPORTED')) throw error;
    warnings.push(`No files were merged: ${error.message}`);
    return undefined;
  });

  const cleaned = await cleanUp();
  return {
    status: dryRun ? 'dry-run' : 'maintained',
    settled: repaired?.settled ?? [],
    compacted,
    ...cleaned,
    sweptJobs: [...new Set([...(repaired?.sweptJobs ?? []), ...cleaned.sweptJobs])],
    warnings: [...warnings, ...(compacted?.warnings ?? []), ...cleaned.warnings],
  };
}
