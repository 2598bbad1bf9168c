import pg from 'pg';
import { ignore } from '../../../core/async.ts';
import { invalidOption } from '../../../core/options.ts';
import { databaseError, hasState, identifier, literal, run, SQLSTATE, withAdvice } from '../sql.ts';
import { OUTPUT_SETTINGS } from '../values.ts';
import type { ReplicationOptions } from './options.ts';

const SETTINGS: Readonly<Record<string, string>> = {
  ...OUTPUT_SETTINGS,
  client_encoding: 'UTF8',
  TimeZone: 'UTC',
  // With this, a policy that would hide rows from a copy is an error.
  row_security: 'off',
  // Our few commits need not wait for a standby. A table whose entry in the publication is lost is copied again.
  synchronous_commit: 'local',
  // Compiling the query of the catalog would take far longer than running it.
  jit: 'off',
  // A copy takes as long as the lake needs, and the other connections wait for it.
  statement_timeout: '0',
  lock_timeout: '0',
  transaction_timeout: '0',
  idle_in_transaction_session_timeout: '0',
  idle_session_timeout: '0',
};

const SETTING_ROWS = Object.entries(SETTINGS).map(([name, value]) => `(${literal(name)}, ${literal(value)})`);

/** Applies `SETTINGS`, except those that the server is too old to have. */
const APPLY_SETTINGS = `
  SELECT set_config(name, value, false) FROM (VALUES ${SETTING_ROWS}) AS wanted (name, value)
  WHERE current_setting(name, true) IS NOT NULL`;

const CONNECT_TIMEOUT = 30_000;

/** A client of `pg` has this property, which its types leave out. */
type ConfiguredClient = pg.Client & { connectionParameters: pg.ClientConfig };

/** The connections of one session. A session is cancelled by closing them, which fails whatever waits for the server. */
export class Connections {
  readonly #config: pg.ClientConfig;
  readonly #open = new Set<pg.Client>();
  #isClosed = false;

  constructor(connection: ReplicationOptions['connection']) {
    this.#config = {
      fallback_application_name: 'lakesink',
      connectionTimeoutMillis: CONNECT_TIMEOUT,
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      ...(typeof connection === 'string' ? { connectionString: connection } : connection),
    };
  }

  forSql(): Promise<pg.Client> {
    return this.#connect(this.#config);
  }

  /** Such a connection takes the commands of replication, and SQL that has no parameters. */
  async forReplication(role: string): Promise<pg.Client> {
    try {
      return await this.#connect({ ...this.#config, replication: 'database' } as pg.ClientConfig);
    } catch (error) {
      if (hasState(error, SQLSTATE.tooManyConnections))
        throw withAdvice(
          error,
          'Raise max_wal_senders and restart the server. replicate needs two while it copies.',
        );
      if (!hasState(error, SQLSTATE.insufficientPrivilege)) throw error;
      const name = identifier(role);
      throw withAdvice(
        error,
        `Run: ALTER ROLE ${name} REPLICATION; or on Amazon RDS: GRANT rds_replication TO ${name};`,
      );
    }
  }

  /** `client.end()` would wait for a server that does not answer, and leave a `connect` that is under way unsettled. */
  close(client: pg.Client): void {
    if (!this.#open.delete(client)) return;
    client.connection.end();
    client.connection.stream.destroy();
  }

  closeAll(): void {
    this.#isClosed = true;
    for (const client of this.#open) this.close(client);
  }

  async #connect(config: pg.ClientConfig): Promise<pg.Client> {
    if (this.#isClosed) throw databaseError(new Error('The connection was closed'));
    // A lost connection fails its statement, or the next one.
    const client = newClient(config).on('error', ignore);
    // A copy and the stream last as long as they need. `pg` may have taken this timeout from the URL or from its defaults.
    (client as ConfiguredClient).connectionParameters.query_timeout = 0;
    this.#open.add(client);
    await client.connect().catch((error) => Promise.reject(databaseError(error)));
    await run(client, APPLY_SETTINGS);
    return client;
  }
}

function newClient(config: pg.ClientConfig): pg.Client {
  try {
    return new pg.Client(config);
  } catch (error) {
    // Some releases put the whole URL in the error, so only its code is passed on.
    const { code = 'an invalid option' } = error as NodeJS.ErrnoException;
    const message = `The package pg cannot use the option connection (${code}). Check the URL, and any certificate file that it names.`;
    throw invalidOption(message, { option: 'connection' });
  }
}
