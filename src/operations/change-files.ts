// The form of a change file: the columns of a data file, and then what happened to each row.

import { type Batch, reshape } from '../batch/batch.ts';
import { Column } from '../batch/column.ts';
import { CHANGE_TYPE, type ChangeType } from '../scan/changes/change-scan.ts';
import type { TableMetadata } from '../table/metadata/metadata.ts';

export function metadataOfChangeFiles(metadata: TableMetadata): TableMetadata {
  return { ...metadata, columns: [...metadata.columns, CHANGE_TYPE] };
}

/** The batch has the columns of a data file. */
export function withChangeTypes(batch: Batch, typeOf: (row: number) => ChangeType): Batch {
  const types = new Column(CHANGE_TYPE.type, batch.length);
  for (let row = 0; row < batch.length; row++) types.set(row, typeOf(row));
  return reshape(batch, { schema: [...batch.schema, CHANGE_TYPE], columns: [...batch.columns, types] });
}
