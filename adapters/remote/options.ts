import { type Rules, wholeNumber } from '../../src/core/options.ts';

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

export const REMOTE_RULES: Rules<RemoteOptions> = {
  requestTimeout: wholeNumber(1),
  maxAttempts: wholeNumber(1),
  pageSize: wholeNumber(1),
};
