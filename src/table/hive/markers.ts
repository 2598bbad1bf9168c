// Where a plain folder keeps each kind of marker.

import { listAll } from '../../core/location.ts';
import { nameOf } from '../../core/path.ts';
import { needsDelta } from '../errors.ts';
import { keyDigest, MARKER_KINDS, type Marker, type MarkerKind, type Markers } from '../markers.ts';
import { type Folder, type HiveJob, keyPath, keysFolder } from './folder.ts';
import { merged, SegmentCache, storeSegment } from './segments.ts';
import { outcomeOf, type PendingJob, type State, versionOf } from './state.ts';

/** The record that commits a job, while its markers are being put into it. */
export type CommitRecord = State & { readonly pending: PendingJob };

type Values = ReadonlyMap<string, bigint>;

interface MarkerStore {
  get(folder: Folder, head: State, names: readonly string[]): Promise<(bigint | undefined)[]>;
  all(folder: Folder, head: State): Promise<Values>;
  /** Stores what must be stored before the commit point, and gives the step that completes the committing record. */
  stage(job: HiveJob, head: State, values: Values): Promise<(record: CommitRecord) => CommitRecord>;
}

type RecordField = 'offsets' | 'stamps' | 'sources' | 'deletes';

/** For a kind with few markers: every record of the journal holds them all. */
function inRecord(field: RecordField): MarkerStore {
  const read = (head: State): Values =>
    new Map(Object.entries(head[field] ?? {}).map(([name, digits]) => [name, BigInt(digits)]));
  return {
    async get(_folder, head, names) {
      const values = read(head);
      return names.map((name) => values.get(name));
    },
    all: async (_folder, head) => read(head),
    stage: async () => (record) => {
      const values = Object.entries({ ...record[field], ...record.pending[field] });
      return { ...record, [field]: Object.fromEntries(values.filter(([, digits]) => digits !== null)) };
    },
  };
}

/** A pending job lists the markers that go into the record, from the moment at which it takes the lease. */
export function pendingMarkers(markers: readonly Marker[] = []): Pick<PendingJob, RecordField> {
  function ofKind(wanted: MarkerKind): PendingJob[RecordField] {
    const moved = markers.filter(({ kind }) => kind === wanted);
    if (moved.length === 0) return undefined;
    return Object.fromEntries(moved.map(({ name, next }) => [name, next?.toString() ?? null]));
  }
  return {
    offsets: ofKind('stream'),
    stamps: ofKind('stamp'),
    sources: ofKind('source'),
    deletes: ofKind('deletes'),
  };
}

/** For a kind with many markers. Kinds share the segments, in which a name is hex digits after its kind's prefix. */
function inSegments(prefix: '' | `${string}:`): MarkerStore {
  return {
    async get({ root, cache }, head, names) {
      const contents = await cache.of(SegmentCache).read(root, head);
      return names.map((name) =>
        contents.findLast((values) => values.has(prefix + name))?.get(prefix + name),
      );
    },
    async all({ root, cache }, head) {
      const values = new Map<string, bigint>();
      for (const [stored, value] of merged(await cache.of(SegmentCache).read(root, head))) {
        const name = stored.slice(stored.indexOf(':') + 1);
        if (stored === prefix + name) values.set(name, value);
      }
      return values;
    },
    async stage(job, head, values) {
      const prefixed = new Map(Array.from(values, ([name, value]) => [prefix + name, value]));
      const loaded = await storeSegment(job, prefixed, head);
      return (record) => ({ ...record, loaded });
    },
  };
}

/**
 * A key is an empty file, which is written after the commit point and before the job ends. So if it is missing now, the
 * key was unused at `head`, or is pending there. Its value is when it was used, in milliseconds.
 */
const AS_FILES: MarkerStore = {
  get: ({ root }, { pending }, names) =>
    Promise.all(
      names.map(async (name) => {
        if (pending?.phase === 'committed' && pending.keys.includes(name)) return BigInt(Date.now());
        const file = await root.storage.stat(keyPath(root, name));
        return file && BigInt(Math.ceil(file.modifiedAt));
      }),
    ),
  async all({ root }) {
    const files = await listAll({ ...root, path: keysFolder(root) });
    return new Map(
      files.map(({ path, modifiedAt }) => [nameOf(path).slice(1), BigInt(Math.ceil(modifiedAt))]),
    );
  },
  stage: async (_job, _head, values) => (record) => ({
    ...record,
    pending: { ...record.pending, keys: [...record.pending.keys, ...values.keys()] },
  }),
};

/** The journal remembers the last 100 jobs. A job's id is also stored as a key, and is listed among those. */
const JOBS: MarkerStore = {
  async get(folder, head, jobs) {
    const asKeys = await AS_FILES.get(folder, head, jobs.map(keyDigest));
    return jobs.map((job, index) => {
      const isCommitted = outcomeOf(head, job) === 'committed' || asKeys[index] !== undefined;
      return isCommitted ? BigInt(versionOf(head, job)) : undefined;
    });
  },
  all: async () => new Map(),
  stage: (job, head, values) =>
    AS_FILES.stage(job, head, new Map(Array.from(values, ([id, value]) => [keyDigest(id), value]))),
};

/** For a kind that only Delta tables have. */
const NONE: MarkerStore = {
  get: async (_folder, _head, names) => names.map(() => undefined),
  all: async () => new Map(),
  stage: ({ root }) => Promise.reject(needsDelta(root.url, MARKER_KINDS.replica.option)),
};

const STORES: Readonly<Record<MarkerKind, MarkerStore>> = {
  key: AS_FILES,
  job: JOBS,
  stream: inRecord('offsets'),
  stamp: inRecord('stamps'),
  source: inRecord('sources'),
  file: inSegments(''),
  letters: inSegments('letters:'),
  deletes: inRecord('deletes'),
  replica: NONE,
};

export function markersAt(folder: Folder, head: State): Markers {
  return {
    get: (kind, names) => STORES[kind].get(folder, head, names),
    all: (kind) => STORES[kind].all(folder, head),
  };
}

/** Prepares the markers of the commit after `head`, and gives the step that puts them into its record. */
export async function stageMarkers(
  job: HiveJob,
  head: State,
  markers: readonly Marker[],
): Promise<(record: CommitRecord) => CommitRecord> {
  const steps: ((record: CommitRecord) => CommitRecord)[] = [];
  for (const kind of new Set(markers.map((marker) => marker.kind))) {
    const values = markers
      .filter((marker) => marker.kind === kind)
      .flatMap(({ name, next }) => (next === undefined ? [] : [[name, next] as const]));
    steps.push(await STORES[kind].stage(job, head, new Map(values)));
  }
  return (record) => steps.reduce((next, step) => step(next), record);
}

/** Whether a job has committed or was rolled back. Of the jobs before the last 100, only distributed ones are known. */
export async function hasEnded(folder: Folder, head: State, job: string): Promise<boolean> {
  return outcomeOf(head, job) !== undefined || (await JOBS.get(folder, head, [job]))[0] !== undefined;
}
