import { SCHEMA } from './actors.ts';
import { Machine } from './machine.ts';
import { idsOf } from './oracle.ts';
import { isData, isRecord, jobOf, partitionOf, ROOT } from './store.ts';

const linesOf = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** What any engine that lists folders would read. */
export function rowsInFolder(store) {
  return store
    .paths(isData)
    .flatMap((path) => linesOf(store.files.get(path)).map((row) => ({ ...row, k: partitionOf(path) })));
}

/** Tells the oracle of a Hive folder's commit points, and checks what only that protocol promises. */
export class Hive {
  static options = { format: 'json' };
  /** The actors that play on this protocol only. */
  cast = [];
  readsPartitionFolders = true;
  /** How often the rare paths were taken. */
  counts = { takeovers: 0 };

  #scene;
  #writeOfJob = new Map();
  #begun = new Set();
  #isForeign = false;
  #head = { path: '', at: 0, pending: undefined, machine: undefined };
  /** After a wrong takeover, `_SUCCESS` promises nothing until a repair. */
  #wasOwnerAlive = false;

  constructor(scene) {
    this.#scene = scene;
  }

  /** The folder starts missing, as another engine left it, or as we did. */
  async setUp(rows) {
    const { world, store, oracle } = this.#scene;
    const start = world.pick(['missing', 'foreign', 'ours', 'ours']);

    if (start === 'ours') {
      await new Machine(world, store).dataset({ schema: SCHEMA }).write(rows, { maxRecordsPerFile: 1 });
    } else if (start === 'foreign') {
      for (const { k, ...row } of rows) {
        store.put(`${ROOT}/k=${k}/part-00000-${world.uuid()}.c000.json`, `${JSON.stringify(row)}\n`);
      }
      store.put(`${ROOT}/_SUCCESS`, '');
    }
    if (start !== 'missing') oracle.versions[0].rows = rows;
    this.#isForeign = start === 'foreign';
    store.onChange = (change) => this.#observe(change);
  }

  /** The codes with which any call may fail. With no journal, a job learns the schema from files that an overwrite may delete. */
  excuses() {
    return this.#isForeign ? ['DATASET_CHANGED'] : [];
  }

  #observe({ path, text, machine }) {
    const { oracle } = this.#scene;
    if (path.endsWith('.tmp')) {
      if (text) this.#writeOfJob.set(jobOf(path), oracle.writes.get(linesOf(text)[0].by));
    } else if (isRecord(path)) {
      // A stalled writer can put a number that was trimmed. That record counts for nothing.
      if (text && path > this.#head.path) this.#advance(path, JSON.parse(text).pending, machine);
    } else if (isData(path) || path === `${ROOT}/_SUCCESS`) {
      if (text && isData(path))
        oracle.check(this.#begun.has(jobOf(path)), `${path} showed before its job began to publish`);
      this.#checkFolder();
    }
  }

  #advance(path, pending, machine) {
    const { world, oracle } = this.#scene;
    const before = this.#head;
    this.#head = { path, at: world.now, pending, machine };
    if (!pending) return;

    this.#begun.add(pending.job);
    if (before.pending && before.pending.owner !== pending.owner) {
      const { takeoverAfter } = before.pending;
      this.counts.takeovers++;
      oracle.check(world.now - before.at >= takeoverAfter, 'a job was taken over too soon');
      oracle.check(takeoverAfter === 0 || !this.#scene.isCalm, 'a job was taken over in calm weather');
      this.#wasOwnerAlive ||= takeoverAfter > 0 && !before.machine.isDead;
    }
    if (pending.phase === 'committed' && before.pending.phase !== 'committed') {
      const { mode, job } = pending;
      oracle.commit(mode === 'compact' ? undefined : (machine.job ?? this.#writeOfJob.get(job)), mode);
      this.#checkFolder();
    }
  }

  #checkFolder() {
    const { store, oracle, hasLateRequest } = this.#scene;
    const present = rowsInFolder(store);
    const ids = new Set(present.map(({ id }) => id));
    oracle.check(
      oracle.rows.every(({ id }) => ids.has(id)),
      'a committed row is in no file',
    );
    if (store.isMarked && !this.#wasOwnerAlive && !hasLateRequest) {
      oracle.check(idsOf(present) === idsOf(oracle.rows), '_SUCCESS stood over a mixed folder');
    }
  }

  checkRepaired() {
    const { store, oracle } = this.#scene;
    const isLastVersion = idsOf(rowsInFolder(store)) === idsOf(oracle.rows);
    oracle.check(isLastVersion, 'after repair, the folder is not the last version');
    oracle.check(store.isMarked || oracle.now === 0, 'after repair, _SUCCESS is missing');
  }

  async checkWeekLater() {}
}
