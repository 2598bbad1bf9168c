// A missing cell is a null that its row did not give: a key that an object lacks, or a column that a file lacks.
// Whatever fills a column sets `Column.missing`. Only an upsert tells the two apart.

import type { Schema } from '../schema/types.ts';
import { type Batch, reshape } from './batch.ts';
import { Column } from './column.ts';

/** The batch of a file that lacks these columns, which were filled with nulls. */
export function withMissingColumns(batch: Batch, lacking: Schema): Batch {
  const columns = batch.columns.map((column, at) =>
    lacking.includes(batch.schema[at]) ? Column.ofMissing(column.type, batch.length) : column,
  );
  return reshape(batch, { columns });
}

/** A table's rows have all of its columns, although JSON may leave out nulls and a file may be older than a column. */
export function asTableRows(batch: Batch): Batch {
  return reshape(batch, { columns: batch.columns.map((column) => column.withNoneMissing()) });
}
