import { hash } from 'node:crypto';
import { SCHEMA } from './actors.ts';
import { restorer, stalledWriter, timeTraveller, vacuumer } from './delta-actors.ts';
import {
  actionsOf,
  commitPath,
  liveAfter,
  pathsOfFile,
  rowsOfFile,
  stringsIn,
  versionOf,
} from './delta-log.ts';
import { Machine } from './machine.ts';
import { idsOf } from './oracle.ts';
import { isData, jobOf, ROOT } from './store.ts';
import { DAY, MINUTE, SECOND } from './world.ts';

const DEFAULT_RETENTION = { files: 7 * DAY, log: 30 * DAY };

/**
 * Tells the oracle of a Delta table's commit points, and checks what only that protocol promises.
 * Version n of the log is the oracle's version n + 1, since the oracle begins before there is a table.
 */
export class Delta {
  /** With no compression, nothing is loaded lazily, and `delta-log.ts` can find the rows in a file. */
  static options = { format: 'delta', compression: 'none' };
  /** The actors that play on this protocol only. */
  cast = [restorer, restorer, vacuumer, vacuumer, vacuumer, timeTraveller, timeTraveller];
  readsPartitionFolders = false;
  /** How often the rare paths were taken. */
  counts = { checkpoints: 0, restores: 0, 'vacuumed files': 0, 'cleaned commits': 0, 'stale commits': 0 };
  retention = DEFAULT_RETENTION;
  /** For each version, when it was made, the `adds` of its data files, and the paths of all its `live` files. */
  log = [];

  #scene;
  #writeOfJob = new Map();
  #metaData;
  /** The newest version that has lost a data file or is about to, and the newest that has left the log. */
  #vacuumed = -1;
  #cleaned = -1;

  constructor(scene) {
    this.#scene = scene;
  }

  /** The table starts missing, new, or with files and commits that have passed their retention. */
  async setUp(rows) {
    const { world, store, oracle, isCalm } = this.#scene;
    store.onChange = (change) => this.#observe(change);
    if (!isCalm) this.cast.push(stalledWriter);

    const start = world.pick(['missing', 'new', 'old', 'old']);
    if (start === 'missing') return;
    const lake = new Machine(world, store).dataset({ ...Delta.options, schema: SCHEMA });
    await lake.write(oracle.expect({ name: 'old', rows }).rows, { maxRecordsPerFile: 1 });
    this.setProperties();
    if (start === 'new') return;

    const newer = [{ id: 'newer.0', by: 'newer', seq: 0, k: 'b' }];
    oracle.expect({ name: 'newer', rows: newer, replaces: ({ k }) => k === 'b' });
    await lake.write(newer, { mode: 'overwritePartitions' });
    await world.sleep(world.pick([this.retention.files, this.retention.log]));
  }

  /** Commits as another engine would, to make checkpoints frequent and perhaps retention short. It does so only once. */
  setProperties() {
    const { world, store } = this.#scene;
    if (this.#metaData.configuration['delta.checkpointInterval']) return;

    const short = [
      { files: 5 * SECOND, log: 5 * SECOND },
      { files: 5 * SECOND, log: MINUTE },
    ];
    this.retention = world.pick([...short, DEFAULT_RETENTION]);
    const configuration = {
      ...this.#metaData.configuration,
      'delta.checkpointInterval': String(this.#scene.isBusy ? 10 : world.pick([2, 2, 3])),
      'delta.deletedFileRetentionDuration': `interval ${this.retention.files / SECOND} seconds`,
      'delta.logRetentionDuration': `interval ${this.retention.log / SECOND} seconds`,
    };
    store.put(
      commitPath(this.log.length),
      JSON.stringify({ metaData: { ...this.#metaData, configuration } }),
    );
  }

  /** The codes with which a call may fail that needs the oracle's version `since`, or a later one. */
  excuses(since) {
    const version = Math.max(0, since - 1);
    return [
      ...(this.#vacuumed >= version ? ['NOT_FOUND', 'DATASET_CHANGED'] : []),
      ...(this.#cleaned >= version ? ['NOT_FOUND', 'DATASET_CHANGED', 'CONFLICT', 'COMMIT_UNKNOWN'] : []),
    ];
  }

  #observe({ path, text, machine }) {
    const { oracle } = this.#scene;
    const version = versionOf(path);
    const isUpload = machine !== undefined && isData(path) && path.endsWith('.parquet');

    if (text === undefined) {
      if (isData(path)) this.#checkMayDelete(path, machine);
      else if (version >= 0) this.#checkMayClean(version, machine);
    } else if (version === this.log.length) {
      this.#commit(text, machine);
    } else if (version >= 0) {
      // A stalled writer can put a version that was cleaned up. That file counts for nothing.
      oracle.check(version <= this.#cleaned, `version ${version} was put out of turn`);
      this.counts['stale commits']++;
    } else if (path.endsWith('.checkpoint.parquet')) {
      this.counts.checkpoints++;
    } else if (path.includes('/_lakesink_start.')) {
      this.#noteCleaned(Number(/_start\.(\d+)/.exec(path)[1]) - 1, machine);
    } else if (path.includes('/vacuums/')) {
      for (const file of JSON.parse(text)) this.#noteLoss(`${ROOT}/${file}`);
    } else if (path.includes('/_lakesink_deleting.')) {
      const digestOf = (file) => hash('sha256', file.slice(ROOT.length + 1)).slice(0, 32);
      this.#noteLoss(this.#scene.store.paths(isData).find((file) => path.includes(digestOf(file))));
    } else if (isUpload || (path.endsWith('.tmp') && !path.endsWith('_checkpoint.tmp'))) {
      this.#writeOfJob.set(
        jobOf(path),
        oracle.writes.get(stringsIn(text).find((by) => oracle.writes.has(by))),
      );
    }
  }

  #commit(text, machine) {
    const { world, store, oracle } = this.#scene;
    const actions = actionsOf(text);
    const info = actions[0].commitInfo ?? {};
    const mode = modeOf(info);
    oracle.commit(mode === 'compact' ? undefined : (machine?.job ?? this.#writeOfJob.get(info.txnId)), mode);
    if (mode === 'restore') this.counts.restores++;

    const adds = liveAfter(this.log.at(-1)?.adds ?? [], actions);
    const live = new Set(adds.flatMap(pathsOfFile));
    this.log.push({ at: world.now, adds, live });
    this.#metaData = actions.find(({ metaData }) => metaData)?.metaData ?? this.#metaData;

    const version = this.log.length - 1;
    const missing = [...live].find((path) => !store.files.has(path));
    if (missing) return oracle.check(false, `version ${version} names ${missing}, which is not there`);
    const held = idsOf(adds.flatMap((add) => rowsOfFile(store, add)));
    oracle.check(
      held === idsOf(oracle.rows),
      `version ${version} holds ${held}, and not ${idsOf(oracle.rows)}`,
    );
  }

  /** Whether a version was replaced at least this long ago, as closely as the store's clock tells. */
  #hasExpired(version, retention) {
    const { world, store } = this.#scene;
    const next = this.log[version + 1];
    return next !== undefined && world.now - next.at > retention - store.clockTick;
  }

  /** Gives the last version that needs the file. */
  #noteLoss(path) {
    const version = this.log.findLastIndex(({ live }) => live.has(path));
    this.#vacuumed = Math.max(this.#vacuumed, version);
    return version;
  }

  #checkMayDelete(path, machine) {
    const version = this.#noteLoss(path);
    if (version < 0) return;
    const hasExpired = this.#hasExpired(version, machine.olderThan ?? this.retention.files);
    this.#scene.oracle.check(hasExpired, `${path} was deleted while version ${version} needed it`);
    this.counts['vacuumed files']++;
  }

  /** A clean-up gives up this version and all before it. */
  #noteCleaned(version, machine) {
    if (version <= this.#cleaned) return;
    const hasExpired = this.#hasExpired(version, machine.logOlderThan ?? this.retention.log);
    this.#scene.oracle.check(hasExpired, `version ${version} left the log too soon`);
    this.#cleaned = version;
  }

  #checkMayClean(version, machine) {
    this.#noteCleaned(version, machine);
    this.counts['cleaned commits']++;
  }

  /** A repair changes no file of a Delta table. */
  checkRepaired() {}

  /** By then a vacuum must leave just the live files. */
  async checkWeekLater(lake) {
    const { store, oracle } = this.#scene;
    if (this.log.length === 0) return;

    await lake.vacuum();
    const live = [...this.log[this.log.length - 1].live].sort();
    oracle.check(
      store.paths(isData).join() === live.join(),
      'a week on, vacuum left files that no version needs',
    );
    const rows = await new Machine(this.#scene.world, store).dataset(Delta.options).read().collect();
    oracle.check(idsOf(rows) === idsOf(oracle.rows), 'after vacuum, a reader did not see the last version');
  }
}

function modeOf({ operation, operationParameters }) {
  const { mode, predicate, partitionOverwriteMode } = operationParameters ?? {};
  if (operation === 'OPTIMIZE') return 'compact';
  if (operation === 'RESTORE') return 'restore';
  return mode === 'Overwrite' && !predicate && !partitionOverwriteMode ? 'overwrite' : 'other';
}
