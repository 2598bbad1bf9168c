// What the server is, and where its WAL stands. A position is an LSN, as a number.

import type { Client } from 'pg';
import { LakesinkError } from '../../../core/error.ts';
import { run, select } from '../sql.ts';

export interface Server {
  /** Such as 150004 for 15.4. */
  readonly version: number;
  readonly role: string;
  readonly database: string;
  readonly databaseId: number;
  /** Whether the role may create a publication. */
  readonly mayPublish: boolean;
  /** In milliseconds. The server ends a stream that is silent for this long, unless it is 0. */
  readonly senderTimeout: number;
  /** Whether `max_slot_wal_keep_size` is unlimited. */
  readonly keepsAnyWal: boolean;
}

interface ServerRow extends Server {
  readonly walLevel: string;
  readonly slots: number;
  readonly senders: number;
  readonly isStandby: boolean;
}

const OLDEST_VERSION = 140_000;

const SERVER_SQL = `
  SELECT current_setting('server_version_num')::int AS version,
    current_user AS role,
    datname AS database,
    oid::int8 AS "databaseId",
    has_database_privilege(oid, 'CREATE') AS "mayPublish",
    (SELECT setting::int FROM pg_settings WHERE name = 'wal_sender_timeout') AS "senderTimeout",
    current_setting('max_slot_wal_keep_size', true) = '-1' AS "keepsAnyWal",
    current_setting('wal_level') AS "walLevel",
    current_setting('max_replication_slots')::int AS slots,
    current_setting('max_wal_senders')::int AS senders,
    pg_is_in_recovery() AS "isStandby"
  FROM pg_database WHERE datname = current_database()`;

/** Throws if the server cannot replicate. */
export async function readServer(client: Client): Promise<Server> {
  const [server] = await select<ServerRow>(client, SERVER_SQL);
  const problem = problemOf(server);
  if (problem) throw new LakesinkError('UNSUPPORTED', problem);
  return server;
}

function problemOf({ version, isStandby, walLevel, slots, senders }: ServerRow): string | undefined {
  if (version < OLDEST_VERSION)
    return 'replicate needs PostgreSQL 14 or later. Load an older one with query().';
  if (isStandby) return 'This server is a standby, where no publication can be made. Connect to the primary.';
  if (walLevel !== 'logical') {
    return (
      `replicate needs wal_level logical, and the server has ${walLevel}. Run: ALTER SYSTEM SET wal_level = logical; ` +
      'and restart it. On Amazon RDS, set rds.logical_replication to 1.'
    );
  }
  if (slots >= 2 && senders >= 2) return undefined;
  const setting = slots < 2 ? 'max_replication_slots' : 'max_wal_senders';
  return `replicate needs a ${setting} of 2 or more. Run: ALTER SYSTEM SET ${setting} = 10; and restart the server.`;
}

/** Identifies the database and its history. A restored or promoted server may lack transactions, so its timeline counts too. */
export async function identifyDatabase(replication: Client, { databaseId }: Server): Promise<string> {
  const [{ systemid, timeline }] = await run(replication, 'IDENTIFY_SYSTEM');
  return `${systemid}/${timeline}/${databaseId}`;
}

export async function processIdOf(client: Client): Promise<number> {
  const [{ pid }] = await run(client, 'SELECT pg_backend_pid() AS pid');
  return Number(pid);
}

/**
 * A position after every transaction that has committed. The statement takes a transaction id,
 * so its own commit soon moves the stream past it.
 */
export async function positionOfNow(client: Client): Promise<bigint> {
  const [{ lsn }] = await run(client, 'SELECT pg_current_wal_insert_lsn() AS lsn, pg_current_xact_id()');
  return parseLsn(lsn);
}

/** The end of the WAL, and the server's clock in milliseconds since 1970. */
export async function readClock(client: Client): Promise<{ position: bigint; time: number }> {
  const sql = 'SELECT pg_current_wal_lsn() AS lsn, extract(epoch FROM clock_timestamp()) * 1000 AS time';
  const [{ lsn, time }] = await run(client, sql);
  return { position: parseLsn(lsn), time: Number(time) };
}

export function parseLsn(text: string): bigint {
  const [high, low] = text.split('/').map((digits) => BigInt(`0x${digits}`));
  return (high << 32n) | low;
}

export function formatLsn(position: bigint): string {
  return `${(position >> 32n).toString(16)}/${BigInt.asUintN(32, position).toString(16)}`.toUpperCase();
}
