// Converts the cells that a scanner has found in one record, and writes them as a packed row. The classes here only
// name the words of tables that ../text-rows.ts lays out.

import { SLICE_BYTES, setSlice } from './items';
import { NULL_TAG, ROW_HEADER, writeCell } from './packed-rows';
import { readBoolean, readDate, readDouble, readInteger, readTimestamp, UNUSUAL } from './text-values';

export enum Kind {
  /** A key that the JSON record has not had. */
  Missing,
  Null,
  /** A CSV field, which may be of any type. */
  Field,
  JsonString,
  /** Unquoted JSON, which has not been checked yet. */
  JsonLiteral,
}

@unmanaged
export class Cell {
  kind: Kind;
  start: usize;
  end: usize;

  set(kind: Kind, start: usize, end: usize): void {
    this.kind = kind;
    this.start = start;
    this.end = end;
  }
}

/** In the order of `TYPES` in ../text-rows.ts. */
enum Type {
  OnlyNull,
  String,
  Boolean,
  Byte,
  Short,
  Int,
  Long,
  Float,
  Double,
  Date,
  Timestamp,
  TimestampNtz,
}

@unmanaged
class Column {
  cell: Cell;
  type: Type;
  /** If so, the kernel gives up at a null, and at an empty string, which is null in a partition. */
  isRequired: u32;
  maxBytes: u32;
}

/** A list of columns, and the buffer to which their cells go. */
@unmanaged
class Output {
  firstColumn: usize;
  columnsEnd: usize;
  at: usize;
  limit: usize;
}

@unmanaged
export class RowWriter {
  cells: usize;
  cellCount: u32;
  rows: Output;
  /** The cells that decide a row's file. They are written a second time, without a row header. */
  keys: Output;
  maxRows: u32;
  /** For each row, the address of its end as a u32, and a slice of its key. */
  rowEnds: usize;
  keySlices: usize;
  rowCount: u32;
  lineCount: u32;

  cell(index: u32): Cell {
    return changetype<Cell>(this.cells + index * offsetof<Cell>());
  }

  /** Adds the record that `cells` now hold. Returns false if a value is unusual, or a buffer is full. */
  add(): bool {
    const index = this.rowCount;
    const row = this.rows.at;
    const key = this.keys.at;
    const rowEnd = writeCells(this.rows, row + ROW_HEADER);
    const keyEnd = writeCells(this.keys, key);
    if (rowEnd === 0 || keyEnd === 0 || index === this.maxRows) return false;

    store<u32>(row, u32(rowEnd - row));
    store<u32>(this.rowEnds + 4 * index, u32(rowEnd));
    setSlice(this.keySlices + SLICE_BYTES * index, key, u32(keyEnd - key));
    this.rows.at = rowEnd;
    this.keys.at = keyEnd;
    this.rowCount++;
    this.lineCount++;
    return true;
  }
}

// The functions below return the end of what they have written, or 0 to give up.

function writeCells(output: Output, out: usize): usize {
  const limit = output.limit;
  for (let at = output.firstColumn; at < output.columnsEnd; at += offsetof<Column>()) {
    const column = changetype<Column>(at);
    const cell = column.cell;
    if (out > limit) return 0;

    if (cell.kind <= Kind.Null) {
      if (column.isRequired) return 0;
      store<u8>(out++, NULL_TAG);
    } else {
      out =
        column.type === Type.String
          ? writeString(column, cell, out, limit)
          : writeValue(column.type, cell, out);
      if (out === 0) return 0;
    }
  }
  return out <= limit ? out : 0;
}

function writeString(column: Column, cell: Cell, out: usize, limit: usize): usize {
  const length = u32(cell.end - cell.start);
  if (cell.kind === Kind.JsonLiteral || length < column.isRequired) return 0;
  if (length > column.maxBytes || length > u32(limit - out)) return 0;
  return writeCell(out, cell.start, length);
}

function writeValue(type: Type, cell: Cell, out: usize): usize {
  const start = cell.start;
  const end = cell.end;
  // In JSON a time must have quotes, and a number or a boolean must not.
  if (cell.kind === (type >= Type.Date ? Kind.JsonLiteral : Kind.JsonString)) return 0;

  switch (type) {
    case Type.Boolean:
      return writeFixed(out, readBoolean(start, end, cell.kind === Kind.Field), 1);
    case Type.Byte:
    case Type.Short:
    case Type.Int: {
      const value = readInteger(start, end);
      const bound = i64(1) << (type === Type.Byte ? 7 : type === Type.Short ? 15 : 31);
      return value >= -bound && value < bound ? writeFixed(out, value, 4) : 0;
    }
    case Type.Long:
      return writeFixed(out, readInteger(start, end), 8);
    case Type.Float:
    case Type.Double: {
      const value = readDouble(start, end);
      if (F64.isNaN(value)) return 0;
      if (type === Type.Float) store<f32>(out + 1, f32(value));
      else store<f64>(out + 1, value);
      return writeTag(out, type === Type.Float ? 4 : 8);
    }
    case Type.Date:
      return writeFixed(out, readDate(start, end), 4);
    case Type.Timestamp:
    case Type.TimestampNtz:
      return writeFixed(out, readTimestamp(start, end, type === Type.Timestamp), 8);
    default:
      return 0;
  }
}

function writeFixed(out: usize, value: i64, width: u32): usize {
  if (value === UNUSUAL) return 0;
  store<i64>(out + 1, value);
  return writeTag(out, width);
}

function writeTag(out: usize, width: u32): usize {
  store<u8>(out, width + 1);
  return out + 1 + width;
}
