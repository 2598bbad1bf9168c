import { quote } from '../core/error.ts';
import { typeToHold } from '../schema/misfit.ts';
import { recordText } from '../schema/outline.ts';
import { hasSubMicros } from '../schema/time.ts';
import type { DataType, Field, Schema } from '../schema/types.ts';
import { type Batch, columnOf, conform, takeRows } from './batch.ts';
import type { Column } from './column.ts';
import { nullInRequired, unknownColumn } from './problems.ts';
import { type Problem, rejectRow, type ScanRequest } from './source.ts';
import { toRows } from './to-rows.ts';

const MICROS_TEXT_LENGTH = '2024-03-01T00:00:00.000000'.length;

/** What a table asks of each row. It is plain data, so that any thread can check rows. */
export interface RowChecks {
  /** The columns in the files, and then the partition columns. */
  readonly columns: Schema;
  /** The types of the columns that are read as times only because a partition rule needs one. */
  readonly times: ReadonlyMap<string, DataType>;
  /** The columns that may not be null. A partition column's values may come from another column. */
  readonly required: readonly { name: string; source: string; isPartition: boolean }[];
}

interface Faults {
  /** `better` is a type that would hold the value. */
  onMismatch(row: number, field: Field, value: unknown, better?: DataType): void;
  onNull(row: number, column: string): void;
}

/** Returns the batch with the table's columns, and reports each value that fails a check. */
export function applyChecks(batch: Batch, checks: RowChecks, { onMismatch, onNull }: Faults): Batch {
  const whole = conform(batch, checks.columns, (row, field, value) =>
    onMismatch(row, field, value, typeToHold(field, value)),
  );
  for (const [name, type] of checks.times) {
    rejectSubMicros(columnOf(batch, name), batch.length, { name, type }, onMismatch);
  }
  for (const { name, source, isPartition } of checks.required) {
    rejectNulls(columnOf(whole, source), batch.length, isPartition, (row) => onNull(row, name));
  }
  for (const [index, field] of checks.columns.entries()) {
    rejectLonger(whole.columns[index], batch.length, field, onMismatch);
  }
  return whole;
}

/** Only a declared timestamp may drop digits. */
function rejectSubMicros(texts: Column, length: number, field: Field, reject: Faults['onMismatch']): void {
  if (texts.type.kind !== 'string') return;
  for (let row = 0; row < length; row++) {
    const mayHaveThem = texts.nulls[row] === 0 && texts.end(row) - texts.start(row) > MICROS_TEXT_LENGTH;
    if (mayHaveThem && hasSubMicros(texts.text(row))) reject(row, field, texts.text(row));
  }
}

/** Enforces `maxLength` in code points, as Spark does. A text has no more of them than bytes, so most need no count. */
function rejectLonger(texts: Column, length: number, field: Field, reject: Faults['onMismatch']): void {
  const limit = field.maxLength;
  if (limit === undefined) return;
  for (let row = 0; row < length; row++) {
    if (texts.nulls[row] === 1 || texts.end(row) - texts.start(row) <= limit) continue;
    if (codePointsIn(texts, row) > limit) reject(row, field, texts.text(row));
  }
}

/** In UTF-8, every byte of a code point but its first starts with the bits 10. */
function codePointsIn(texts: Column, row: number): number {
  const { bytes } = texts.heap;
  let count = 0;
  for (let at = texts.start(row); at < texts.end(row); at++) if (bytes[at] >> 6 !== 0b10) count++;
  return count;
}

/** Calls `reject` for each null. In a partition column the empty string counts too, since it is stored as null. */
export function rejectNulls(
  column: Column,
  length: number,
  isPartition: boolean,
  reject: (row: number) => void,
): void {
  const isEmptyNull = isPartition && column.type.kind === 'string';
  for (let row = 0; row < length; row++) {
    if (column.nulls[row] === 1 || (isEmptyNull && column.start(row) === column.end(row))) reject(row);
  }
}

/**
 * Describes a null in one of the batch's `not null` columns. If no row has a value there, dead letters would take
 * them all, so they are not advised.
 */
export function nullInDeclared(request: ScanRequest, batch: Batch): (column: string) => Problem {
  const problems = new Map<string, Problem>();
  return (name) => {
    const problem = problems.get(name) ?? problemOf(request, batch, name);
    problems.set(name, problem);
    return problem;
  };
}

function problemOf(request: ScanRequest, batch: Batch, name: string): Problem {
  const column: Column | undefined = columnOf(batch, name);
  if (column?.hasValue(batch.length)) return nullInRequired(request, name);
  const reason = `column ${quote(name)} has no value, and is declared not null. Give it one, or check the column's name in the source.`;
  return { code: 'SCHEMA_MISMATCH', reason, column: name };
}

/** A row for its dead letter: its file's own text, or JSON. */
export function recordOf(batch: Batch, row: number): string {
  return batch.recordOf?.(row) ?? recordText(toRows(takeRows(batch, [row]), false)[0]);
}

/**
 * Rejects the rows that have a value in one of the `unknown` columns, and gives the others. A step needs this if its
 * consumer allows no new column, but the step could not pass that rule on to its own source.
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
