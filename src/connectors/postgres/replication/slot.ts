// Manages the replication slot and the publication, which share one name. A slot cannot have a comment, so the comment on
// the publication is what shows that lakesink made both.

import type { Client } from 'pg';
import { sleep } from '../../../core/async.ts';
import { LakesinkError, quote, quoteAll } from '../../../core/error.ts';
import { hasState, identifier, literal, run, SQLSTATE, select, withAdvice } from '../sql.ts';
import type { CatalogTable } from './catalog.ts';
import { formatLsn, parseLsn, type Server } from './server.ts';

export interface Slot {
  /** The position from which it streams. It has none while it is being created. */
  readonly confirmed: bigint | undefined;
  /** Whether the server has removed WAL that it needs. */
  readonly isLost: boolean;
  /** The server process that has it. */
  readonly holder: number | null;
}

export interface Publication {
  readonly hasOurOptions: boolean;
  readonly tables: readonly { readonly oid: number; readonly title: string }[];
}

const COMMENT = 'Made by lakesink replicate, with the replication slot of the same name.';

const OPTIONS = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

/** How long the table's writers may have to wait when it joins the publication. */
const LOCK_TIMEOUT = '500ms';

/** The server frees a slot a moment after its connection closes, so we poll this often, this many milliseconds apart. */
const RELEASE_POLLS = 100;
const RELEASE_PAUSE = 30;

const STATE_SQL = `
  SELECT (
    SELECT to_json(slot) FROM (
      SELECT confirmed_flush_lsn AS confirmed, wal_status = 'lost' AS "isLost", active_pid AS holder,
        plugin = 'pgoutput' AND database = current_database() AS "mayBeOurs"
      FROM pg_replication_slots WHERE slot_name = $1
    ) AS slot
  ) AS slot, (
    SELECT to_json(publication) FROM (
      SELECT obj_description(p.oid, 'pg_publication') = $2 AS "isOurs",
        pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot AS "hasOurOptions",
        ARRAY(SELECT json_build_object('oid', prrelid::int8, 'title', prrelid::regclass)
          FROM pg_publication_rel WHERE prpubid = p.oid) AS tables
      FROM pg_publication p WHERE pubname = $1
    ) AS publication
  ) AS publication`;

interface StateRow {
  readonly slot: (Omit<Slot, 'confirmed'> & { confirmed: string | null; mayBeOurs: boolean | null }) | null;
  readonly publication: (Publication & { isOurs: boolean | null }) | null;
}

/** Throws if something else has made a slot or a publication of this name. */
export async function readReplication(
  client: Client,
  name: string,
): Promise<{ slot?: Slot; publication?: Publication }> {
  const [{ slot, publication }] = await select<StateRow>(client, STATE_SQL, [name, COMMENT]);
  if (publication && !publication.isOurs)
    throw notOurs('publication', name, `DROP PUBLICATION ${identifier(name)}`);
  if (slot && !(publication && slot.mayBeOurs))
    throw notOurs('replication slot', name, `SELECT pg_drop_replication_slot(${literal(name)})`);

  return {
    slot: slot
      ? { ...slot, confirmed: slot.confirmed === null ? undefined : parseLsn(slot.confirmed) }
      : undefined,
    publication: publication ?? undefined,
  };
}

function notOurs(what: string, name: string, drop: string): LakesinkError {
  return new LakesinkError(
    'ALREADY_EXISTS',
    `The server has a ${what} ${quote(name)} that lakesink did not make for this database, so it is left alone. ` +
      `Choose another name. If nothing uses it, run: ${drop};`,
    { option: 'name' },
  );
}

/** Call it before `createSlot`. The stream looks the publication up as it was at each change, and fails if there was none. */
export async function createPublication(
  client: Client,
  name: string,
  tables: readonly CatalogTable[],
  { mayPublish, database, role }: Server,
): Promise<void> {
  if (!mayPublish) {
    const grant = `GRANT CREATE ON DATABASE ${identifier(database)} TO ${identifier(role)};`;
    throw new LakesinkError(
      'ACCESS_DENIED',
      `Role ${identifier(role)} may not create a publication. Run: ${grant}`,
    );
  }
  await run(
    client,
    `CREATE PUBLICATION ${identifier(name)} FOR TABLE ${onlyEach(tables)} WITH (${OPTIONS});
    COMMENT ON PUBLICATION ${identifier(name)} IS ${literal(COMMENT)}`,
  );
}

/** Makes the publication hold all of these tables, and no other. Says whether it had to change, and names the others that it dropped. */
export async function publishExactly(
  client: Client,
  name: string,
  tables: readonly CatalogTable[],
): Promise<{ hasChanged: boolean; dropped: string[] }> {
  const { publication } = await readReplication(client, name);
  const kept = new Set(tables.filter(({ membership }) => membership !== null).map(({ oid }) => oid));
  const leaving = publication?.tables.filter(({ oid }) => !kept.has(oid)) ?? [];
  const joining = tables.filter(({ oid }) => !kept.has(oid));

  if (!publication?.hasOurOptions)
    await run(client, `ALTER PUBLICATION ${identifier(name)} SET (${OPTIONS})`);
  await unpublish(client, name, leaving);
  for (const table of joining) await publish(client, name, table);
  return {
    hasChanged: !publication?.hasOurOptions || leaving.length + joining.length > 0,
    dropped: leaving.filter((left) => !tables.some(({ oid }) => oid === left.oid)).map(({ title }) => title),
  };
}

/**
 * Before the minor releases of May 2025, a stream could miss a table's changes if a transaction was writing it when it
 * joined. The lock waits for those. Later writers queue behind it, so it soon gives up, and is tried again.
 */
async function publish(client: Client, name: string, table: CatalogTable): Promise<void> {
  const statements = [
    `SET LOCAL lock_timeout = '${LOCK_TIMEOUT}'`,
    `LOCK ${table.kind === 'p' ? '' : 'ONLY'} ${table.title} IN SHARE MODE`,
    `ALTER PUBLICATION ${identifier(name)} ADD TABLE ${onlyEach([table])}`,
  ];
  await run(client, statements.join(';')).catch((error) => {
    if (!hasState(error, SQLSTATE.lockNotAvailable)) throw error;
    throw withAdvice(error, `${table.title} can join the publication once no transaction is writing it.`);
  });
}

export async function unpublish(
  client: Client,
  name: string,
  tables: readonly { title: string }[],
): Promise<void> {
  if (tables.length > 0)
    await run(client, `ALTER PUBLICATION ${identifier(name)} DROP TABLE ${onlyEach(tables)}`);
}

/** Without `ONLY`, the tables that inherit from one would be published too, and have their updates blocked if they lack a key. */
function onlyEach(tables: readonly { title: string }[]): string {
  return tables.map(({ title }) => `ONLY ${title}`).join(', ');
}

export async function createSlot(replication: Client, name: string): Promise<void> {
  await runCreateSlot(replication, `${identifier(name)} LOGICAL pgoutput NOEXPORT_SNAPSHOT`);
}

/**
 * A snapshot that sees exactly the transactions before its position. Another connection can take it up until this one
 * closes, which also drops the temporary slot that made it.
 */
export async function exportSnapshot(replication: Client): Promise<{ snapshot: string; position: bigint }> {
  const name = `lakesink_copy_${crypto.randomUUID().replaceAll('-', '')}`;
  const created = await runCreateSlot(replication, `${name} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT`);
  return { snapshot: created.snapshot_name, position: parseLsn(created.consistent_point) };
}

/** It waits for the transactions that are writing when it begins. */
async function runCreateSlot(replication: Client, options: string): Promise<Record<string, string>> {
  try {
    return (await run(replication, `CREATE_REPLICATION_SLOT ${options}`))[0];
  } catch (error) {
    if (!hasState(error, SQLSTATE.tooManySlots)) throw error;
    throw withAdvice(
      error,
      'Raise max_replication_slots and restart the server. replicate needs two while it copies.',
    );
  }
}

/** The slot once no connection has it, or as it is after a few seconds. */
async function releasedSlot(client: Client, name: string): Promise<Slot | undefined> {
  for (let polls = 1; ; polls++) {
    const { slot } = await readReplication(client, name);
    if (!slot?.holder || polls === RELEASE_POLLS) return slot;
    await sleep(RELEASE_PAUSE);
  }
}

/**
 * Call it when the slot's stream has just closed. The server frees WAL only when it reads past a position that is
 * already confirmed, so without this it would keep a run's WAL for two more runs.
 */
export async function advanceSlot(client: Client, name: string, position: bigint): Promise<void> {
  await releasedSlot(client, name);
  await run(client, 'SELECT pg_replication_slot_advance($1, $2)', [name, formatLsn(position)]);
}

/** Drops the slot if there is one. Throws if a connection still has it. */
export async function dropSlot(client: Client, name: string): Promise<void> {
  const slot = await releasedSlot(client, name);
  if (slot?.holder) {
    const message = `The replication slot ${quote(name)} is in use by server process ${slot.holder}. Stop that replicate first.`;
    throw new LakesinkError('CONFLICT', message, { retryable: true });
  }
  if (slot) await run(client, 'SELECT pg_drop_replication_slot($1)', [name]);
}

/** The slot goes first, since only the publication shows whose it is. Says whether there was anything to drop. */
export async function dropSlotAndPublication(client: Client, name: string): Promise<boolean> {
  const { publication } = await readReplication(client, name);
  if (!publication) return false;
  await dropSlot(client, name);
  await run(client, `DROP PUBLICATION ${identifier(name)}`);
  return true;
}

/** The error for a name that is probably mistyped. It names the replications that the database does have. */
export async function noSuchReplication(client: Client, name: string): Promise<LakesinkError> {
  const sql =
    "SELECT pubname FROM pg_publication WHERE obj_description(oid, 'pg_publication') = $1 ORDER BY pubname";
  const names = (await select<{ pubname: string }>(client, sql, [COMMENT])).map(({ pubname }) => pubname);
  const others = names.length > 0 ? `It has ${quoteAll(names)}.` : 'It has no other either.';
  const message = `The database has no replication ${quote(name)}, so nothing was dropped. ${others}`;
  return new LakesinkError('NOT_FOUND', message, { option: 'name' });
}
