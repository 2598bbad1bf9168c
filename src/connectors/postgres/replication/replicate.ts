// The calls that users make. `replicate` runs one session after another, for as long as a new one can mend the failure.

import type { Client } from 'pg';
import { bestEffort, sleep } from '../../../core/async.ts';
import { hasCode, LakesinkError, messageOf, quote } from '../../../core/error.ts';
import { checkOptions } from '../../../core/options.ts';
import { hasState, run, SQLSTATE, withAdvice } from '../sql.ts';
import { Connections } from './connections.ts';
import {
  REPLICATION_RULES,
  type ReplicatedTable,
  type ReplicateOptions,
  type ReplicationOptions,
} from './options.ts';
import { Replication } from './replication.ts';
import { Session } from './session.ts';
import { dropSlotAndPublication, noSuchReplication } from './slot.ts';
import { start } from './start.ts';

/**
 * The pauses in milliseconds before each further session. After the last, a call with `once` gives up, and any other
 * repeats that pause. They add up to more than the minute that a server by default takes to free a dead process's slot.
 */
const PAUSES = [100, 250, 1000, 2000, 5000, 10_000, 20_000, 30_000];

/** Another process has the slot, or has just made it or the publication. */
const RIVAL_STATES = [SQLSTATE.objectInUse, SQLSTATE.duplicateObject, SQLSTATE.uniqueViolation];

/**
 * Keeps a Delta table equal to each of these PostgreSQL tables, by logical replication: a consistent copy, and then whole
 * transactions. It is safe to kill and to run again. It runs until its `signal`, or with `once` until it has caught up.
 *
 * @example await replicate({ connection, name: 'lake', tables: ['public.orders'], to: 's3://lake/shop', once: true });
 */
export async function replicate(options: ReplicateOptions): Promise<{ tables: ReplicatedTable[] }> {
  const replication = new Replication(options);
  const { signal } = options;
  try {
    await runSessions(replication);
  } catch (error) {
    if (replication.slotMaker !== undefined) await bestEffort(undoFirstRun(replication));
    if (!signal?.aborted) throw withSlotAdvice(replication, error);
    if (replication.isOnce) throw signal.reason;
  }
  return { tables: replication.targets.map(({ totals }) => totals) };
}

/**
 * Drops the slot and the publication that `replicate` made, so that the database keeps no more WAL for them. The Delta
 * tables stay. It fails with `NOT_FOUND` if there is none of that name, since the one that was meant would still hold WAL.
 */
export async function dropReplication(options: ReplicationOptions): Promise<void> {
  checkOptions('dropReplication()', options, REPLICATION_RULES);
  await withConnection(options, async (client) => {
    const isDropped = await dropSlotAndPublication(client, options.name);
    if (!isDropped) throw await noSuchReplication(client, options.name);
  });
}

async function runSessions(replication: Replication): Promise<void> {
  const { signal } = replication.options;
  for (let failures = 0; ; failures++) {
    const { commits } = replication;
    try {
      return await runSession(replication);
    } catch (error) {
      const hasRival = RIVAL_STATES.some((state) => hasState(error, state));
      const isUnknown = hasCode(error, 'COMMIT_UNKNOWN');
      // The rival, or the commit whose outcome is unknown, may have written a table that needs the slot. So it must stay.
      if (hasRival || isUnknown) replication.slotMaker = undefined;

      if (replication.commits > commits) failures = 0;
      const isTransient = hasRival || isUnknown || (error instanceof LakesinkError && error.retryable);
      const mayRetry = replication.hasConnected && (!replication.isOnce || failures < PAUSES.length);
      const reported = hasRival ? slotIsTaken(replication, error) : error;
      if (signal?.aborted || !isTransient || !mayRetry) throw reported;

      replication.warn(`Replication ${quote(replication.name)} will try again. ${messageOf(reported)}`);
      await sleep(PAUSES[Math.min(failures, PAUSES.length - 1)], signal);
    }
  }
}

async function runSession(replication: Replication): Promise<void> {
  const { connection, signal } = replication.options;
  signal?.throwIfAborted();
  const connections = new Connections(connection);
  const cancel = (): void => connections.closeAll();
  signal?.addEventListener('abort', cancel);
  try {
    await new Session(replication, connections, await start(replication, connections)).run();
  } finally {
    signal?.removeEventListener('abort', cancel);
    connections.closeAll();
    for (const { replica } of replication.targets) await replica.upkeep.idle();
  }
}

function slotIsTaken({ name }: Replication, cause: unknown): LakesinkError {
  const message = `Another process is replicating as ${quote(name)}, or the server has yet to notice that one has ended.`;
  return new LakesinkError('CONFLICT', message, { retryable: true, cause });
}

/** Drops the slot and the publication of a first run that has committed nothing. */
async function undoFirstRun(replication: Replication): Promise<void> {
  const { name, slotMaker, options } = replication;
  await withConnection(options, async (client) => {
    // A server process that waits for other transactions while it makes the slot does not notice that its client has gone.
    const endMaker =
      'SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active_pid = $2';
    await run(client, endMaker, [name, slotMaker]);
    await dropSlotAndPublication(client, name);
  });
  replication.hasSlot = false;
}

async function withConnection<Result>(
  { connection }: ReplicationOptions,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const connections = new Connections(connection);
  try {
    return await use(await connections.forSql());
  } finally {
    connections.closeAll();
  }
}

function withSlotAdvice(replication: Replication, error: unknown): unknown {
  if (!replication.hasSlot) return error;
  const advice =
    `The replication slot ${quote(replication.name)} is holding WAL in the database until this runs again. ` +
    'If it never will, call dropReplication (--drop-slot).';
  if (error instanceof LakesinkError) return withAdvice(error, advice);

  // The error is the user's own, from a callback.
  replication.warn(advice);
  return error;
}
