import { checkOptions, type Duration, duration, type Rules, toMillis, wholeNumber } from '../core/options.ts';

/** When a sink or a connector commits: at the first of these that is reached. */
export interface CommitEvery {
  /** Rows taken. By default there is no limit. */
  rows?: number;
  /** Roughly the size of their values, before compression. Default 128 MiB. */
  bytes?: number;
  /** The time since the first of them, also if no more arrive. Default `'60s'`. */
  ms?: Duration;
}

export type CommitLimits = Readonly<Record<keyof CommitEvery, number>>;

/** Timers take no longer delay. */
const MAX_DELAY = 2 ** 31 - 1;

const EVERY_RULES: Rules<CommitEvery> = {
  rows: wholeNumber(1),
  bytes: wholeNumber(1),
  ms: duration(1, MAX_DELAY),
};

/** Checks the option, and fills in its defaults. */
export function commitLimits(every: CommitEvery = {}): CommitLimits {
  checkOptions('commitEvery', every, EVERY_RULES);
  const { rows = Number.POSITIVE_INFINITY, bytes = 128 * 1024 * 1024, ms = '60s' } = every;
  return { rows, bytes, ms: toMillis(ms) };
}
