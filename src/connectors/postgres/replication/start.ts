// Starts a session. It first makes every check that it can without creating anything. It then creates the slot if there is
// none, takes it, and checks that no table has missed a change.

import type { Client } from 'pg';
import { mapInParallel } from '../../../core/async.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import { resolveName } from './catalog.ts';
import type { Connections } from './connections.ts';
import { digestOf } from './definition.ts';
import type { Replication } from './replication.ts';
import {
  identifyDatabase,
  positionOfNow,
  processIdOf,
  readClock,
  readServer,
  type Server,
} from './server.ts';
import { createPublication, createSlot, dropSlot, readReplication, type Slot } from './slot.ts';
import { type Definitions, SourceTables, tablesOf } from './source.ts';
import { WalStream } from './wal-stream.ts';

/** A session that holds the slot, and whose replicas can go on from where they stand. */
export interface Started {
  readonly sql: Client;
  readonly server: Server;
  /** The digest of what identifies the database. */
  readonly database: bigint;
  readonly source: SourceTables;
  readonly streamClient: Client;
  readonly stream: WalStream;
  readonly confirmed: bigint;
}

const CONCURRENT_LOADS = 8;

export async function start(replication: Replication, connections: Connections): Promise<Started> {
  const { name } = replication;
  const sql = await connections.forSql();
  replication.hasConnected = true;
  const server = await readServer(sql);
  const { slot, publication } = await readReplication(sql, name);
  replication.hasSlot = slot !== undefined && !slot.isLost;

  if (replication.targets.length === 0) {
    const names = await mapInParallel(replication.tables, 1, ({ table }) => resolveName(sql, table));
    replication.setTargets(names);
  }
  const source = new SourceTables(sql, replication, server);
  const definitions = await source.read();
  const streamClient = await connections.forReplication(server.role);
  const database = digestOf(await identifyDatabase(streamClient, server));

  if (!replication.hasSlot) {
    await loadReplicas(replication, database);
    checkNoneNeedsSlot(replication, slot);
    const maker = await processIdOf(streamClient);
    if (slot) await dropSlot(sql, name);
    if (!publication) await createPublication(sql, name, tablesOf(definitions), server);
    replication.slotMaker = maker;
    await createSlot(streamClient, name);
    replication.hasSlot = true;
  }

  // Until now another process may have been writing, so the slot and the lake are read after this.
  const stream = await WalStream.open(streamClient, name, server.senderTimeout);
  const confirmed = (await readReplication(sql, name)).slot?.confirmed ?? 0n;
  await loadReplicas(replication, database);
  checkNothingMissed(await source.read(), confirmed, (await readClock(sql)).position);

  if (replication.isOnce) replication.goal ??= await positionOfNow(sql);
  if (server.keepsAnyWal) {
    replication.warnOnce(
      `max_slot_wal_keep_size is unlimited, so the slot ${quote(name)} can fill the database's disk while nothing ` +
        "replicates. To set a limit, run: ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; and then, as a separate " +
        'command: SELECT pg_reload_conf();',
    );
  }
  return { sql, server, database, source, streamClient, stream, confirmed };
}

async function loadReplicas({ targets }: Replication, database: bigint): Promise<void> {
  await mapInParallel(targets, CONCURRENT_LOADS, async ({ replica, isResyncing }) => {
    const { mayHaveForeignRows } = await replica.load();
    if (isResyncing) return replica.forget();
    if (mayHaveForeignRows)
      throw needsResync(
        `${replica.url} holds rows that this replication did not write, or has lost the history that would show it. Choose another folder, or else`,
      );
    if (replica.stored && replica.stored.database !== database)
      throw needsResync(
        `${replica.url} was copied from another database, or this one has been restored or promoted since. If that is meant,`,
      );
  });
}

function checkNoneNeedsSlot({ targets, name }: Replication, lost: Slot | undefined): void {
  const follower = targets.find(({ replica }) => replica.stored);
  if (!follower) return;
  const cause = lost
    ? 'was invalidated, as happens past max_slot_wal_keep_size or idle_replication_slot_timeout'
    : 'is gone';
  throw needsResync(
    `The replication slot ${quote(name)} ${cause}, so ${follower.replica.url} may have missed changes. To go on,`,
  );
}

/** A table whose definition has changed is about to be copied, so it needs nothing of the stream. */
function checkNothingMissed(definitions: Definitions, confirmed: bigint, endOfWal: bigint): void {
  for (const [{ replica }, definition] of definitions) {
    const { stored, url } = replica;
    if (!stored || !definition.keepsRowsOf(stored)) continue;
    if (stored.position < confirmed) {
      throw needsResync(
        `The replication slot is ahead of ${url}, which may have missed changes. That happens if the slot is made anew, ` +
          'if its name is also used for another folder, or if the folder is put back to an earlier state. To go on,',
      );
    }
    if (stored.position > endOfWal)
      throw needsResync(
        `${url} is ahead of the database, which must have been restored from a backup. If that is meant,`,
      );
  }
}

/** `reason` must end with words that lead into "run once with resync", such as "To go on,". */
function needsResync(reason: string): LakesinkError {
  const message = `${reason} run once with resync, which replaces every table with a new copy.`;
  return new LakesinkError('CONFLICT', message, { suggestions: [{ option: 'resync' }] });
}
