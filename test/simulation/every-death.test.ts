import { describe, expect, test } from 'vitest';
import { isFullRun } from '../support/full-run.ts';
import { Delta } from './delta.ts';
import { actionsOf, commitPath, liveAfter, pathsOfFile, rowsIn, rowsOfFile, versionOf } from './delta-log.ts';
import { isRead } from './machine.ts';
import { idsOf } from './oracle.ts';
import { APPEND, OVERWRITE, rows, scripted } from './script.ts';
import { isData } from './store.ts';
import { DAY } from './world.ts';

const OLD = 'a/r.1 a/r.2 b/r.3';
const SCHEMA = { id: 'string', k: 'string' };

const write = (ids, options) => (lake) => lake.write(rows(ids), options);

async function writeOnManyMachines(lake) {
  const job = await lake.beginJob({ ...OVERWRITE, tasks: 2 });
  const results = [await lake.writeTask(job, 0, rows('a/r.4')), await lake.writeTask(job, 1, rows('c/r.5'))];
  await lake.commitJob(job, results);
}

// A rerun must end at `after`. Only a plain append that died past its commit point adds its rows `twice`.
const JOBS = {
  error: { before: '', run: write('a/r.4 c/r.5'), after: 'a/r.4 c/r.5', refusal: 'ALREADY_EXISTS' },
  ignore: { before: '', run: write('a/r.4 c/r.5', { mode: 'ignore' }), after: 'a/r.4 c/r.5' },
  append: {
    run: write('a/r.4 c/r.5', APPEND),
    after: 'a/r.1 a/r.2 a/r.4 b/r.3 c/r.5',
    twice: 'a/r.1 a/r.2 a/r.4 a/r.4 b/r.3 c/r.5 c/r.5',
  },
  idempotencyKey: {
    run: write('a/r.4 c/r.5', { ...APPEND, idempotencyKey: 'x' }),
    after: 'a/r.1 a/r.2 a/r.4 b/r.3 c/r.5',
  },
  offsets: {
    run: write('a/r.4 c/r.5', { ...APPEND, offsets: { stream: 's', of: ({ id }) => Number(id.slice(2)) } }),
    after: 'a/r.1 a/r.2 a/r.4 b/r.3 c/r.5',
  },
  overwrite: { run: write('a/r.4 c/r.5', OVERWRITE), after: 'a/r.4 c/r.5' },
  overwritePartitions: {
    run: write('a/r.4 c/r.5', { mode: 'overwritePartitions' }),
    after: 'a/r.4 b/r.3 c/r.5',
  },
  replaceWhere: { run: write('c/r.5', { replaceWhere: { k: ['b', 'c'] } }), after: 'a/r.1 a/r.2 c/r.5' },
  upsert: { run: write('a/r.4 c/r.1', { mode: 'upsert', key: 'id' }), after: 'a/r.2 a/r.4 b/r.3 c/r.1' },
  delete: { run: (lake) => lake.delete({ id: ['r.1', 'r.3'] }), after: 'a/r.2' },
  update: { run: (lake) => lake.update({ id: 'r.1' }, { k: 'c' }), after: 'a/r.2 b/r.3 c/r.1' },
  compact: { run: (lake) => lake.compact(), after: OLD },
  'many machines': { run: writeOnManyMachines, after: 'a/r.4 c/r.5' },
};

// A month before the job, the table held `history`.
const DELTA_JOBS = {
  restore: { history: 'c/r.9', run: (lake) => lake.restore(0), after: 'c/r.9' },
  vacuum: { history: 'c/r.9', run: (lake) => lake.vacuum(), after: OLD, cleansLog: true },
};

const orNothing = (error) => (error.code === 'NOT_FOUND' ? '' : Promise.reject(error));

const HIVE = {
  name: 'hive',
  options: { schema: SCHEMA },
  jobs: JOBS,
  kinds: ['s3', 'disk', 'blob'],
  lastCommit: (store) => store.head.lastCommit,
  /** Other engines read the folder, which must be one version while it has `_SUCCESS`. */
  filesHold: ({ store, folder }) => (store.isMarked ? folder() : undefined),
  dataFilesHold: ({ folder }) => folder(),
};

const commitsIn = (store) => store.paths((path) => versionOf(path) >= 0);
const idsIn = (store, paths) => idsOf(paths.flatMap((path) => rowsIn(path, store.files.get(path))));

const DELTA = {
  name: 'delta',
  options: { ...Delta.options, schema: SCHEMA },
  jobs: { ...JOBS, ...DELTA_JOBS },
  // A Delta commit does not depend on how a file is published, and `blob` takes the most requests for that.
  kinds: ['blob'],
  lastCommit: (store) => commitsIn(store).at(-1),
  /** Every later commit is followed by a checkpoint. */
  prepare(store) {
    const first = store.files.get(commitPath(0));
    store.put(commitPath(0), first.replace('"configuration":{', '$&"delta.checkpointInterval":"1",'));
  },
  /** It gives nothing once the log has been cleaned, since it cannot read a checkpoint. */
  filesHold({ store }) {
    if (commitsIn(store).length <= versionOf(commitsIn(store).at(-1))) return undefined;
    const commits = commitsIn(store).map((path) => actionsOf(store.files.get(path)));
    return idsOf(commits.reduce(liveAfter, []).flatMap((file) => rowsOfFile(store, file)));
  },
  tidy: (lake) => lake.vacuum(),
  dataFilesHold: ({ store }) => idsIn(store, store.paths(isData)),
};

const DELTA_FEATURES = {
  ...DELTA,
  name: 'delta with vectors and a feed',
  options: {
    ...DELTA.options,
    properties: { 'delta.enableDeletionVectors': 'true', 'delta.enableChangeDataFeed': 'true' },
  },
  jobs: isFullRun
    ? { upsert: JOBS.upsert, update: JOBS.update, delete: JOBS.delete }
    : { upsert: JOBS.upsert },
  rowsPerFile: 2,
  /** A data file may hold deleted rows, so this gives the live rows if the store has just the files that they need. */
  dataFilesHold({ store }) {
    const live = commitsIn(store)
      .map((path) => actionsOf(store.files.get(path)))
      .reduce(liveAfter, []);
    const stored = store.paths((path) => isData(path) || path.includes('/_change_data/'));
    expect(stored).toEqual([...new Set(live.flatMap(pathsOfFile))].sort());
    return idsOf(live.flatMap((file) => rowsOfFile(store, file)));
  },
};

/**
 * Gives whether the job had committed when it died, or nothing if it ended before that request. A death after one change
 * often leaves the same store as a death before the next, so `checked` holds the states that have been recovered from.
 */
function dieAt(protocol, kind, job, index, when, checked) {
  const { history, before = OLD, run, after, twice = after, refusal } = job;
  const place = `dying ${when} change ${index}`;

  async function script(stage) {
    const { world, store, machine, healthy, jobFiles } = stage;
    const lake = () => healthy.dataset(protocol.options);
    const read = async () => idsOf(await lake().read().collect());

    if (before) {
      await lake().write(rows(history ?? before), { maxRecordsPerFile: protocol.rowsPerFile ?? 1 });
      protocol.prepare?.(store);
    }
    if (history) {
      await lake().write(rows(before), OVERWRITE);
      await world.sleep(31 * DAY);
    }
    const lastCommit = protocol.lastCommit(store);

    const victim = machine();
    // A death at a read leaves the store as a death at the next change does.
    let changes = 0;
    victim.on((request) => !isRead(request) && changes++ === index, { die: when });
    await Promise.race([run(victim.dataset(protocol.options)), victim.death]);
    if (!victim.isDead) return undefined;
    await world.sleep(10);

    const hasCommitted = protocol.lastCommit(store) !== lastCommit;
    const state = await store.contents();
    if (checked.has(state)) return hasCommitted;
    checked.add(state);

    const version = hasCommitted ? after : before;
    expect(await read().catch(orNothing), place).toBe(version);
    expect(protocol.filesHold(stage) ?? version, place).toBe(version);

    const rerun = run(lake());
    if (hasCommitted && refusal) await expect(rerun, place).rejects.toMatchObject({ code: refusal });
    else await rerun;

    const end = hasCommitted ? twice : after;
    expect(await read(), place).toBe(end);
    if (!job.cleansLog) expect(protocol.filesHold(stage), place).toBe(end);

    await world.sleep(15 * DAY);
    await lake().repair();
    await protocol.tidy?.(lake());
    expect([protocol.dataFilesHold(stage), jobFiles()], place).toEqual([end, []]);
    return hasCommitted;
  }

  return scripted(script, { kind })();
}

describe.each([HIVE, DELTA, DELTA_FEATURES])('on $name', (protocol) => {
  describe.each(protocol.kinds)('and a store like %s', (kind) => {
    // Stores differ in how they publish and remove files, and an overwrite does both.
    const names = isFullRun || kind === protocol.kinds[0] ? Object.keys(protocol.jobs) : ['overwrite'];

    test.each(names)('%s survives a death before and after every change', async (name) => {
      const job = protocol.jobs[name];
      const fates = [];
      const checked = new Set();
      for (let index = 0; !fates.includes(undefined); index++) {
        for (const when of ['before', 'after'])
          fates.push(await dieAt(protocol, kind, job, index, when, checked));
      }
      expect(new Set(fates)).toEqual(new Set([false, true, undefined]));
    });
  });
});
