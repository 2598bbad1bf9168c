import type { Column } from './column.ts';
import type { Schema } from './types.ts';

/** Where a row came from. */
export interface Position {
  readonly unit: 'row' | 'line';
  /** Counts from 1. */
  readonly number: number;
  readonly url?: string;
}

/** Rows as columns. Its maker may reuse the memory as soon as the next batch is asked for. */
export interface Batch {
  /** The same object from batch to batch, unless a column was widened or added. */
  readonly schema: Schema;
  readonly columns: readonly Column[];
  readonly length: number;
  /** Each row's partition of a DataFrame; all 0 if left out. */
  readonly tasks?: Int32Array;
  positionOf(row: number): Position;
}

/** A maker ends a batch once its values take this much, so that wide rows do not add up. */
export const BATCH_BYTES = 1024 * 1024;

/** How many rows to make room for, so that a batch stays in the processor's cache. */
export function batchCapacity(schema: Schema): number {
  return Math.max(16, Math.min(2048, Math.floor(BATCH_BYTES / 8 / schema.length)));
}

/** The batch must have the column. */
export function columnOf({ schema, columns }: Batch, name: string): Column {
  return columns[schema.findIndex((field) => field.name === name)];
}

export function describePosition({ unit, number, url }: Position): string {
  return url === undefined ? `${unit} ${number}` : `${unit} ${number} of ${url}`;
}
