import { ignore, jittered, sleep } from '../../core/async.ts';
import { hasCode, LakesinkError } from '../../core/error.ts';
import { nameOf } from '../../core/path.ts';
import { parsePartName } from '../file-names.ts';
import { type ChangeKind, type ChangeQuery, findChange } from './changes.ts';
import { HOUR } from './clock.ts';
import { type DataFile, findDataFile } from './data-files.ts';
import type { Head, Journal } from './journal.ts';
import { readPlan } from './plan.ts';

const CATCH_UP_EVERY = 1000;
const RESTART_DELAYS = [0, 10, 40, 160, 640];

/** Tells which listed files belong to the version that one head stands for. */
export class View {
  readonly #journal: Journal;
  readonly #first: Head;
  readonly #selects: ChangeQuery['selects'];
  readonly #hiddenJobs: Set<string>;
  #replaced = new Set<string>();
  #last: Head;

  /** Changes in folders that it does not select make no difference to it. */
  constructor(journal: Journal, head: Head, selects: ChangeQuery['selects'] = () => true) {
    this.#selects = selects;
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
    if (!pending?.removed || !(await this.#mayHaveChanged(this.#first, this.#first.version - 1, ['removed'])))
      return;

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
    if (last.number > 0 && head.dataset !== last.dataset) throw this.#changed();

    // If more jobs have ended than the head remembers, their files cannot be hidden by name. They must then all
    // lie elsewhere, or belong to the rolled-back jobs that the head lists for an hour.
    const ended = head.ended - last.ended;
    const hasMissedJobs = ended > head.recent.length;
    if (hasMissedJobs && head.writtenAt - last.writtenAt >= HOUR) throw this.#changed();

    const later = [
      ...head.recent.slice(Math.max(0, head.recent.length - ended)),
      ...(head.pending ? [head.pending] : []),
    ].filter(({ job }) => job !== this.#first.lastCommit);

    if (hasMissedJobs || later.some(({ removed }) => removed)) {
      const kinds: ChangeKind[] = hasMissedJobs ? ['appended', 'changed', 'removed'] : ['removed'];
      if (await this.#mayHaveChanged(head, last.version, kinds)) throw this.#changed();
    }
    for (const { job } of [...later, ...head.aborted]) this.#hiddenJobs.add(job);
    this.#last = head;
  }

  async #mayHaveChanged({ changes }: Head, after: number, kinds: readonly ChangeKind[]): Promise<boolean> {
    return (
      (await findChange(this.#journal.root, changes, { after, kinds, selects: this.#selects })) !== undefined
    );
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
