export const PARTITIONS = ['a', 'b', 'c'];

export const idsOf = (rows) =>
  rows
    .map(({ k, id }) => `${k}/${id}`)
    .sort()
    .join(' ');

function describeCommit(before, after, mode) {
  const partitionsOf = (rows, others) => rows.filter((row) => !others.includes(row)).map(({ k }) => k);
  const [added, gone] = [partitionsOf(after, before), partitionsOf(before, after)];
  const changed = [...added, ...gone];

  // These may change the layout, or replace files whose rows stay, so they concern every partition.
  if (mode === 'overwrite' || mode === 'restore')
    return { changed, concerned: PARTITIONS, removed: PARTITIONS };
  return { changed, concerned: changed, removed: mode === 'compact' ? PARTITIONS : gone };
}

/**
 * Works out what the table must hold from what each write was asked to do, and from the order of the commit points,
 * which `hive.ts` or `delta.ts` reports. It never looks at a plan, an action or a file for that.
 */
export class Oracle {
  problems = [];
  /** The `rows`, `keys`, `offsets` and remembered `deletes` at the start, and after each commit. */
  versions = [{ rows: [], keys: new Set(), offsets: new Map(), deletes: new Map() }];
  /** How often the rare rules for jobs that meet decided an outcome. */
  counts = {
    'rival updates': 0,
    'late rows of deleted keys': 0,
    'lost updates prevented': 0,
    'compactions that lost files': 0,
  };
  /** For each commit, its `mode`, the partitions whose rows it `changed`, that it `concerned`, and where it may have `removed` files. */
  commits = [];
  /** By name. Each row names its write in the column `by`. */
  writes = new Map();

  /** The index in `versions` of the present one. */
  get now() {
    return this.commits.length;
  }

  get rows() {
    return this.versions[this.now].rows;
  }

  get offsets() {
    return this.versions[this.now].offsets;
  }

  check(holds, problem) {
    if (!holds) this.problems.push(problem);
  }

  /**
   * `write` is `{ name, rows, replaces(row), key, streamOf(row), needsEmpty, hadBegunAt, keepsRows, restores }`.
   * One that changes rows is `{ name, edit(version) }`, which gives the next `rows` and `deletes`, and its `counts`.
   */
  expect(write) {
    this.writes.set(write.name, write);
    return write;
  }

  /** Whether a commit after version `since` did `what` in a partition that `selects` takes. */
  hasCommit(since, what, selects = () => true) {
    return this.commits.slice(Math.max(0, since)).some((commit) => commit[what].some((k) => selects({ k })));
  }

  wasRestored(since) {
    return this.commits.slice(since).some(({ mode }) => mode === 'restore');
  }

  /** A commit point. One with no `write`, such as that of a compaction, must change nothing. */
  commit(write, mode) {
    const before = this.versions[this.now];
    if (write) this.#checkMayCommit(write, before);
    const after = write ? this.#apply(write, before) : before;
    this.commits.push({ mode, ...describeCommit(before.rows, after.rows, mode) });
    this.versions.push(mode === 'overwrite' ? { ...after, deletes: new Map() } : after);
  }

  #checkMayCommit(write, { rows, keys }) {
    const { name, key, needsEmpty, replaces, hadBegunAt } = write;
    this.check(!write.isCommitted, `${name} committed twice`);
    this.check(!write.isRejected, `${name} committed after it had failed`);
    this.check(!keys.has(key), `the key of ${name} committed twice`);
    this.check(!needsEmpty || rows.length === 0, `${name} committed although there was data`);
    if (replaces && hadBegunAt !== undefined) {
      const undoes = this.hasCommit(hadBegunAt, 'changed', replaces);
      this.check(!undoes, `${name} undid a commit that was made after it began`);
    }
    if (write.keepsRows) {
      const kept = new Set(write.rows.map(({ id }) => id));
      const keepsAll = rows.every((row) => !replaces(row) || kept.has(row.id));
      this.check(keepsAll, `${name} lost a row that it had not read`);
    }
  }

  #apply(write, before) {
    const { key, streamOf, replaces, restores, edit } = write;
    write.isCommitted = true;
    if (restores !== undefined) return this.versions[restores];
    if (edit) {
      const { counts, ...edited } = edit(before);
      write.counts = counts;
      return { ...before, ...edited };
    }

    let { rows } = write;
    const offsets = new Map(before.offsets);
    if (streamOf) {
      rows = rows.filter((row) => row.seq > (before.offsets.get(streamOf(row)) ?? 0));
      for (const row of rows) offsets.set(streamOf(row), row.seq);
    }
    return {
      rows: [...before.rows.filter((row) => !replaces?.(row)), ...rows],
      keys: key ? new Set([...before.keys, key]) : before.keys,
      offsets,
      deletes: before.deletes,
    };
  }
}
