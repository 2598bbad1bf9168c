// The rows of a copy, and those of changes, as batches.

import type { Client } from 'pg';
import type { Batch } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import { BOOLEAN, type Schema, typeName } from '../../../schema/types.ts';
import { BatchBuilder } from '../batch-builder.ts';
import { Cells, NULL } from '../cells.ts';
import { identifier } from '../sql.ts';
import { endOfMessage, SIZE_BYTES, StreamedStatement } from '../streamed-statement.ts';
import type { TableChanges } from './change-buffer.ts';
import type { Definition } from './definition.ts';
import { readChange } from './pgoutput.ts';

/** The last column of a batch of changes. It is true in a row that deletes its key, and otherwise null. */
export const DELETES_KEY = '_lakesink_deletes_key';

export interface ChangeBatch extends Batch {
  /** The rows that got a new key. The row before each deletes its old one. */
  readonly moved: ReadonlySet<number>;
}

export function schemaOfCopy({ columns }: Definition): Schema {
  return columns.map(({ name, type }) => ({ name, type }));
}

export function schemaOfChanges(definition: Definition): Schema {
  return [...schemaOfCopy(definition), { name: DELETES_KEY, type: BOOLEAN }];
}

/** All rows of the table, as the client's transaction sees them. */
export async function* copiedRows(client: Client, definition: Definition): AsyncIterable<Batch> {
  const { table, columns } = definition;
  const names = columns.map(({ name }) => identifier(name));
  // The tables that inherit from a plain one are not published with it. A partitioned one has no rows of its own.
  const from = table.kind === 'p' ? table.title : `ONLY ${table.title}`;
  const copy = client.query(new StreamedStatement(`COPY (SELECT ${names} FROM ${from}) TO STDOUT`));

  const rows = new RowBuilder(definition, [...columns.keys()]);
  const cells = new Cells();
  for (let page = await copy.nextPage(); page; page = await copy.nextPage()) {
    for (let at = 0; at < page.length; at = endOfMessage(page, at)) {
      const start = rows.hold(page, at + SIZE_BYTES, endOfMessage(page, at));
      cells.readLine(rows.heap, start, rows.heap.length);
      rows.addOrThrow(cells);
      if (rows.isFull) yield* rows.flush();
    }
  }
  yield* rows.flush();
}

/** The changes as rows of an upsert. An update that changes a key gives two rows: one deletes the old key. */
export function* changedRows(changes: TableChanges, definition: Definition): Iterable<ChangeBatch> {
  const schema = schemaOfChanges(definition);
  const rows = new RowBuilder(
    definition,
    definition.columns.map(({ cell }) => cell),
  );
  const [before, after] = [new Cells(), new Cells()];
  const deleting: number[] = [];
  const moved = new Set<number>();

  function* flush(): Iterable<ChangeBatch> {
    for (const batch of rows.flush()) {
      const deletes = new Column(BOOLEAN, batch.length);
      for (const row of deleting.splice(0)) deletes.setNumber(row, 1);
      yield { ...batch, schema, columns: [...batch.columns, deletes], moved };
    }
    moved.clear();
  }

  for (const page of changes.pages()) {
    for (let at = 0; at < page.length; at = endOfMessage(page, at)) {
      readChange(rows.heap, rows.hold(page, at + SIZE_BYTES, endOfMessage(page, at)), before, after);
      if (before.count > 0 && (after.count === 0 || !rows.haveSameKey(before, after))) {
        deleting.push(rows.length);
        rows.addKey(before);
        if (after.count > 0) moved.add(rows.length);
      }
      if (after.count > 0) rows.addOrThrow(after);
      if (rows.isFull) yield* flush();
    }
  }
  yield* flush();
}

/** A builder that knows the table's key. */
class RowBuilder extends BatchBuilder {
  readonly #definition: Definition;
  readonly #cellIndexes: readonly number[];
  readonly #keyCells: readonly number[];

  constructor(definition: Definition, cellIndexes: readonly number[]) {
    const { columns, key } = definition;
    super(columns, cellIndexes);
    this.#definition = definition;
    this.#cellIndexes = cellIndexes;
    this.#keyCells = key.map((name) => cellIndexes[columns.findIndex((column) => column.name === name)]);
  }

  addOrThrow(cells: Cells): void {
    const unfit = this.add(cells);
    if (unfit !== undefined) throw this.#misfit(cells, unfit);
  }

  /** Adds a row that has only the key of these cells. */
  addKey(cells: Cells): void {
    for (let cell = 0; cell < cells.count; cell++)
      if (!this.#keyCells.includes(cell)) cells.starts[cell] = NULL;
    this.addOrThrow(cells);
  }

  haveSameKey(a: Cells, b: Cells): boolean {
    const { heap } = this;
    return this.#keyCells.every(
      (cell) => heap.compareSlice(a.starts[cell], a.ends[cell], heap, b.starts[cell], b.ends[cell]) === 0,
    );
  }

  #misfit(cells: Cells, index: number): LakesinkError {
    const { table, key, columns } = this.#definition;
    const { name, type } = columns[index];
    const keyValues = key.map((column, at) => [column, cells.text(this.heap, this.#keyCells[at])]);
    return new LakesinkError(
      'SCHEMA_MISMATCH',
      `In ${table.title}, the row ${quote(Object.fromEntries(keyValues))} has ` +
        `${quote(cells.text(this.heap, this.#cellIndexes[index]))} in column ${quote(name)}, which does not fit ` +
        `${typeName(type)}. To keep the column as text, give the table schema: ${quote({ [name]: 'string' })}. ` +
        'Or correct the value, and run once with resync.',
      { column: name, suggestions: [{ option: 'schema' }, { option: 'resync' }] },
    );
  }
}
