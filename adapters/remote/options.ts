import { LakesinkError } from '../../src/core/error.ts';
import { quote, quoteAll } from '../../src/core/quote.ts';

/** What can be tuned on every cloud store. */
export interface RemoteOptions {
  /**
   * The milliseconds that one attempt at a request may take, or that a download may stall. An upload gets as
   * much again for each MiB. Default 20,000.
   */
  readonly requestTimeout?: number;
  /** How often a request is tried before the call fails. Default 8, which rides out about 15 seconds. */
  readonly maxAttempts?: number;
  /** The most entries in one page of a listing. By default, the most that the service allows. */
  readonly pageSize?: number;
}

const tunables = ['requestTimeout', 'maxAttempts', 'pageSize'] as const;

/** Refuses a name that is neither a tunable nor in `ownNames`, and a tunable that is no positive whole number. */
export function checkOptions(store: string, options: RemoteOptions, ownNames: readonly string[]): void {
  const known = [...ownNames, ...tunables];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `Unknown option ${quote(unknown)} in ${store}. The options are ${quoteAll(known)}.`,
    );
  }

  for (const name of tunables) {
    const value = options[name];
    if (value !== undefined && !(Number.isSafeInteger(value) && value > 0)) {
      throw new LakesinkError(
        'INVALID_OPTION',
        `${store}.${name} must be a whole number above 0, not ${quote(value)}.`,
      );
    }
  }
}
