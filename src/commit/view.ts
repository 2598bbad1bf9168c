import { ignore } from '../core/abort.ts';
import { hasCode, LakesinkError } from '../core/error.ts';
import { nameOf } from '../core/path.ts';
import { parsePartName } from '../layout/file-name.ts';
import { type DataFile, findDataFile } from '../listing/data-files.ts';
import type { Head, Journal } from './journal.ts';
import { readPlan } from './plan.ts';
import { jittered, sleep } from './requests.ts';

const CATCH_UP_EVERY = 1000;
const RESTART_DELAYS = [0, 10, 40, 160, 640];

/** Tells which listed files belong to the version that one head stands for. */
export class View {
  readonly #journal: Journal;
  readonly #first: Head;
  readonly #hiddenJobs: Set<string>;
  #replaced = new Set<string>();
  #last: Head;

  constructor(journal: Journal, head: Head) {
    this.#journal = journal;
    this.#first = head;
    this.#last = head;

    const rolledBack = [...head.aborted, ...head.recent.filter(({ outcome }) => outcome === 'aborted')];
    this.#hiddenJobs = new Set(rolledBack.map(({ job }) => job));
    if (head.pending && head.pending.phase !== 'committed') this.#hiddenJobs.add(head.pending.job);
  }

  /** Final for the files of a listing once `watch` has resolved, or if the caller owns the head. */
  readonly shows = ({ path }: DataFile): boolean => {
    const job = parsePartName(nameOf(path))?.job;
    return !this.#replaced.has(path) && !(job !== undefined && this.#hiddenJobs.has(job));
  };

  /** Runs a listing and learns what other jobs did meanwhile. `DATASET_CHANGED` means: start again. */
  async watch<Result>(list: () => Promise<Result>): Promise<Result> {
    await this.#hideReplaced();

    const listed = new AbortController();
    const [listing, following] = await Promise.allSettled([
      list().finally(() => listed.abort()),
      this.#follow(listed.signal),
    ]);
    if (listing.status === 'rejected') throw listing.reason;
    if (following.status === 'rejected') throw following.reason;

    await this.#catchUp();
    return listing.value;
  }

  async hasData(): Promise<boolean> {
    const file = await this.watch(() => findDataFile(this.#journal.root, this.shows));
    if (file && !this.shows(file)) throw this.#changed();
    return file !== undefined;
  }

  async #hideReplaced(): Promise<void> {
    const { pending } = this.#first;
    if (!pending?.removed) return;

    const plan = await readPlan(this.#journal.root, pending.job);
    if (!plan) throw this.#changed();
    this.#replaced = new Set(plan.removes.map(({ path }) => path));
  }

  /** Keeps up during a long listing, so that busy appenders cannot outrun the head's memory of recent jobs. */
  async #follow(listed: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(CATCH_UP_EVERY, listed).catch(ignore);
      if (listed.aborted) return;
      await this.#catchUp();
    }
  }

  async #catchUp(): Promise<void> {
    const last = this.#last;
    const head = await this.#journal.head(last);
    const ended = head.ended - last.ended;
    if ((last.number > 0 && head.dataset !== last.dataset) || ended > head.recent.length)
      throw this.#changed();

    const later = [...head.recent.slice(head.recent.length - ended), ...(head.pending ? [head.pending] : [])];
    for (const { job, removed } of later) {
      if (job === this.#first.lastCommit) continue;
      if (removed) throw this.#changed();
      this.#hiddenJobs.add(job);
    }
    this.#last = head;
  }

  #changed(): LakesinkError {
    return datasetChanged(this.#journal.root.url);
  }
}

export function datasetChanged(url: string): LakesinkError {
  return new LakesinkError('DATASET_CHANGED', `${url} kept changing while it was being listed. Try again.`, {
    retryable: true,
  });
}

/** Starts `look` again, a few times, if the dataset changes under it. */
export async function withRestarts<Result>(
  signal: AbortSignal | undefined,
  look: () => Promise<Result>,
  beforeRestart?: () => Promise<void>,
): Promise<Result> {
  for (const delay of RESTART_DELAYS) {
    try {
      return await look();
    } catch (error) {
      if (!hasCode(error, 'DATASET_CHANGED')) throw error;
      await sleep(jittered(delay), signal);
      await beforeRestart?.();
    }
  }
  return look();
}
