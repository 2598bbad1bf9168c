// A marker is a named 64-bit number that commits with a job's rows. Whatever must happen only once rests on one.
//
// A new kind needs an entry in `MARKER_KINDS`, a prefix in `delta/log/markers.ts` and a store in `hive/markers.ts`.
// The compiler asks for each.

import { createHash } from 'node:crypto';
import { LakesinkError, quote } from '../core/error.ts';
import { LONG } from '../schema/types.ts';
import { toValue } from '../schema/value.ts';
import { ReadConflict } from './errors.ts';

export type MarkerKind =
  /** Named by the digest of an idempotency key. Only its presence counts. */
  | 'key'
  /** Named by the id of a distributed job. It holds the version that committed the job. */
  | 'job'
  /** Named by a stream. It holds the stream's offset. */
  | 'stream'
  /** Named by a stream. It holds the time of the message at that offset: see `streaming/stamp.ts`. */
  | 'stamp'
  /** Named by the stream of an incremental copy. It ties that to its source: see `operations/incremental/position.ts`. */
  | 'source'
  /** Named by a file's id. It holds the file's fingerprint: see `operations/load/fingerprint.ts`. */
  | 'file'
  /** Named by the source of some dead letters. None of them has a higher offset: see `streaming/letter-writer.ts`. */
  | 'letters'
  /** A table has at most one. It holds the id of the manifest of its remembered deletes: see `deletes.ts`. */
  | 'deletes'
  /** Named by a connector that keeps a Delta table equal to a source. It holds a fact about the source that the rows follow. */
  | 'replica';

/** Sets a marker to `next`, provided that it still has the value that the job found. If the two are equal, it only checks. */
export interface Marker {
  readonly kind: MarkerKind;
  readonly name: string;
  /** Absent if the job found no such marker. */
  readonly expected?: bigint;
  /** Absent to remove the marker. */
  readonly next?: bigint;
  /**
   * In place of `next`: it gets the version that the job commits. The job fails if another has changed any row since the
   * version that is `expected`, so a chain of such jobs is the table's only writer.
   */
  readonly takesVersion?: boolean;
}

/** The markers of one version of a table. */
export interface Markers {
  /**
   * The value of each of these markers, for a job that acts on them. The cost follows the names, and not the table.
   * Throws if the table cannot vouch for them.
   */
  get(kind: MarkerKind, names: readonly string[]): Promise<(bigint | undefined)[]>;
  all(kind: MarkerKind): Promise<ReadonlyMap<string, bigint>>;
}

/** An offset for each of some streams. */
export type Offsets = ReadonlyMap<string, bigint>;

/** As users get them: each is a `number`, or past 2^53 a `bigint`. */
export function offsetsAsValues(offsets: Offsets): Record<string, number | bigint> {
  return Object.fromEntries(
    Array.from(offsets, ([stream, offset]) => [stream, toValue(LONG, offset) as number | bigint]),
  );
}

interface MarkerRules {
  /** The option or call by which users come to have such markers. */
  readonly option: string;
  /** The error for a marker that no longer has its expected value. A kind that has none is set whatever its value. */
  conflict?(url: string, marker: Marker, found: bigint | undefined): LakesinkError;
  /** Whether it describes the table's rows, so that an overwrite of the whole table removes it. */
  readonly endsWithOverwrite?: boolean;
  /** How many a table may hold, and the error for one more. */
  readonly limit?: { readonly count: number; exceeded(url: string, name: string): LakesinkError };
}

export const MAX_STREAMS = 10_000;

export const MARKER_KINDS: Readonly<Record<MarkerKind, MarkerRules>> = {
  key: { option: 'idempotencyKey' },
  job: { option: 'beginJob' },
  stream: {
    option: 'offsets',
    conflict: streamMoved,
    limit: { count: MAX_STREAMS, exceeded: tooManyStreams },
  },
  stamp: { option: 'offsets' },
  source: { option: 'incremental', conflict: copyMoved, endsWithOverwrite: true },
  file: { option: 'newFilesOnly', conflict: fileLoaded },
  letters: { option: 'deadLetter', conflict: lettersStored },
  deletes: { option: 'deleteWhen', conflict: deletesChanged, endsWithOverwrite: true },
  replica: { option: 'replicate', endsWithOverwrite: true },
};

/** Tables store the SHA-256 of an idempotency key, since the key itself may be long or private. */
export function keyDigest(key: string): string {
  return createHash('sha256').update(key).digest('hex');
}

/** Throws unless each of these markers may be set in the commit after the version that has `stored`. */
export async function checkMarkers(url: string, markers: readonly Marker[], stored: Markers): Promise<void> {
  for (const kind of new Set(markers.map((marker) => marker.kind))) {
    const { conflict, limit } = MARKER_KINDS[kind];
    const ofKind = markers.filter((marker) => marker.kind === kind);
    const names = ofKind.map(({ name }) => name);
    // A job that needs no marker of a kind also suits a table that cannot vouch for those.
    const needsNone = ofKind.every(({ expected, next }) => expected === undefined && next === undefined);
    const found = needsNone ? valuesOf(await stored.all(kind), names) : await stored.get(kind, names);

    const moved = ofKind.findIndex(({ expected }, index) => expected !== found[index]);
    if (conflict && moved >= 0) throw conflict(url, ofKind[moved], found[moved]);

    const added = ofKind.filter(({ next }, index) => found[index] === undefined && next !== undefined);
    if (limit && added.length > 0 && (await stored.all(kind)).size + added.length > limit.count)
      throw limit.exceeded(url, added[0].name);
  }
}

function valuesOf(values: ReadonlyMap<string, bigint>, names: readonly string[]): (bigint | undefined)[] {
  return names.map((name) => values.get(name));
}

/** Removes the markers that an overwrite of the whole table ends, except those that the overwrite itself sets. */
export async function endedByOverwrite(own: readonly Marker[], stored: Markers): Promise<Marker[]> {
  const ended: Marker[] = [];
  for (const kind of Object.keys(MARKER_KINDS) as MarkerKind[]) {
    if (!MARKER_KINDS[kind].endsWithOverwrite) continue;
    for (const [name, expected] of await stored.all(kind)) {
      if (!own.some((marker) => marker.kind === kind && marker.name === name))
        ended.push({ kind, name, expected });
    }
  }

  // Other streams outlast an overwrite, but that of an incremental copy ends with its source marker.
  const copies = ended.filter(({ kind }) => kind === 'source');
  const offsets = copies.length > 0 ? await stored.all('stream') : undefined;
  return [
    ...ended,
    ...copies.map(({ name }): Marker => ({ kind: 'stream', name, expected: offsets?.get(name) })),
  ];
}

/** A writer that went on after its stream's offset has gone back would skip the rows in between. */
export function rewindError(
  url: string,
  stream: string,
  reached: bigint | undefined,
  current: bigint | undefined,
): LakesinkError | undefined {
  if (reached === undefined || (current !== undefined && current >= reached)) return undefined;
  return new LakesinkError(
    'CONFLICT',
    `Stream ${quote(stream)} of ${url} has gone back from offset ${reached} to ${current ?? 'none'}, as it does ` +
      'after a restore. Going on would skip the rows in between, so nothing was written. Restart the source from ' +
      'the offset that offsets() gives.',
  );
}

function streamMoved(url: string, { name, expected }: Marker, found: bigint | undefined): LakesinkError {
  const message =
    `Another writer moved stream ${quote(name)} of ${url} to offset ${found} while this job ran. Nothing was ` +
    'written. Write the rows again: those already there are dropped.';
  return (
    rewindError(url, name, expected, found) ?? new ReadConflict({ what: 'stream', names: [name] }, message)
  );
}

export function tooManyStreams(url: string, name: string): LakesinkError {
  return new LakesinkError(
    'LIMIT_EXCEEDED',
    `${url} already keeps offsets for ${MAX_STREAMS} streams, so ${quote(name)} cannot be added. ` +
      'Name a stream after a partition of the source, not after a batch; for batches, use idempotencyKey.',
  );
}

export function copyMoved(url: string, { name }: Pick<Marker, 'name'>): LakesinkError {
  return new ReadConflict(
    { what: 'stream', names: [name] },
    `Another job moved the copy ${quote(name)} in ${url} while this one ran. Nothing was written. Run it again.`,
  );
}

function fileLoaded(url: string, { name }: Marker): LakesinkError {
  return new ReadConflict(
    { what: 'file', names: [name] },
    `Another job loaded some of the same files into ${url} while this one ran. Nothing was written. ` +
      'Run it again: files that are loaded are left out.',
  );
}

function lettersStored(url: string, { name }: Marker): LakesinkError {
  return new ReadConflict(
    { what: 'letters', names: [name] },
    `Another job stored dead letters of the same source in ${url} while this one ran. Run it again.`,
  );
}

export function deletesChanged(url: string): LakesinkError {
  return new ReadConflict(
    { what: 'rows', names: [] },
    `Another job changed the remembered deletes of ${url} after this one read them. Nothing was changed. Try again.`,
  );
}
