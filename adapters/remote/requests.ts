import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { LakesinkError } from '../../src/core/error.ts';
import type { RemoteOptions } from './options.ts';
import { type Failure, RequestError } from './request-error.ts';

/** The most requests under way to one bucket or container. */
export const concurrency = 32;

const MEBIBYTE = 2 ** 20;
const LONGEST_TIMER = 2 ** 31 - 1;

/** One try at a request. */
export interface Attempt {
  /** Hand it to the SDK: neither cloud's has a timeout of its own. */
  readonly signal: AbortSignal;
  /** From 1. After the first, an earlier attempt may have taken effect with its reply lost. */
  readonly number: number;
  /** Restarts the timeout, as each chunk of a download does. */
  readonly progress: () => void;
}

/** Sends one store's requests: a bounded number at once, each with a timeout, and again after a passing fault. */
export class Requests {
  readonly #limit = pLimit(concurrency);
  readonly #timeout: number;
  readonly #maxAttempts: number;
  readonly #describe: (error: unknown) => Failure;

  constructor(options: RemoteOptions, describe: (error: unknown) => Failure) {
    this.#timeout = options.requestTimeout ?? 20_000;
    this.#maxAttempts = options.maxAttempts ?? 8;
    this.#describe = describe;
  }

  /**
   * Rejects with a `RequestError`, or with a `LakesinkError` that `send` threw. `send` holds a place in the
   * limit, so it must not call `run`. `bytes` is the size of its upload.
   */
  async run<Result>(send: (attempt: Attempt) => Promise<Result>, bytes = 0): Promise<Result> {
    const timeout = Math.min(LONGEST_TIMER, this.#timeout * (1 + Math.floor(bytes / MEBIBYTE)));
    for (let number = 1; ; number++) {
      try {
        return await this.#limit(() => this.#attempt(send, number, timeout));
      } catch (error) {
        const isTransient = error instanceof RequestError && error.transient;
        if (!isTransient || number >= this.#maxAttempts) throw error;
      }
      await sleep(backoff(number));
    }
  }

  async #attempt<Result>(
    send: (attempt: Attempt) => Promise<Result>,
    number: number,
    timeout: number,
  ): Promise<Result> {
    const controller = new AbortController();
    const { signal } = controller;
    const timer = setTimeout(() => controller.abort(), timeout);
    // An SDK does not heed the signal everywhere, such as while it waits for credentials.
    const timedOut = new Promise<never>((_, reject) => signal.addEventListener('abort', reject));

    try {
      return await Promise.race([send({ signal, number, progress: () => timer.refresh() }), timedOut]);
    } catch (error) {
      if (signal.aborted) throw new RequestError({ code: 'ETIMEDOUT', detail: `no answer in ${timeout} ms` });
      if (error instanceof LakesinkError || error instanceof RequestError) throw error;
      throw new RequestError(this.#describe(error));
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Doubles from 160 ms to 10 s, less up to half at random, so that clients which failed together part ways. */
function backoff(attempt: number): number {
  return Math.min(10_000, 80 * 2 ** attempt) * (1 - Math.random() / 2);
}
