import { setImmediate } from 'node:timers/promises';
import { columnOf } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { appendSortKey } from '../../batch/ordered-bytes.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { SpillLists } from '../../writer/spill.ts';
import type { PlacedBatch } from '../edit/searched-files.ts';
import type { ChangeSet } from './change-set.ts';
import {
  DELETES,
  EntryBuilder,
  HEADER_BYTES,
  hashAt,
  IS_OUTSIDE,
  keyEndAt,
  mix,
  placeAt,
  sizeAt,
} from './entries.ts';
import { EMPTY, EntryTable } from './entry-table.ts';
import { RemovalCheck } from './removal-check.ts';
import { Verdict, Winners } from './winners.ts';

/** What `Winners` holds for a key besides its values: the entry's header, a prefix, and up to four slots. */
const BYTES_PER_KEY = HEADER_BYTES + 24;
const FILTER_BYTES_PER_KEY = 16;
const LEAST_SHARD_BYTES = 256 * 1024;
const MOST_SHARD_BYTES = 256 * 1024 * 1024;

/** The three lists that each shard has in each attempt. The source's is filled only in the first. */
const SOURCE = 0;
const STORED = 1;
const REMEMBERED = 2;
const LISTS = 3;

/** Tells which files, and which segments of remembered deletes, are still the table's. */
export interface LivePlaces {
  stored(place: number): boolean;
  remembered(place: number): boolean;
}

/**
 * Brings together the rows of each key of a source, as a hash join. The entries of all sides are split into shards by
 * their hash, as many as it takes for one shard's keys to fit in memory. It takes half of `maxMemory`. The entries are
 * kept, so after a conflict only those of the table's new files need to be added.
 */
export class KeyJoin {
  /** The least values of `latestBy` in the source, as `appendSortKey` gives them. */
  readonly leastLatest = new ByteBuffer();
  readonly #changes: ChangeSet;
  /** The columns by which a row is compared with the stored one, under `missingRows`. */
  readonly #values: readonly string[];
  readonly #maxMemory: number;
  readonly #shards: number;
  readonly #shardBytes: number;
  readonly #entries: SpillLists;
  /** A bit for each hash that the source may have. It keeps most of the table's rows out of the shards. */
  readonly #filter: Uint8Array;
  readonly #builder = new EntryBuilder();
  #attempt = 0;
  /** The size of the entries that this attempt has added. */
  #newBytes = 0;
  #hasNewDeletes = false;

  constructor(changes: ChangeSet, values: readonly string[], maxMemory: number) {
    this.#changes = changes;
    this.#values = values;
    this.#maxMemory = maxMemory;
    const bytes = changes.joinedBytes + changes.rows * BYTES_PER_KEY;
    const mostBytes = Math.min(Math.max(maxMemory / 4, LEAST_SHARD_BYTES), MOST_SHARD_BYTES);
    this.#shards = Math.max(1, Math.ceil(bytes / mostBytes));
    this.#shardBytes = Math.ceil(bytes / this.#shards);
    this.#entries = new SpillLists({ maxMemory: maxMemory / 8 });
    const filterBytes = Math.min(changes.rows * FILTER_BYTES_PER_KEY, maxMemory / 16, MOST_SHARD_BYTES);
    this.#filter = new Uint8Array(2 ** Math.max(10, Math.floor(Math.log2(filterBytes))));
  }

  /** All of the source's rows must be added, in their order, before any stored row. */
  addSource(batch: PlacedBatch, flagsOf: (row: number) => number): Promise<void> {
    const { key, latestBy, values } = this.#columnsOf(batch);
    const keepsMissing = this.#changes.options.missingColumns === 'keep';
    const builder = this.#builder;
    const filter = this.#filter;

    for (let row = 0; row < batch.length; row++) {
      const hash = builder.setKey(key, row);
      filter[(hash >>> 3) & (filter.length - 1)] |= 1 << (hash & 7);
      appendSortKey(builder.entry, latestBy, row);
      if (latestBy.length > 0) this.#noteLatest(builder.entry);
      builder.setValues(values, row, keepsMissing);
      this.#add(SOURCE, builder.finish(batch.place, row, flagsOf(row)));
    }
    return this.#entries.spillIfFull();
  }

  addStored(batch: PlacedBatch, flagsOf: (row: number) => number): Promise<void> {
    const { key, latestBy, values } = this.#columnsOf(batch);
    const isWholeTable = this.#changes.options.missingRows === 'delete';
    const builder = this.#builder;
    const filter = this.#filter;

    for (let row = 0; row < batch.length; row++) {
      const hash = builder.setKey(key, row);
      const mayMatch = (filter[(hash >>> 3) & (filter.length - 1)] & (1 << (hash & 7))) !== 0;
      if (!mayMatch && !isWholeTable) continue;

      const flags = flagsOf(row);
      if (mayMatch) {
        appendSortKey(builder.entry, latestBy, row);
        builder.setValues(values, row, false);
      } else if (flags & IS_OUTSIDE) {
        continue;
      }
      this.#add(STORED, builder.finish(batch.place, batch.indexOf(row), flags));
    }
    return this.#entries.spillIfFull();
  }

  /** Adds a remembered delete of the key that this entry of the source has. `latest` is as `appendSortKey` gives it. */
  addRemembered(place: number, source: ByteBuffer, at: number, latest: ByteBuffer): void {
    const builder = this.#builder;
    builder.copyKey(source, at);
    builder.entry.appendSlice(latest, 0, latest.length);
    this.#add(REMEMBERED, builder.finish(place, 0, DELETES));
    this.#hasNewDeletes = true;
  }

  spillIfFull(): Promise<void> {
    return this.#entries.spillIfFull();
  }

  /** Gives the verdict on all rows so far. That is `earlier` itself, if none of the rows that came and went since has a source's key. */
  async settle(live: LivePlaces, earlier: Verdict | undefined): Promise<Verdict> {
    const verdict = earlier && !this.#mayHaveChanged(earlier, live) ? earlier : await this.#judge(live);
    this.#attempt++;
    this.#newBytes = 0;
    this.#hasNewDeletes = false;
    await this.#entries.setAside();
    return verdict;
  }

  clear(): Promise<void> {
    return this.#entries.clear();
  }

  #mayHaveChanged({ matched }: Verdict, live: LivePlaces): boolean {
    const hasLostMatch =
      !matched.stored.places.every(live.stored) || ![...matched.remembered].every(live.remembered);
    if (hasLostMatch || this.#hasNewDeletes || this.#changes.options.missingRows) return true;
    return this.#newBytes > this.#shardBytes || this.#hasNewMatch();
  }

  /**
   * Whether a stored row that this attempt has added has one of the source's keys. They may all have passed the filter
   * by chance. They are few, so they are held in memory, and each of the source's keys is looked up among them.
   */
  #hasNewMatch(): boolean {
    const table = new EntryTable(this.#newBytes);
    let hasMatch = false;
    for (let shard = 0; shard < this.#shards && !hasMatch; shard++) {
      for (const entries of this.#entries.read(this.#listOf(this.#attempt, shard, STORED))) {
        forEach(entries, (at) => table.put(table.find(entries, at), entries, at, keyEndAt(entries, at), 0));
      }
      if (table.entries.length === 0) continue;

      for (const entries of this.#entries.read(this.#listOf(0, shard, SOURCE))) {
        forEach(entries, (at) => {
          hasMatch ||= table.slots[table.find(entries, at)] !== EMPTY;
        });
      }
      table.clear();
    }
    return hasMatch;
  }

  async #judge(live: LivePlaces): Promise<Verdict> {
    const { options, signal } = this.#changes;
    const verdict = new Verdict(this.#maxMemory / 32);
    const winners = new Winners(verdict, options, this.#shardBytes);
    const check = options.removals && new RemovalCheck(this.#changes);
    const buffer = new ByteBuffer();

    const pass = async (
      shard: number,
      list: number,
      add: (entries: ByteBuffer, at: number) => void,
    ): Promise<void> => {
      for (let attempt = 0; attempt <= this.#attempt; attempt++) {
        for (const entries of this.#entries.read(this.#listOf(attempt, shard, list), buffer)) {
          forEach(entries, (at) => add(entries, at));
          await verdict.spillIfFull();
        }
      }
    };

    try {
      for (let shard = 0; shard < this.#shards; shard++) {
        await pass(shard, SOURCE, (entries, at) => {
          check?.addSource(entries, at);
          winners.addKey(entries, at);
        });
        await pass(shard, STORED, (entries, at) => {
          if (!live.stored(placeAt(entries, at))) return;
          check?.addStored(entries, at);
          winners.addStored(entries, at);
        });
        await check?.settle();
        await pass(shard, REMEMBERED, (entries, at) => {
          if (live.remembered(placeAt(entries, at))) winners.addRemembered(entries, at);
        });
        await pass(shard, SOURCE, (entries, at) => {
          if (!check?.isSuperseded(entries, at)) winners.addSource(entries, at);
        });
        check?.clear();
        winners.settle();
        await verdict.spillIfFull();

        await setImmediate();
        signal?.throwIfAborted();
      }
      return verdict;
    } catch (error) {
      await verdict.clear();
      throw error;
    }
  }

  #columnsOf(batch: PlacedBatch): Record<'key' | 'latestBy' | 'values', Column[]> {
    const { key, latestBy } = this.#changes.options;
    const columns = (names: readonly string[]): Column[] => names.map((name) => columnOf(batch, name));
    return { key: columns(key), latestBy: columns(latestBy), values: columns(this.#values) };
  }

  #noteLatest(entry: ByteBuffer): void {
    const least = this.leastLatest;
    const start = keyEndAt(entry, 0);
    if (least.length > 0 && entry.compareSlice(start, entry.length, least, 0, least.length) >= 0) return;
    least.length = 0;
    least.appendSlice(entry, start, entry.length);
  }

  #add(list: number, entry: ByteBuffer): void {
    // The hash is mixed again, or the keys of one shard would share their slots in `Winners`.
    const shard = (mix(hashAt(entry, 0)) >>> 1) % this.#shards;
    this.#entries
      .extend(this.#listOf(this.#attempt, shard, list), entry.length)
      .appendSlice(entry, 0, entry.length);
    this.#newBytes += entry.length;
  }

  #listOf(attempt: number, shard: number, list: number): number {
    return (attempt * this.#shards + shard) * LISTS + list;
  }
}

function forEach(entries: ByteBuffer, use: (at: number) => void): void {
  for (let at = 0; at < entries.length; at += sizeAt(entries, at)) use(at);
}
