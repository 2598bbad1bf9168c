// Rival upserts, updates and deletes. They contend for a few keys, in the column `seq`, that no other actor adds.
// The oracle applies each job at its commit point, so one that missed a rival leaves a key doubled, lost or out of date.
import { checkWrite, maintainOn, outcomeOf } from './actors.ts';
import { PARTITIONS } from './oracle.ts';
import { isData } from './store.ts';

const KEYS = [1000, 1001, 1002];

export const KEYED_ROWS = KEYS.slice(0, 2).map((seq) => ({
  id: `old.${seq}`,
  by: 'old',
  seq,
  rev: 1,
  k: 'a',
}));

const UPSERT = { mode: 'upsert', key: 'seq' };
const FEED = { ...UPSERT, latestBy: 'rev', deleteWhen: { op: 'd' } };

/** A row's id names every job that has updated it, so a lost update shows in it. */
const updatedBy = (name, row) => ({ id: `${name}-${row.id}`, by: name });

const countsOf = ({ inserted = 0, updated = 0, deleted = 0, unchanged = 0 }) =>
  `${inserted} inserted, ${updated} updated, ${deleted} deleted, ${unchanged} unchanged`;

/**
 * A rival makes a job catch up by itself, so in calm weather only a guarded one may fail with `CONFLICT`, and only after
 * a commit in a partition that `guards` selects.
 */
async function change(scene, write, run, expected = []) {
  const { oracle } = scene;
  const { name, matches, guards } = write;
  const calledAt = oracle.now;

  async function work(open, machine) {
    machine.job = oracle.expect(write);
    const outcome = await outcomeOf(scene, name, run(open()), [...expected, ...(guards ? ['CONFLICT'] : [])]);
    const { value, code, isExcused } = outcome;

    if (value?.skipped === 'nothing-to-do') {
      const wasAbsent = oracle.versions.slice(calledAt).some(({ rows }) => matches && !rows.some(matches));
      oracle.check(wasAbsent, `${name} found nothing to do, and there was`);
      return;
    }
    checkWrite(scene, write, outcome);
    if (value && write.isCommitted) {
      const [told, real] = [value, write.counts].map(countsOf);
      oracle.check(told === real, `${name} counted ${told}, and not ${real}`);
    }
    if (code === 'CONFLICT' && guards) oracle.counts['lost updates prevented']++;
    if (code === 'CONFLICT' && !isExcused)
      oracle.check(oracle.hasCommit(calledAt, 'concerned', guards), `${name} had a conflict for no reason`);
  }

  // Its files may hold only the rows of others, so its machine has to tell whose commit it is.
  await scene.elsewhere(work, { isAlone: true });
}

/** What an upsert of these rows, one for each key, makes of a version. */
function upserted(source, { latestBy }, version, onLateRow = () => {}) {
  let { rows } = version;
  const deletes = new Map(version.deletes);
  const counts = { inserted: 0, updated: 0, deleted: 0, unchanged: 0 };

  for (const row of source) {
    const stored = rows.find(({ seq }) => seq === row.seq);
    if (latestBy && row.rev < (stored ? stored.rev : deletes.get(row.seq))) {
      if (!stored && !row.op) onLateRow();
      counts.unchanged++;
      continue;
    }

    rows = rows.filter((other) => other !== stored);
    if (row.op) {
      deletes.set(row.seq, Math.max(row.rev, deletes.get(row.seq) ?? 0));
      counts[stored ? 'deleted' : 'unchanged']++;
    } else {
      rows.push(row);
      counts[stored ? 'updated' : 'inserted']++;
    }
  }
  return { rows, deletes, counts };
}

function upsert(scene, name, source, options) {
  const countLateRow = () => scene.oracle.counts['late rows of deleted keys']++;
  const write = { name, edit: (version) => upserted(source, options, version, countLateRow) };
  return change(scene, write, (lake) => lake.write(source, options));
}

/** A key's new row may lie in another partition than its old one. */
function newRow({ world }, name, seq, rev = 1 + world.below(6)) {
  return { id: `${name}.${seq}`, by: name, seq, rev, k: world.pick(PARTITIONS) };
}

const someKeys = ({ world }) => [...new Set([world.pick(KEYS), world.pick(KEYS)])];

function upserter(scene, name) {
  const source = someKeys(scene).map((seq) => newRow(scene, name, seq));
  return upsert(scene, name, source, UPSERT);
}

function feeder(scene, name) {
  const { world } = scene;
  const source = someKeys(scene).map((seq) => ({
    ...newRow(scene, name, seq),
    ...(world.chance(0.5) && FEED.deleteWhen),
  }));
  return upsert(scene, name, source, FEED);
}

/** A delete and an older row of its key arrive at about the same time, on two machines. The key may have no row. */
async function racingFeeders(scene, name) {
  const { world } = scene;
  const seq = world.pick(KEYS);
  const rev = 3 + world.below(4);
  const older = `${name}-older`;
  await Promise.all([
    upsert(scene, name, [{ seq, rev, ...FEED.deleteWhen }], FEED),
    world
      .sleep(world.below(100))
      .then(() => upsert(scene, older, [newRow(scene, older, seq, rev - 1)], FEED)),
  ]);
}

/** Runs an update or a delete, now and then with `ifUnchangedSince`. `replace` gives the rows that take a row's place. */
function changeWhere(scene, name, count, replace, run) {
  const { world, oracle } = scene;
  const where = { seq: world.pick([[KEYS[0]], KEYS]), k: world.pick([PARTITIONS, PARTITIONS, ['a']]) };
  const matches = ({ seq, k }) => where.seq.includes(seq) && where.k.includes(k);
  const isGuarded = world.chance(0.25);
  let seen = oracle.rows;

  function edit({ rows }) {
    const found = rows.filter(matches);
    const unseen = found.filter((row) => !seen.includes(row));
    oracle.check(!isGuarded || unseen.length === 0, `${name} changed a row that was newer than its version`);
    if (count === 'updated' && unseen.some(({ by }) => /updater/i.test(by))) oracle.counts['rival updates']++;
    return {
      rows: rows.flatMap((row) => (matches(row) ? replace(row) : row)),
      counts: { [count]: found.length },
    };
  }

  async function runGuarded(lake) {
    const ifUnchangedSince = await lake.version();
    seen = oracle.rows;
    await world.sleep(world.below(200));
    return run(lake, where, { ifUnchangedSince });
  }

  const write = { name, edit, matches, guards: isGuarded ? () => true : undefined };
  const mayBeMissing = oracle.rows.length === 0;
  return change(
    scene,
    write,
    isGuarded ? runGuarded : (lake) => run(lake, where),
    mayBeMissing ? ['NOT_FOUND'] : [],
  );
}

function deleter(scene, name) {
  return changeWhere(
    scene,
    name,
    'deleted',
    () => [],
    (lake, where, options) => lake.delete(where, options),
  );
}

function updater(scene, name) {
  const moved = scene.world.pick([{}, {}, { k: 'b' }]);
  const set = (row) => ({ ...updatedBy(name, row), ...moved });
  return changeWhere(
    scene,
    name,
    'updated',
    (row) => ({ ...row, ...set(row) }),
    (lake, where, options) => lake.update(where, set, options),
  );
}

async function rivalUpdaters(scene, name) {
  await Promise.all([0, 1].map((index) => updater(scene, `${name}-${index}`)));
}

/** An update that commits while a maintenance reads the files that it merges. */
function maintainedUpdater(scene, name) {
  return maintainOn(scene, `${name}-maintainer`, (machine) => {
    const usual = machine.fate;
    machine.fate = (request) => {
      if (request.method !== 'read' || !isData(request.path)) return usual(request);
      machine.fate = usual;
      return { ...usual(request), [scene.world.pick(['before', 'after'])]: updater(scene, name) };
    };
  });
}

/** Upserts rows that it reads from the same table. It may commit only while each is still as it was read. */
function writerBack(scene, name) {
  const { world, oracle } = scene;
  const moved = world.pick([{}, {}, { k: 'c' }]);
  const [read, source] = [[], []];

  function fix(row) {
    read.push(row);
    source.push({ ...row, ...updatedBy(name, row), ...moved });
    return source.at(-1);
  }

  function edit(version) {
    const isCurrent = ({ id, k }) => version.rows.some((row) => row.id === id && row.k === k);
    oracle.check(read.every(isCurrent), `${name} wrote back a row that had changed since it was read`);
    return upserted(source, UPSERT, version);
  }

  const guards = ({ k }) => [...read, ...source].some((row) => row.k === k);
  const run = (lake) => lake.write(lake.read({ where: { seq: KEYS } }).map(fix), UPSERT);
  return change(scene, { name, edit, guards }, run, ['DATASET_CHANGED', 'NOT_FOUND']);
}

export const CHANGING_CAST = [
  upserter,
  upserter,
  feeder,
  racingFeeders,
  updater,
  rivalUpdaters,
  rivalUpdaters,
  maintainedUpdater,
  deleter,
  writerBack,
];

/** No read shows the remembered deletes, so it asks what would become of rows that are just too old, and just new enough. */
export async function checkRemembered(oracle, lake) {
  if (oracle.versions.every(({ deletes }) => deletes.size === 0)) return;
  const last = oracle.versions[oracle.now];

  for (const age of [1, 0]) {
    const source = KEYS.map((seq) => ({
      id: `probe.${seq}`,
      by: 'probe',
      seq,
      rev: (last.deletes.get(seq) ?? 1) - age,
      k: 'a',
    }));
    const told = countsOf(await lake.write(source, { ...FEED, dryRun: true }));
    const real = countsOf(upserted(source, FEED, last).counts);
    oracle.check(told === real, `a week on, a feed would have ${told}, and not ${real}`);
  }
}
