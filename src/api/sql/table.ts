import type { Schema } from '../../schema/types.ts';
import type { TableMetadata } from '../../table/metadata/metadata.ts';

/** What another engine must be told about a folder. `partitions` are those below it. */
export interface SqlTable extends TableMetadata {
  readonly url: string;
  /** The extensions of the data files, such as `.csv.gz`. */
  readonly extensions: readonly string[];
  /** Whether lines are known to end in LF. Engines otherwise go by the first line break, even one inside a value. */
  readonly hasLfLines: boolean;
  /** Whether another engine wrote here. Its jobs may leave hidden files that have the data's extension. */
  readonly hasForeignFiles: boolean;
  /** The columns that Parquet files may all lack, or lack fields of, because they were added later. */
  readonly addedColumns: Schema;
  /** Whether a path has one folder name twice, so that only its depth tells a partition column. */
  readonly repeatsFolderNames: boolean;
}
