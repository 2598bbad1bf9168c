// What the scanner is given to read, by a table's snapshot or by a listing of plain files.

import type { ScanRequest } from '../batch/source.ts';
import type { Location } from '../core/location.ts';
import type { ColumnStats, FieldMatch, FileDescription, FileWriter, InputFile } from '../formats/format.ts';
import type { FileFormat } from '../formats/options.ts';
import type { PartitionColumn, PartitionValues } from '../partition/values.ts';
import type { Schema } from '../schema/types.ts';
import type { RowSet } from './row-set.ts';

/** One file of rows. It is plain JSON, so it can go to another thread or machine. */
export interface DataFile {
  /**
   * Relative to the root. A log may also name a file elsewhere in the store, whose path is then `/` followed by its path
   * from the store's root, or a file in another store, whose path is its URL.
   */
  readonly path: string;
  readonly size: number;
  /** The values of the columns that are the same in all its rows. */
  readonly partition: PartitionValues;
  readonly bucket?: number;
  /** The count of rows that are not deleted, and the statistics, if they are known without opening the file. */
  readonly rows?: number;
  readonly stats?: readonly ColumnStats[];
  /** Absent if nothing shows that a program wrote the file, in which case a person may have saved it. */
  readonly writer?: FileWriter;
}

/** All that is needed to read one file. */
export interface ScanTask {
  readonly file: DataFile;
  readonly input: InputFile;
  /** The rows that are still in the file, and must be left out. */
  readonly deletedRows?: RowSet;
  /** If given, all other rows are left out too, and as far as possible not decoded. */
  readonly onlyRows?: RowSet;
}

/** Rows that leave a file. None of them has been deleted before. */
export interface RowDeletion {
  readonly file: DataFile;
  readonly rows: RowSet;
}

/** How columns are found in files. */
export interface ColumnMatching {
  /** By default, by their exact names. */
  readonly matchFields?: FieldMatch;
  /** The columns whose `foreignType` we cannot read. A scan that needs one is refused. */
  readonly unreadable: readonly string[];
  /**
   * Whether every writer follows the table's schema. A file then has the schema's types, and its other columns are
   * ignored.
   */
  readonly isSchemaBinding: boolean;
}

export const BY_NAME: ColumnMatching = { unreadable: [], isSchemaBinding: false };

/** Makes each task when it is needed, so that a million files cost no more than their `DataFile`s. */
export interface ScanTasks {
  readonly root: Pick<Location, 'url'>;
  readonly matching: ColumnMatching;
  /** `file` is one of the plan's own files, or a copy of one. */
  taskFor(file: DataFile): ScanTask;
}

export interface ScanPlan extends ScanTasks {
  /** Sorted by path. */
  readonly files: readonly DataFile[];
  /** The columns that come from each file's `partition`. */
  readonly partitions: readonly PartitionColumn[];
  /** Gives the format and columns of the files. If no metadata states them, it reads the files to infer them. */
  describe(request: ScanRequest): Promise<FileDecoding>;
}

/** How to decode a set of files. A table's metadata also has this shape. */
export interface FileDecoding extends Pick<FileDescription, 'decode' | 'warnings'> {
  readonly format: FileFormat;
  readonly columns: Schema;
  /** The columns that a reader has declared with another type than the stored one. */
  readonly retyped?: readonly string[];
  /** Only for files that are read as plain files, in which a bad row is bad input and not damage to a table. */
  readonly ownerOf?: (file: DataFile) => FileOwner;
}

/** What a file is part of: a table, a folder that an engine wrote, or nothing. It decides which cells count as missing. */
export type FileOwner = 'table' | 'engine' | 'none';
