import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { LakesinkError } from '../../src/core/error.ts';
import { type Duration, duration, type Rules, toMillis, wholeNumber } from '../../src/core/options.ts';
import { countRetry } from '../../src/core/telemetry.ts';
import { MIB } from '../../src/core/units.ts';
import { type Failure, RequestError } from './errors.ts';

/** What can be tuned on every cloud store. */
export interface RemoteOptions {
  /**
   * The time that one attempt at a request may take, or that a download may stall. An upload gets as
   * much again for each MiB. Default `'20s'`.
   */
  readonly requestTimeout?: Duration;
  /** How often a request is tried before the call fails. Default 8, which outlasts an outage of about 15 seconds. */
  readonly maxAttempts?: number;
  /** The most entries in one page of a listing. By default, the most that the service allows. */
  readonly pageSize?: number;
}

export const REMOTE_RULES: Rules<RemoteOptions> = {
  requestTimeout: duration(1),
  maxAttempts: wholeNumber(1),
  pageSize: wholeNumber(1),
};

/** The most requests in flight to one bucket or container. */
export const MAX_REQUESTS = 32;

const MAX_TIMER_MS = 2 ** 31 - 1;

/** One attempt at a request. */
export interface Attempt {
  /** Aborts when the attempt times out. Pass it to the SDK, since neither cloud's SDK has a default timeout. */
  readonly signal: AbortSignal;
  /** Restarts the timeout. A download calls it for each chunk. */
  readonly progress: () => void;
}

/** Reads an SDK's error. `hasSignedIn` says whether the credentials could be loaded for an earlier request. */
type DescribeFailure = (error: unknown, hasSignedIn: boolean) => Failure;

/** Sends one store's requests, with a limit on concurrency, a timeout, and retries after transient failures. */
export class Requests {
  readonly #limit = pLimit(MAX_REQUESTS);
  readonly #timeout: number;
  readonly #maxAttempts: number;
  readonly #describe: DescribeFailure;
  #hasSignedIn = false;

  constructor(options: RemoteOptions, describe: DescribeFailure) {
    this.#timeout = toMillis(options.requestTimeout ?? '20s');
    this.#maxAttempts = options.maxAttempts ?? 8;
    this.#describe = describe;
  }

  /**
   * Rejects with a `RequestError`, or with a `LakesinkError` that `send` threw. `send` occupies one of the limited
   * slots, so calling `run` from it could deadlock. `bytes` is the size of the upload, which extends the timeout.
   */
  async run<Result>(send: (attempt: Attempt) => Promise<Result>, bytes = 0): Promise<Result> {
    const timeout = Math.min(MAX_TIMER_MS, this.#timeout * (1 + Math.floor(bytes / MIB)));
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#limit(() => this.#attempt(send, timeout));
      } catch (error) {
        const isTransient = error instanceof RequestError && error.transient;
        if (!isTransient || attempt >= this.#maxAttempts) throw error;
        countRetry('request', error.status?.toString() ?? error.code);
      }
      await sleep(backoff(attempt));
    }
  }

  async #attempt<Result>(send: (attempt: Attempt) => Promise<Result>, timeout: number): Promise<Result> {
    const controller = new AbortController();
    const { signal } = controller;
    const timer = setTimeout(() => controller.abort(), timeout);
    // The SDKs ignore the signal in places, such as while they wait for credentials.
    const timedOut = new Promise<never>((_, reject) => signal.addEventListener('abort', reject));

    try {
      const result = await Promise.race([send({ signal, progress: () => timer.refresh() }), timedOut]);
      this.#hasSignedIn = true;
      return result;
    } catch (error) {
      if (signal.aborted) throw new RequestError({ code: 'ETIMEDOUT', detail: `no answer in ${timeout} ms` });
      if (error instanceof LakesinkError || error instanceof RequestError) throw error;
      const failure = this.#describe(error, this.#hasSignedIn);
      this.#hasSignedIn ||= failure.status !== undefined;
      throw new RequestError(failure);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Exponential backoff from 160 ms to 10 s, with jitter so that clients do not all retry at the same moment. */
function backoff(attempt: number): number {
  return Math.min(10_000, 80 * 2 ** attempt) * (1 - Math.random() / 2);
}
