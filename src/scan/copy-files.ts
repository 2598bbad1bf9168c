// Reads a file for a rewrite, which takes the untouched row groups of our own files as bytes.

import { inTableFile } from '../files/open-file.ts';
import { hasBitAmong } from '../files/row-set.ts';
import type { DataFile, ScanTask } from '../files/scan-plan.ts';
import type { GroupCopy, StoredGroup } from '../formats/format.ts';
import type { FileBatch, FileScan } from './scan-files.ts';

export interface FileCopy {
  readonly file: DataFile;
  readonly copy: GroupCopy;
}

/** Like `scan.readTask`, but gives each `copyable` row group that has no deleted row in place of its batches. */
export async function* readOrCopy(
  scan: FileScan,
  task: ScanTask,
  copyable: readonly StoredGroup[],
  groupCount: number,
): AsyncIterable<FileBatch | FileCopy> {
  const { file, deletedRows } = task;
  const deleted = (await deletedRows?.load()) ?? new Uint8Array();
  const copied = copyable.filter(({ firstRow, rowCount }) => !hasBitAmong(deleted, firstRow, rowCount));
  const decoded = new Set(Array(groupCount).keys());
  for (const { index } of copied) decoded.delete(index);

  async function* copiesBefore(row: number): AsyncIterable<FileCopy> {
    try {
      for (; copied.length > 0 && copied[0].firstRow < row; copied.shift())
        yield { file, copy: await copied[0].read() };
    } catch (error) {
      throw inTableFile(scan.tasks.root, error);
    }
  }

  const loaded = deletedRows && { count: deletedRows.count, load: async () => deleted };
  for await (const batch of scan.readTask({ ...task, deletedRows: loaded }, [...decoded])) {
    yield* copiesBefore(batch.indexOf(0));
    yield batch;
  }
  yield* copiesBefore(Number.POSITIVE_INFINITY);
}
