import pLimit from 'p-limit';
import { bestEffort } from '../../core/async.ts';
import type { Location } from '../../core/location.ts';
import { countConflict } from '../../core/telemetry.ts';
import { retryStep } from '../commit/store.ts';
import { type Head, Journal } from './journal.ts';
import type { PendingJob, State } from './state.ts';

/**
 * One call's side of the commit lease, which it holds while the head's pending job names it as the owner. It keeps
 * the head as last seen, writes the call's records, and renews the lease with heartbeats between them.
 */
export class Lease {
  readonly owner = crypto.randomUUID();
  readonly root: Location;
  readonly journal: Journal;
  readonly takeoverAfter: number;

  #head: Head;
  #advancedAt = 0;
  #heartbeat: ReturnType<typeof setTimeout> | undefined;
  /** Keeps a heartbeat and one of our own records from competing for the same record number. */
  readonly #inOrder = pLimit(1);

  private constructor(journal: Journal, head: Head, takeoverAfter: number) {
    this.root = journal.root;
    this.journal = journal;
    this.takeoverAfter = takeoverAfter;
    this.#head = head;
  }

  /** Runs `work`, and leaves no timer or request behind. `known` is a head that the caller read earlier. */
  static async run<Result>(
    { root, takeoverAfter, known }: { root: Location; takeoverAfter: number; known?: Head },
    work: (lease: Lease) => Promise<Result>,
  ): Promise<Result> {
    const journal = new Journal(root);
    const lease = new Lease(journal, await journal.head(known), takeoverAfter);
    try {
      return await work(lease);
    } finally {
      clearTimeout(lease.#heartbeat);
      // If this call could not end its job, others may take it over at once.
      await lease.#renew(0);
    }
  }

  get head(): Head {
    return this.#head;
  }

  /** The pending job, if the head names this call as its owner. */
  get owned(): PendingJob | undefined {
    const { pending } = this.#head;
    return pending?.owner === this.owner ? pending : undefined;
  }

  refresh(): Promise<void> {
    return this.#inOrder(async () => {
      this.#head = await this.journal.head(this.#head);
    });
  }

  /** Tries to write `state` as the next record. `head` afterwards says whether that worked. */
  async advance(state: State): Promise<void> {
    const from = this.#head;
    await this.#inOrder(() => retryStep(() => this.#write(from, state)));
    if (state.pending?.owner === this.owner && !this.owned) countConflict('retried');
  }

  /**
   * Tries to take the lease for no job, after an idle head. The record is that of an aborted job with nothing to roll
   * back, so whoever ends it only frees the lease, and writes `_SUCCESS` if that is asked for.
   */
  hold({ writesSuccess = false } = {}): Promise<void> {
    const { owner, takeoverAfter } = this;
    const pending: PendingJob = {
      job: owner,
      phase: 'aborted',
      owner,
      takeoverAfter,
      time: new Date(Date.now()).toISOString(),
      mode: 'repair',
      rows: 0,
      files: 0,
      removed: false,
      keys: [],
      hadMarker: writesSuccess,
    };
    return this.advance({ ...this.#head, pending });
  }

  /** Whether this call has the lease through `hold`. */
  get isHolding(): boolean {
    return this.owned?.mode === 'repair';
  }

  /** Moves our job out of `phase`, unless it is taken over. Retries if our own delayed heartbeat took the number. */
  advanceFrom(phase: PendingJob['phase'], next: (head: Head, owned: PendingJob) => State): Promise<void> {
    return this.#inOrder(async () => {
      for (let owned = this.owned; owned?.phase === phase; owned = this.owned) {
        const state = next(this.#head, owned);
        await retryStep(() => this.#write(this.#head, state));
      }
    });
  }

  /** Call it when a request has ended. Only that schedules a heartbeat, so the lease of an owner that hangs lapses. */
  readonly keepAlive = (): void => {
    if (this.#heartbeat !== undefined || !this.owned) return;

    const interval = this.takeoverAfter / 3;
    const delay = Math.min(interval, Math.max(0, this.#advancedAt + interval - Date.now()));
    this.#heartbeat = setTimeout(() => void this.#renew(this.takeoverAfter), delay);
  };

  /** Writes the head again as a new record, if this call still holds the lease. */
  #renew(takeoverAfter: number): Promise<void> {
    return this.#inOrder(async () => {
      const owned = this.owned;
      if (owned)
        await bestEffort(this.#write(this.#head, { ...this.#head, pending: { ...owned, takeoverAfter } }));
    });
  }

  async #write(from: Head, state: State): Promise<void> {
    this.#advancedAt = Date.now();
    clearTimeout(this.#heartbeat);
    this.#heartbeat = undefined;
    this.#head = await this.journal.advance(from, state);
  }
}
