import { isData, isRecord, ROOT } from './store.ts';

export const PARTITIONS = ['a', 'b', 'c'];

const JOB_ID = /[0-9a-f]{8}-[0-9a-f-]{27}/;

const linesOf = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export const idsOf = (rows) =>
  rows
    .map(({ k, id }) => `${k}/${id}`)
    .sort()
    .join(' ');

/** What any engine that lists folders would read. */
export function rowsInFolder(store) {
  return store.paths(isData).flatMap((path) => {
    const k = /k=(\w+)/.exec(path)[1];
    return linesOf(store.files.get(path)).map((row) => ({ ...row, k }));
  });
}

function describeCommit(before, after, mode) {
  const partitionsOf = (rows, others) => rows.filter((row) => !others.includes(row)).map(({ k }) => k);
  const [added, gone] = [partitionsOf(after, before), partitionsOf(before, after)];
  const changed = [...added, ...gone];

  // An overwrite of everything may change the layout, so it concerns every partition.
  if (mode === 'overwrite') return { changed, concerned: PARTITIONS, removed: PARTITIONS };
  return { changed, concerned: changed, removed: mode === 'compact' ? PARTITIONS : gone };
}

/**
 * Works out what the dataset must hold from what each write was asked to do, and from the order of the commit
 * points. It never looks at a plan, or at the folder, for that. Each row names its write in the column `by`.
 */
export class Oracle {
  problems = [];
  /** The rows after each commit. */
  versions;
  /** For each commit, the partitions whose rows it `changed`, that it `concerned`, and where it may have `removed` files. */
  commits = [];
  offsets = new Map();
  /** After a wrong takeover or a request that landed late, `_SUCCESS` promises nothing until a repair. */
  isMarkerInDoubt = false;
  takeovers = 0;

  #world;
  #store;
  #writes = new Map();
  #writeOfJob = new Map();
  #keys = new Set();
  #begun = new Set();
  #head = { path: '', at: 0, pending: undefined, machine: undefined };

  constructor(world, store) {
    this.#world = world;
    this.#store = store;
    this.versions = [rowsInFolder(store)];
    store.onChange = (change) => this.#observe(change);
  }

  get rows() {
    return this.versions.at(-1);
  }

  check(holds, problem) {
    if (!holds) this.problems.push(problem);
  }

  /** `write` is `{ name, rows, replaces(row), key, stream, needsEmpty, hadBegunAt, keepsRows }`. */
  expect(write) {
    this.#writes.set(write.name, write);
    return write;
  }

  /** The index in `versions` of the present one. */
  get now() {
    return this.commits.length;
  }

  /** Whether a commit after version `since` did `what` in a partition that `selects` takes. */
  hasCommit(since, what, selects) {
    return this.commits.slice(Math.max(0, since)).some((commit) => commit[what].some((k) => selects({ k })));
  }

  hasKey(key) {
    return this.#keys.has(key);
  }

  #observe({ path, text, machine }) {
    if (path.endsWith('.tmp')) {
      if (text) this.#writeOfJob.set(JOB_ID.exec(path)[0], this.#writes.get(linesOf(text)[0].by));
    } else if (isRecord(path)) {
      // A stalled writer can put a number that was trimmed. That record counts for nothing.
      if (text && path > this.#head.path) this.#advance(path, JSON.parse(text).pending, machine);
    } else if (isData(path) || path === `${ROOT}/_SUCCESS`) {
      if (text && isData(path))
        this.check(this.#begun.has(JOB_ID.exec(path)[0]), `${path} showed before its job began to publish`);
      this.#checkFolder();
    }
  }

  #advance(path, pending, machine) {
    const before = this.#head;
    this.#head = { path, at: this.#world.now, pending, machine };
    if (!pending) return;

    this.#begun.add(pending.job);
    if (before.pending && before.pending.owner !== pending.owner) {
      const { takeoverAfter } = before.pending;
      this.takeovers++;
      this.check(this.#world.now - before.at >= takeoverAfter, 'a job was taken over too soon');
      this.isMarkerInDoubt ||= takeoverAfter > 0 && !before.machine.isDead;
    }
    if (pending.phase === 'committed' && before.pending.phase !== 'committed') {
      const write = pending.mode === 'compact' ? undefined : this.#writeOfJob.get(pending.job);
      const rows = write ? this.#apply(write) : this.rows;
      this.commits.push(describeCommit(this.rows, rows, pending.mode));
      this.versions.push(rows);
      this.#checkFolder();
    }
  }

  #apply(write) {
    const { name, key, stream, needsEmpty, replaces } = write;
    this.check(!write.isCommitted, `${name} committed twice`);
    this.check(!write.isRejected, `${name} committed after it had failed`);
    this.check(!this.#keys.has(key), `the key of ${name} committed twice`);
    this.check(!needsEmpty || this.rows.length === 0, `${name} committed although there was data`);
    if (write.hadBegunAt !== undefined) {
      const undoes = this.hasCommit(write.hadBegunAt, 'changed', replaces ?? (() => false));
      this.check(!undoes, `${name} undid a commit that was made after it began`);
    }
    write.isCommitted = true;
    if (key) this.#keys.add(key);

    let { rows } = write;
    if (stream) {
      const offset = this.offsets.get(stream) ?? 0;
      rows = rows.filter(({ seq }) => seq > offset);
      this.offsets.set(stream, Math.max(offset, ...rows.map(({ seq }) => seq)));
    }
    if (write.keepsRows) {
      const kept = new Set(rows.map(({ id }) => id));
      this.check(
        this.rows.every((row) => !replaces(row) || kept.has(row.id)),
        `${name} lost a row that it had not read`,
      );
    }
    return [...this.rows.filter((row) => !replaces?.(row)), ...rows];
  }

  #checkFolder() {
    const present = rowsInFolder(this.#store);
    const ids = new Set(present.map(({ id }) => id));
    this.check(
      this.rows.every(({ id }) => ids.has(id)),
      'a committed row is in no file',
    );
    if (this.#store.isMarked && !this.isMarkerInDoubt) {
      this.check(idsOf(present) === idsOf(this.rows), '_SUCCESS stood over a mixed folder');
    }
  }
}
