// Runs a user's statement on the user's connection, through PostgreSQL's extended query protocol. It needs no transaction
// of its own, and leaves the session's settings as they were.

import type { ClientBase, Connection, FieldDef } from 'pg';
import utils from 'pg/lib/utils.js';
import { appendTuple } from './cells.ts';
import { literal, run } from './sql.ts';
import { StreamedStatement } from './streamed-statement.ts';
import { inUtc } from './utc-text.ts';
import { OUTPUT_SETTINGS } from './values.ts';

/** The server waits after this many rows, so a reader that stops early has no more than these to drop. */
const ROWS_PER_FETCH = 20_000;

/** A statement that must end with exactly one `Sync` message. After an error the server ignores all others until that. */
class ExtendedStatement extends StreamedStatement {
  fields: readonly FieldDef[] = [];
  #hasSynced = false;

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    this.fields = fields;
  }

  override handleError(error: unknown): void {
    this.sync();
    super.handleError(error);
  }

  protected parse(text: string): void {
    this.connection?.parse({ name: '', text, types: [] }, true);
  }

  protected sync(): void {
    if (!this.#hasSynced) this.connection?.sync();
    this.#hasSynced = true;
  }
}

class Description extends ExtendedStatement {
  override submit(connection: Connection): void {
    this.connection = connection;
    this.parse(this.text);
    connection.describe({ type: 'S', name: '' }, true);
    this.sync();
  }
}

/** The columns that a statement would give. It does not run the statement. */
export async function describeResult(client: ClientBase, text: string): Promise<readonly FieldDef[]> {
  const description = client.query(new Description(text));
  await description.nextPage();
  return description.fields;
}

/**
 * Streams the rows of the user's statement, each as a message that `Cells.readTuple` reads. That statement runs between
 * two of ours, which set and restore the output settings. No `Sync` comes between them, so all three are in one
 * transaction, even behind a connection pooler.
 */
export class Portal extends ExtendedStatement {
  readonly #values: (string | Buffer | null)[];
  readonly #sessionSettings: Readonly<Record<string, string>>;
  /** The indexes of the columns whose instants are rewritten to UTC. */
  readonly #zoned: readonly number[];
  #step: 'set' | 'rows' | 'restore' = 'set';

  static async open(
    client: ClientBase,
    text: string,
    values: readonly unknown[],
    zoned: readonly number[],
  ): Promise<Portal> {
    const current = Object.keys(OUTPUT_SETTINGS).map((name) => `current_setting('${name}') AS "${name}"`);
    const [sessionSettings] = await run(client, `SELECT ${current.join(', ')}`);
    return client.query(new Portal(text, values, zoned, sessionSettings));
  }

  private constructor(
    text: string,
    values: readonly unknown[],
    zoned: readonly number[],
    sessionSettings: Record<string, string>,
  ) {
    super(text);
    this.#values = values.map((value) => utils.prepareValue(value));
    this.#zoned = zoned;
    this.#sessionSettings = sessionSettings;
  }

  override submit(connection: Connection): void {
    this.connection = connection;
    this.#set(OUTPUT_SETTINGS);
    this.parse(this.text);
    connection.bind({ values: this.#values }, true);
    connection.describe({ type: 'P', name: '' }, true);
    this.#fetch();
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    if (this.#step !== 'rows') return;
    for (const index of this.#zoned) fields[index] &&= inUtc(fields[index]);
    this.addMessage(fields, appendTuple);
  }

  handlePortalSuspended(): void {
    if (this.#step !== 'rows') return;
    if (this.isDiscarding) this.#finish();
    else this.#fetch();
  }

  override handleCommandComplete(): void {
    if (this.#step === 'set') this.#step = 'rows';
    else if (this.#step === 'rows') this.#finish();
  }

  /** A `query_timeout` fails the statement only in the client, so the user's transaction goes on and needs its settings. */
  override handleError(error: unknown): void {
    if (this.#step !== 'restore') this.#finish();
    super.handleError(error);
  }

  #fetch(): void {
    this.connection?.execute({ rows: String(ROWS_PER_FETCH) }, true);
    this.connection?.flush();
  }

  #finish(): void {
    this.#step = 'restore';
    this.#set(this.#sessionSettings);
    this.sync();
  }

  #set(settings: Readonly<Record<string, string>>): void {
    const calls = Object.entries(settings).map(
      ([name, value]) => `set_config('${name}', ${literal(value)}, true)`,
    );
    this.parse(`SELECT ${calls.join(', ')}`);
    this.connection?.bind({}, true);
    this.connection?.execute({}, true);
  }
}
