// A table restores an earlier version by itself. Only the change files of that commit need rows to be read and written.

import { takeColumns } from '../batch/batch.ts';
import { rowError } from '../batch/source.ts';
import { ChangeScan } from '../scan/changes/change-scan.ts';
import { allColumns } from '../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../table/open.ts';
import type { StagedDataFile } from '../table/transaction.ts';
import type { FileDifference, RestoreOptions, RestoreResult } from '../table/upkeep.ts';
import { TOO_LARGE } from '../writer/encoding-queue.ts';
import { FileSet, loadFileEncoding } from '../writer/file-set.ts';
import { Router } from '../writer/router.ts';
import { metadataOfChangeFiles, withChangeTypes } from './change-files.ts';
import { limitsOf } from './request.ts';

export async function restore(
  ref: TableRef,
  asOf: number | Date,
  options: RestoreOptions,
): Promise<RestoreResult> {
  const table = await openTable(ref);
  return table.restore(asOf, { ...options, stageChangeFiles });
}

async function stageChangeFiles({
  commit,
  tasks,
  metadata,
  staging,
  signal,
}: FileDifference): Promise<StagedDataFile[]> {
  const limits = limitsOf({});
  const scan = new ChangeScan(tasks, allColumns(metadata), {}, limits, signal);
  const encoding = await loadFileEncoding(metadataOfChangeFiles(metadata));
  const files = new FileSet(staging, limits, signal);
  const router = new Router(metadata, {
    staging,
    maxPartitions: Number.POSITIVE_INFINITY,
    task: 0,
    addOutput: (destination) => files.addOutput({ ...destination, isChangeFile: true }),
  });

  try {
    for await (const batch of scan.read([commit])) {
      const outputs = new Int32Array(batch.length);
      router.route(batch, outputs, (row, problem) => {
        throw rowError(problem, batch.positionOf(row));
      });
      const typed = withChangeTypes(takeColumns(batch, metadata.columns), () => batch.type);
      await files.add(encoding, typed, outputs, (row) => {
        throw rowError(TOO_LARGE, batch.positionOf(row));
      });
    }
    await files.close();
    return files.staged;
  } catch (error) {
    await files.abort();
    throw error;
  }
}
