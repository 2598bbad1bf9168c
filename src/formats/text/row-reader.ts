import { BATCH_BYTES, type Batch, batchCapacity, itemBytesOf, takeColumns } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { onlyIfDeclared, typeMismatch, unknownColumn } from '../../batch/problems.ts';
import type { Problem, ScanRequest } from '../../batch/source.ts';
import { rejectRow } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { asDeclared } from '../../schema/stored.ts';
import type { DataType, Schema } from '../../schema/types.ts';
import { DOUBLE, isNested, STRING, typeName, typesByName } from '../../schema/types.ts';
import type { DecodeRequest } from '../format.ts';
import type { InputOptions, Rereadable } from './chunks.ts';
import { ColumnReader } from './column-reader.ts';
import { Input } from './input.ts';
import { Cell, cellText, type Records } from './records.ts';
import type { ValueOptions } from './value-format.ts';

/** The columns to read from a file, and what becomes of the rest. */
export interface RowRequest {
  readonly schema: Schema;
  readonly request: ScanRequest;
  /** Whether a column that is not in the schema may be ignored. Otherwise a value in it rejects the row. */
  readonly skips?: (name: string) => boolean;
}

/** Why a record was not added: either the record's problem, or a new reader that takes over and starts with this record. */
export type Refusal = Problem | RowReader;

/** Fills one batch at a time with records. A subclass may decide on cells that the fast path does not take. */
export class RowReader<Reader extends ColumnReader = ColumnReader> {
  readonly capacity: number;
  readonly records: Records;
  readonly wanted: RowRequest;
  protected length = 0;
  protected readonly readers: ReadonlyMap<string, Reader>;

  readonly #byCell: (Reader | undefined)[] = [];
  readonly #nestedColumns: readonly Column[];
  readonly #lines: Float64Array;
  readonly #starts: Int32Array;
  readonly #ends: Int32Array;

  constructor(records: Records, wanted: RowRequest, readerAt: (index: number, capacity: number) => Reader) {
    this.records = records;
    this.wanted = wanted;
    this.capacity = batchCapacity(wanted.schema);
    this.#lines = new Float64Array(this.capacity);
    this.#starts = new Int32Array(this.capacity);
    this.#ends = new Int32Array(this.capacity);
    this.readers = new Map(wanted.schema.map(({ name }, index) => [name, readerAt(index, this.capacity)]));
    this.#nestedColumns = Array.from(this.readers.values(), ({ column }) => column).filter(({ type }) =>
      isNested(type),
    );
    const inEveryRecord = new Set(records.hasAllNames ? records.names : []);
    for (const [name, { column }] of this.readers) {
      if (!inEveryRecord.has(name)) column.missing ??= new Uint8Array(this.capacity).fill(1);
    }
  }

  /** Frees the memory of the last batch's nested values. */
  clearItems(): void {
    for (const column of this.#nestedColumns) column.clearItems();
  }

  /** The bytes that the batch takes besides its rows' slots and the input's window. */
  get extraBytes(): number {
    const { heap, limit } = this.records.input;
    return heap.length - limit + itemBytesOf(this.#nestedColumns);
  }

  /** Returns the rows read so far. The next rows overwrite their memory. */
  takeBatch(): Batch {
    const { length } = this;
    this.length = 0;
    return {
      schema: this.wanted.schema,
      columns: Array.from(this.readers.values(), (reader) => reader.column),
      length,
      positionOf: (row) => this.records.input.positionOf(this.#lines[row]),
      recordOf: (row) => this.records.input.text(this.#starts[row], this.#ends[row]),
    };
  }

  /** Adds the current record to the batch, or returns why it cannot. */
  read(): Refusal | undefined {
    const { names, cells, input, line } = this.records;
    const { kinds, starts, ends } = cells;
    const { bytes } = input.heap;
    const readers = this.#byCell;
    const row = this.length;
    while (readers.length < names.length) readers.push(this.readers.get(names[readers.length]));

    for (let index = 0; index < readers.length; index++) {
      const reader = readers[index];
      if (reader?.readFast(row, kinds[index], bytes, starts[index], ends[index])) continue;
      if (reader ? reader.readCached(row, index) : this.wanted.skips?.(names[index])) continue;
      const refusal = reader ? this.readSlow(reader, index) : this.readUnknown(index);
      if (refusal) return refusal;
    }
    if (!this.records.hasAllNames) this.#flagMissing(row);
    this.#starts[row] = this.records.start;
    this.#ends[row] = this.records.end;
    this.#lines[this.length++] = line;
    return undefined;
  }

  #flagMissing(row: number): void {
    for (let index = 0; index < this.#byCell.length; index++) {
      const missing = this.#byCell[index]?.column.missing;
      if (missing) missing[row] = this.records.lacks?.(index) ? 1 : 0;
    }
  }

  protected readSlow(reader: Reader, index: number): Refusal | undefined {
    return reader.read(this.length, index) ? undefined : this.typeMismatch(reader, index);
  }

  /** Decides on a cell of a column that is not in the schema. */
  protected readUnknown(index: number): Refusal | undefined {
    const { names, cells } = this.records;
    return cells.kinds[index] === Cell.Null
      ? undefined
      : unknownColumn(this.wanted.request, names[index], STRING);
  }

  /** The type that a column of cells like this one would have. */
  protected typeOfCell(_reader: Reader, _index: number): DataType {
    return STRING;
  }

  /** Describes a cell that does not fit. `better` is a type that would hold it and the column's other values. */
  protected typeMismatch(reader: Reader, index: number, better?: DataType): Problem {
    const text = cellText(this.records, index);
    if (reader.fitsIfDeclared(text)) return onlyIfDeclared(reader.field, text);

    const field = { ...reader.field, type: asDeclared(reader.field.type) };
    const advice = reader.advice(better === DOUBLE ? better : field.type, text);
    if (!advice) {
      const isFirstValue = !reader.column.hasValue(this.length);
      const type = better ?? (isFirstValue ? this.typeOfCell(reader, index) : undefined);
      return typeMismatch(this.wanted.request, field, text, type);
    }

    const problem = typeMismatch(this.wanted.request, field, text, better);
    const what = `${quote(text)} does not fit column ${quote(field.name)}, which is ${typeName(field.type)}.`;
    const { reason, suggestions = [] } = better ? problem : { reason: what };
    return {
      ...problem,
      column: field.name,
      reason: `${reason} ${advice.reason}`,
      suggestions: [...suggestions, ...(advice.suggestions ?? [])],
    };
  }
}

/** A file's rows. Their text points into the input's window, so a batch ends before each refill. */
export async function* readBatches(
  file: Rereadable,
  options: InputOptions,
  open: (input: Input) => Promise<RowReader>,
): AsyncGenerator<Batch> {
  const input = new Input(file, options);
  try {
    const batcher = new Batcher(await open(input));
    do {
      for (let batch = batcher.next(); batch; batch = batcher.next()) yield batch;
    } while (await input.refill());
  } finally {
    await input.close();
  }
}

/** The wanted columns of a file whose options and schema are known. */
export async function* decodeText(
  file: Rereadable,
  { schema, columns, csv, mayDrop, reject, signal }: DecodeRequest,
  values: ValueOptions,
  open: (input: Input) => Promise<Records>,
): AsyncGenerator<Batch> {
  const skips = (name: string): boolean => mayDrop?.some((field) => field.name === name) ?? true;
  // A struct is parsed whole, even if only some of its fields are wanted.
  const types = typesByName(schema);
  const whole = columns.map((field) =>
    field.type.kind === 'struct' ? { ...field, type: types.get(field.name) ?? field.type } : field,
  );
  const wanted = { schema: whole, request: { reject, closed: true }, skips };
  const batches = readBatches(file, { ...csv, signal }, async (input) => {
    const records = await open(input);
    return new RowReader(records, wanted, (at, size) => new ColumnReader(whole[at], values, records, size));
  });
  for await (const batch of batches) yield takeColumns(batch, columns);
}

/** Makes batches of the records in the input's window. */
export class Batcher<Reader extends RowReader> {
  /** The reader of the next record. */
  reader: Reader;
  /** The current record made a new reader take over, which has still to read it. */
  #hasRecord = false;

  constructor(reader: Reader) {
    this.reader = reader;
  }

  /** The window's next batch. Rejected rows count towards its capacity, since they are held until the batch is consumed. */
  next(): Batch | undefined {
    const rows = this.reader;
    const { records } = rows;
    const { input } = records;
    if (!this.#hasRecord) input.freeScratch();
    rows.clearItems();

    let count = 0;
    while (count < rows.capacity && (this.#hasRecord || records.next())) {
      count++;
      this.#readRecord(records);
      if (this.#hasRecord || rows.extraBytes > BATCH_BYTES) break;
    }
    return count === 0 ? undefined : rows.takeBatch();
  }

  #readRecord(records: Records): void {
    const refusal = records.problem ?? this.reader.read();
    this.#hasRecord = false;
    if (refusal instanceof RowReader) {
      this.reader = refusal as Reader;
      this.#hasRecord = true;
    } else if (refusal) {
      const position = records.input.positionOf(records.line);
      // In a malformed line of CSV, no text is known to belong to any one column.
      const asJson = records.hasAllNames ? () => (records.problem ? '' : cellsAsJson(records)) : undefined;
      rejectRow(this.reader.wanted.request, { ...refusal, position, record: records.text(), asJson });
    }
  }
}

function cellsAsJson(records: Records): string {
  const textOf = (index: number): string | null =>
    records.cells.kinds[index] === Cell.Null ? null : cellText(records, index);
  return JSON.stringify(Object.fromEntries(records.names.map((name, index) => [name, textOf(index)])));
}
