// Reads one of our own files for a rewrite, which takes its untouched row groups as bytes.

import { inTableFile } from '../files/open-file.ts';
import { type Bitset, hasBit, hasBitAmong } from '../files/row-set.ts';
import type { DataFile, ScanTask } from '../files/scan-plan.ts';
import type { FileSpec, GroupCopy, StoredGroup } from '../formats/format.ts';
import type { FileBatch, FileScan } from './scan-files.ts';

export interface FileCopy {
  readonly file: DataFile;
  readonly copy: GroupCopy;
}

/** A batch that still holds its deleted rows, because removing them would mean copying all the other rows. */
export interface UnfilteredBatch extends FileBatch {
  readonly deletedRows: readonly number[];
}

/** Describes the files that a rewrite makes. `takes` says whether a row group can go into them without being decoded. */
export interface CopyTarget extends FileSpec {
  takes(group: StoredGroup): boolean;
}

/**
 * Gives a file's rows in order. A row group comes as bytes if the target takes it and none of its rows is deleted.
 * The others are decoded into batches.
 */
export async function* readOrCopy(
  scan: FileScan,
  { deletedRows, ...task }: ScanTask,
  groups: readonly StoredGroup[],
  target: CopyTarget,
): AsyncIterable<UnfilteredBatch | FileCopy> {
  const deleted = (await deletedRows?.load()) ?? new Uint8Array();
  const copied: StoredGroup[] = [];
  const decoded: number[] = [];
  for (const [index, group] of groups.entries()) {
    if (target.takes(group) && !hasBitAmong(deleted, group.firstRow, group.rowCount)) copied.push(group);
    else decoded.push(index);
  }

  async function* copiesBefore(row: number): AsyncIterable<FileCopy> {
    try {
      for (; copied.length > 0 && copied[0].firstRow < row; copied.shift())
        yield { file: task.file, copy: await copied[0].read(target) };
    } catch (error) {
      throw inTableFile(scan.tasks.root, error);
    }
  }

  for await (const batch of scan.readTask(task, decoded)) {
    const first = batch.indexOf(0);
    if (copied.length > 0) yield* copiesBefore(first);

    const rows = rowsAmong(deleted, first, batch.length);
    if (rows.length < batch.length) yield { ...batch, deletedRows: rows };
  }
  yield* copiesBefore(Number.POSITIVE_INFINITY);
}

function rowsAmong(deleted: Bitset, first: number, length: number): number[] {
  const rows: number[] = [];
  for (let row = 0; row < length; row++) if (hasBit(deleted, first + row)) rows.push(row);
  return rows;
}
