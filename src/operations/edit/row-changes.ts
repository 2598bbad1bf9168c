import type { DataFile, RowDeletion } from '../../files/scan-plan.ts';
import type { Destination } from '../../writer/file-set.ts';
import type { RoutedBatch } from '../../writer/spilled-batches.ts';

export interface NewBatch extends RoutedBatch {
  /** Whether a row takes the place of a stored one. Otherwise it is inserted. */
  isUpdate(row: number): boolean;
}

/** Rows that a job adds. */
export interface NewRows {
  readonly destinations: readonly Destination[];
  /** For each destination, a text that is the same in two attempts only if its rows are. It is absent if there are none. */
  readonly signatures: readonly (string | undefined)[];
  /** They have the columns of the metadata, and their outputs are indexes in `destinations`, or negative. */
  batches(): AsyncIterable<NewBatch> | Iterable<NewBatch>;
}

/** What an upsert, an update or a delete does to the rows of one snapshot. */
export interface RowChanges {
  /** The files that lose every row. */
  readonly removeFiles: readonly DataFile[];
  /** The rows to delete from files that keep others. */
  readonly deleteRows: readonly RowDeletion[];
  /** Those of the rows that leave whose place a new row takes. */
  readonly updatedRows: readonly RowDeletion[];
  readonly newRows: readonly NewRows[];
  /** The columns that get Bloom filters, besides those that have them in a file that is rewritten. */
  readonly bloomFilters?: Iterable<string>;
}
