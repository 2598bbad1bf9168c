import { outcomeOf } from './actors.ts';
import { CHANGING_CAST } from './changing-actors.ts';
import { Delta } from './delta.ts';
import { actionsOf, rowsIn, rowsOfFile, stringsIn, versionOf } from './delta-log.ts';
import { Machine } from './machine.ts';
import { idsOf } from './oracle.ts';
import { ROOT } from './store.ts';

const VECTORS = 'delta.enableDeletionVectors';
const FEED = 'delta.enableChangeDataFeed';

const COUNT_OF_TYPE = {
  insert: 'inserted',
  update_preimage: 'updated',
  update_postimage: 'updated',
  delete: 'deleted',
};

const isChangeFile = (path) => path.startsWith(`${ROOT}/_change_data/`);

/** Turns each feature on or off, while other jobs run. */
async function switcher(scene, name) {
  const properties = { [VECTORS]: String(scene.world.chance(0.7)), [FEED]: String(scene.world.chance(0.7)) };
  const alter = (open) => outcomeOf(scene, name, open().alter({ properties }), ['NOT_FOUND']);
  await scene.elsewhere(alter, { isAlone: true });
}

/** A Delta table with deletion vectors, a change feed, or both. */
export class DeltaFeatures extends Delta {
  #scene;
  #hasFeed = false;
  /** The version that names each change file. */
  #versionOfChangeFile = new Map();

  constructor(scene) {
    super(scene);
    this.#scene = scene;
    this.cast.push(switcher, switcher, ...CHANGING_CAST);
    Object.assign(this.counts, { 'deletion vectors': 0, 'change files': 0 });
  }

  async setUp(rows) {
    const { world, store, oracle } = this.#scene;
    await super.setUp(rows);
    const observe = store.onChange;
    store.onChange = (change) => {
      const isCommit = versionOf(change.path) === this.log.length && change.text !== undefined;
      observe(change);
      if (isCommit) this.#checkCommit(actionsOf(change.text), change.machine?.job);
      else if (change.text === undefined) this.#checkMayDelete(change);
    };
    if (this.log.length === 0) return;

    const lake = new Machine(world, store).dataset(Delta.options);
    const names = world.pick([[VECTORS], [FEED], [VECTORS, FEED], [VECTORS, FEED]]);
    await lake.alter({ properties: Object.fromEntries(names.map((name) => [name, 'true'])) });
    // Only a file of several rows can get a vector.
    await lake.compact();
    oracle.check(this.#hasFeed === names.includes(FEED), 'alter did not set the change feed');
  }

  /** The feed of a job that changes rows must hold the rows that the oracle lost and gained, each once, and no other. */
  #checkCommit(actions, job) {
    const { store, oracle } = this.#scene;
    const version = this.log.length - 1;
    const all = (kind) => actions.flatMap((action) => action[kind] ?? []);
    const changeFiles = all('cdc').map(({ path }) => `${ROOT}/${path}`);

    for (const { configuration } of all('metaData')) this.#hasFeed = configuration[FEED] === 'true';
    for (const path of changeFiles) this.#versionOfChangeFile.set(path, version);
    this.counts['deletion vectors'] += all('add').filter(({ deletionVector }) => deletionVector).length;
    this.counts['change files'] += changeFiles.length;

    const missing = changeFiles.find((path) => !store.files.has(path));
    if (missing) return oracle.check(false, `version ${version} names ${missing}, which is not there`);
    if (!this.#hasFeed || !['MERGE', 'UPDATE', 'DELETE'].includes(all('commitInfo')[0]?.operation)) return;

    const fed = idsOf(
      changeFiles.length > 0
        ? changeFiles.flatMap((path) => rowsIn(path, store.files.get(path)))
        : [...all('remove'), ...all('add')].flatMap((file) => rowsOfFile(store, file)),
    );
    const [before, after] = oracle.versions.slice(-2).map(({ rows }) => rows);
    const changed = idsOf(
      [...before, ...after].filter((row) => before.includes(row) !== after.includes(row)),
    );
    oracle.check(fed === changed, `the feed of version ${version} holds ${fed}, and not ${changed}`);
    if (changeFiles.length > 0) this.#checkChangeTypes(changeFiles, job);
  }

  #checkChangeTypes(changeFiles, { name, counts }) {
    const { store, oracle } = this.#scene;
    const strings = changeFiles.flatMap((path) => stringsIn(store.files.get(path)));
    for (const [type, count] of Object.entries(COUNT_OF_TYPE)) {
      const isRight = strings.includes(type) === counts[count] > 0;
      oracle.check(isRight, `the feed of ${name} is wrong about ${type}, with ${counts[count]} ${count}`);
    }
  }

  #checkMayDelete({ path, machine }) {
    const { world, store, oracle } = this.#scene;
    const version = this.#versionOfChangeFile.get(path);
    if (version === undefined) return;
    const retention = machine.olderThan ?? this.retention.files;
    const hasExpired = world.now - this.log[version].at > retention - store.clockTick;
    oracle.check(hasExpired, `${path} was deleted while the feed of version ${version} needed it`);
  }

  async checkWeekLater(lake) {
    const { store, oracle } = this.#scene;
    await super.checkWeekLater(lake);
    oracle.check(store.paths(isChangeFile).length === 0, 'a week on, vacuum left change files');
  }
}
