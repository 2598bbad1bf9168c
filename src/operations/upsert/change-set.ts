import { setImmediate } from 'node:timers/promises';
import { type Batch, columnOf, conform, reshape, takeRows } from '../../batch/batch.ts';
import { rejectNulls, rejectUnknownColumns } from '../../batch/check-rows.ts';
import { Column, SLOT_BYTES } from '../../batch/column.ts';
import { changesOf } from '../../batch/origins.ts';
import {
  type BatchSource,
  type Problem,
  rowError,
  type Scan,
  type ScanRequest,
  type TableRead,
} from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import type { RowSet } from '../../files/row-set.ts';
import { compileWhere } from '../../filter/where.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import { quoteValue } from '../../schema/outline.ts';
import { type Field, type Schema, STRING, TIMESTAMP } from '../../schema/types.ts';
import { toValue } from '../../schema/value.ts';
import { WriteConflict } from '../../table/errors.ts';
import type { ColumnRules, Evolution } from '../../table/metadata/evolve.ts';
import { columnRules, evolveMetadata } from '../../table/metadata/evolve.ts';
import {
  allColumns,
  layoutColumns,
  routingColumns,
  type TableMetadata,
} from '../../table/metadata/metadata.ts';
import { DELETION, NO_OUTPUT, TOO_LARGE } from '../../writer/encoding-queue.ts';
import type { Destination } from '../../writer/file-set.ts';
import type { RowMarks } from '../../writer/row-marks.ts';
import { type RoutedBatch, SpilledBatches } from '../../writer/spilled-batches.ts';
import { type RowHolder, requiredColumns } from '../../writer/task.ts';
import type { PlacedBatch } from '../edit/searched-files.ts';
import type { Limits, UpsertRequest, WriteRequest } from '../request.ts';
import { ControlColumns, deletionsIn } from './delete-when.ts';
import {
  ColumnTest,
  checkComparable,
  derivedColumn,
  nullInCompared,
  textInLatestBy,
} from './option-columns.ts';

type Reject = (row: number, problem: Problem) => void;

/**
 * An upsert's source, checked and spilled. A `Task` uses it twice: it reads its batches from it, with the deletions
 * flagged, and hands back the rows that passed every check, to be held here. So a bad row never displaces a stored one.
 */
export class ChangeSet implements BatchSource, RowHolder {
  readonly options: UpsertRequest;
  readonly limits: Limits;
  readonly signal: AbortSignal | undefined;
  /** The key's columns, and `latestBy`. */
  readonly compared: readonly string[];
  readonly deleteWhen: readonly ColumnTest[];
  /** Whether it matters that a cell is missing and not null, because it keeps a value or must not erase one. */
  readonly mindsMissing: boolean;
  /** The columns that a row must have a value in. */
  readonly required: readonly string[];
  /** The tables that the source reads. */
  tables: readonly TableRead[] = [];
  /** What each number in the spilled outputs stands for. */
  readonly destinations: Destination[] = [];
  /** How many rows have been spilled, deletions included. */
  rows = 0;
  /** The size of the values that the join holds for those rows. */
  joinedBytes = 0;
  /** Marks the deletions in the batch that the task is reading. The task fills in the outputs of the other rows. */
  outputs = new Int32Array();
  readonly #source: BatchSource;
  readonly #batches: SpilledBatches;
  #batchCount = 0;
  /** The columns that every row so far has, deletions aside. */
  #complete: Set<string> | undefined;
  readonly #evolution: Evolution;
  readonly #rules: ColumnRules;
  readonly #layout: TableMetadata;
  readonly #within: readonly ColumnTest[];
  readonly #controls: ControlColumns;
  #latestMetadata: TableMetadata | undefined;
  #sourceSchema: Schema = [];

  constructor(
    source: BatchSource,
    evolution: Evolution,
    options: UpsertRequest,
    { limits, job }: WriteRequest,
  ) {
    const { key, latestBy, deleteWhen, within = {} } = options;
    this.#evolution = evolution;
    this.options = options;
    this.limits = limits;
    this.signal = job.signal;
    this.compared = [...new Set([...key, ...latestBy])];
    this.mindsMissing = options.missingColumns !== 'null' && options.existingRows !== 'skip';
    this.deleteWhen = ColumnTest.allOf(deleteWhen, 'deleteWhen');
    const { maxMemory, sharesMemory } = limits;
    this.#batches = new SpilledBatches({ maxMemory: maxMemory / 8, sharesMemory });
    this.#source = source;
    this.#rules = columnRules(evolution);
    this.#layout = evolveMetadata(evolution);
    const tested = this.deleteWhen.map(({ name }) => name);
    this.required = requiredColumns(this.#layout, this.#rules).map(({ source }) => source);
    this.#within = ColumnTest.allOf(within, 'within');

    const { types, stored, closed } = this.#rules;
    const used = [...types.keys(), ...this.compared, ...Object.keys(within), ...layoutColumns(this.#layout)];
    const onlyTested = tested.filter((name) => !used.includes(name));
    this.#controls = new ControlColumns(onlyTested, !closed);
    if (stored.length > 0) this.#checkOptions(stored, closed);
    const [text] = this.#undeclaredTextIn(stored);
    if (text) throw textInLatestBy(text.name, true);
  }

  /**
   * A job that keeps no row leaves a new table's columns open, unless it declares all that its source and `deleteWhen`
   * name. A table of only the declared ones would refuse or drop the others in later jobs.
   */
  get evolution(): Evolution {
    const { stored, types } = this.#rules;
    const declaresAll = this.#controls.isEmpty && this.#sourceSchema.every(({ name }) => types.has(name));
    if (this.#hasRowToWrite || stored.length > 0 || declaresAll) return this.#evolution;
    return { ...this.#evolution, spec: { ...this.#evolution.spec, types: new Map() } };
  }

  get #hasRowToWrite(): boolean {
    return this.#complete !== undefined;
  }

  /** The metadata of the rows to write. Deletions alone say nothing about a new table's columns. */
  get metadata(): TableMetadata {
    return (this.#hasRowToWrite && this.#latestMetadata) || evolveMetadata(this.evolution);
  }

  /** The metadata of the spilled batches. */
  get spilledMetadata(): TableMetadata {
    return this.#latestMetadata ?? this.#layout;
  }

  get warnings(): string[] {
    return this.rows > 0 ? this.#controls.warnings() : [];
  }

  async scan(request: ScanRequest): Promise<Scan> {
    await this.abort();
    const routing = routingColumns(this.#layout);
    const scan = await this.#source.scan({
      ...request,
      // A closed source would reject the rows that have a control column.
      closed: request.closed && this.#controls.isEmpty,
      closedExceptFor: request.closed && !this.#controls.isEmpty ? this.#controls.names : undefined,
      // No row is encoded before the source has ended. A new column of nulls matters only to `deleteWhen`.
      mayWiden: (from, to) =>
        from
          ? !routing.includes(from.name)
          : !to.isAllNull || this.deleteWhen.some(({ name }) => name === to.name),
    });
    this.#sourceSchema = scan.schema;
    this.tables = scan.tables ?? [];
    return { ...scan, schema: this.#storedPart(scan.schema), batches: this.#forTask(scan.batches, request) };
  }

  close(): Promise<void> {
    return this.#source.close();
  }

  /** Discards the spilled rows. */
  abort(): Promise<void> {
    this.rows = 0;
    this.joinedBytes = 0;
    this.#batchCount = 0;
    this.destinations.length = 0;
    this.#complete = undefined;
    this.#controls.clear();
    return this.#batches.clear();
  }

  addOutput(destination: Destination): number {
    return this.destinations.push(destination) - 1;
  }

  /** A missing cell may keep its value, or be about to erase one. Only the search can tell whether the row is bad. */
  mayLack(batch: Batch, row: number, name: string): boolean {
    if (this.outputs[row] === DELETION) return true;
    const source = this.#layout.partitions.find((column) => column.name === name)?.rule?.source ?? name;
    const column: Column | undefined = columnOf(batch, source);
    return this.mindsMissing && (!column || column.missing?.[row] === 1);
  }

  async hold(metadata: TableMetadata, given: Batch, outputs: Int32Array, reject: Reject): Promise<void> {
    if (metadata !== this.#latestMetadata) this.#checkOptions(allColumns(metadata), true);
    this.#latestMetadata = metadata;

    const batch = this.#withDerivedColumns(metadata, given);
    this.#checkLatestBy(batch);
    for (const name of this.compared) {
      const isPartition = metadata.partitions.some((column) => column.name === name);
      const problem = nullInCompared(name, this.options.key.includes(name) ? 'key' : 'latestBy');
      rejectNulls(columnOf(batch, name), batch.length, isPartition, (row) => reject(row, problem));
    }
    rejectTooLarge(batch, reject);
    for (const test of this.#within) checkWithin(test, batch, outputs);

    const rows: number[] = [];
    for (let row = 0; row < batch.length; row++) if (outputs[row] !== NO_OUTPUT) rows.push(row);
    const toWrite = rows.filter((row) => outputs[row] !== DELETION);
    if (toWrite.length > 0) this.#noteColumnsOf(batch, toWrite);
    if (rows.length === 0) return;

    this.rows += rows.length;
    this.#batchCount++;
    const joined = this.options.missingRows
      ? batch.columns
      : this.compared.map((name) => columnOf(batch, name));
    for (const column of joined)
      this.joinedBytes += batch.length * SLOT_BYTES + column.byteSize(0, batch.length);
    await this.#batches.add(batch, outputs, rows);
  }

  /** Whether some row that is no deletion lacks this column. */
  isLacking(name: string): boolean {
    return this.#complete?.has(name) === false;
  }

  /** These columns of the spilled batches. An early batch may lack a column, or have it in a narrower type. */
  async *spilledAs(schema: Schema): AsyncIterable<RoutedBatch & PlacedBatch> {
    let place = 0;
    for (const batch of this.#batches.read(schema.map(({ name }) => name))) {
      const conformed = conform(batch, schema, (_row, { name }) => {
        throw new WriteConflict(`While this job ran, another changed the type of column ${quote(name)}.`);
      });
      yield { ...conformed, outputs: batch.outputs, place: place++, indexOf: (row) => row };
      await setImmediate();
      this.signal?.throwIfAborted();
    }
  }

  /** These columns of the spilled rows that are marked. */
  async *marked(marks: RowMarks, schema: Schema): AsyncIterable<Batch> {
    for await (const batch of this.spilledAs(schema)) {
      if (marks.rowsIn(batch.place).count > 0)
        yield takeRows(batch, [...batch.outputs.keys()].filter(marks.testFor(batch.place)));
    }
  }

  /** The marked rows of each spilled batch. */
  setsOf(marks: RowMarks): RowSet[] {
    return Array.from({ length: this.#batchCount }, (_, place) => marks.rowsIn(place));
  }

  #noteColumnsOf({ schema, columns }: Batch, rows: readonly number[]): void {
    const isComplete = ({ missing }: Column): boolean => !missing || rows.every((row) => missing[row] === 0);
    const names = schema.filter((_, index) => isComplete(columns[index])).map(({ name }) => name);
    this.#complete = new Set(names.filter((name) => this.#complete?.has(name) ?? true));
  }

  /** Unless `isComplete`, the source may yet add a column of `latestBy`. */
  #checkOptions(columns: Schema, isComplete: boolean): void {
    const { key, latestBy, within = {} } = this.options;
    for (const name of key) checkComparable(columns, name, 'key');
    for (const name of isComplete ? latestBy : []) checkComparable(columns, name, 'latestBy');
    if (this.#hasRowToWrite || this.#rules.stored.length > 0) compileWhere(within, columns, [], 'within');
  }

  /** A column with no value yet is text only as a placeholder. */
  #checkLatestBy(batch: Batch): void {
    for (const { name } of this.#undeclaredTextIn(batch.schema)) {
      if (columnOf(batch, name).hasValue(batch.length)) throw textInLatestBy(name, false);
    }
  }

  /** The columns of `latestBy` that are text which may not sort in the order meant. The text that a time rule derives always does. */
  #undeclaredTextIn(columns: Schema): Schema {
    const isDerived = (name: string): boolean =>
      this.#layout.partitions.some((column) => column.rule && column.name === name);
    return columns.filter(
      ({ name, type }) =>
        this.options.latestBy.includes(name) &&
        type.kind === 'string' &&
        !this.#evolution.spec.types.has(name) &&
        !isDerived(name),
    );
  }

  #storedPart(schema: Schema): Schema {
    const { closed, types } = this.#rules;
    if (this.#controls.isEmpty) return schema;
    return schema.filter(({ name }) => (closed ? types.has(name) : !this.#controls.has(name)));
  }

  /** The columns that a closed source would have refused, had it not been left open for the control columns. */
  #unknownPart(schema: Schema): Schema {
    const { closed, types } = this.#rules;
    if (!closed || this.#controls.isEmpty) return [];
    return schema.filter(({ name }) => !types.has(name) && !this.#controls.has(name));
  }

  /** Sets `outputs` for each batch, and gives it without the control columns. */
  async *#forTask(batches: AsyncIterable<Batch>, request: ScanRequest): AsyncIterable<Batch> {
    let shape: { readonly source: Schema; readonly kept: Schema; readonly padded: Schema } | undefined;
    for await (const whole of batches) {
      const batch = rejectUnknownColumns(whole, this.#unknownPart(whole.schema), request);
      const isDeletion = deletionsIn('source', batch, this.deleteWhen);
      const changes = this.options.removals ? changesOf(batch) : [];
      this.outputs = new Int32Array(batch.length).map((_, row) =>
        isDeletion(row) || changes[row]?.isRemoval ? DELETION : 0,
      );

      const gainsColumn = this.#controls.observe(batch, this.outputs);
      if (gainsColumn || shape?.source !== batch.schema) {
        const kept = this.#storedPart(batch.schema);
        shape = { source: batch.schema, kept, padded: [...kept, ...this.#layoutColumnsNotIn(kept)] };
      }
      const { kept, padded } = shape;
      const mayLackThem = this.#rules.stored.length > 0 || !this.outputs.includes(0);
      const schema = padded.length > kept.length && mayLackThem ? padded : kept;
      const columns = schema.map(
        ({ name, type }) => columnOf(batch, name) ?? Column.ofMissing(type, batch.length),
      );
      yield reshape(batch, { schema, columns });
    }
  }

  /**
   * The columns that the table's layout uses and the schema lacks. A task needs them, but a deletion may come without
   * them, and so may a row that takes their values from a stored one.
   */
  #layoutColumnsNotIn(schema: Schema): Field[] {
    const isTime = (name: string): boolean =>
      this.#layout.partitions.some(({ rule }) => rule?.source === name);
    return [...new Set(layoutColumns(this.#layout))]
      .filter((name) => !schema.some((field) => field.name === name))
      .map((name) => ({ name, type: this.#rules.types.get(name) ?? (isTime(name) ? TIMESTAMP : STRING) }));
  }

  /** Fills in the columns of time rules, where an option names them. */
  #withDerivedColumns(metadata: TableMetadata, batch: Batch): Batch {
    const named = [...this.compared, ...this.#within.map(({ name }) => name)];
    const columns = batch.schema.map(({ name }, index) => {
      const partition = metadata.partitions.find((column) => column.rule && column.name === name);
      return partition && named.includes(name)
        ? derivedColumn(metadata, partition, batch)
        : batch.columns[index];
    });
    return reshape(batch, { columns });
  }
}

function rejectTooLarge({ columns, length }: Batch, reject: Reject): void {
  const isTooLarge = (start: number, end: number): boolean =>
    columns.reduce((sum, column) => sum + column.byteSize(start, end), 0) > MAX_RECORD_BYTES;
  if (!isTooLarge(0, length)) return;
  for (let row = 0; row < length; row++) if (isTooLarge(row, row + 1)) reject(row, TOO_LARGE);
}

/** A deletion is judged only by the values that it has. */
function checkWithin(test: ColumnTest, batch: Batch, outputs: Int32Array): void {
  const column: Column | undefined = columnOf(batch, test.name);
  for (let row = 0; row < batch.length; row++) {
    const isExempt = outputs[row] === NO_OUTPUT || (outputs[row] === DELETION && column?.nulls[row] !== 0);
    if (isExempt || test.passes(column, row)) continue;

    const reason =
      column && column.missing?.[row] !== 1
        ? `column ${quote(test.name)} has ${quoteValue(toValue(column.type, column.get(row)))}, which is outside within. Leave the row out, or widen within.`
        : `the row has no column ${quote(test.name)}, so it is not known to be inside within. Give the column in every row, or take it out of within.`;
    const problem: Problem = {
      code: 'INVALID_DATA',
      reason,
      column: test.name,
      suggestions: [{ option: 'within' }],
    };
    throw rowError(problem, batch.positionOf(row));
  }
}
