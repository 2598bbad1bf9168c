import { Dataset } from '../../api/dataset.ts';
import { bestEffort, jittered, sleep } from '../../core/async.ts';
import { counted, LakesinkError, messageOf } from '../../core/error.ts';
import type { WriteResult } from '../../operations/job.ts';
import { StreamUpkeep } from '../../operations/stream-upkeep.ts';
import { commitLimits } from '../../streaming/commit-every.ts';
import { endlessRequest } from '../../streaming/endless.ts';
import { warn } from '../../streaming/warnings.ts';
import { storeSchema } from '../messages/schema.ts';
import { type Admin, isSamePartition, type KafkaClient, type Member, newMember } from './client.ts';
import { GroupOffsets } from './group-offsets.ts';
import { landRuns, type Target } from './land-runs.ts';
import { type ConsumeOptions, epochsOf } from './options.ts';
import {
  type Bounds,
  boundsOf,
  checkEnd,
  describeExpired,
  gapsIn,
  kafkaPartition,
  storedPositions,
} from './positions.ts';
import { Reader, type Run, type Start } from './reader.ts';
import { TopicWatch } from './topic-watch.ts';

/** One batch of messages waits in memory while another commits. */
const DEFAULT_BYTES = 32 * 1024 * 1024;

/** The pauses in milliseconds between attempts during an outage double from the first to the longest. */
const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 10_000;

/** How long a commit may still take after the signal, in milliseconds. */
const TIME_TO_STOP = 30_000;

/** One call of `consume`. It does one thing at a time: it commits what was read, or finds where to read on. */
export class Consumption {
  readonly #dataset: Dataset;
  readonly #options: ConsumeOptions;
  readonly #target: Omit<Target, 'schema'>;
  readonly #upkeep: StreamUpkeep;
  readonly #admin: Admin;
  readonly #group: GroupOffsets;
  readonly #watch: TopicWatch;
  readonly #member: Member;
  readonly #reader: Reader;
  /** Ends reading, upkeep and the wait for an outage to pass. */
  readonly #stopper = new AbortController();
  /** Ends a commit that outlasts the time to stop. */
  readonly #canceller = new AbortController();
  #cancelTimer: NodeJS.Timeout | undefined;
  #failure: { readonly error: unknown } | undefined;
  #schema: Target['schema'] | undefined;
  #lastWarnings: readonly string[] = [];

  constructor(kafka: KafkaClient, dataset: Dataset, options: ConsumeOptions) {
    const { groupId, topics, consumer: settings = {}, commitEvery, maintain, map, ...rest } = options;
    const { epoch, onCommit, mode = 'append', ...jobOptions } = rest;
    const limits = { ...commitLimits(commitEvery), bytes: commitEvery?.bytes ?? DEFAULT_BYTES };
    const epochs = epochsOf(options);
    const ref = Dataset.refOf(dataset);
    const request = endlessRequest('consume()', ref.url, {
      ...jobOptions,
      mode,
      signal: this.#canceller.signal,
    });

    this.#dataset = dataset;
    this.#options = options;
    this.#upkeep = new StreamUpkeep(ref, request, { maintain });
    this.#target = {
      ref,
      request,
      map,
      deadLetters: options.deadLetter.to,
      onCommit: (result) => this.#afterCommit(result),
    };

    this.#member = newMember(
      kafka,
      { groupId, topics, settings },
      {
        assigned: (partitions) =>
          this.#reader.assign(partitions.map((one) => kafkaPartition(one, epochs.get(one.topic) ?? 0))),
        // Both clients would log an error, and deliver the batch again.
        delivered: (delivery) => this.#reader.receive(delivery).catch((error: unknown) => this.#fail(error)),
        failed: (error) => this.#fail(error),
      },
    );
    this.#admin = this.#member.admin;
    this.#group = new GroupOffsets(this.#member);
    this.#watch = new TopicWatch(this.#admin, this.#group, ref);
    this.#reader = new Reader(this.#member.consumer, topics, limits);
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    if (signal?.aborted) return;
    const stop = (): void => this.#stop();
    signal?.addEventListener('abort', stop);

    try {
      await this.#join();
      while (!this.#isStopping) {
        await this.#reader.untilDue();
        // A rebalance during the commit may leave further runs, which must commit before reading starts again.
        const { needsStart } = this.#reader;
        await this.#commitRuns();
        if (needsStart && !this.#isStopping) await this.#startReading();
      }
      await this.#commitRuns();
    } catch (error) {
      this.#fail(error);
    }

    signal?.removeEventListener('abort', stop);
    await this.#close();
    if (this.#failure) throw this.#failure.error;
  }

  get #isStopping(): boolean {
    return this.#stopper.signal.aborted;
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#stop();
  }

  #stop(): void {
    this.#stopper.abort();
    this.#reader.stop();
    this.#cancelTimer ??= setTimeout(() => this.#canceller.abort(this.#options.signal?.reason), TIME_TO_STOP);
  }

  /** A wrong schema, address or topic fails here, before the group is disturbed. */
  async #join(): Promise<void> {
    await this.#outlast(() => this.#storedSchema(), isOutage);
    await this.#admin.connect();
    for (const topic of this.#options.topics) await this.#admin.fetchTopicOffsets(topic);
    await this.#member.consumer.connect();
    await this.#member.join();
  }

  async #close(): Promise<void> {
    clearTimeout(this.#cancelTimer);
    this.#reader.take();
    await bestEffort(this.#member.leave());
    await bestEffort(this.#admin.disconnect());
    await this.#upkeep.idle();
    for (const warning of this.#upkeep.takeWarnings()) warn('LAKESINK_UPKEEP', warning);
  }

  async #storedSchema(): Promise<Target['schema']> {
    this.#schema ??= await storeSchema(this.#dataset, this.#options.mergeSchema);
    return this.#schema;
  }

  async #startReading(): Promise<void> {
    const reader = this.#reader;
    const { assignment } = reader;
    // The dataset is read first. Another member may commit meanwhile, and must not seem to be past Kafka's end.
    const stored = await this.#outlast(() => storedPositions(this.#target.ref, assignment), isOutage);

    // Kafka may never answer for the partitions of an earlier assignment, as when their topic is recreated with fewer.
    const isNeeded = (): boolean => reader.assignment === assignment && !this.#isStopping;
    const findStarts = async (): Promise<(Start & Bounds)[] | undefined> => {
      try {
        const bounds = await boundsOf(this.#admin, assignment);
        const starts = assignment.map((partition, at) => ({ partition, stored: stored[at], ...bounds[at] }));
        await this.#group.start(assignment);
        await this.#watch.start(starts);
        return starts;
      } catch (error) {
        if (isNeeded()) throw error;
        return undefined;
      }
    };
    const starts = await this.#outlast(findStarts, isOutageOfEither);
    if (!starts || !isNeeded()) return;

    for (const start of starts) checkEnd(start.partition, start.stored, start);
    reader.start(starts);
    await this.#tellGroup(
      assignment.map((partition, at) => ({ partition, after: stored[at]?.offset, messages: [] })),
    );
  }

  async #commitRuns(): Promise<void> {
    const runs = this.#reader.take();
    if (runs.every(({ messages }) => messages.length === 0)) return;

    const trusted = await this.#trustedRuns(runs);
    const attempt = async (): Promise<Run[]> =>
      landRuns({ ...this.#target, schema: await this.#storedSchema() }, trusted);
    const landed = await this.#outlast(attempt, isOutage);
    if (landed.length < runs.length) this.#reader.assign(this.#reader.assignment);

    await this.#tellGroup(landed);
    await this.#warnOfExpired(landed).catch((error: unknown) =>
      warn('LAKESINK_KAFKA', `Kafka did not say whether messages have expired: ${messageOf(error)}`),
    );
  }

  /** Runs cannot land while Kafka is down, even at the signal: those of a recreated topic would hide that for good. */
  async #trustedRuns(runs: readonly Run[]): Promise<Run[]> {
    try {
      return await this.#outlast(() => this.#watch.trustedRuns(runs), isOutageOfEither);
    } catch (cause) {
      if (cause instanceof LakesinkError) throw cause;
      throw new LakesinkError(
        'STORAGE',
        `consume() stopped without its last commit to ${this.#dataset.url}, because Kafka could not be asked whether ` +
          `a topic was recreated. The next run reads those messages again. The cause: ${messageOf(cause)}`,
        { retryable: true, cause },
      );
    }
  }

  async #afterCommit(result: WriteResult): Promise<void> {
    const { jobId, rejected, warnings } = result;
    const { deadLetter, onCommit } = this.#options;
    if (rejected > 0)
      warn(
        'LAKESINK_KAFKA',
        `In job ${jobId}, ${counted(rejected, 'dead letter')} went to ${deadLetter.to.url}.`,
      );
    // A warning may hold for every commit.
    for (const warning of warnings)
      if (!this.#lastWarnings.includes(warning)) warn('LAKESINK_KAFKA', warning);
    this.#lastWarnings = warnings;

    try {
      await onCommit?.(result);
    } catch (error) {
      const { url } = this.#dataset;
      warn('LAKESINK_KAFKA', `Job ${jobId} committed to ${url}, but onCommit failed: ${messageOf(error)}`);
    }

    if (!this.#isStopping) await this.#upkeep.afterCommit(result, this.#stopper.signal);
    for (const warning of this.#upkeep.takeWarnings()) warn('LAKESINK_UPKEEP', warning);
  }

  /** Another member commits the offsets of the partitions that have gone. */
  #tellGroup(landed: readonly Run[]): Promise<void> {
    const { assignment } = this.#reader;
    const isOurs = ({ partition }: Run): boolean =>
      assignment.some((ours) => isSamePartition(ours, partition));
    return this.#group.commit(landed.filter(isOurs));
  }

  async #warnOfExpired(landed: readonly Run[]): Promise<void> {
    const gapped = landed
      .map(({ partition, after, messages }) => ({ partition, gaps: gapsIn(after, messages) }))
      .filter(({ gaps }) => gaps.length > 0);
    const partitions = gapped.map(({ partition }) => partition);
    const bounds = await boundsOf(this.#admin, partitions);

    for (const [index, { partition, gaps }] of gapped.entries()) {
      const warning = describeExpired(partition, gaps, bounds[index]);
      if (warning) warn('LAKESINK_EXPIRED', warning);
    }
  }

  /** Runs `attempt` until it succeeds, or fails for a reason that will not pass, or fails after the signal. */
  async #outlast<Result>(
    attempt: () => Promise<Result>,
    mayPass: (error: unknown) => boolean,
  ): Promise<Result> {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      try {
        return await attempt();
      } catch (error) {
        if (!mayPass(error) || this.#isStopping) throw error;
        if (pause === FIRST_PAUSE)
          warn(
            'LAKESINK_OUTAGE',
            `consume() into ${this.#dataset.url} waits, and tries again. ${messageOf(error)}`,
          );
      }
      await bestEffort(sleep(jittered(pause), this.#stopper.signal));
    }
  }
}

/** A commit whose outcome is unknown is safe to repeat, since the stored offsets show whether it was made. */
function isOutage(error: unknown): boolean {
  return error instanceof LakesinkError && (error.retryable || error.code === 'COMMIT_UNKNOWN');
}

/** An error that is not ours is the Kafka client's. */
function isOutageOfEither(error: unknown): boolean {
  return !(error instanceof LakesinkError) || isOutage(error);
}
