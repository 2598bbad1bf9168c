import { recordText } from '../schema/outline.ts';
import type { Schema } from '../schema/types.ts';
import { type Batch, columnOf, takeRows } from './batch.ts';
import { rejectRow, type ScanRequest, unknownColumn } from './source.ts';
import { toRows } from './to-rows.ts';

/** A row for its dead letter: its file's own text, or JSON. */
export function recordOf(batch: Batch, row: number): string {
  return batch.recordOf?.(row) ?? recordText(toRows(takeRows(batch, [row]), false)[0]);
}

/**
 * Rejects the rows that have a value in one of the `unknown` columns, and gives the others. It is for a step whose
 * consumer's schema is closed, but which had to let its own source give any column.
 */
export function rejectUnknownColumns(batch: Batch, unknown: Schema, request: ScanRequest): Batch {
  if (unknown.length === 0) return batch;
  const columns = unknown.map(({ name }) => columnOf(batch, name));
  const others: number[] = [];
  for (let row = 0; row < batch.length; row++) {
    let at = 0;
    while (at < columns.length && columns[at].nulls[row] === 1) at++;
    if (at === columns.length) {
      others.push(row);
      continue;
    }
    const problem = unknownColumn(request, unknown[at].name, unknown[at].type);
    rejectRow(request, { ...problem, position: batch.positionOf(row), record: recordOf(batch, row) });
  }
  return takeRows(batch, others);
}
