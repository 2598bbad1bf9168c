import { ByteBuffer } from '../core/byte-buffer.ts';
import { exactCast } from '../schema/cast.ts';
import { checkColumnCount } from '../schema/column-names.ts';
import { type Datum, isRecord, type Row } from '../schema/datum.ts';
import { FieldInferrer, TypeInferrer } from '../schema/infer.ts';
import { meaningOf } from '../schema/instances.ts';
import { canGainFields, withFieldsOf } from '../schema/merge.ts';
import { typeOfMisfit, typeOfValue, typeToHold } from '../schema/misfit.ts';
import { entriesOf } from '../schema/nested-values.ts';
import { quoteValue, recordText } from '../schema/outline.ts';
import type { DataType, Field, Schema } from '../schema/types.ts';
import { DOUBLE, isNested, STRING, sameType } from '../schema/types.ts';
import { fromDeclaredValue, fromInferredValue } from '../schema/value.ts';
import { BATCH_BYTES, type Batch, batchCapacity, capacityForSlots, itemBytesOf } from './batch.ts';
import { Column, slotsOf } from './column.ts';
import { typeMismatch, unknownColumn } from './problems.ts';
import type { RowSample, SampledField } from './row-sample.ts';
import { isPlain, trySet } from './set-value.ts';
import type { Problem, Rejection, ScanRequest } from './source.ts';
import { rejectRow } from './source.ts';

/** A placeholder for input that could not be made into a row, so that it reaches the dead letters in order. */
export class UnusableRow {
  readonly [Symbol.toStringTag] = 'UnusableRow';
  readonly reason: string;
  readonly record: unknown;
  readonly facts: Partial<Pick<Problem, 'code' | 'column'>>;

  constructor(reason: string, record: unknown, facts: UnusableRow['facts'] = {}) {
    this.facts = facts;
    this.reason = reason;
    this.record = record;
  }
}

/** Gives a rejection the position and record that its row had before it became an object. */
export type Trace = (rejection: Rejection) => Rejection;

/**
 * Returned in place of a real problem for a row with a new column or field that must wait for the next batch. Either
 * its type needs a new sample, or this batch has too many rows to become so wide.
 */
const MUST_WAIT: Problem = { code: 'SCHEMA_MISMATCH', reason: '' };

/** Copies row objects into a batch. Nothing of a row is kept, so its source may reuse it. */
export class RowLoader {
  /** The row that ended the batch by having a new column or field. Add it again after `clear`, with `sample` set. */
  waiting: { readonly row: unknown; readonly number: number } | undefined;
  /** Set while a sample's own rows are being added. The sample then gives the types of new columns and fields. */
  sample: RowSample | undefined;
  readonly #request: ScanRequest;
  readonly #trace: Trace;
  /** The most rows in a batch. It falls as columns and fields are added. */
  #capacity: number;
  /** The slots that one row takes in all columns. */
  #slots = 0;
  readonly #rowNumbers: Float64Array;
  readonly #heap = new ByteBuffer();
  readonly #fields: SampledField[] = [];
  readonly #declared: Schema;
  readonly #columns: Column[] = [];
  #nestedColumns: Column[] = [];
  readonly #indexes = new Map<string, number>();
  /** Columns with a long that a double would round. */
  readonly #hasUnsafeLong = new Set<string>();
  #schema: Schema | undefined;
  #length = 0;
  /** Rows added or rejected. Rejected rows count too, because the consumer keeps them until the batch ends. */
  #rowsSeen = 0;
  #rejectedBytes = 0;

  constructor(
    fields: readonly SampledField[],
    request: ScanRequest,
    trace: Trace = (rejection) => rejection,
  ) {
    this.#request = request;
    this.#trace = trace;
    this.#capacity = batchCapacity(fields);
    this.#rowNumbers = new Float64Array(this.#capacity);
    this.#declared = fields.filter(({ typeOrigin }) => typeOrigin === 'declared');
    for (const field of fields) this.#define(field);
  }

  get schema(): Schema {
    this.#schema ??= this.#fields.map(({ name, type, typeOrigin }) =>
      typeOrigin === 'unknown' ? { name, type, isAllNull: true } : { name, type },
    );
    return this.#schema;
  }

  /** Whether rows were added or rejected since the last `clear`. */
  get hasRows(): boolean {
    return this.#rowsSeen > 0;
  }

  /** Adds or rejects a row, and returns whether the batch has room for another. */
  add(row: unknown, number: number): boolean {
    const problem = isPlain(row) ? this.#load(row) : this.#loadOther(row);
    if (problem) {
      for (const column of this.#columns) column.setMissing(this.#length);
      if (problem === MUST_WAIT) {
        this.waiting = { row, number };
        return false;
      }
      const record = recordText(row instanceof UnusableRow ? row.record : row);
      this.#rejectedBytes += record.length;
      rejectRow(this.#request, this.#trace({ ...problem, position: { unit: 'row', number }, record }));
    } else {
      this.#rowNumbers[this.#length++] = number;
    }
    const size = this.#heap.length + itemBytesOf(this.#nestedColumns) + this.#rejectedBytes;
    return ++this.#rowsSeen < this.#capacity && size < BATCH_BYTES;
  }

  batch(): Batch {
    return {
      schema: this.schema,
      columns: this.#columns,
      length: this.#length,
      positionOf: (row) => ({ unit: 'row', number: this.#rowNumbers[row] }),
    };
  }

  clear(): void {
    for (const { nulls, missing } of this.#columns) {
      nulls.fill(1, 0, this.#length);
      missing?.fill(1, 0, this.#length);
    }
    for (const column of this.#nestedColumns) column.clearItems();
    this.#heap.length = 0;
    this.#length = 0;
    this.#rowsSeen = 0;
    this.#rejectedBytes = 0;
    this.waiting = undefined;
  }

  /** Loads a value that is not a plain object. A class instance may have getters that are not among its keys. */
  #loadOther(row: unknown): Problem | undefined {
    const data = meaningOf(row, this.#declared);
    const entries = isRecord(data) ? entriesOf(data, this.#fields) : undefined;
    return entries ? this.#load(Object.fromEntries(entries)) : notARow(row);
  }

  #load(row: Row): Problem | undefined {
    const fields = this.#fields;
    let index = -1;
    for (const name in row) {
      // Rows nearly always have their keys in the schema's order, which saves the look-up.
      index++;
      if (index >= fields.length || fields[index].name !== name) index = this.#indexes.get(name) ?? -1;

      const value = row[name];
      if (value === undefined) continue;
      if (index >= 0) this.#columns[index].setPresent(this.#length);
      if (value === null) {
        if (index < 0 && this.#addNullColumn(name) === MUST_WAIT) return MUST_WAIT;
        continue;
      }
      if (
        index >= 0 &&
        fields[index].typeOrigin !== 'unknown' &&
        trySet(this.#columns[index], this.#length, value, fields[index].typeOrigin === 'declared')
      ) {
        continue;
      }
      const problem = index < 0 ? this.#addColumn(name, value) : this.#set(index, value);
      if (problem) return problem;
    }
    return undefined;
  }

  #set(index: number, value: unknown): Problem | undefined {
    const field = this.#fields[index];
    if (field.typeOrigin === 'unknown') return this.#setFirstValue(field, value);

    const convert = field.typeOrigin === 'inferred' ? fromInferredValue : fromDeclaredValue;
    const datum = convert(field.type, value);
    if (datum !== undefined) {
      if (typeof datum === 'bigint' && !Number.isSafeInteger(Number(datum)))
        this.#hasUnsafeLong.add(field.name);
      this.#columns[index].set(this.#length, datum);
      return undefined;
    }

    if (typeof value === 'number' && this.#widenToDouble(index)) return this.#set(index, value);
    if (this.#mayGainFields(field, value)) return this.#addFields(index, value);
    const isFirstValue = !this.#columns[index].hasValue(this.#length);
    const better = typeToHold(field, value) ?? (isFirstValue ? typeOfMisfit(field, value) : undefined);
    return typeMismatch(this.#request, field, value, better);
  }

  #mayGainFields(field: SampledField, value: unknown): boolean {
    const { mergeSchema, mayWiden } = this.#request;
    if (!canGainFields(field.type) || (field.typeOrigin === 'declared' && !mergeSchema)) return false;
    const type = withFieldsOfValue(field, value);
    return type !== field.type && mayWiden?.(field, { ...field, type }) === true;
  }

  #addFields(index: number, value: unknown): Problem | undefined {
    if (!this.sample) return MUST_WAIT;
    const field = this.#fields[index];
    const sampled = { ...field, type: withFieldsOf(field.type, this.sample.field(field.name).type) };
    const type = withFieldsOfValue(sampled, value);
    if (!this.#hasRoomFor({ ...field, type })) return MUST_WAIT;

    const earlier = this.#columns[index];
    const withNullFields = exactCast(field.type, type);
    this.#define({ ...field, type });
    for (let row = 0; row < this.#length; row++)
      this.#columns[index].set(row, withNullFields(earlier.get(row)) as Datum);
    return this.#set(index, value);
  }

  #widenToDouble(index: number): boolean {
    const field = this.#fields[index];
    const wider = { ...field, type: DOUBLE };
    const isExact =
      field.typeOrigin === 'inferred' && field.type.kind === 'long' && !this.#hasUnsafeLong.has(field.name);
    if (!isExact || !this.#request.mayWiden?.(field, wider)) return false;

    const longs = this.#columns[index];
    this.#define(wider);
    for (let row = 0; row < this.#length; row++) this.#columns[index].set(row, longs.get(row));
    return true;
  }

  #setFirstValue(field: SampledField, value: unknown): Problem | undefined {
    const typed = this.#newField(field.name, value);
    if (!sameType(field.type, typed.type) && !this.#request.mayWiden?.(field, typed)) {
      return typeMismatch(this.#request, field, value, typed.type);
    }
    return this.sample && this.#hasRoomFor(typed) ? this.#set(this.#define(typed), value) : MUST_WAIT;
  }

  #addColumn(name: string, value: unknown): Problem | undefined {
    const { closed, mayWiden } = this.#request;
    if (closed) return unknownColumn(this.#request, name, STRING);
    const field = this.#newField(name, value);
    if (!mayWiden?.(undefined, field)) return unknownColumn(this.#request, name, field.type);
    checkColumnCount(this.#fields.length + 1, 'The source');
    if (!this.sample || !this.#hasRoomFor(field)) return MUST_WAIT;
    const index = this.#define(field);
    this.#columns[index].setPresent(this.#length);
    return this.#set(index, value);
  }

  /** Adds a column whose first cell is null, unless the consumer does not want it yet. */
  #addNullColumn(name: string): Problem | undefined {
    const { closed, mayWiden } = this.#request;
    if (closed || !mayWiden?.(undefined, { name, type: STRING, isAllNull: true })) return undefined;
    checkColumnCount(this.#fields.length + 1, 'The source');
    const field: SampledField = { name, type: STRING, typeOrigin: 'unknown' };
    if (!this.#hasRoomFor(field)) return MUST_WAIT;
    this.#columns[this.#define(field)].setPresent(this.#length);
    return undefined;
  }

  #newField(name: string, value: unknown): SampledField {
    const sampled = this.sample?.field(name);
    if (sampled && sampled.typeOrigin !== 'unknown') return sampled;

    const inferrer = new TypeInferrer(name);
    inferrer.observe(value);
    // With no sample, the type serves only to ask whether the column may be added.
    if (this.sample) inferrer.checkDates();
    return { name, type: inferrer.type(), typeOrigin: 'inferred' };
  }

  /** Whether the batch would still have room for the current row once this column is defined. */
  #hasRoomFor(field: Field): boolean {
    return this.#length < capacityForSlots(this.#slotsWith(field));
  }

  #slotsWith({ name, type }: Field): number {
    const index = this.#indexes.get(name);
    return this.#slots + slotsOf(type) - (index === undefined ? 0 : slotsOf(this.#fields[index].type));
  }

  /** Adds a column of nulls and returns its index. If it replaces one of the same name, it keeps the `missing` flags. */
  #define(field: SampledField): number {
    this.#slots = this.#slotsWith(field);
    this.#capacity = Math.min(this.#capacity, capacityForSlots(this.#slots));

    const index = this.#indexes.get(field.name) ?? this.#fields.length;
    this.#indexes.set(field.name, index);
    this.#fields[index] = field;
    const column = new Column(field.type, this.#capacity, this.#heap);
    column.missing = this.#columns[index]?.missing ?? column.nulls.slice();
    this.#columns[index] = column;
    if (isNested(field.type)) this.#nestedColumns = this.#columns.filter(({ type }) => isNested(type));
    this.#schema = undefined;
    return index;
  }
}

function withFieldsOfValue({ name, type }: Field, value: unknown): DataType {
  return typeOfValue(new FieldInferrer(name, type), value) ?? type;
}

function notARow(row: unknown): Problem {
  if (row instanceof UnusableRow) return { code: 'INVALID_DATA', ...row.facts, reason: row.reason };
  const reason = `${quoteValue(row)} is not a row object. For tuples, pass createDataFrame(tuples, columnNames).`;
  return { code: 'INVALID_DATA', reason };
}
