// A session lasts while we hold the slot. It buffers the stream's changes, and from time to time, between two
// transactions, commits them to every table. A table that cannot take its changes is copied again.

import type { Batch } from '../../../batch/batch.ts';
import { bestEffort } from '../../../core/async.ts';
import type { WriteResult } from '../../../operations/job.ts';
import { limitsOf } from '../../../operations/request.ts';
import { databaseError } from '../sql.ts';
import { endOfMessage } from '../streamed-statement.ts';
import { ChangeBuffer, type TableChanges } from './change-buffer.ts';
import type { Connections } from './connections.ts';
import type { Definition } from './definition.ts';
import { CopyNeeded } from './moved-rows.ts';
import type { ReplicaCommit } from './options.ts';
import { bringNoRows, stayedAttached } from './partitions.ts';
import type { Replication, Target } from './replication.ts';
import { readClock } from './server.ts';
import { advanceSlot } from './slot.ts';
import { Snapshot } from './snapshot.ts';
import type { Started } from './start.ts';
import { copiedRows } from './table-rows.ts';

/** A table with no changes stores a later position once it has held back this much WAL, or any for this long. */
const IDLE_BYTES = 64n * 1024n * 1024n;
const IDLE_MS = 10 * 60_000;

export class Session {
  readonly #replication: Replication;
  readonly #connections: Connections;
  readonly #started: Started;
  /** Aborts when the caller's signal does, or when the slot is lost. */
  readonly #signal: AbortSignal;
  readonly #buffer: ChangeBuffer;
  /** The id of the table whose changes are kept for each target. */
  readonly #tableIds = new Map<Target, number>();
  readonly #committedAt = new Map<Target, number>();
  /** The position before which the server may forget the WAL. */
  #confirmed: bigint;
  #dueAt = 0;

  constructor(replication: Replication, connections: Connections, started: Started) {
    const { signal } = replication.options;
    const { maxMemory, sharesMemory } = limitsOf(replication.options);
    this.#replication = replication;
    this.#connections = connections;
    this.#started = started;
    this.#confirmed = started.confirmed;
    this.#buffer = new ChangeBuffer({ maxMemory: maxMemory / 8, sharesMemory });
    for (const target of replication.targets) this.#committedAt.set(target, Date.now());

    const slotLost = new AbortController();
    void started.stream.ended.then((failure) => slotLost.abort(failure ?? streamEnded()));
    this.#signal = signal ? AbortSignal.any([signal, slotLost.signal]) : slotLost.signal;
  }

  /** Resolves only with `once`, when the lake has caught up. */
  async run(): Promise<void> {
    const { sql, streamClient } = this.#started;
    try {
      await this.#commitAll();
      await this.#follow();
      await this.#finishUpkeep();
    } finally {
      await this.#buffer.clear();
    }
    this.#connections.close(streamClient);
    await bestEffort(advanceSlot(sql, this.#replication.name, this.#confirmed));
  }

  async #follow(): Promise<void> {
    const buffer = this.#buffer;
    while (!this.#hasCaughtUp) {
      const timeout = buffer.isBetweenTransactions ? Math.max(0, this.#dueAt - Date.now()) : undefined;
      const page = await this.#started.stream.nextPage(timeout);
      if (!page) throw streamEnded();

      if (page.length === 0 && this.#isDue) await this.#commitAll();
      for (let at = 0; at < page.length; at = endOfMessage(page, at)) {
        buffer.take(page, at);
        if (!this.#isDue) continue;
        await this.#commitAll();
        if (this.#hasCaughtUp) return;
      }
      await buffer.spillIfFull();
    }
  }

  get #hasCaughtUp(): boolean {
    const { goal } = this.#replication;
    return goal !== undefined && this.#storedPosition >= goal;
  }

  get #isDue(): boolean {
    const { every } = this.#replication;
    const { isBetweenTransactions, count, bytes } = this.#buffer;
    if (!isBetweenTransactions) return false;
    return count >= every.rows || bytes >= every.bytes || Date.now() >= this.#dueAt || this.#isAtGoal;
  }

  get #isAtGoal(): boolean {
    const { goal } = this.#replication;
    return goal !== undefined && this.#buffer.position >= goal;
  }

  /** Every table has the transactions before this position. */
  get #storedPosition(): bigint {
    const positions = this.#replication.targets.map(({ replica }) => replica.stored?.position ?? 0n);
    return positions.sort((a, b) => Number(a - b))[0];
  }

  /** Commits the waiting changes of each table that can take them, and copies the others. */
  async #commitAll(): Promise<void> {
    const stale: Target[] = [];
    for (const [target, definition] of await this.#started.source.publish()) {
      if (!(await this.#catchUp(target, definition))) stale.push(target);
    }
    await this.#buffer.clear();
    await this.#copyAll(stale);

    for (const [target, tableId] of this.#tableIds)
      this.#buffer.follow(tableId, target.replica.stored?.position ?? 0n);
    if (this.#storedPosition > this.#confirmed) {
      this.#confirmed = this.#storedPosition;
      this.#started.stream.confirm(this.#confirmed);
    }
    this.#dueAt = Date.now() + this.#replication.every.ms;
  }

  /** Commits the table's waiting changes, if it has any or holds back WAL. Returns false if it has to be copied instead. */
  async #catchUp(target: Target, definition: Definition): Promise<boolean> {
    const { replica } = target;
    const { stored } = replica;
    if (!stored || stored.position < this.#confirmed) return false;
    if (!definition.keepsRowsOf(stored)) return false;
    const newPartitions = definition.table.parts.filter(({ oid }) => oid > stored.lastPart);
    if (!(await bringNoRows(this.#started.sql, newPartitions))) return false;

    this.#tableIds.set(target, definition.table.oid);
    const changes = this.#buffer.changesOf(definition.table.oid);
    const { position } = this.#buffer;
    if (!changes || position <= stored.position) return true;
    if (changes.isTruncated || ![...changes.relations].every((relation) => definition.reads(relation)))
      return false;
    if (!stayedAttached(definition.table, changes.firstWriters)) return false;

    const hasWaited = Date.now() - (this.#committedAt.get(target) ?? 0) >= IDLE_MS;
    const holdsWal = this.#isAtGoal || hasWaited || position - stored.position >= IDLE_BYTES;
    const hasNews =
      changes.count > 0 || definition.lastColumn !== stored.lastColumn || newPartitions.length > 0;
    return hasNews || holdsWal ? this.#apply(target, definition, changes) : true;
  }

  async #apply(target: Target, definition: Definition, changes: TableChanges): Promise<boolean> {
    const origin = { database: this.#started.database, position: this.#buffer.position, definition };
    const result = await target.replica.apply(origin, changes, this.#signal).catch((error) => {
      if (!(error instanceof CopyNeeded)) throw error;
    });
    if (!result) return false;

    const kind = changes.count > 0 ? 'changes' : 'position';
    await this.#afterCommit(target, definition, kind, result, changes.oldestTime);
    return true;
  }

  /** Copies the tables from one snapshot. A table that DDL has changed since that snapshot waits for the next one. */
  async #copyAll(targets: readonly Target[]): Promise<void> {
    const { source, server, sql } = this.#started;
    const waiting = new Set(targets);
    while (waiting.size > 0) {
      const definitions = await source.publishForCopy([...waiting]);
      const { time } = await readClock(sql);
      const snapshot = await Snapshot.take(this.#connections, server.role);
      for (const target of waiting) {
        const definition = definitions.get(target) as Definition;
        const isCurrent =
          (await snapshot.lock(definition.table)) && (await source.isCurrent(target, definition));
        if (!isCurrent) {
          await snapshot.unlock();
          continue;
        }
        const result = await this.#copy(target, definition, snapshot);
        await this.#afterCommit(target, definition, 'copy', result, time);
        waiting.delete(target);
      }
      this.#connections.close(snapshot.client);
    }
  }

  async #copy(target: Target, definition: Definition, snapshot: Snapshot): Promise<WriteResult> {
    const { title: table, parts, oid } = definition.table;
    const estimatedRows = parts.reduce((sum, part) => sum + part.estimatedRows, 0);
    const { onProgress } = this.#replication.options;

    async function* rows(): AsyncIterable<Batch> {
      yield* copiedRows(snapshot.client, definition);
      // Unlock as soon as the rows are read, so that DDL does not also wait for the commit.
      await snapshot.unlock();
    }
    const origin = { database: this.#started.database, position: snapshot.position, definition };
    const result = await target.replica.copy(origin, rows, {
      signal: this.#signal,
      onProgress: ({ rows }) => onProgress?.({ table, rows, estimatedRows }),
    });
    target.isResyncing = false;
    this.#tableIds.set(target, oid);
    return result;
  }

  /** `since` is the time of the oldest change that the commit holds, by the server's clock. */
  async #afterCommit(
    target: Target,
    { table }: Definition,
    kind: ReplicaCommit['kind'],
    result: WriteResult,
    since: number | undefined,
  ): Promise<void> {
    const { upkeep, stored } = target.replica;
    const { onCommit } = this.#replication.options;
    this.#committedAt.set(target, Date.now());
    this.#replication.noteCommit(target, kind, result);

    if (onCommit) {
      const { position, time } = await readClock(this.#started.sql);
      const lag = {
        bytes: Math.max(0, Number(position - (stored?.position ?? 0n))),
        ms: Math.round(time - (since ?? time)),
      };
      await onCommit({ ...result, table: table.title, kind, lag });
    }
    await upkeep.afterCommit(result, this.#signal);
    for (const warning of upkeep.takeWarnings()) this.#replication.warn(warning);
  }

  /** Waits for the upkeep that runs in the background. */
  async #finishUpkeep(): Promise<void> {
    for (const { replica } of this.#replication.targets) {
      await replica.upkeep.idle();
      for (const warning of replica.upkeep.takeWarnings()) this.#replication.warn(warning);
    }
  }
}

function streamEnded(): Error {
  return databaseError(new Error('The replication stream has ended'));
}
