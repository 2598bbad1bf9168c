import { rowsInFolder } from './hive.ts';
import { Machine } from './machine.ts';
import { idsOf } from './oracle.ts';
import { isRecord, Store } from './store.ts';
import { simulate } from './world.ts';

// Directed tests: the simulation's store and clock, with each mishap placed by hand.

/** `rows('a/1 b/2')` makes a row with id 1 in partition a, and one with id 2 in b. */
export const rows = (ids) => ids.split(' ').map((id) => ({ id: id.split('/')[1], k: id.split('/')[0] }));

export const APPEND = { mode: 'append' };
export const OVERWRITE = { mode: 'overwrite' };

/** Matches a request by its method and a part of its path. */
export const request =
  (wanted, part = '') =>
  ({ method, path }) =>
    method === wanted && path.includes(part);

/** Matches the put of a record in a phase, or `'idle'`. */
export const record =
  (phase) =>
  ({ method, path, text }) =>
    method === 'put' && isRecord(path) && (JSON.parse(text).pending?.phase ?? 'idle') === phase;

/** Matches what `second` does, once a request has matched `first`. */
export function following(first, second) {
  let hasSeenFirst = false;
  return (sent) => {
    const matches = hasSeenFirst && second(sent);
    hasSeenFirst ||= first(sent);
    return matches;
  };
}

class ScriptedMachine extends Machine {
  #rules = [];

  fate = (sent) => {
    const rule = this.#rules.find(({ times, matches }) => times > 0 && matches(sent));
    if (!rule) return {};
    rule.times--;
    rule.onMatch();
    return rule.fate;
  };

  /** Gives the next matching requests a fate. Resolves when the first is sent. */
  on(matches, fate, times = 1) {
    return new Promise((onMatch) => this.#rules.push({ matches, fate, times, onMatch }));
  }

  always(matches, fate) {
    return this.on(matches, fate, Number.POSITIVE_INFINITY);
  }

  recover() {
    this.#rules = [];
  }

  /** Holds the next matching request `'before'` or `'after'` it takes effect. */
  hold(matches, when = 'before') {
    const { promise, release } = gate();
    const reached = this.on(matches, { [when]: promise }).then(() => this.world.sleep(10));
    return { reached, release };
  }

  write(ids, options = APPEND, datasetOptions = {}) {
    const writing = this.dataset(datasetOptions).write(rows(ids), options);
    // A test awaits it later, once it has arranged what happens meanwhile.
    writing.catch(() => {});
    return writing;
  }

  async ids(options) {
    return idsOf(await this.dataset().read(options).collect());
  }
}

export function gate() {
  let release = () => {};
  const promise = new Promise((resolve) => {
    release = resolve;
  });
  return { promise, release };
}

/** A test's body, run in simulated time. `healthy` is a machine to which nothing happens. */
export const scripted = (script, storeOptions) => () =>
  simulate(1, (world) => {
    const store = new Store(storeOptions);
    const machine = (options) => new ScriptedMachine(world, store, options);
    const healthy = machine();

    return script({
      world,
      store,
      machine,
      healthy,
      /** What an engine that lists folders would read. */
      folder: () => idsOf(rowsInFolder(store)),
      jobFiles: () => store.paths((path) => path.includes('/jobs/')).map((path) => path.split('/').at(-1)),

      async appendMany(count) {
        for (let n = 0; n < count; n++) await healthy.write(`z/${n}`);
      },

      /** Starts a write on a machine that dies just before a matching request. */
      async killedWrite(matches, ids, options, datasetOptions) {
        const victim = machine();
        victim.on(matches, { die: 'before' });
        victim.write(ids, options, datasetOptions);
        await victim.death;
        await world.sleep(10);
      },
    });
  });
