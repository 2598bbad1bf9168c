import pLimit from 'p-limit';
import type { Location } from '../../core/location.ts';
import { type Head, Journal } from './journal.ts';
import { ifPossible, persistently } from './requests.ts';
import type { PendingJob, State } from './state.ts';

/** One call's hold on the journal: the head as it last saw it, its own steps, and the heartbeats between them. */
export class Turn {
  readonly owner = crypto.randomUUID();
  readonly root: Location;
  readonly journal: Journal;
  readonly takeoverAfter: number;

  #head: Head;
  #advancedAt = 0;
  #heartbeat: ReturnType<typeof setTimeout> | undefined;
  /** A heartbeat and a step must not race for the same number. */
  readonly #inOrder = pLimit(1);

  private constructor(journal: Journal, head: Head, takeoverAfter: number) {
    this.root = journal.root;
    this.journal = journal;
    this.takeoverAfter = takeoverAfter;
    this.#head = head;
  }

  /** Runs `work` with a turn, and leaves no timer or request behind. */
  static async run<Result>(
    { root, takeoverAfter, known }: { root: Location; takeoverAfter: number; known?: Head },
    work: (turn: Turn) => Promise<Result>,
  ): Promise<Result> {
    const journal = new Journal(root);
    const turn = new Turn(journal, await journal.head(known), takeoverAfter);
    try {
      return await work(turn);
    } finally {
      await turn.#letGo();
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

  /** Tries to follow the head with `state`. The head afterwards says whether it did. */
  advance(state: State): Promise<void> {
    const from = this.#head;
    return this.#inOrder(() => persistently(() => this.#swap(from, state)));
  }

  /** Moves the owned job out of `phase`, unless it is taken over first. A late heartbeat may win a round. */
  leave(phase: PendingJob['phase'], next: (head: Head, owned: PendingJob) => State): Promise<void> {
    return this.#inOrder(async () => {
      for (let owned = this.owned; owned?.phase === phase; owned = this.owned) {
        const state = next(this.#head, owned);
        await persistently(() => this.#swap(this.#head, state));
      }
    });
  }

  /** Says that a request has ended. Only that earns a heartbeat, so an owner that hangs is taken over. */
  readonly progress = (): void => {
    if (this.#heartbeat !== undefined || !this.owned) return;

    const interval = this.takeoverAfter / 3;
    const delay = Math.min(interval, Math.max(0, this.#advancedAt + interval - Date.now()));
    this.#heartbeat = setTimeout(() => void this.#restate(this.takeoverAfter), delay);
  };

  /** Copies the head forward, if it still names this call. */
  #restate(takeoverAfter: number): Promise<void> {
    return this.#inOrder(async () => {
      const owned = this.owned;
      if (owned)
        await ifPossible(this.#swap(this.#head, { ...this.#head, pending: { ...owned, takeoverAfter } }));
    });
  }

  /** A job that this call could not end may be taken over at once. */
  async #letGo(): Promise<void> {
    clearTimeout(this.#heartbeat);
    await this.#restate(0);
  }

  async #swap(from: Head, state: State): Promise<void> {
    this.#advancedAt = Date.now();
    clearTimeout(this.#heartbeat);
    this.#heartbeat = undefined;
    this.#head = await this.journal.advance(from, state);
  }
}
