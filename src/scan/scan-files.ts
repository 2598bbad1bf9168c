// Turns scan tasks into batches.

import { type Batch, constantColumns, reshape, takeRows } from '../batch/batch.ts';
import { asTableRows, withMissingColumns } from '../batch/missing.ts';
import { onlyIfDeclared } from '../batch/problems.ts';
import { type Problem, type Rejection, rowError } from '../batch/source.ts';
import { hasCode, LakesinkError, quote } from '../core/error.ts';
import { parentOf } from '../core/path.ts';
import { corruptFile, inTableFile } from '../files/open-file.ts';
import { folderValues } from '../files/path-columns.ts';
import { ReadAhead } from '../files/read-ahead.ts';
import { type Bitset, hasBit, hasBitAmong } from '../files/row-set.ts';
import type { DataFile, FileDecoding, ScanTask, ScanTasks } from '../files/scan-plan.ts';
import type { DecodeRequest, Format, RowGroupLayout } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import type { FormatName } from '../formats/options.ts';
import type { FilePlan } from '../ingest/splits.ts';
import { type PartitionColumn, partitionDatum } from '../partition/values.ts';
import type { Datum } from '../schema/datum.ts';
import { asDeclared } from '../schema/stored.ts';
import { type Schema, typeName } from '../schema/types.ts';

/** Which columns to decode, and which rows may be skipped. */
export type Projection = Omit<DecodeRequest, 'csv' | 'schema' | 'matchFields' | keyof WantedRows>;

/** The part of a request that differs from file to file. */
type WantedRows = Pick<DecodeRequest, 'rowGroups' | 'hasWantedRow'>;

export interface ReadSettings {
  readonly bytesAhead?: number;
  /**
   * Called for each file that was removed or replaced after it was listed, even if some of its rows have been read.
   * Without this callback, such a file fails the read.
   */
  readonly onMissing?: (file: DataFile, error: LakesinkError) => void;
}

/** A batch, and the data file that it was read from. */
export interface FileBatch extends Batch {
  readonly file: DataFile;
  /** A row's index in that file, as a `RowSet` has it. */
  indexOf(row: number): number;
}

/** Reads the rows of data files that are not deleted, as batches of one schema, with the given partition columns last. */
export class FileScan {
  readonly tasks: ScanTasks;
  readonly schema: Schema;
  readonly format: FormatName;
  readonly #decoding: FileDecoding;
  readonly #partitions: readonly PartitionColumn[];
  readonly #request: DecodeRequest;

  constructor(
    tasks: ScanTasks,
    decoding: FileDecoding,
    partitions: readonly PartitionColumn[],
    projection: Projection,
  ) {
    checkReadable(tasks, projection.columns);
    const { format, columns } = decoding;
    this.tasks = tasks;
    this.schema = [...projection.columns, ...partitions];
    this.format = format.name;
    this.#decoding = decoding;
    this.#partitions = partitions;
    this.#request = {
      ...projection,
      csv: format.csv,
      schema: columns,
      matchFields: tasks.matching.matchFields,
    };
  }

  /** Decodes the files one after another, while the next are fetched. */
  read(files: readonly DataFile[], settings?: ReadSettings): AsyncIterable<FileBatch> {
    return this.readEach(files, (task) => this.readTask(task), settings);
  }

  /** Like `read`, with the caller's own way to read each file. */
  async *readEach<Item>(
    files: readonly DataFile[],
    readTask: (task: ScanTask) => AsyncIterable<Item>,
    { bytesAhead, onMissing }: ReadSettings = {},
  ): AsyncIterable<Item> {
    if (files.length === 0) return;

    const tasks = files.map((file) => this.tasks.taskFor(file));
    const prefetcher = await (await this.#decoder()).prefetcher?.(this.#request);
    const inputs = tasks.map(({ input }) => input);
    const ahead = new ReadAhead(inputs, prefetcher, bytesAhead);
    try {
      for (const [index, task] of tasks.entries()) {
        try {
          yield* readTask({ ...task, input: ahead.inputs[index] });
        } catch (error) {
          if (!onMissing || !(hasCode(error, 'NOT_FOUND') || hasCode(error, 'DATASET_CHANGED'))) throw error;
          onMissing(task.file, error);
        }
      }
    } finally {
      await ahead.close();
    }
  }

  async *readTask(task: ScanTask, rowGroups?: DecodeRequest['rowGroups']): AsyncIterable<FileBatch> {
    const { schema } = this;
    const { file } = task;
    const constantsFor = constantColumns(this.#partitions, partitionDatums(task, this.#partitions));
    const deleted = await task.deletedRows?.load();
    const only = await task.onlyRows?.load();
    const hasWantedRow = only && ((first: number, count: number) => hasBitAmong(only, first, count));
    const flagMissing = this.#missingCellsOf(file);

    let rowsBefore = 0;
    for await (const decoded of this.#decode(task, { rowGroups, hasWantedRow })) {
      // Parquet's row groups may be skipped, so a row's index comes from its position. In text, a position is a line,
      // which may hold several rows, so the rows are counted.
      const isPositioned = this.format === 'parquet' && decoded.length > 0;
      const first = isPositioned ? decoded.positionOf(0).number - 1 : rowsBefore;
      rowsBefore += decoded.length;

      const kept = (deleted || only) && keptRows(deleted, only, first, decoded.length);
      if (kept?.length === 0) continue;
      const batch = kept ? takeRows(decoded, kept) : decoded;
      const columns = [...batch.columns, ...constantsFor(batch.length)];
      const indexOf = (row: number): number => first + (kept ? kept[row] : row);
      yield { ...flagMissing(reshape(batch, { schema, columns })), file, indexOf };
    }
  }

  /** The row groups of a file that we wrote, or `undefined` for any other file or format. */
  async layoutOf({ input }: ScanTask): Promise<RowGroupLayout | undefined> {
    try {
      return await (await this.#decoder()).layoutOf?.(input, this.#request);
    } catch (error) {
      throw inTableFile(this.tasks.root, error);
    }
  }

  /** Whether another thread could read the file from its bytes and its plan alone. */
  canShare(file: DataFile): boolean {
    return !this.#decoding.decode && !this.tasks.taskFor(file).deletedRows;
  }

  /** What another thread needs to know to read a file, or some of its row groups. */
  planFor(task: ScanTask, rowGroups: DecodeRequest['rowGroups']): Omit<FilePlan, 'size' | 'ranges'> {
    const { csv, schema, columns, matchFields } = this.#request;
    const request = { csv, schema, columns, matchFields, rowGroups };
    const partitions = this.#partitions;
    const values = partitionDatums(task, partitions);
    return { kind: 'file', format: this.format, request, partitions, values };
  }

  async #decoder(): Promise<Pick<Format, 'decode' | 'prefetcher' | 'layoutOf'>> {
    const { decode } = this.#decoding;
    return decode ? { decode } : loadFormat(this.format);
  }

  /** Damage to a table's own file fails the scan. As a bad row it would become a dead letter, and the job would go on. */
  async *#decode({ file, input }: ScanTask, wanted: WantedRows): AsyncIterable<Batch> {
    const decoding = this.#decoding;
    const request = this.#request;
    const isOfTable = decoding.ownerOf === undefined;

    // We write only values that fit their columns, so in our own text files a value that does not is damage too.
    const isOwnText = file.writer === 'lakesink' && this.format !== 'parquet';
    const isDamagedValue = ({ code, column }: Pick<Problem, 'code' | 'column'>): boolean =>
      isOwnText && code === 'SCHEMA_MISMATCH' && hasStoredType(decoding, column);

    function reject(rejection: Rejection): void {
      if (isOfTable && (rejection.code === 'INVALID_DATA' || isDamagedValue(rejection)))
        throw rowError(rejection, rejection.position);
      request.reject?.(rejection);
    }

    const decoder = await this.#decoder();
    const checked = { ...request, ...wanted, reject: request.reject && reject };
    try {
      for await (const batch of decoder.decode(input, checked)) {
        request.signal?.throwIfAborted();
        yield batch;
      }
    } catch (error) {
      if (!isOfTable || !(error instanceof LakesinkError) || error.details.file !== input.url) throw error;
      const isDamaged = isDamagedValue({ code: error.code, column: error.details.column });
      throw isDamaged ? corruptFile(this.tasks.root, error) : inTableFile(this.tasks.root, error);
    }
  }

  /**
   * Gives the function that flags which cells of a file's batches are missing, as opposed to null. A file that belongs to
   * no table also lacks the partition columns for which its path has no folder.
   */
  #missingCellsOf(file: DataFile): (batch: Batch) => Batch {
    const owner = this.#decoding.ownerOf?.(file) ?? 'table';
    if (owner === 'table') return asTableRows;
    if (owner === 'engine') return (batch) => batch;

    const own = folderValues(file.path);
    const lacking = this.#partitions.filter(
      ({ name }) => file.partition[name] === null && !Object.hasOwn(own, name),
    );
    return (batch) => withMissingColumns(batch, lacking);
  }
}

/** Splits files into runs of neighbours with the same key, so that each run can be read in one way. */
export function runsOf<File>(files: readonly File[], keyOf: (file: File) => string | boolean): File[][] {
  const runs: File[][] = [];
  let lastKey: string | boolean | undefined;
  for (const file of files) {
    const key = keyOf(file);
    if (key === lastKey) runs[runs.length - 1].push(file);
    else runs.push([file]);
    lastKey = key;
  }
  return runs;
}

/** The rows of a batch that are not deleted, and are in `only` if that is given. `first` is its first row's index in the file. */
function keptRows(
  deleted: Bitset | undefined,
  only: Bitset | undefined,
  first: number,
  length: number,
): number[] {
  const kept: number[] = [];
  for (let row = 0; row < length; row++) {
    const isDeleted = deleted !== undefined && hasBit(deleted, first + row);
    if (!isDeleted && (!only || hasBit(only, first + row))) kept.push(row);
  }
  return kept;
}

function hasStoredType({ columns, retyped = [] }: FileDecoding, column: string | undefined): boolean {
  return columns.some(({ name }) => name === column && !retyped.includes(name));
}

function checkReadable({ root: { url }, matching: { unreadable } }: ScanTasks, columns: Schema): void {
  const column = columns.find(({ name }) => unreadable.includes(name));
  if (!column) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(column.name)} of ${url} holds the type ${quote(column.foreignType)}, which lakesink cannot read. ` +
      'Name the other columns in columns.',
    { column: column.name, suggestions: [{ option: 'columns' }] },
  );
}

/** The value of each partition column for a file. */
export function partitionDatums({ file, input }: ScanTask, partitions: readonly PartitionColumn[]): Datum[] {
  return partitions.map(({ name, type }) => {
    const datum = partitionDatum(type, file.partition[name]);
    if (datum !== undefined) return datum;
    const url = parentOf(input.url);
    if (partitionDatum(asDeclared(type), file.partition[name]) !== undefined) {
      const { code, reason, suggestions } = onlyIfDeclared({ name, type }, file.partition[name]);
      throw new LakesinkError(code, `In ${url}: ${reason}`, { file: url, column: name, suggestions });
    }
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `In ${url}: ${quote(file.partition[name])} does not fit column ${quote(name)}, which is ${typeName(type)}. ` +
        `Rename the folder, or declare schema: ${quote({ [name]: 'string' })}.`,
      { file: url, column: name, suggestions: [{ option: 'schema', values: ['string'] }] },
    );
  });
}
