import { jittered, sleep } from '../../core/async.ts';
import { LakesinkError, messageOf } from '../../core/error.ts';
import { MINUTE, storeTime, timeBetween } from './clock.ts';
import { persistently } from './requests.ts';
import { settle } from './settle.ts';
import { type PendingJob, takenOver } from './state.ts';
import type { Turn } from './turn.ts';

const PATIENCE = 10 * MINUTE;
const SHORTEST_PAUSE = 5;
const LONGEST_PAUSE = 1500;

/** Waits for other calls' jobs, and settles those whose owner has gone quiet. */
export class Waiter {
  /** The jobs that it took over. */
  readonly settled: PendingJob[] = [];

  readonly #turn: Turn;
  readonly #signal: AbortSignal | undefined;
  readonly #startedAt = Date.now();
  /** When the last look at the journal began, and how long it took. */
  #lookedAt = this.#startedAt;
  #latency = 10;
  /** The head being watched, since when, and when it is next worth asking the store for the time. */
  #watched = { number: 0, since: 0, askAt: 0 };

  constructor(turn: Turn, signal: AbortSignal | undefined) {
    this.#turn = turn;
    this.#signal = signal;
  }

  /** Resolves when the job that is pending now, if any, has ended. */
  untilSettled(): Promise<void> {
    const job = this.#turn.head.pending?.job;
    return this.waitWhile((pending) => pending.job === job);
  }

  /** Resolves with a head that is idle, or whose pending job is not in the way. */
  async waitWhile(inTheWay: (pending: PendingJob) => boolean): Promise<void> {
    const turn = this.#turn;
    for (let { pending } = turn.head; pending && inTheWay(pending); { pending } = turn.head) {
      if (turn.owned) await this.#settle(pending);
      else if (await this.#hasLapsed(pending)) {
        await turn.advance(takenOver(turn.head, pending, turn.owner, turn.takeoverAfter));
      } else await this.#poll(pending);
    }
  }

  async #settle(pending: PendingJob): Promise<void> {
    try {
      await settle(this.#turn);
      this.settled.push(pending);
    } catch (error) {
      if (!(error instanceof LakesinkError)) throw error;
      throw new LakesinkError(
        error.code,
        `Job ${pending.job} left ${this.#turn.root.url} unsettled, and nothing can commit there until this is ` +
          `mended: ${messageOf(error)}`,
        { retryable: error.retryable, cause: error },
      );
    }
  }

  /** Our clock only says when to ask. The verdict compares two of the store's timestamps. */
  async #hasLapsed({ takeoverAfter }: PendingJob): Promise<boolean> {
    if (takeoverAfter === 0) return true;

    const { head, root } = this.#turn;
    const now = Date.now();
    if (head.number !== this.#watched.number) {
      this.#watched = { number: head.number, since: now, askAt: now + Math.min(takeoverAfter, 250) };
    }
    if (now < this.#watched.askAt) return false;

    const remaining = takeoverAfter - timeBetween(head.writtenAt, await persistently(() => storeTime(root)));
    this.#watched.askAt = now + Math.min(remaining, 5000);
    return remaining <= 0;
  }

  async #poll(pending: PendingJob): Promise<void> {
    if (this.#lookedAt - this.#startedAt > PATIENCE) {
      throw new LakesinkError(
        'CONFLICT',
        `Waited 10 minutes for other jobs to leave ${this.#turn.root.url}; job ${pending.job} has it now. ` +
          'Try again, or run fewer writers at once.',
        { retryable: true },
      );
    }
    await sleep(jittered(this.#pause()), this.#signal);

    this.#lookedAt = Date.now();
    await persistently(() => this.#turn.refresh());
    this.#latency = Date.now() - this.#lookedAt;
  }

  /** The longer a call has waited, the more often it looks: backing off would starve the oldest. */
  #pause(): number {
    const now = Date.now();
    const latency = Math.max(this.#latency, 1);
    const looksWaited = (now - this.#startedAt) / latency;
    const inCrowd = (24 * latency) / (1 + (looksWaited / 50) ** 2);
    const whileNothingMoves = (now - this.#watched.since) / 4;
    return Math.min(LONGEST_PAUSE, Math.max(SHORTEST_PAUSE, inCrowd, whileNothingMoves));
  }
}
