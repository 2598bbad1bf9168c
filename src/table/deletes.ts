// Where a table keeps the keys that upserts have deleted under `latestBy`. Both protocols keep them in the same way:
//
//     the marker `deletes` ──▶ _lakesink/deletes/_<id>               a manifest: the list of segments
//                                  └─▶ _lakesink/deletes/_<id>-<n>   bucket n of a segment
//
// No file ever changes. A job stores new ones and commits the marker with its rows, so the deletes commit, conflict and
// are restored as the rows are. A bucket holds the keys whose hashes begin with its number, so a look-up reads little.

import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { mapInParallel } from '../core/async.ts';
import { hasCode, LakesinkError } from '../core/error.ts';
import { type Location, listAll } from '../core/location.ts';
import { joinPath, relativeTo } from '../core/path.ts';
import type { Entry } from '../core/storage.ts';
import { OWN_FOLDER } from '../files/names.ts';
import { compareDatums } from '../schema/datum.ts';
import { parseType } from '../schema/parse-type.ts';
import { fromText } from '../schema/text.ts';
import { remove } from './commit/remove-files.ts';
import { jsonBytes, readJson } from './commit/store.ts';
import { deletesChanged, type Marker, type Markers } from './markers.ts';
import type { Alteration } from './metadata/metadata.ts';
import type { Table } from './table.ts';

export const MARKER_NAME = 'manifest';

/** A segment has as many buckets as it takes to keep each near this many deletes, which is about 200 KB. */
const DELETES_PER_BUCKET = 4096;
const MAX_BUCKET_BITS = 16;
export const BUCKETS_AT_ONCE = 8;

/** A key's hash in hex, when it was deleted in milliseconds since 1970, and its values of `latestBy` as text. */
export type RememberedDelete = readonly [hash: string, time: number, ...latest: string[]];

/** The type is the one that the column had when the segment was written, as `typeName` spells it. */
export type SegmentColumn = readonly [name: string, type: string];

export interface DeleteSegment {
  readonly id: string;
  readonly key: readonly SegmentColumn[];
  readonly latestBy: readonly SegmentColumn[];
  readonly count: number;
  /** It has 2 to the power of this many buckets. */
  readonly bits: number;
  /** No delete in it is later than these values of `latestBy`. */
  readonly greatest: readonly string[];
}

/** A table's remembered deletes at one version. */
export interface DeleteManifest {
  /** The marker's value. A table that remembers nothing has none. */
  readonly id?: bigint;
  /** Oldest first. */
  readonly segments: readonly DeleteSegment[];
}

export function bucketBitsFor(count: number): number {
  return Math.min(MAX_BUCKET_BITS, Math.max(0, Math.ceil(Math.log2(count / DELETES_PER_BUCKET))));
}

export function bucketOf(hash: string, bits: number): number {
  return Number.parseInt(hash.slice(0, 4), 16) >>> (MAX_BUCKET_BITS - bits);
}

/** Reads and writes one table's manifests and segments. */
export class DeleteStore {
  readonly #root: Location;
  readonly #table: Pick<Table, 'state'>;
  #manifest: DeleteManifest = { segments: [] };

  constructor(root: Location, table: Pick<Table, 'state'>) {
    this.#root = root;
    this.#table = table;
  }

  /** The manifest of the version that has these markers. */
  async read(markers: Markers): Promise<DeleteManifest> {
    const id = await manifestIdOf(markers);
    if (id === this.#manifest.id) return this.#manifest;

    this.#manifest = { id, segments: [] };
    if (id === undefined) return this.#manifest;
    // This throws if the table cannot vouch for the marker.
    await markers.get('deletes', [MARKER_NAME]);
    const segments =
      (await readSegments(this.#root, id)) ?? (await this.#failOnMissing(pathOf(this.#root, id)));
    this.#manifest = { id, segments };
    return this.#manifest;
  }

  /** `segment` is one of the manifest that was read last. */
  async readBucket(segment: DeleteSegment, bucket: number): Promise<RememberedDelete[]> {
    const path = bucketPath(this.#root, segment, bucket);
    const isWhole = (deletes: RememberedDelete[]): boolean =>
      deletes.every((found) => found.length === 2 + segment.latestBy.length);
    return (await readJson(this.#root.storage, path, isWhole)) ?? this.#failOnMissing(path);
  }

  /** Stores a new segment. `deletesIn` is asked for each bucket, in ascending order. */
  async writeSegment(
    shape: Omit<DeleteSegment, 'id' | 'count'>,
    deletesIn: (bucket: number) => Promise<readonly RememberedDelete[]>,
  ): Promise<DeleteSegment> {
    const segment = { ...shape, id: String(newId()), count: 0 };
    for (let first = 0; first < 2 ** shape.bits; first += BUCKETS_AT_ONCE) {
      const files: { path: string; bytes: Uint8Array }[] = [];
      for (let bucket = first; bucket < Math.min(first + BUCKETS_AT_ONCE, 2 ** shape.bits); bucket++) {
        const deletes = await deletesIn(bucket);
        segment.count += deletes.length;
        files.push({ path: bucketPath(this.#root, segment, bucket), bytes: jsonBytes(deletes) });
      }
      await mapInParallel(files, BUCKETS_AT_ONCE, ({ path, bytes }) => this.#root.storage.put(path, bytes));
    }
    return segment;
  }

  /** One segment with the deletes of several that have the same columns. Of two for one key, the greater in `latestBy` stays. */
  merge(segments: readonly DeleteSegment[]): Promise<DeleteSegment> {
    const [{ key, latestBy }] = segments;
    const { greatest } = segments.reduce((a, b) => (isEarlier(latestBy, a.greatest, b.greatest) ? b : a));
    const count = segments.reduce((sum, segment) => sum + segment.count, 0);
    const bits = Math.max(bucketBitsFor(count), ...segments.map((segment) => segment.bits));

    // A bucket of a smaller segment feeds several in a row, so the last one of each is kept.
    const open = new Map<DeleteSegment, { bucket: number; deletes: RememberedDelete[] }>();
    const partOf = async (segment: DeleteSegment, wanted: number): Promise<RememberedDelete[]> => {
      const bucket = wanted >>> (bits - segment.bits);
      const last = open.get(segment);
      const deletes = last?.bucket === bucket ? last.deletes : await this.readBucket(segment, bucket);
      open.set(segment, { bucket, deletes });
      return deletes.filter(([hash]) => bucketOf(hash, bits) === wanted);
    };

    return this.writeSegment({ key, latestBy, bits, greatest }, async (bucket) => {
      const parts = await mapInParallel(segments, BUCKETS_AT_ONCE, (segment) => partOf(segment, bucket));
      return greatestOfEachKey(latestBy, parts.flat());
    });
  }

  /** A segment with only those deletes of this one that were made after `time`. It gives nothing if there are none. */
  async keepAfter(segment: DeleteSegment, time: number): Promise<DeleteSegment | undefined> {
    const keptIn = async (bucket: number): Promise<RememberedDelete[]> =>
      (await this.readBucket(segment, bucket)).filter(([, deletedAt]) => deletedAt > time);

    const buckets = Array.from({ length: 2 ** segment.bits }, (_, bucket) => bucket);
    const counts = await mapInParallel(
      buckets,
      BUCKETS_AT_ONCE,
      async (bucket) => (await keptIn(bucket)).length,
    );
    const count = counts.reduce((sum, inBucket) => sum + inBucket, 0);
    if (count === segment.count) return segment;
    return count === 0 ? undefined : this.writeSegment(segment, keptIn);
  }

  /** Stores a manifest of these segments, and gives the marker that puts it in the place of the one that was read last. */
  async writeManifest(segments: readonly DeleteSegment[]): Promise<Marker> {
    if (segments.length === 0) return { ...this.unchangedMarker(), next: undefined };
    const next = newId();
    await this.#root.storage.put(pathOf(this.#root, next), jsonBytes({ segments }));
    return { ...this.unchangedMarker(), next };
  }

  /** Makes a commit fail if the manifest is no longer the one that was read last. */
  unchangedMarker(): Marker {
    const { id } = this.#manifest;
    return { kind: 'deletes', name: MARKER_NAME, expected: id, next: id };
  }

  /** Removes a manifest and segments that no commit has named. */
  discard(marker: Marker | undefined, segments: readonly DeleteSegment[]): Promise<void> {
    return remove({ root: this.#root }, filesOf(this.#root, marker?.next, segments));
  }

  /** Taking a missing file for an empty one would bring deleted rows back. */
  async #failOnMissing(path: string): Promise<never> {
    const { storage, url } = this.#root;
    const { id } = this.#manifest;
    this.#manifest = { segments: [] };
    if ((await manifestIdOf((await this.#table.state()).markers)) !== id) throw deletesChanged(url);

    const file = storage.url(path);
    throw new LakesinkError(
      'CORRUPT',
      `${file} is missing, so it is not known which keys ${url} has deleted. Restore it from a copy, or forget them ` +
        'all with repair({ forgetDeletesOlderThan: 0 }).',
      { file },
    );
  }
}

/** An upsert goes by a key's greatest delete in any segment, so a merge must too. It is kept for as long as the newest would be. */
function greatestOfEachKey(
  latestBy: readonly SegmentColumn[],
  deletes: readonly RememberedDelete[],
): RememberedDelete[] {
  const kept = new Map<string, RememberedDelete>();
  for (const found of deletes) {
    const [hash, time, ...latest] = found;
    const [, otherTime, ...other] = kept.get(hash) ?? found;
    const greatest = kept.has(hash) && isEarlier(latestBy, latest, other) ? other : latest;
    kept.set(hash, [hash, Math.max(time, otherTime), ...greatest]);
  }
  return [...kept.values()];
}

/** Compares two lists of values of `latestBy`, as text. */
function isEarlier(latestBy: readonly SegmentColumn[], a: readonly string[], b: readonly string[]): boolean {
  const orders = latestBy.map(([, text], index) => {
    const type = parseType(text);
    return compareDatums(type, fromText(type, a[index]) ?? null, fromText(type, b[index]) ?? null);
  });
  return (orders.find((order) => order !== 0) ?? 0) < 0;
}

/** The markers by which an alter makes the remembered deletes follow the columns that it renames and drops. */
export async function alterDeletes(
  store: DeleteStore,
  markers: Markers,
  { renamed, dropped }: Pick<Alteration, 'renamed' | 'dropped'>,
): Promise<Marker[]> {
  const { segments } = await store.read(markers);
  const withNewNames = (columns: readonly SegmentColumn[]): SegmentColumn[] =>
    columns.map(([name, type]) => [renamed.get(name) ?? name, type]);

  const altered = segments
    .filter(({ key, latestBy }) => ![...key, ...latestBy].some(([name]) => dropped.has(name)))
    .map((segment) => ({
      ...segment,
      key: withNewNames(segment.key),
      latestBy: withNewNames(segment.latestBy),
    }));
  return [
    isDeepStrictEqual(altered, segments) ? store.unchangedMarker() : await store.writeManifest(altered),
  ];
}

/** After a commit has moved the marker, removes the files that only its earlier value needed. */
export async function removeSuperseded(root: Location, { expected, next }: Marker): Promise<void> {
  if (expected === undefined) return;
  // A later commit may have removed the next manifest already. Which segments it had is then unknown, and all stay.
  const kept = next === undefined ? [] : await readSegments(root, next);
  const before = kept && (await readSegments(root, expected));
  const unused = before?.filter(({ id }) => !kept?.some((segment) => segment.id === id));
  await remove({ root }, filesOf(root, expected, unused ?? []));
}

/** The files of a manifest and of its segments, relative to the root. If it is missing, only its own path is known. */
export async function filesOfManifest(root: Location, id: bigint | undefined): Promise<string[]> {
  const segments = id === undefined ? [] : await readSegments(root, id);
  return filesOf(root, id, segments ?? []).map((path) => relativeTo(root.path, path));
}

/**
 * The files that were written at `before` or earlier, and that neither the newest version nor the one that `earlier`
 * gives names. Their paths are relative to the root. It gives none while the newest manifest is missing or damaged.
 */
export async function findUnusedDeleteFiles(
  root: Location,
  before: number,
  newest: bigint | undefined,
  earlier?: () => Promise<bigint | undefined>,
): Promise<Entry[]> {
  const old = (await listAll({ ...root, path: folderOf(root) }))
    .filter(({ isFolder, modifiedAt }) => !isFolder && modifiedAt > 0 && modifiedAt <= before)
    .map((entry) => ({ ...entry, path: relativeTo(root.path, entry.path) }));
  if (old.length === 0) return [];

  try {
    const current = await filesOfManifest(root, newest);
    // A manifest names at least one segment, so one that has only its own path is missing.
    if (current.length === 1) return [];
    const used = new Set([...current, ...(await filesOfManifest(root, await earlier?.()))]);
    return old.filter(({ path }) => !used.has(path));
  } catch (error) {
    if (hasCode(error, 'CORRUPT')) return [];
    throw error;
  }
}

export async function forgetAllMarker(markers: Markers): Promise<Marker> {
  return { kind: 'deletes', name: MARKER_NAME, expected: await manifestIdOf(markers) };
}

export async function manifestIdOf(markers: Markers): Promise<bigint | undefined> {
  return (await markers.all('deletes')).get(MARKER_NAME);
}

/** Throws if the table could not keep the marker. */
export async function checkMayRemember(markers: Markers): Promise<void> {
  await markers.get('deletes', [MARKER_NAME]);
}

async function readSegments(root: Location, manifest: bigint): Promise<DeleteSegment[] | undefined> {
  // The id becomes a path, and the bits a number of requests, so both are checked.
  const isSound = ({ id, bits, key, latestBy, greatest }: DeleteSegment): boolean =>
    /^\d+$/.test(id) && bits <= MAX_BUCKET_BITS && key.length > 0 && latestBy.length === greatest.length;
  const isManifest = ({ segments }: { segments: DeleteSegment[] }): boolean => segments.every(isSound);
  return (await readJson(root.storage, pathOf(root, manifest), isManifest))?.segments;
}

function filesOf(root: Location, manifest: bigint | undefined, segments: readonly DeleteSegment[]): string[] {
  const buckets = segments.flatMap((segment) =>
    Array.from({ length: 2 ** segment.bits }, (_, bucket) => bucketPath(root, segment, bucket)),
  );
  return manifest === undefined ? buckets : [pathOf(root, manifest), ...buckets];
}

function folderOf(root: Location): string {
  return joinPath(root.path, OWN_FOLDER, 'deletes');
}

function pathOf(root: Location, id: bigint | string): string {
  return joinPath(folderOf(root), `_${id}`);
}

function bucketPath(root: Location, { id }: Pick<DeleteSegment, 'id'>, bucket: number): string {
  return `${pathOf(root, id)}-${bucket}`;
}

/** A marker holds a signed 64-bit number. */
function newId(): bigint {
  return randomBytes(8).readBigUInt64BE() >> 1n;
}
