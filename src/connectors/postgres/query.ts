import type { ClientBase, FieldDef, Pool, PoolClient } from 'pg';
import { DataFrame } from '../../api/frame/data-frame.ts';
import type { Batch } from '../../batch/batch.ts';
import {
  type BatchSource,
  type Problem,
  rejectRow,
  type Scan,
  type ScanRequest,
} from '../../batch/source.ts';
import { ignore } from '../../core/async.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { invalidOption, isObject, TEXT } from '../../core/options.ts';
import { typeName } from '../../schema/types.ts';
import { BatchBuilder } from './batch-builder.ts';
import { Cells } from './cells.ts';
import { exactTypes } from './column-types.ts';
import { describeResult, Portal } from './portal.ts';
import { databaseError } from './sql.ts';
import { endOfMessage, SIZE_BYTES } from './streamed-statement.ts';
import { keepsInstantsAsText } from './utc-text.ts';
import { type SourceColumn, sourceColumn } from './values.ts';

/** A `Client` of `pg` that is connected, or a `Pool`. */
export interface Queryable {
  query(text: string): Promise<unknown>;
}

/**
 * The result of a statement, streamed, with the exact types that the database gives. Each use of the frame runs the
 * statement again. A `Client` takes no other statement until the rows have been read; a `Pool` lends one for that time.
 *
 * @example await orders.write(query(client, 'SELECT * FROM orders WHERE shop = $1', [shop]), { mode: 'overwrite' });
 */
export function query<Row = Record<string, unknown>>(
  client: Queryable,
  text: string,
  values: readonly unknown[] = [],
): DataFrame<Row> {
  // A wrong first argument is often a connection string, which may hold a password.
  if (!isObject(client) || !('connection' in client || isPool(client)))
    throw invalidOption("query() takes a Client or a Pool of the package 'pg' first.");
  if (!TEXT.accepts(text) || !Array.isArray(values))
    throw invalidOption('After its client, query() takes the text of a statement, and a list of its values.');

  const ownValues = [...values];
  return new DataFrame({
    open: () => new QuerySource(client as ClientBase | Pool, text, ownValues),
    partitionCount: async () => 1,
    size: async () => 0,
  });
}

function isPool(client: object): client is Pool {
  return 'totalCount' in client;
}

/** It holds a pool's connection only while it describes or reads, so a union of many queries needs just one. */
class QuerySource implements BatchSource {
  readonly #client: ClientBase | Pool;
  readonly #text: string;
  readonly #values: readonly unknown[];
  readonly #portals: Portal[] = [];
  readonly #readers: AsyncGenerator<Batch>[] = [];

  constructor(client: ClientBase | Pool, text: string, values: readonly unknown[]) {
    this.#client = client;
    this.#text = text;
    this.#values = values;
  }

  async scan(request: ScanRequest): Promise<Scan> {
    const { client, release } = await borrow(this.#client);
    try {
      const fields = await describeResult(client, this.#text);
      if (fields.length === 0)
        throw invalidOption('query() needs a statement that gives rows, such as a SELECT.');

      const uses = fields.map((field) => ({ oid: field.dataTypeID, modifier: field.dataTypeModifier }));
      const types = await exactTypes(client, uses);
      const columns = fields.map(({ name }, at) => sourceColumn(name, types[at], request.types?.get(name)));
      const builder = new BatchBuilder(columns);
      const batches = this.#read(fields, columns, builder, request);
      this.#readers.push(batches);
      return { schema: builder.schema, batches };
    } finally {
      release();
    }
  }

  /** It does not wait for the server, which may take long to find its next row. The client's next statement waits instead. */
  async close(): Promise<void> {
    for (const portal of this.#portals) portal.discard();
    for (const reader of this.#readers) reader.return(undefined).catch(ignore);
  }

  async *#read(
    fields: readonly FieldDef[],
    columns: readonly SourceColumn[],
    builder: BatchBuilder,
    request: ScanRequest,
  ): AsyncGenerator<Batch> {
    const cells = new Cells();
    function reject(index: number): void {
      const values = columns.map(({ name }, at) => [name, cells.text(builder.heap, at)]);
      rejectRow(request, {
        ...misfit(columns[index], cells.text(builder.heap, index)),
        position: { unit: 'row', number: builder.offered },
        record: JSON.stringify(Object.fromEntries(values)),
      });
    }

    const zoned = [...columns.keys()].filter((at) => keepsInstantsAsText(fields[at], columns[at]));
    const portal = await this.#openPortal(zoned);
    try {
      for (let page = await portal.nextPage(); page; page = await portal.nextPage()) {
        checkSameColumns(fields, portal.fields);
        for (let at = 0; at < page.length; at = endOfMessage(page, at)) {
          cells.readTuple(builder.heap, builder.hold(page, at + SIZE_BYTES, endOfMessage(page, at)));
          const unfit = builder.add(cells);
          if (unfit !== undefined) reject(unfit);
          if (builder.isFull) yield* builder.flush();
        }
      }
      yield* builder.flush();
    } finally {
      portal.discard();
    }
  }

  async #openPortal(zoned: readonly number[]): Promise<Portal> {
    const { client, release } = await borrow(this.#client);
    try {
      const portal = await Portal.open(client, this.#text, this.#values, zoned);
      portal.ended.then(release);
      this.#portals.push(portal);
      return portal;
    } catch (error) {
      release();
      throw error;
    }
  }
}

async function borrow(given: ClientBase | Pool): Promise<{ client: ClientBase; release(): void }> {
  if (!isPool(given)) return { client: given, release: ignore };

  const client: PoolClient = await given.connect().catch((error) => Promise.reject(databaseError(error)));
  // The statement reports a lost connection. The client emits it too, which with no listener would end the process.
  client.on('error', ignore);
  return {
    client,
    release() {
      client.off('error', ignore);
      client.release();
    },
  };
}

function checkSameColumns(described: readonly FieldDef[], found: readonly FieldDef[]): void {
  const outline = (fields: readonly FieldDef[]): string =>
    JSON.stringify(
      fields.map(({ name, dataTypeID, dataTypeModifier }) => [name, dataTypeID, dataTypeModifier]),
    );
  if (outline(described) === outline(found)) return;
  throw new LakesinkError('CONFLICT', 'The columns of the query changed just before it ran. Run it again.', {
    retryable: true,
  });
}

/** Describes a value that its column's type cannot hold, such as `infinity`. */
function misfit({ name, type }: SourceColumn, text: string | null): Problem {
  return {
    code: 'SCHEMA_MISMATCH',
    reason:
      `${quote(text)} does not fit column ${quote(name)}, which is ${typeName(type)}. ` +
      `To keep the column as text, declare schema: ${quote({ [name]: 'string' })}.`,
    column: name,
    suggestions: [{ option: 'schema', values: ['string'] }],
  };
}
