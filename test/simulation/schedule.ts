import { createHash } from 'node:crypto';
import * as actors from './actors.ts';
import { Machine } from './machine.ts';
import { idsOf, Oracle, rowsInFolder } from './oracle.ts';
import { ROOT, Store } from './store.ts';
import { DAY, HOUR, MINUTE, SECOND, simulate } from './world.ts';

const { writer, rewriter, partitionRewriter, consumer, fleet, reader, compactor, repairer, busyAppender } =
  actors;
const CAST = [
  writer,
  writer,
  writer,
  writer,
  rewriter,
  partitionRewriter,
  consumer,
  consumer,
  fleet,
  compactor,
  repairer,
];
const READS = new Set(['list', 'stat', 'read']);

/** Plays the schedule of one seed. Gives the promises that were broken, and a digest of all that happened. */
export function runSchedule(seed, log = undefined) {
  return simulate(seed, async (world) => {
    const scene = await setScene(world, log);
    const { oracle, elsewhere, isBusy } = scene;

    const cast = [
      ...Array.from({ length: 2 + world.below(4) }, () => world.pick(CAST)),
      ...Array.from({ length: 1 + world.below(3) }, () => reader),
      ...(isBusy ? [busyAppender] : []),
    ];
    const spread = world.pick([50, 500, 500, 2 * scene.takeoverAfter]);
    await Promise.all(
      cast.map(async (actor, index) => {
        await world.sleep(world.below(spread));
        const play = (open) => actor(scene, `${actor.name}${index}`, open);
        await elsewhere(play, { isReader: actor === reader, isSpared: actor === busyAppender });
      }),
    );

    await checkTheEnd(scene).catch((error) => oracle.check(false, `the end threw ${error.stack}`));
    return {
      problems: oracle.problems,
      commits: oracle.versions.length - 1,
      takeovers: oracle.takeovers,
      digest: createHash('sha256')
        .update(JSON.stringify([world.now, world.random(), [...scene.store.files]]))
        .digest('hex'),
    };
  });
}

async function setScene(world, log) {
  const isBusy = world.chance(0.01);
  const store = new Store({
    kind: world.pick(['disk', 's3', 'blob']),
    pageSize: world.pick(isBusy ? [70, 1000] : [3, 10, 1000, 1000]),
    clockTick: world.pick([1, SECOND]),
  });
  await fill(world, store);

  const rate = (most) => world.pick([0, most / 4, most]);
  const weather = world.chance(0.15)
    ? {}
    : { stalls: rate(0.03), deaths: rate(0.012), faults: rate(0.04), late: rate(0.012) };
  const scene = {
    world,
    store,
    isBusy,
    isForeign: store.isMarked && !store.head.dataset,
    weather,
    isCalm: !Object.values(weather).some(Boolean),
    takeoverAfter: world.pick([3 * SECOND, 3 * SECOND, 30 * SECOND]),
    oracle: new Oracle(world, store),
    acknowledged: new Map(),
  };

  let previous = null;
  let count = 0;
  /** Runs `work` in a process that may die. Now and then that is one in which other work runs too. */
  scene.elsewhere = (work, role = {}) => {
    const isOrdinary = !role.isReader && !role.isSpared;
    const isShared = isOrdinary && previous && world.chance(0.2);
    const machine = isShared
      ? previous
      : startMachine(scene, role, log && ((line) => log(`#${machine.id} ${line}`)));
    machine.id ??= count++;
    if (isOrdinary) previous = machine;

    const defaults = { schema: actors.SCHEMA, takeoverAfter: scene.takeoverAfter };
    const open = (options, path) => machine.dataset({ ...defaults, ...options }, path);
    return Promise.race([work(open), machine.death]);
  };
  return scene;
}

/** The folder starts missing, as another engine left it, or as we did. */
async function fill(world, store) {
  const rows = ['a', 'a', 'b'].map((k, seq) => ({ id: `old.${seq}`, by: 'old', seq, k }));
  const start = world.pick(['missing', 'foreign', 'ours', 'ours']);

  if (start === 'ours') {
    await new Machine(world, store).dataset({ schema: actors.SCHEMA }).write(rows, { maxRecordsPerFile: 1 });
  } else if (start === 'foreign') {
    for (const { k, ...row } of rows) {
      store.put(`${ROOT}/k=${k}/part-0000${row.seq}-${world.uuid()}.c000.json`, `${JSON.stringify(row)}\n`);
    }
    store.put(`${ROOT}/_SUCCESS`, '');
  }
}

function startMachine(scene, { isReader, isSpared }, log) {
  const { world, store, oracle, weather, takeoverAfter } = scene;
  const machine = new Machine(world, store, { skew: world.pick([0, 0, -HOUR, HOUR]) });
  const latency = world.pick([2, 10, 10, 40]);
  let outageEnds = 0;

  function delay(method) {
    if (isSpared || !world.chance(weather.stalls ?? 0)) return world.below(latency);
    // A copy that lands over an hour late is outside the guarantees.
    const longest = method === 'publish' && store.kind === 'blob' ? 10 * MINUTE : 3 * HOUR;
    return world.below(world.pick([500, 500, 2 * takeoverAfter, 5 * takeoverAfter, longest]));
  }

  function mishap() {
    if (isSpared) return {};
    if (world.now < outageEnds) return { fail: 'before' };
    if (!isReader && world.chance(weather.deaths ?? 0)) return { die: world.pick(['before', 'after']) };

    if (world.chance(weather.late ?? 0)) {
      oracle.isMarkerInDoubt ||= !isReader;
      return { fail: 'before', landsAfter: world.below(world.pick([100, 3 * takeoverAfter, 10 * MINUTE])) };
    }
    if (!world.chance(weather.faults ?? 0)) return {};
    if (world.chance(0.15)) outageEnds = world.now + world.below(6 * SECOND);
    return world.pick([{ fail: 'before' }, { fail: 'after' }, { repeat: true }]);
  }

  machine.fate = ({ method, path, text }) => {
    oracle.check(!isReader || READS.has(method), `a reader sent ${method} ${path}`);
    const fate = { before: delay(method), after: delay(method), ...mishap() };
    const phase = /"phase":"(\w+)"/.exec(text)?.[1] ?? '';
    log?.(
      `${new Date(world.now).toISOString().slice(11)} ${method} ${path} ${phase} ${JSON.stringify(fate)}`,
    );
    return fate;
  };
  return machine;
}

async function checkTheEnd({ world, store, oracle, isCalm }) {
  const lake = new Machine(world, store).dataset();
  const leftovers = (pattern) => store.paths((path) => pattern.test(path));

  async function checkRead(when) {
    const rows = await lake.read().collect().catch(unlessMissing([]));
    oracle.check(idsOf(rows) === idsOf(oracle.rows), `${when}, a reader did not see the last version`);
  }

  if (isCalm) {
    oracle.check(oracle.takeovers === 0, 'a job was taken over in calm weather');
    oracle.check(leftovers(/\.tmp$/).length === 0, 'temp files were left in calm weather');
  }

  // By then every request that lands late has landed.
  await world.sleep(4 * HOUR);
  await checkRead('before repair');

  await lake.repair().catch(unlessMissing());
  await checkRead('after repair');
  oracle.check(
    idsOf(rowsInFolder(store)) === idsOf(oracle.rows),
    'after repair, the folder is not the last version',
  );
  oracle.check(store.isMarked || oracle.versions.length === 1, 'after repair, _SUCCESS is missing');

  const offsets = JSON.stringify([...oracle.offsets].sort());
  const stored = Object.entries(store.head.offsets ?? {}).map(([stream, offset]) => [stream, Number(offset)]);
  oracle.check(JSON.stringify(stored.sort()) === offsets, 'the stored offsets are not the committed ones');

  await world.sleep(8 * DAY);
  await lake.repair().catch(unlessMissing());
  oracle.check(leftovers(/\/jobs\//).length === 0, 'a week on, repair left files of jobs');
}

const unlessMissing = (fallback) => (error) => {
  if (error.code !== 'NOT_FOUND') throw error;
  return fallback;
};
