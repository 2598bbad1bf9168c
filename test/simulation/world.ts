import nodeCrypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import { setImmediate as nextTick } from 'node:timers/promises';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { dataset } from '../../src/index.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Time and chance, both made from one seed. Nothing happens but by an event in the queue. */
export class World {
  now = Date.UTC(2030, 0, 1, 12);
  /** How far the clock of the machine that is running is off. */
  skew = 0;

  #state;
  /** Latest first. */
  #events = [];

  constructor(seed) {
    this.#state = Math.imul(seed, 2654435761);
  }

  /** Mulberry32. */
  random = () => {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };

  chance = (probability) => this.random() < probability;
  below = (limit) => Math.floor(this.random() * limit);
  pick = (choices) => choices[this.below(choices.length)];

  bytes = (length) => Buffer.from(Array.from({ length }, () => this.below(256)));

  uuid = () => {
    const hex = (digits) =>
      this.below(16 ** digits)
        .toString(16)
        .padStart(digits, '0');
    return `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(6)}${hex(6)}`;
  };

  after = (ms, action, skew = this.skew) => {
    const event = { at: this.now + Math.max(0, Math.ceil(ms)), action, skew };
    const later = this.#events.findLastIndex(({ at }) => at > event.at);
    this.#events.splice(later + 1, 0, event);
    const refresh = () => {
      this.cancel(timer);
      timer.event = this.after(ms, action, skew).event;
    };
    const timer = { event, refresh, unref() {}, ref() {} };
    return timer;
  };

  cancel = (timer) => {
    const index = this.#events.indexOf(timer?.event);
    if (index >= 0) this.#events.splice(index, 1);
  };

  sleep = (ms, skew = this.skew) => new Promise((resolve) => this.after(ms, resolve, skew));

  /** Runs events, each with all that follows from it at once, until `main` has settled. */
  async drive(main) {
    let settled = false;
    const result = main.finally(() => {
      settled = true;
    });
    result.catch(() => {});

    const deadline = this.now + 400 * DAY;
    for (let idle = 0, steps = 0; ; steps++) {
      // Code that only yields to the event loop takes no simulated time.
      do await nextTick();
      while (process.getActiveResourcesInfo().includes('Immediate'));
      if (settled) return result;
      if (idle > 100_000 || steps > 2_000_000 || this.now > deadline) throw new Error('No progress.');

      const event = this.#events.pop();
      idle = event ? 0 : idle + 1;
      if (!event) continue;
      this.now = event.at;
      this.skew = event.skew;
      event.action();
    }
  }
}

let loading: Promise<void> | undefined;

/** Loading a module takes real time, which no seed governs. So this uses each format and protocol before any run. */
async function loadModules() {
  for (const format of ['json', 'delta'] as const) {
    const lake = dataset('lake', { format, storage: new MemoryStorage() });
    await lake.write([{ id: 1 }]);
    await lake.read().collect();
  }
}

/** Runs `main` with the process's timers, clock and sources of chance replaced by those of a new world. */
export async function simulate(seed, main) {
  loading ??= loadModules();
  await loading;

  const world = new World(seed);
  const replaced = [
    [globalThis, 'setTimeout', (action, ms = 0) => world.after(ms, action)],
    [globalThis, 'clearTimeout', world.cancel],
    [Date, 'now', () => world.now + world.skew],
    [Math, 'random', world.random],
    [crypto, 'randomUUID', world.uuid],
    [nodeCrypto, 'randomBytes', world.bytes],
  ].map(([owner, name, simulated]) => ({ owner, name, simulated, real: owner[name] }));

  for (const { owner, name, simulated } of replaced) owner[name] = simulated;
  syncBuiltinESMExports();
  try {
    return await world.drive(main(world));
  } finally {
    for (const { owner, name, real } of replaced) owner[name] = real;
    syncBuiltinESMExports();
  }
}
