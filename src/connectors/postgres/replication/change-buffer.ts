import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { MemoryLimit } from '../../../writer/memory.ts';
import { SpillLists } from '../../../writer/spill.ts';
import { endOfMessage, SIZE_BYTES } from '../streamed-statement.ts';
import * as pgoutput from './pgoutput.ts';
import { DATA_HEADER, KEEPALIVE } from './wal-stream.ts';

const { Tag } = pgoutput;

/** The changes of one table that wait for a commit. */
export class TableChanges {
  /** The Delta table already has the transactions before this position, so they are skipped. */
  readonly position: bigint;
  count = 0;
  /** When the first of them committed, by the server's clock. */
  oldestTime: number | undefined;
  isTruncated = false;
  /** Whether an update may have changed a key. */
  mayMoveRows = false;
  /** Each list of columns under which a change was made. */
  readonly relations = new Set<pgoutput.Relation>();
  /** Maps a partition's id to that of the first transaction that wrote it. A partition that an earlier commit checked is left out. */
  readonly firstWriters = new Map<number, number>();
  /** The inserts, updates and deletes in order, as pages of messages. */
  readonly pages: () => Iterable<ByteBuffer>;

  constructor(position: bigint, pages: () => Iterable<ByteBuffer>) {
    this.position = position;
    this.pages = pages;
  }
}

/** Sorts the stream's messages by table, and keeps them as they came, in memory or on disk. */
export class ChangeBuffer {
  /** Every transaction before this position has been taken. */
  position = 0n;
  /** The changes that wait, in all tables. */
  count = 0;
  bytes = 0;
  readonly #lists: SpillLists;
  readonly #tables = new Map<number, TableChanges>();
  /** The server sends a table's columns only before its first change, and when they may have changed. */
  readonly #relations = new Map<number, pgoutput.Relation>();
  /**
   * The table that the last message described, if it was a relation. A change names only the partitioned table, but the
   * server describes a partition just before its first change, which is how we learn which one was written.
   */
  #described: number | undefined;
  #transaction: pgoutput.Transaction | undefined;

  constructor(limit: MemoryLimit) {
    this.#lists = new SpillLists(limit);
  }

  /** While this is true, the buffer holds only whole transactions. */
  get isBetweenTransactions(): boolean {
    return this.#transaction === undefined;
  }

  /** Keeps the changes of a table from this position on. */
  follow(tableId: number, position: bigint): void {
    this.#tables.set(tableId, new TableChanges(position, () => this.#lists.read(tableId)));
  }

  /** Returns `undefined` for a table that is not followed. */
  changesOf(tableId: number): TableChanges | undefined {
    return this.#tables.get(tableId);
  }

  /** Takes the message of the stream whose size is at this offset. */
  take(page: ByteBuffer, at: number): void {
    const start = at + SIZE_BYTES;
    if (page.bytes[start] !== KEEPALIVE) this.#takeData(page, start + DATA_HEADER, endOfMessage(page, at));
    else if (this.isBetweenTransactions) this.#reach(page.view.getBigUint64(start + 1));
  }

  spillIfFull(): Promise<void> {
    return this.#lists.spillIfFull();
  }

  /** Drops all changes, and follows no table. */
  clear(): Promise<void> {
    this.count = 0;
    this.bytes = 0;
    this.#tables.clear();
    return this.#lists.clear();
  }

  #takeData(page: ByteBuffer, start: number, end: number): void {
    const described = this.#described;
    this.#described = undefined;
    switch (page.bytes[start]) {
      case Tag.BEGIN:
        this.#transaction = pgoutput.readBegin(page, start);
        break;
      case Tag.COMMIT:
        this.#transaction = undefined;
        this.#reach(pgoutput.readCommitEnd(page, start));
        break;
      case Tag.RELATION:
        this.#described = pgoutput.readTableId(page, start);
        this.#relations.set(this.#described, pgoutput.readRelation(page, start));
        break;
      case Tag.TRUNCATE:
        for (const tableId of pgoutput.readTruncatedIds(page, start)) {
          const changes = this.#countChange(tableId);
          if (changes) changes.isTruncated = true;
        }
        break;
      case Tag.INSERT:
      case Tag.UPDATE:
      case Tag.DELETE:
        this.#takeChange(page, start, end, described);
    }
  }

  #takeChange(page: ByteBuffer, start: number, end: number, described: number | undefined): void {
    const tableId = pgoutput.readTableId(page, start);
    const changes = this.#countChange(tableId);
    if (!changes) return;

    if (described !== undefined && described !== tableId && !changes.firstWriters.has(described))
      changes.firstWriters.set(described, (this.#transaction as pgoutput.Transaction).id);
    changes.relations.add(this.#relations.get(tableId) as pgoutput.Relation);
    changes.mayMoveRows ||= page.bytes[start] === Tag.UPDATE && pgoutput.hasOldTuple(page, start);
    const list = this.#lists.extend(tableId, SIZE_BYTES + end - start);
    list.view.setUint32(list.skip(SIZE_BYTES), end - start);
    list.appendSlice(page, start, end);
    this.bytes += end - start;
  }

  /** Gives nothing if the table is not followed, or has this transaction already. */
  #countChange(tableId: number): TableChanges | undefined {
    const changes = this.#tables.get(tableId);
    const transaction = this.#transaction;
    if (!changes || !transaction || transaction.commitStart < changes.position) return undefined;

    this.count++;
    changes.count++;
    changes.oldestTime ??= transaction.time;
    return changes;
  }

  /** A stream starts by reading older WAL again, so a keepalive may be behind. */
  #reach(position: bigint): void {
    if (position > this.position) this.position = position;
  }
}
