import { isDeepStrictEqual } from 'node:util';
import type { Batch } from '../../batch/batch.ts';
import { mapInParallel } from '../../core/async.ts';
import { hasCode } from '../../core/error.ts';
import { EMPTY_ROW_SET, haveCommonValue, isSubset } from '../../files/row-set.ts';
import type { DataFile, RowDeletion, ScanTask } from '../../files/scan-plan.ts';
import type { RowFilter } from '../../filter/where.ts';
import { type FileBatch, FileScan, type Projection } from '../../scan/scan-files.ts';
import { rowsChanged } from '../../table/errors.ts';
import type { TableMetadata } from '../../table/metadata/metadata.ts';
import type { Snapshot } from '../../table/snapshot.ts';
import type { RowMarks } from '../../writer/row-marks.ts';
import type { Job } from '../job.ts';
import type { RowChanges } from './row-changes.ts';

/** How many files' deletion vectors are compared at once. A loaded vector takes one bit for each row of its file. */
const VECTORS_AT_ONCE = 8;

/** A batch whose rows can be marked in a `RowMarks`. */
export interface PlacedBatch extends Batch {
  /** The number of its file, or of its spilled batch. */
  readonly place: number;
  /** A row's index in that place. */
  indexOf(row: number): number;
}

export interface SearchedFile {
  readonly file: DataFile;
  /** No other file of the job has had this number, so what was marked in a file that has left can be ignored. */
  readonly place: number;
  /** How many rows the search saw, once it has begun on the file. It may have skipped others. */
  seen?: number;
  /** How many rows the file holds, once that is known. */
  rows?: number;
}

type ScanOptions = Pick<Projection, 'filter' | 'mayDrop'>;

/** The files in which a job looks for rows. It follows the table from snapshot to snapshot, and searches each file once. */
export class SearchedFiles {
  snapshot: Snapshot;
  /** The columns that have Bloom filters in those of our own files that `scanMarked` has read. */
  readonly bloomFilters = new Set<string>();
  readonly #job: Job;
  readonly #metadata: TableMetadata;
  #byPath = new Map<string, SearchedFile>();
  #places = new Set<number>();
  #nextPlace = 0;
  /** The rows that the job depends on. It is absent while a search is unfinished. */
  #found: RowMarks | undefined;
  /** The files that were gone when they were opened, with the error for each. */
  readonly #missing = new Map<SearchedFile, Error>();

  /** The files are read by this metadata. */
  constructor(job: Job, snapshot: Snapshot, metadata: TableMetadata) {
    this.snapshot = snapshot;
    this.#job = job;
    this.#metadata = metadata;
    this.#hold(snapshot.files.map((file) => this.#newFile(file)));
  }

  /** Moves on to a later version. */
  async follow(snapshot: Snapshot): Promise<void> {
    const files = await mapInParallel(
      snapshot.files,
      VECTORS_AT_ONCE,
      async (file): Promise<SearchedFile> => {
        const known = this.#byPath.get(file.path);
        if (known && isDeepStrictEqual(known.file, file)) {
          // A file that is gone although the table still lists it was lost, and not replaced, so trying again cannot help.
          if (this.#missing.has(known)) throw this.#missing.get(known);
          return known;
        }
        const stands = known && (await this.#hasLostOnlyOtherRows(known, snapshot.taskFor(file)));
        return stands ? { ...known, file, rows: file.rows } : this.#newFile(file);
      },
    );
    this.snapshot = snapshot;
    this.#hold(files);
  }

  /** Says which rows the job depends on, in all the files that have been searched. */
  noteFound(rows: RowMarks): void {
    this.#found = rows;
  }

  /** Whether a searched file has changed only in that its deletion vector has grown, by none of the rows that were found. */
  async #hasLostOnlyOtherRows(known: SearchedFile, { file, deletedRows }: ScanTask): Promise<boolean> {
    const found = this.#found?.rowsIn(known.place);
    const wasSearched = known.seen !== undefined && !this.#missing.has(known);
    if (!found || !wasSearched || !deletedRows || file.rows === undefined) return false;

    const deletedBefore = this.snapshot.taskFor(known.file).deletedRows ?? EMPTY_ROW_SET;
    try {
      const [before, now] = await Promise.all([deletedBefore.load(), deletedRows.load()]);
      return isSubset(before, now) && !haveCommonValue(await found.load(), now);
    } catch (error) {
      // A vacuum may have deleted a vector that was replaced.
      if (hasCode(error, 'NOT_FOUND')) return false;
      throw error;
    }
  }

  #newFile(file: DataFile): SearchedFile {
    return { file, place: this.#nextPlace++, rows: file.rows };
  }

  #hold(files: readonly SearchedFile[]): void {
    this.#byPath = new Map(files.map((searched) => [searched.file.path, searched]));
    this.#places = new Set(files.map(({ place }) => place));
    this.#missing.clear();
  }

  get all(): SearchedFile[] {
    return [...this.#byPath.values()];
  }

  /** Whether the file with this number is in the present snapshot. */
  readonly has = (place: number): boolean => this.#places.has(place);

  placeOf(file: DataFile): number {
    return this.#searchedAs(file).place;
  }

  withMarks(marks: RowMarks): SearchedFile[] {
    return this.all.filter(({ place }) => marks.rowsIn(place).count > 0);
  }

  /** Gives these columns of the files that have not been searched, and may leave out rows that fail the filter. */
  async *scanNew(names: readonly string[], filter: RowFilter): AsyncIterable<PlacedBatch> {
    const files = this.all.filter(({ seen }) => seen === undefined);
    for (const searched of files) searched.seen = 0;
    this.#found = undefined;

    for await (const batch of this.#read(files, names, { filter })) {
      const searched = this.#searchedAs(batch.file);
      yield { ...batch, place: searched.place };
      searched.seen = (searched.seen ?? 0) + batch.length;
    }
  }

  /** Gives these columns of the marked rows in these files. */
  async *scanMarked(
    files: readonly SearchedFile[],
    marks: RowMarks,
    names: readonly string[],
    mayDrop?: Projection['mayDrop'],
  ): AsyncIterable<Batch & { readonly place: number }> {
    const { bloomFilters } = this;
    const placeOf = (file: DataFile): number => this.placeOf(file);

    async function* readMarked(scan: FileScan, task: ScanTask): AsyncIterable<FileBatch> {
      for (const column of (await scan.layoutOf(task))?.bloomFilters ?? []) bloomFilters.add(column);
      yield* scan.readTask({ ...task, onlyRows: marks.rowsIn(placeOf(task.file)) });
    }

    for await (const batch of this.#read(files, names, { mayDrop }, readMarked))
      yield { ...batch, place: placeOf(batch.file) };
  }

  /** The rows that these files hold. It opens only those whose count is unknown, and decodes no column. */
  async countRows(files: readonly SearchedFile[]): Promise<number> {
    const unknown = files.filter(({ rows }) => rows === undefined);
    for (const searched of unknown) searched.rows = 0;
    for await (const { file, length } of this.#read(unknown, [])) {
      const searched = this.#searchedAs(file);
      searched.rows = (searched.rows ?? 0) + length;
    }
    return files.reduce((sum, { rows = 0 }) => sum + rows, 0);
  }

  /** Which files lose every row if the marked rows go, and which rows the others lose. Those in `updated` give way to new rows. */
  async deletionsOf(marks: RowMarks, updated?: RowMarks): Promise<RowChanges> {
    const touched = this.withMarks(marks);
    // The search may have skipped rows, so a file must be counted even if it loses all that were seen.
    await this.countRows(touched.filter(({ place, seen }) => marks.rowsIn(place).count === seen));

    const removeFiles: DataFile[] = [];
    const deleteRows: RowDeletion[] = [];
    for (const { file, place, rows } of touched) {
      const marked = marks.rowsIn(place);
      if (marked.count === rows) removeFiles.push(file);
      else deleteRows.push({ file, rows: marked });
    }
    const updatedRows = updated
      ? this.withMarks(updated).map(({ file, place }) => ({ file, rows: updated.rowsIn(place) }))
      : [];
    return { removeFiles, deleteRows, updatedRows, newRows: [] };
  }

  /** Notes a file that was gone when it was opened. The read goes on with the others, so the next attempt need not repeat them. */
  readonly noteMissing = (file: DataFile, error: Error): void => {
    this.#missing.set(this.#searchedAs(file), error);
  };

  /** Throws a read conflict if a file has gone, which another job may have replaced, and a vacuum deleted. */
  checkNoneMissing(): void {
    if (this.#missing.size > 0) throw rowsChanged(this.#job.ref.url, this.snapshot.version);
  }

  async *#read(
    files: readonly SearchedFile[],
    names: readonly string[],
    options: ScanOptions = {},
    readTask = (scan: FileScan, task: ScanTask) => scan.readTask(task),
  ): AsyncIterable<FileBatch> {
    const metadata = this.#metadata;
    const isNamed = ({ name }: { name: string }): boolean => names.includes(name);
    const projection = {
      ...options,
      columns: metadata.columns.filter(isNamed),
      signal: this.#job.intent.signal,
    };
    const scan = new FileScan(this.snapshot, metadata, metadata.partitions.filter(isNamed), projection);

    const dataFiles = files.map(({ file }) => file);
    const settings = { onMissing: this.noteMissing };
    for await (const batch of scan.readEach(dataFiles, (task) => readTask(scan, task), settings)) {
      yield batch;
      this.#job.noteProgress();
    }
    this.checkNoneMissing();
  }

  #searchedAs({ path }: DataFile): SearchedFile {
    return this.#byPath.get(path) as SearchedFile;
  }
}
