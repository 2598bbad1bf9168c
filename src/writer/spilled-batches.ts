// Batches as plain bytes, in memory or in a spill file, for a job that must read its source more than once.

import type { Batch, Position } from '../batch/batch.ts';
import { Column, childTypesOf, slotKindOf } from '../batch/column.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { DataType, Schema } from '../schema/types.ts';
import type { MemoryLimit } from './memory.ts';
import { SpillLists } from './spill.ts';

/** A cell's null byte is 0 for a value, 1 for a null, and this if the cell is missing. */
const MISSING = 2;

/** A batch, and the number of each row's output. */
export interface RoutedBatch extends Batch {
  readonly outputs: Int32Array;
}

/**
 * A record holds its size, its row count and its schema's number, then the outputs and positions, then each column after its size.
 * A column holds its nulls, its slots, and then its bytes or its children.
 */
export class SpilledBatches {
  readonly #records: SpillLists;
  readonly #schemas: Schema[] = [];
  /** A position in each file that rows came from, and the index of each by its unit, URLs and change. */
  readonly #origins: Position[] = [];
  readonly #originIndexes = new Map<string, number>();
  readonly #record = new ByteBuffer();

  constructor(limit: MemoryLimit) {
    this.#records = new SpillLists(limit);
  }

  /** Adds the rows at these indexes as one batch, to the list with this number. */
  async add(batch: Batch, outputs: Int32Array, rows: readonly number[], list = 0): Promise<void> {
    const { schema, columns } = batch;
    if (this.#schemas.at(-1) !== schema) this.#schemas.push(schema);
    const record = this.#record;
    record.length = 0;
    const header = Int32Array.of(0, rows.length, this.#schemas.length - 1);
    record.append(new Uint8Array(header.buffer));
    record.append(new Uint8Array(Int32Array.from(rows, (row) => outputs[row]).buffer));
    this.#packPositions(batch, rows);
    for (const column of columns) {
      const start = record.skip(4);
      pack(column, rows, record);
      record.view.setInt32(start, record.length - start, true);
    }
    record.view.setInt32(0, record.length, true);

    this.#records.extend(list, record.length).append(record.contents());
    await this.#records.spillIfFull();
  }

  /** In the order of `add`, with only the `wanted` columns if those are given. Each batch may overwrite the last. */
  *read(wanted?: readonly string[], list = 0): Iterable<RoutedBatch> {
    for (const record of this.#recordsOf(list)) yield this.#unpack(new RecordReader(record), wanted);
  }

  /** Like `read`, but each batch has memory of its own, so it can be kept. */
  *readCopies(list: number): Iterable<RoutedBatch> {
    for (const record of this.#recordsOf(list)) yield this.#unpack(new RecordReader(Buffer.from(record)));
  }

  clear(): Promise<void> {
    return this.#records.clear();
  }

  *#recordsOf(list: number): Iterable<Uint8Array> {
    for (const chunk of this.#records.read(list)) {
      for (let at = 0; at < chunk.length; at += chunk.view.getInt32(at, true))
        yield chunk.bytes.subarray(at, at + chunk.view.getInt32(at, true));
    }
  }

  /** Each row gets two numbers: that of its origin, and its own. */
  #packPositions(batch: Batch, rows: readonly number[]): void {
    const packed = new Uint32Array(2 * rows.length);
    let origin = 0;
    for (let index = 0; index < rows.length; index++) {
      const position = batch.positionOf(rows[index]);
      if (!hasSameOrigin(position, this.#origins[origin])) origin = this.#originOf(position);
      packed[2 * index] = origin;
      packed[2 * index + 1] = position.number;
    }
    this.#record.append(new Uint8Array(packed.buffer));
  }

  #originOf(position: Position): number {
    const name = JSON.stringify([position.unit, position.url, position.origin, position.change]);
    const index = this.#originIndexes.get(name) ?? this.#origins.push(position) - 1;
    this.#originIndexes.set(name, index);
    return index;
  }

  #unpack(reader: RecordReader, wanted?: readonly string[]): RoutedBatch {
    const [, length, schemaNumber] = reader.fill(new Int32Array(3));
    const outputs = reader.fill(new Int32Array(length));
    const positions = reader.fill(new Uint32Array(2 * length));
    const isWanted = ({ name }: Schema[number]): boolean => wanted?.includes(name) ?? true;

    const schema = this.#schemas[schemaNumber];
    const columns = schema.flatMap((field) => {
      const end = reader.at + reader.word();
      const column = isWanted(field) ? reader.column(field.type, length) : [];
      reader.at = end;
      return column;
    });
    return {
      schema: wanted ? schema.filter(isWanted) : schema,
      columns,
      length,
      outputs,
      positionOf: (row) => ({ ...this.#origins[positions[2 * row]], number: positions[2 * row + 1] }),
    };
  }
}

function hasSameOrigin({ unit, url, origin, change }: Position, other: Position | undefined): boolean {
  return unit === other?.unit && url === other.url && origin === other.origin && change === other.change;
}

/** A row of -1 is a field of a null struct, whose slot may hold anything. */
function pack(column: Column, rows: readonly number[], out: ByteBuffer): void {
  const { slotKind, nulls, missing, words, heap, children } = column;
  const count = rows.length;
  const nullsAt = out.skip(count);
  const slotsAt = out.skip(8 * count);
  const sizeAt = out.skip(4);

  const childRows: number[] = [];
  for (let index = 0; index < count; index++) {
    const row = rows[index];
    const isNull = row < 0 || nulls[row] === 1;
    let first = isNull ? 0 : words[2 * row];
    let second = isNull ? 0 : words[2 * row + 1];
    if (slotKind === 'bytes') {
      const start = out.length;
      out.appendSlice(heap, first, second);
      first = start;
      second = out.length;
    } else if (slotKind === 'list') {
      const start = childRows.length;
      for (let item = first; item < second; item++) childRows.push(item);
      first = start;
      second = childRows.length;
    } else if (slotKind === 'struct') {
      childRows.push(isNull ? -1 : row);
    }
    out.bytes[nullsAt + index] = row >= 0 && missing?.[row] === 1 ? MISSING : Number(isNull);
    out.view.setInt32(slotsAt + 8 * index, first, true);
    out.view.setInt32(slotsAt + 8 * index + 4, second, true);
  }

  out.view.setInt32(sizeAt, slotKind === 'bytes' ? out.length - sizeAt - 4 : childRows.length, true);
  for (const child of children) pack(child, childRows, out);
}

class RecordReader {
  at = 0;
  /** The whole record is the heap of its columns. */
  readonly #record: ByteBuffer;

  constructor(record: Uint8Array) {
    this.#record = ByteBuffer.over(record);
  }

  word(): number {
    this.at += 4;
    return this.#record.view.getInt32(this.at - 4, true);
  }

  fill<Values extends Int32Array | Uint32Array>(values: Values): Values {
    this.#copyTo(values, this.at);
    this.at += values.byteLength;
    return values;
  }

  column(type: DataType, length: number): Column {
    const start = this.at;
    this.at += 9 * length;
    const size = this.word();
    const slotKind = slotKindOf(type);
    if (slotKind === 'bytes') this.at += size;

    const children = childTypesOf(type).map((child) => this.column(child, size));
    const column = new Column(type, length, this.#record, children);
    this.#copyTo(column.nulls, start);
    for (let row = 0; row < length; row++) if (column.nulls[row] === MISSING) column.setMissing(row);
    this.#copyTo(column.words, start + length);
    if (slotKind === 'list') column.itemCount = size;
    return column;
  }

  #copyTo({ buffer, byteLength }: ArrayBufferView, from: number): void {
    this.#record.bytes.copy(new Uint8Array(buffer), 0, from, from + byteLength);
  }
}
