import { createHash } from 'node:crypto';
import * as actors from './actors.ts';
import { CHANGING_CAST, checkRemembered, KEYED_ROWS } from './changing-actors.ts';
import { isRead, Machine } from './machine.ts';
import { idsOf, Oracle } from './oracle.ts';
import { PROTOCOLS } from './protocols.ts';
import { RivalFormats } from './rival-formats.ts';
import { Store } from './store.ts';
import { DAY, HOUR, MINUTE, SECOND, simulate } from './world.ts';

const { writer, rewriter, partitionRewriter, consumer, fleet, reader, compactor, repairer } = actors;
const { maintainer, busyAppender } = actors;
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
  maintainer,
  maintainer,
  repairer,
  ...new Set(CHANGING_CAST),
];
/** Jobs that change the same rows seldom meet in the whole cast, so some schedules have little else. */
const CONTENDING_CAST = [
  ...CHANGING_CAST,
  ...CHANGING_CAST,
  writer,
  rewriter,
  compactor,
  maintainer,
  repairer,
];
const OLD_ROWS = [...KEYED_ROWS, ...['a', 'b'].map((k, seq) => ({ id: `old.${seq}`, by: 'old', seq, k }))];

/** One seed in this many has first writers of both kinds compete for a missing folder. */
const RIVAL_FORMATS_EVERY = 16;

/** Plays the schedule of one seed. Gives the promises that were broken, and a digest of all that happened. */
export function runSchedule(protocolName, seed, log = undefined) {
  return simulate(seed, async (world) => {
    const hasRivals = seed % RIVAL_FORMATS_EVERY === 0;
    const scene = await setScene(world, hasRivals ? RivalFormats : PROTOCOLS[protocolName], log);
    const { oracle, protocol } = scene;
    const start = oracle.now;

    const playing = hasRivals ? protocol.play() : playCast(scene);
    await playing.catch((error) => oracle.check(false, `the schedule threw ${error.stack}`));
    return {
      problems: oracle.problems,
      counts: { commits: oracle.now - start, ...oracle.counts, ...protocol.counts },
      digest: createHash('sha256')
        .update(JSON.stringify([world.now, world.random(), [...scene.store.files]]))
        .digest('hex'),
    };
  });
}

async function playCast(scene) {
  const { world, protocol, elsewhere, isBusy } = scene;
  const choices = [...world.pick([CAST, CAST, CONTENDING_CAST]), ...protocol.cast];
  const cast = [
    ...Array.from({ length: 2 + world.below(4) }, () => world.pick(choices)),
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
  // Work that an actor started elsewhere outlives the death of that actor's own process.
  for (const work of scene.running) await work;

  await checkTheEnd(scene);
}

async function setScene(world, Protocol, log) {
  const isBusy = world.chance(0.01);
  const store = new Store({
    kind: world.pick(['disk', 's3', 'blob']),
    pageSize: world.pick(isBusy ? [70, 1000] : [3, 10, 1000, 1000]),
    clockTick: world.pick([1, SECOND]),
  });

  const rate = (most) => world.pick([0, most / 4, most]);
  const weather = world.chance(0.15)
    ? {}
    : { stalls: rate(0.03), deaths: rate(0.012), faults: rate(0.04), late: rate(0.012) };
  const scene = {
    world,
    store,
    isBusy,
    weather,
    isCalm: !Object.values(weather).some(Boolean),
    takeoverAfter: world.pick([3 * SECOND, 3 * SECOND, 30 * SECOND]),
    oracle: new Oracle(),
    acknowledged: new Map(),
    hasLateRequest: false,
    running: [],
  };
  scene.options = { ...Protocol.options, schema: actors.SCHEMA, takeoverAfter: scene.takeoverAfter };
  scene.protocol = new Protocol(scene);
  await scene.protocol.setUp(OLD_ROWS);

  let previous = null;
  let count = 0;
  /** Runs `work` in a process that may die. Now and then that is one in which other work runs too. */
  scene.elsewhere = (work, role = {}) => {
    const isOrdinary = !role.isReader && !role.isSpared && !role.isAlone;
    const isShared = isOrdinary && previous && world.chance(0.2);
    const machine = isShared
      ? previous
      : startMachine(scene, role, log && ((line) => log(`#${machine.id} ${line}`)));
    machine.id ??= count++;
    if (isOrdinary) previous = machine;

    // A process keeps its `Dataset`, and with it what that remembers of a log.
    machine.lake ??= machine.dataset(scene.options);
    const open = (options, path) =>
      options ? machine.dataset({ ...scene.options, ...options }, path) : machine.lake;
    const ended = Promise.race([work(open, machine), machine.death]);
    scene.running.push(ended);
    return ended;
  };
  return scene;
}

function startMachine(scene, { isReader, isSpared }, log) {
  const { world, store, oracle, weather, takeoverAfter } = scene;
  const machine = new Machine(world, store, {
    skew: world.pick([0, 0, -HOUR, HOUR]),
    uploads: world.chance(0.5),
  });
  const latency = world.pick([2, 10, 10, 40]);
  let outageEnds = 0;

  function delay() {
    if (isSpared || !world.chance(weather.stalls ?? 0)) return world.below(latency);
    return world.below(world.pick([500, 500, 2 * takeoverAfter, 5 * takeoverAfter, 3 * HOUR]));
  }

  function mishap() {
    if (isSpared) return {};
    if (world.now < outageEnds) return { fail: 'before' };
    if (!isReader && world.chance(weather.deaths ?? 0)) return { die: world.pick(['before', 'after']) };

    if (world.chance(weather.late ?? 0)) {
      scene.hasLateRequest ||= !isReader;
      return { fail: 'before', landsAfter: world.below(world.pick([100, 3 * takeoverAfter, 10 * MINUTE])) };
    }
    if (!world.chance(weather.faults ?? 0)) return {};
    if (world.chance(0.15)) outageEnds = world.now + world.below(6 * SECOND);
    return world.pick([{ fail: 'before' }, { fail: 'after' }, { repeat: true }]);
  }

  machine.fate = ({ method, path, text }) => {
    if (isReader && !isRead({ method })) oracle.check(false, `a reader sent ${method} ${path}`);
    const fate = { before: delay(), after: delay(), ...mishap() };
    log?.(
      `${new Date(world.now).toISOString().slice(5)} ${method} ${path} ${stepIn(text)} ${JSON.stringify(fate)}`,
    );
    return fate;
  };
  return machine;
}

const stepIn = (text) => /"(?:phase|operation)":"(\w+)"/.exec(text)?.[1] ?? '';

async function checkTheEnd({ world, store, oracle, protocol, options, isCalm }) {
  const lake = new Machine(world, store).dataset({ ...options, schema: undefined });
  const leftovers = (pattern) => store.paths((path) => pattern.test(path));

  async function checkRead(when) {
    const rows = await lake.read().collect().catch(unlessMissing([]));
    oracle.check(idsOf(rows) === idsOf(oracle.rows), `${when}, a reader did not see the last version`);
  }

  if (isCalm) oracle.check(leftovers(/\.tmp$/).length === 0, 'temp files were left in calm weather');

  // By then every request that lands late has landed.
  await world.sleep(4 * HOUR);
  await checkRead('before repair');

  await lake.repair().catch(unlessMissing());
  await checkRead('after repair');
  protocol.checkRepaired();

  const offsets = JSON.stringify([...oracle.offsets].sort());
  const stored = Object.entries(await lake.offsets());
  oracle.check(JSON.stringify(stored.sort()) === offsets, 'the stored offsets are not the committed ones');

  await world.sleep(15 * DAY);
  await lake.repair().catch(unlessMissing());
  oracle.check(leftovers(/\/jobs\//).length === 0, 'two weeks on, repair left files of jobs');
  await protocol.checkWeekLater(lake);
  await checkRemembered(oracle, new Machine(world, store).dataset(options));
}

const unlessMissing = (fallback) => (error) => {
  if (error.code !== 'NOT_FOUND') throw error;
  return fallback;
};
