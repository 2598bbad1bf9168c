// An upsert's use of the deletes that its table remembers. `table/deletes.ts` stores them.

import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Batch, columnOf } from '../../batch/batch.ts';
import { Column } from '../../batch/column.ts';
import { appendSortKey } from '../../batch/ordered-bytes.ts';
import { bestEffort, mapInParallel } from '../../core/async.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { type Cast, exactCast } from '../../schema/cast.ts';
import { findColumn } from '../../schema/column-names.ts';
import type { Datum } from '../../schema/datum.ts';
import { parseType } from '../../schema/parse-type.ts';
import { fromText, toText } from '../../schema/text.ts';
import { type Schema, typeName } from '../../schema/types.ts';
import {
  BUCKETS_AT_ONCE,
  bucketBitsFor,
  bucketOf,
  checkMayRemember,
  type DeleteSegment,
  DeleteStore,
  type RememberedDelete,
  type SegmentColumn,
} from '../../table/deletes.ts';
import type { Marker } from '../../table/markers.ts';
import { SpillLists } from '../../writer/spill.ts';
import type { Job } from '../job.ts';
import type { ChangeSet } from './change-set.ts';
import { EntryBuilder, sizeAt } from './entries.ts';
import type { KeyJoin } from './key-join.ts';

const HASH_DIGITS = 32;
const PREFIX_BITS = 16;

/** A source's hashes are held in lists of about this many, and in no more than 2 to the power of `MAX_LIST_BITS` lists. */
const HASHES_PER_LIST = 64;
const MAX_LIST_BITS = 10;

/** Finds the remembered deletes of a source's keys, and stores the deletes that the job adds. */
export class RememberedDeletes {
  readonly #job: Job;
  readonly #changes: ChangeSet;
  readonly #store: DeleteStore;
  readonly #key: Schema;
  readonly #latestBy: Schema;
  readonly #maxMemory: number;
  /** All of the table's segments, for any key. */
  #segments: readonly DeleteSegment[] = [];
  /** The number of each segment that has been looked at, by its id. */
  readonly #places = new Map<string, number>();
  #nextPlace = 0;
  #livePlaces = new Set<number>();
  /** By the types that the keys were hashed in. There is more than one only after an alter. */
  readonly #hashes = new Map<string, SourceHashes>();
  /** The job's own deletes. */
  #own: DeleteSegment | undefined;
  /** The manifest that the last attempt stored, and the segment that it merged for it, if any. */
  #drafted: { readonly marker: Marker; readonly merged: readonly DeleteSegment[] } | undefined;

  constructor(job: Job, changes: ChangeSet, columns: Schema, maxMemory: number) {
    const { key, latestBy } = changes.options;
    this.#job = job;
    this.#changes = changes;
    this.#store = new DeleteStore(job.transaction.root, job.table);
    this.#key = key.map((name) => findColumn(columns, name, 'key'));
    this.#latestBy = latestBy.map((name) => findColumn(columns, name, 'latestBy'));
    this.#maxMemory = maxMemory;
  }

  /** Whether the segment with this number is still the table's. */
  readonly has = (place: number): boolean => this.#livePlaces.has(place);

  /** Reads the table's newest manifest, and gives the join the source's deletes in the segments that are new to it. */
  async search(join: KeyJoin): Promise<void> {
    const { markers } = await this.#job.table.state();
    if (this.#changes.deleteWhen.length > 0) await checkMayRemember(markers);
    this.#segments = (await this.#store.read(markers)).segments;

    const namesOf = (columns: readonly SegmentColumn[]): string[] => columns.map(([name]) => name);
    const { key, latestBy } = this.#changes.options;
    const relevant = this.#segments.filter(
      (segment) =>
        isDeepStrictEqual(namesOf(segment.key).sort(), key.toSorted()) &&
        isDeepStrictEqual(namesOf(segment.latestBy), latestBy),
    );

    for (const segment of relevant.filter(({ id }) => !this.#places.has(id))) {
      const place = this.#nextPlace++;
      if (!this.#isOlderThanSource(segment, join)) await this.#searchSegment(segment, place, join);
      this.#places.set(segment.id, place);
    }
    this.#livePlaces = new Set(relevant.map(({ id }) => this.#places.get(id) as number));
  }

  /** Stores the deletes of these rows, in place of those of an earlier call. The batches have the compared columns. */
  async remember(count: number, batches: AsyncIterable<Batch>): Promise<void> {
    await this.discard();
    if (count === 0 || this.#job.intent.dryRun) return;

    const [key, latestBy] = [describe(this.#key), describe(this.#latestBy)];
    const bits = bucketBitsFor(count);
    const buckets = new SpillLists({ maxMemory: this.#maxMemory / 8 });
    const time = Date.now();
    const latest = new ByteBuffer();
    let greatest = { ordered: Buffer.alloc(0), texts: [] as string[] };

    try {
      for await (const batch of batches) {
        const hashAt = keyHasher(batch, key);
        const columns = latestBy.map(([name]) => columnOf(batch, name));
        for (let row = 0; row < batch.length; row++) {
          // A stored row with a null in `latestBy` is older than any row of a source, so its delete needs no record.
          if (columns.some(({ nulls }) => nulls[row] === 1)) continue;
          const hash = hashAt(row) as string;
          const texts = columns.map((column) => toText(column.type, column.get(row) as NonNullable<Datum>));
          const line = Buffer.from(`${JSON.stringify([hash, time, ...texts])},`);
          buckets.extend(bucketOf(hash, bits), line.length).append(line);

          latest.length = 0;
          appendSortKey(latest, columns, row);
          if (latest.contents().compare(greatest.ordered) > 0)
            greatest = { ordered: Buffer.from(latest.contents()), texts };
        }
        await buckets.spillIfFull();
      }
      if (greatest.texts.length === 0) return;

      this.#own = await this.#store.writeSegment(
        { key, latestBy, bits, greatest: greatest.texts },
        async (bucket) => {
          const lines = Array.from(buckets.read(bucket), (chunk) => chunk.contents().toString());
          return JSON.parse(`[${lines.join('').slice(0, -1)}]`);
        },
      );
    } finally {
      await buckets.clear();
    }
  }

  /** The marker that adds the job's deletes to the manifest that `search` read. If there are none, it only checks that manifest. */
  async marker(): Promise<Marker> {
    const own = this.#own;
    const unchanged = this.#store.unchangedMarker();
    if (!own) return unchanged;
    if (this.#drafted && this.#drafted.marker.expected === unchanged.expected) return this.#drafted.marker;

    await this.#discardDraft();
    // The job's own segment is merged only by a later job, so that a conflict never makes it be written again.
    const small = newestSmall(this.#segments.filter((segment) => hasSameColumns(segment, own)));
    const merged = small.length > 1 ? [await this.#store.merge(small)] : [];
    const kept = this.#segments.filter((segment) => merged.length === 0 || !small.includes(segment));
    this.#drafted = { marker: await this.#store.writeManifest([...kept, ...merged, own]), merged };
    return this.#drafted.marker;
  }

  /** Removes what the job has stored. Call it only if the job has certainly not committed. */
  async discard(): Promise<void> {
    await this.#discardDraft();
    if (this.#own) await bestEffort(this.#store.discard(undefined, [this.#own]));
    this.#own = undefined;
  }

  async clear(): Promise<void> {
    await Promise.all(Array.from(this.#hashes.values(), (hashes) => hashes.clear()));
  }

  async #discardDraft(): Promise<void> {
    if (this.#drafted) await bestEffort(this.#store.discard(this.#drafted.marker, this.#drafted.merged));
    this.#drafted = undefined;
  }

  /** Under other types the values may sort in another order, so the segment's greatest then says nothing. */
  #isOlderThanSource(segment: DeleteSegment, { leastLatest }: KeyJoin): boolean {
    if (!isDeepStrictEqual(segment.latestBy, describe(this.#latestBy))) return false;
    const greatest = latestReader(segment, this.#latestBy)(segment.greatest);
    return greatest.contents().compare(leastLatest.contents()) < 0;
  }

  async #searchSegment(segment: DeleteSegment, place: number, join: KeyJoin): Promise<void> {
    const hashes = await this.#hashesFor(segment);
    const readLatest = latestReader(segment, this.#latestBy);
    const buckets = hashes.bucketsAt(segment.bits);

    for (let first = 0; first < buckets.length; first += BUCKETS_AT_ONCE) {
      const next = buckets.slice(first, first + BUCKETS_AT_ONCE);
      const read = await mapInParallel(next, BUCKETS_AT_ONCE, (bucket) =>
        this.#store.readBucket(segment, bucket),
      );
      hashes.match(read.flat(), ([, , ...latest], entries, at) =>
        join.addRemembered(place, entries, at, readLatest(latest)),
      );
      await join.spillIfFull();
      this.#job.noteProgress();
    }
  }

  async #hashesFor({ key }: DeleteSegment): Promise<SourceHashes> {
    const known = this.#hashes.get(String(key));
    if (known) return known;

    const hashes = new SourceHashes(this.#changes.rows, this.#maxMemory / 16);
    this.#hashes.set(String(key), hashes);
    for await (const batch of this.#changes.spilledAs(this.#key))
      await hashes.add(batch, keyHasher(batch, key));
    return hashes;
  }
}

/** The hashes of a source's keys, each with its key as an entry, in lists by their first bits. */
class SourceHashes {
  readonly #lists: SpillLists;
  readonly #bits: number;
  readonly #hasPrefix = new Uint8Array(2 ** PREFIX_BITS);
  readonly #builder = new EntryBuilder();

  constructor(rows: number, maxMemory: number) {
    this.#lists = new SpillLists({ maxMemory });
    this.#bits = Math.min(MAX_LIST_BITS, Math.max(0, Math.ceil(Math.log2(rows / HASHES_PER_LIST))));
  }

  /** The batch has the columns of the key, and no others. */
  add({ columns, length }: Batch, hashAt: (row: number) => string | undefined): Promise<void> {
    for (let row = 0; row < length; row++) {
      const hash = hashAt(row);
      if (hash === undefined) continue;
      this.#builder.setKey(columns, row);
      const entry = this.#builder.finish(0, 0, 0);

      const list = this.#lists.extend(bucketOf(hash, this.#bits), HASH_DIGITS + entry.length);
      list.appendText(hash);
      list.appendSlice(entry, 0, entry.length);
      this.#hasPrefix[bucketOf(hash, PREFIX_BITS)] = 1;
    }
    return this.#lists.spillIfFull();
  }

  /** The buckets that may hold one of the keys, in a segment with this many bits. */
  bucketsAt(bits: number): number[] {
    const buckets = new Set<number>();
    for (let prefix = 0; prefix < this.#hasPrefix.length; prefix++) {
      if (this.#hasPrefix[prefix] === 1) buckets.add(prefix >>> (PREFIX_BITS - bits));
    }
    return [...buckets];
  }

  /** Calls `onMatch` once for each of these deletes whose key the source has, with that key's entry. */
  match(
    deletes: readonly RememberedDelete[],
    onMatch: (found: RememberedDelete, entries: ByteBuffer, at: number) => void,
  ): void {
    const candidates = deletes.filter(([hash]) => this.#hasPrefix[bucketOf(hash, PREFIX_BITS)] === 1);
    const byHash = new Map(candidates.map((found) => [found[0], found]));

    for (const list of new Set(candidates.map(([hash]) => bucketOf(hash, this.#bits)))) {
      for (const records of this.#lists.read(list)) {
        for (let at = HASH_DIGITS; at < records.length; at += sizeAt(records, at) + HASH_DIGITS) {
          const found = byHash.get(records.bytes.toString('latin1', at - HASH_DIGITS, at));
          if (!found) continue;
          byHash.delete(found[0]);
          onMatch(found, records, at);
        }
      }
    }
  }

  clear(): Promise<void> {
    return this.#lists.clear();
  }
}

function describe(columns: Schema): SegmentColumn[] {
  return columns.map(({ name, type }) => [name, typeName(type)]);
}

function hasSameColumns(a: DeleteSegment, b: DeleteSegment): boolean {
  return isDeepStrictEqual([a.key, a.latestBy], [b.key, b.latestBy]);
}

/** The newest segments, back to one that is more than twice their size. Merging them leaves about log2(n) for n deletes. */
function newestSmall(segments: readonly DeleteSegment[]): DeleteSegment[] {
  let first = segments.length - 1;
  let count = segments.at(-1)?.count ?? 0;
  while (first > 0 && segments[first - 1].count <= 2 * count) count += segments[--first].count;
  return segments.slice(Math.max(0, first));
}

/** Hashes each row's key as the text of its values in a segment's types. A key that those cannot hold has no hash. */
function keyHasher(batch: Batch, key: readonly SegmentColumn[]): (row: number) => string | undefined {
  const parts = key.map(([name, text]) => {
    const [column, type] = [columnOf(batch, name), parseType(text)];
    return { column, type, cast: exactCast(column.type, type) };
  });

  return (row) => {
    const texts: string[] = [];
    for (const { column, type, cast } of parts) {
      const datum = cast(column.get(row));
      if (datum === undefined || datum === null) return undefined;
      // Adding 0 turns -0 into 0, which is the same key.
      texts.push(toText(type, typeof datum === 'number' ? datum + 0 : datum));
    }
    return createHash('sha256').update(JSON.stringify(texts)).digest('hex').slice(0, HASH_DIGITS);
  };
}

/** Turns a segment's values of `latestBy` into the bytes that order them in the present types. It reuses its result. */
function latestReader(segment: DeleteSegment, latestBy: Schema): (texts: readonly string[]) => ByteBuffer {
  const types = segment.latestBy.map(([, text]) => parseType(text));
  const casts: Cast[] = latestBy.map(({ type }, index) => exactCast(types[index], type));
  const columns = latestBy.map(({ type }) => new Column(type, 1));
  const ordered = new ByteBuffer();

  return (texts) => {
    for (const [index, column] of columns.entries()) {
      column.heap.length = 0;
      column.set(0, casts[index](fromText(types[index], texts[index]) ?? null) ?? null);
    }
    ordered.length = 0;
    appendSortKey(ordered, columns, 0);
    return ordered;
  };
}
