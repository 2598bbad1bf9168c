// Turns the changes to a table's rows into staged files, in the way that the table's features ask for.

import type { Batch } from '../../batch/batch.ts';
import { type Bitset, digestOf, EMPTY_ROW_SET, hasBit, type RowSet, unionOf } from '../../files/row-set.ts';
import type { DataFile, RowDeletion, ScanTask } from '../../files/scan-plan.ts';
import type { FileBatch } from '../../scan/scan-files.ts';
import type { TableMetadata } from '../../table/metadata/metadata.ts';
import type { Change, StagedDataFile } from '../../table/transaction.ts';
import type { WriteLimits } from '../../writer/file-set.ts';
import type { RoutedBatch } from '../../writer/spilled-batches.ts';
import { metadataOfChangeFiles, withChangeTypes } from '../change-files.ts';
import type { Job } from '../job.ts';
import { checkMayRewrite, rewriteGroups } from '../rewrite.ts';
import type { NewBatch, RowChanges } from './row-changes.ts';
import type { SearchedFiles } from './searched-files.ts';
import { type FileInput, StagedPieces } from './staged-pieces.ts';

/** The rows that leave one file. */
interface LeavingRows {
  /** By default, all. */
  readonly rows?: RowSet;
  /** Those of them whose place a new row takes. */
  readonly updated: RowSet;
}

/** Stages the data files and the change files of a job. Each call writes only what no earlier one has. */
export class ChangeStager {
  readonly #job: Job;
  readonly #files: SearchedFiles;
  readonly #metadata: TableMetadata;
  readonly #limits: WriteLimits;
  readonly #dataFiles: StagedPieces;
  readonly #changeFiles: StagedPieces;

  constructor(job: Job, files: SearchedFiles, metadata: TableMetadata, limits: WriteLimits) {
    this.#job = job;
    this.#files = files;
    this.#metadata = metadata;
    this.#limits = limits;
    this.#dataFiles = new StagedPieces(job.transaction.staging, metadata);
    this.#changeFiles = new StagedPieces(job.transaction.staging, metadata);
  }

  async stage(changes: RowChanges): Promise<Pick<Change, 'add' | 'remove' | 'deleteRows' | 'changeFiles'>> {
    const { deletionVectors, changeFeed } = this.#files.snapshot.features;
    const rewritten = deletionVectors ? [] : changes.deleteRows;
    const add = await this.#stageDataFiles(rewritten, changes);
    const changeFiles = changeFeed ? await this.#stageChangeFiles(changes) : undefined;
    // A piece that lacks a missing file's rows is discarded by the next call, which no longer has that input.
    this.#files.checkNoneMissing();

    const files = [...changes.removeFiles, ...rewritten.map(({ file }) => file)];
    files.sort((a, b) => (a.path < b.path ? -1 : 1));
    return {
      add,
      remove: files.length > 0 ? { files } : undefined,
      deleteRows: deletionVectors ? changes.deleteRows : [],
      changeFiles,
    };
  }

  /** The data files hold the new rows, and the rows that the rewritten files keep. */
  async #stageDataFiles(
    rewritten: readonly RowDeletion[],
    { newRows, bloomFilters }: RowChanges,
  ): Promise<StagedDataFile[]> {
    const { snapshot, noteMissing: onMissing } = this.#files;
    const rowsOf = new Map(rewritten.map(({ file, rows }) => [file.path, rows]));
    checkMayRewrite(
      this.#job.ref,
      snapshot,
      this.#metadata,
      rewritten.map(({ file }) => file),
    );

    function taskFor(file: DataFile): ScanTask {
      const task = snapshot.taskFor(file);
      const rows = rowsOf.get(file.path) as RowSet;
      return { ...task, deletedRows: task.deletedRows ? unionOf(task.deletedRows, rows) : rows };
    }

    const inputs: FileInput[] = [];
    for (const { file, rows } of rewritten)
      inputs.push({ file, signature: `${JSON.stringify(file)} ${await digestOf([rows])}`, bytes: file.size });

    return this.#dataFiles.stage(inputs, newRows, (groups, newRows) =>
      rewriteGroups(this.#job, { ...snapshot, taskFor }, this.#metadata, groups, this.#limits, {
        newRows,
        bloomFilters,
        onMissing,
      }),
    );
  }

  async #stageChangeFiles(changes: RowChanges): Promise<StagedDataFile[]> {
    if (!this.#needsChangeFiles(changes)) return [];
    const { snapshot, noteMissing: onMissing } = this.#files;
    const updated = new Map(changes.updatedRows.map(({ file, rows }) => [file.path, rows]));
    const touched = [
      ...changes.removeFiles.map((file) => ({ file, rows: undefined })),
      ...changes.deleteRows,
    ];

    const leaving = new Map<string, LeavingRows>();
    const inputs: FileInput[] = [];
    for (const { file, rows } of touched) {
      const own = { rows, updated: updated.get(file.path) ?? EMPTY_ROW_SET };
      leaving.set(file.path, own);
      inputs.push(await changeInput(file, own, this.#files.placeOf(file)));
    }

    const taskFor = (file: DataFile): ScanTask => ({
      ...snapshot.taskFor(file),
      onlyRows: leaving.get(file.path)?.rows,
    });
    const metadata = metadataOfChangeFiles(this.#metadata);
    return this.#changeFiles.stage(inputs, changes.newRows, (groups, newRows) =>
      rewriteGroups(
        this.#job,
        { ...snapshot, taskFor },
        metadata,
        groups.map(({ files, destination }) => ({
          files,
          destination: { ...destination, isChangeFile: true },
        })),
        this.#limits,
        { from: this.#metadata, transform: asRemovals(leaving), newRows: asAdditions(newRows), onMissing },
      ),
    );
  }

  /**
   * If a commit has no change files, readers take its changes from the files that it adds and removes. That is right
   * if it only inserts rows and drops whole files. But of a dropped file with a deletion vector, delta-rs would report
   * the rows that the vector had deleted once more.
   */
  #needsChangeFiles({ removeFiles, deleteRows, updatedRows }: RowChanges): boolean {
    const hasDeletedRows = (file: DataFile): boolean =>
      Boolean(this.#files.snapshot.taskFor(file).deletedRows);
    return deleteRows.length > 0 || updatedRows.length > 0 || removeFiles.some(hasDeletedRows);
  }
}

/** A file keeps its place while only other rows are deleted from it, so its changes are then not written again. */
async function changeInput(
  file: DataFile,
  { rows, updated }: LeavingRows,
  place: number,
): Promise<FileInput> {
  const signature = `${place} ${rows ? await digestOf([rows]) : 'all'} ${await digestOf([updated])}`;
  const share = rows && file.rows ? rows.count / file.rows : 1;
  return { file, signature, bytes: Math.ceil(share * file.size) };
}

/** Gives a function that adds their change types to a batch of rows that leave one of these files. */
function asRemovals(leaving: ReadonlyMap<string, LeavingRows>): (batch: FileBatch) => Promise<Batch> {
  let current: { file: DataFile; updated: Bitset } | undefined;

  return async (batch) => {
    const { file, indexOf } = batch;
    if (current?.file !== file)
      current = { file, updated: await (leaving.get(file.path) as LeavingRows).updated.load() };

    const { updated } = current;
    return withChangeTypes(batch, (row) => (hasBit(updated, indexOf(row)) ? 'update_preimage' : 'delete'));
  };
}

async function* asAdditions(batches: AsyncIterable<NewBatch>): AsyncIterable<RoutedBatch> {
  for await (const batch of batches) {
    const typed = withChangeTypes(batch, (row) => (batch.isUpdate(row) ? 'update_postimage' : 'insert'));
    yield { ...typed, outputs: batch.outputs };
  }
}
