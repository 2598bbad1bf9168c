// The actors that only a Delta table has.
import { append, checkWrite, outcomeOf, writer } from './actors.ts';
import { versionOf } from './delta-log.ts';
import { idsOf } from './oracle.ts';
import { SECOND } from './world.ts';

const ALONE = { isAlone: true };

export async function restorer(scene, name) {
  const { world, oracle, protocol } = scene;
  if (protocol.log.length === 0) return;
  const version = world.below(protocol.log.length);
  const write = oracle.expect({ name, restores: version + 1, replaces: () => true });
  const calledAt = oracle.now;

  await scene.elsewhere(async (open, machine) => {
    machine.job = write;
    const usual = machine.fate;
    machine.fate = (request) => {
      if (request.path.includes('/vacuums')) write.hadBegunAt ??= oracle.now;
      return usual(request);
    };
    const outcome = await outcomeOf(scene, name, open().restore(version), ['CONFLICT'], write.restores);
    if (outcome.value?.status === 'skipped') {
      const stateOf = ({ rows, deletes }) => `${idsOf(rows)} ${[...deletes].sort()}`;
      const wasSo = oracle.versions
        .slice(calledAt)
        .map(stateOf)
        .includes(stateOf(oracle.versions[write.restores]));
      oracle.check(wasSo && !write.isCommitted, `${name} was skipped for no reason`);
      return;
    }
    checkWrite(scene, write, outcome);
    if (outcome.code === 'CONFLICT' && !outcome.isExcused)
      oracle.check(oracle.now > calledAt, `${name} had a conflict for no reason`);
  }, ALONE);
}

export async function vacuumer(scene, name) {
  const options = scene.world.pick([{}, {}, { olderThan: 0, force: true }]);
  const expected = scene.protocol.log.length === 0 ? ['NOT_FOUND'] : [];

  await scene.elsewhere((open, machine) => {
    machine.olderThan = options.olderThan;
    return outcomeOf(scene, name, open().vacuum(options), expected);
  }, ALONE);
}

/** Reads an earlier version, by its number or by the time that `history` shows for it. */
export async function timeTraveller(scene, name, open) {
  const { world, oracle, protocol } = scene;
  if (protocol.log.length === 0) return;

  const version = world.below(protocol.log.length);
  const cleanedBefore = protocol.counts['cleaned commits'];
  async function read() {
    if (world.chance(0.6)) return open().read({ asOf: version }).collect();
    const time = (await open().history()).find((entry) => entry.version === version)?.time;
    const rows = time && (await open().read({ asOf: time }).collect());
    // A commit's time is after those before it, so it can fall when a clean-up removes them.
    return protocol.counts['cleaned commits'] === cleanedBefore ? rows : undefined;
  }

  const { value } = await outcomeOf(scene, name, read(), [], version + 1);
  if (!value) return;
  const seen = idsOf(value);
  oracle.check(
    idsOf(oracle.versions[version + 1].rows) === seen,
    `${name} did not see version ${version}: ${seen}`,
  );
}

/** A writer whose put of a commit is held up until others have taken that version, and a vacuum has cleaned it up. */
export async function stalledWriter(scene, name) {
  const { world, protocol, elsewhere } = scene;

  async function overtake() {
    for (let count = 0; count < 3; count++) {
      await elsewhere((open) => append(scene, `${name}-${count}`, open));
      // The store stamps that commit by its own clock, which has no skew.
      await world.sleep(0, 0);
      if (protocol.log.length > 0) protocol.setProperties();
    }
    await world.sleep(protocol.retention.log + 2 * SECOND);
    await vacuumer(scene, `${name}-vacuum`);
  }

  async function stall(open, machine) {
    const usual = machine.fate;
    machine.fate = (request) => {
      if (request.method !== 'put' || !(versionOf(request.path) >= 0)) return usual(request);
      machine.fate = usual;
      return { ...usual(request), before: overtake() };
    };
    await writer(scene, name, open);
    await timeTraveller(scene, `${name}-reader`, open);
  }

  await elsewhere(stall, ALONE);
}
