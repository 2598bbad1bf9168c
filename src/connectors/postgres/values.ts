// Parses PostgreSQL's text of a value into a column. A query, a copy and a change are all read by this code.

import { parse as parseArray } from 'postgres-array';
import type { Column } from '../../batch/column.ts';
import { readCommon } from '../../formats/text/read-value.ts';
import type { Datum } from '../../schema/datum.ts';
import { fromBareText } from '../../schema/stored.ts';
import { type DataType, innermostType, sameType } from '../../schema/types.ts';

/** The settings under which PostgreSQL prints values as they are read here. None changes what a value is. */
export const OUTPUT_SETTINGS: Readonly<Record<string, string>> = {
  DateStyle: 'ISO',
  IntervalStyle: 'iso_8601',
  extra_float_digits: '3',
  bytea_output: 'hex',
};

/** A column of a table or a result. */
export interface SourceColumn {
  readonly name: string;
  /** The type that the catalog gives. */
  readonly exact: DataType;
  /** The type that its text is read as. */
  readonly type: DataType;
}

/** Sets a row of a column from the text at that place in the column's heap. It gives false if the value does not fit. */
export type ValueReader = (column: Column, row: number, start: number, end: number) => boolean;

const LETTER_T = 't'.charCodeAt(0);

/**
 * Chooses the type that a column's text is parsed as. `wanted` is its declared or stored type. The text is parsed as that
 * if the exact type might not hold the value (`infinity`, `NaN`, an array of more dimensions), or is only `string`.
 * Otherwise it is parsed as the exact type, and the job converts the value as it does for any source.
 */
export function sourceColumn(name: string, exact: DataType, wanted: DataType = exact): SourceColumn {
  const parsesAsWanted =
    exact.kind === 'string' ||
    exact.kind === 'array' ||
    wanted.kind === 'string' ||
    (exact.kind === 'decimal' && wanted.kind === 'double');
  return { name, exact, type: parsesAsWanted && !sameType(exact, wanted) ? wanted : exact };
}

export function valueReader({ exact, type }: SourceColumn): ValueReader {
  if (type.kind === 'string' || (type.kind === 'json' && exact.kind === 'json')) return keepText;
  if (exact.kind === 'boolean') return readBoolean;

  return (column, row, start, end) => {
    const { bytes } = column.heap;
    if (readCommon(column, row, bytes, start, end)) return true;

    const datum = parseValue(exact, type, bytes.toString('utf8', start, end));
    column.set(row, datum ?? null);
    return datum !== undefined;
  };
}

function keepText(column: Column, row: number, start: number, end: number): boolean {
  column.setSlice(row, start, end);
  return true;
}

function readBoolean(column: Column, row: number, start: number): boolean {
  column.setNumber(row, column.heap.bytes[start] === LETTER_T ? 1 : 0);
  return true;
}

/** Gives nothing if the type cannot hold the value. */
function parseValue(exact: DataType, type: DataType, text: string): Datum | undefined {
  if (type.kind === 'string') return text;
  if (exact.kind === 'array') {
    // An array whose first index is not 1 starts with its bounds, which a list would lose.
    return text.startsWith('{') ? parseItems(exact, type, parseArray(text, String)) : undefined;
  }
  if (exact.kind === 'boolean') return type.kind === 'boolean' ? text === 't' : undefined;
  if (exact.kind === 'binary') return type.kind === 'binary' ? Buffer.from(text.slice(2), 'hex') : undefined;
  return fromBareText(type, text);
}

/** The catalog does not fix an array's dimensions, so `type` says how many the value must have. */
function parseItems(exact: DataType, type: DataType, item: unknown): Datum | undefined {
  if (item === null) return null;
  if (typeof item === 'string')
    return parseValue(type.kind === 'array' ? elementOf(exact) : innermostType(exact), type, item);
  if (type.kind !== 'array') return undefined;

  const items = (item as unknown[]).map((inner) => parseItems(exact, type.element, inner));
  return items.includes(undefined) ? undefined : (items as Datum[]);
}

/** The element of an array is itself an array if it is a domain over one. */
function elementOf(type: DataType): DataType {
  return type.kind === 'array' ? type.element : type;
}
