import { tmpdir } from 'node:os';
import { Writable, type WritableOptions } from 'node:stream';
import { finished } from 'node:stream/promises';
import pLimit from 'p-limit';
import type { Rules } from '../core/options.ts';
import { BOOLEAN, checkOptions, OBJECT, oneOf } from '../core/options.ts';
import { inCurrentContext } from '../core/telemetry.ts';
import type { IfTyped, KnownColumn } from '../filter/column-types.ts';
import type { LimitOptions, TaskOptions, UpsertOptions, WriteOptions } from '../operations/options.ts';
import { LIMIT_RULES, TASK_RULES, WRITE_RULES } from '../operations/options.ts';
import { type WriteRequest, withSignal } from '../operations/request.ts';
import { StreamUpkeep, type UpkeepOptions } from '../operations/stream-upkeep.ts';
import { type ExpectedState, prepareTraced, type TracedWrite } from '../operations/write.ts';
import { sizeOfValue } from '../schema/nested-values.ts';
import type { TableRef } from '../table/open.ts';
import { AddedColumns } from './added-columns.ts';
import { type CommitEvery, type CommitLimits, commitLimits } from './commit-every.ts';
import { ENDLESS_UPSERT_RULES, endlessRequest, refuseWholeTableOptions } from './endless.ts';
import { Redelivery } from './redelivery.ts';
import { ReplayingWrite } from './replay.ts';
import { RowChannel } from './row-channel.ts';
import { RowCopier } from './row-copier.ts';
import { warn } from './warnings.ts';

/** The options of `sink`. `Row` is what it takes, and `Columns` what the dataset has. */
export interface SinkOptions<Row = object, Columns = Row, Key extends string = KnownColumn<Columns>>
  extends LimitOptions,
    UpkeepOptions,
    TaskOptions,
    Omit<UpsertOptions<Columns, Key>, 'missingRows'>,
    Pick<WriteOptions<Row>, 'offsets' | 'mergeSchema' | 'userMetadata'> {
  /** When to commit. */
  commitEvery?: CommitEvery;
  /** Default `'append'`. */
  mode?: 'append' | 'upsert';
}

const RULES: Rules<SinkOptions> = {
  commitEvery: OBJECT,
  maintain: BOOLEAN,
  mode: oneOf('append', 'upsert'),
  offsets: WRITE_RULES.offsets,
  mergeSchema: WRITE_RULES.mergeSchema,
  userMetadata: WRITE_RULES.userMetadata,
  ...LIMIT_RULES,
  ...TASK_RULES,
  ...ENDLESS_UPSERT_RULES,
};

/** `flush` writes this as a chunk, so that it waits in the stream's buffer behind the rows written before it. */
const FLUSH = Symbol('flush');

/** With no room in the temp folder, a job ends when its rows reach this fraction of its memory. */
const FRACTION_WITHOUT_SPILL = 1 / 8;

/** What a sink takes at a time. An untyped one takes what any `Writable` does. */
type Chunk<Row> = IfTyped<Row, Row | readonly Row[], unknown>;

type WriteCallback = (error: Error | null | undefined) => void;

/** The job that is taking rows. */
interface OpenJob {
  readonly channel: RowChannel;
  readonly write: ReplayingWrite;
  readonly loaded: Promise<TracedWrite>;
  readonly timer: NodeJS.Timeout;
  /** Set once the job has taken rows, if it refuses columns that it does not know. */
  addedColumns?: AddedColumns;
}

/**
 * Appends or upserts endless input as a series of jobs. It takes rows and arrays of rows. They are durable only at the
 * `'commit'` event, which carries a `WriteResult`, at `'finish'`, or when `flush` resolves.
 */
export class Sink<Row = object> extends Writable {
  readonly #ref: TableRef;
  readonly #request: WriteRequest;
  readonly #every: CommitLimits;
  readonly #redelivery: Redelivery | undefined;
  readonly #copier: RowCopier;
  readonly #upkeep: StreamUpkeep;
  readonly #aborter = new AbortController();
  /** Rows, the timer and the stream's end can each end the open job, so they run one at a time. */
  readonly #oneAtATime = pLimit(1);
  /** Every job's span is a child of the one that was active when the sink was made. */
  readonly #asCreator = inCurrentContext();
  #open: OpenJob | undefined;
  #rows = 0;
  #bytes = 0;
  /** The table as the jobs that have yet to commit will leave it. */
  #expected: ExpectedState | undefined;
  /** Each stream's offset after the last job that met it. */
  readonly #reached = new Map<string, bigint>();
  /** The one job that may be committing while the next takes rows, and the compaction that follows it. */
  #committing: Promise<void> = Promise.resolve();
  /** Settles when the sink has finished or failed. It is shared, so that many flushes add one set of listeners. */
  #outcome: Promise<void> | undefined;

  /** @internal */
  constructor(ref: TableRef, options: SinkOptions) {
    refuseWholeTableOptions('sink()', options);
    checkOptions('sink()', options, RULES);
    const { commitEvery, mode = 'append', maintain, signal, ...jobOptions } = options;
    const every = commitLimits(commitEvery);
    const request = endlessRequest('sink()', ref.url, { ...jobOptions, mode });
    // An async listener that rejects destroys the sink, as one that throws does. Node's types lack the option.
    super({ objectMode: true, captureRejections: true } as WritableOptions);

    // One job may be committing while the next takes rows.
    const limits = { ...request.limits, maxMemory: Math.ceil(request.limits.maxMemory / 2) };
    this.#ref = ref;
    this.#every = every;
    this.#request = withSignal({ ...request, limits }, this.#aborter.signal);
    this.#copier = new RowCopier(request.stream);
    this.#redelivery = request.stream && new Redelivery(request.stream);
    this.#upkeep = new StreamUpkeep(ref, this.#request, { maintain });

    // Node's own `signal` option would wrap the reason, and destroy the sink before it is built.
    const cancel = (): void => void this.destroy(signal?.reason);
    signal?.addEventListener('abort', cancel, { signal: this.#aborter.signal });
    if (signal?.aborted) cancel();
  }

  /**
   * Commits now. It resolves when every row written before the call is committed and its `'commit'` event has been
   * emitted, and rejects with the sink's error if the sink fails or is destroyed first. With no rows waiting it
   * commits nothing. Like `end`, it uncorks the sink.
   */
  async flush(): Promise<void> {
    if (this.writable) {
      const error = await new Promise((taken) => {
        super.write(FLUSH, taken);
        while (this.writableCorked > 0) this.uncork();
      });
      if (!error) return this.#committing.catch(() => this.#untilClosed());
    }
    return this.#untilClosed();
  }

  /** This listens for `'error'`, so a failure that `flush` reports does not also end the process. */
  #untilClosed(): Promise<void> {
    this.#outcome ??= finished(this);
    return this.#outcome;
  }

  /** `pipeline` and `pipe` ask for a stream that takes text. This overload satisfies them, and cannot be called. */
  override write(chunk: never, encoding?: never, callback?: never): boolean;
  override write(chunk: Chunk<Row>, encoding: BufferEncoding, callback?: WriteCallback): boolean;
  /** Takes a row or an array of rows. They are copied, so the caller may reuse them at once. */
  override write(chunk: Chunk<Row>, callback?: WriteCallback): boolean;
  override write(chunk: unknown, ...rest: unknown[]): boolean {
    return super.write(this.#copier.copy(chunk), ...(rest as []));
  }

  /** This is for `pipeline` and `pipe` too. */
  override end(chunk: never, encoding?: never, callback?: never): this;
  override end(callback?: () => void): this;
  override end(chunk: Chunk<Row>, encoding: BufferEncoding, callback?: () => void): this;
  /** Takes the last rows, if any, and commits. */
  override end(chunk: Chunk<Row>, callback?: () => void): this;
  override end(chunk?: unknown, ...rest: unknown[]): this {
    // Node's `end` does not pass its chunk through `write`.
    return super.end(this.#copier.copy(chunk), ...(rest as []));
  }

  /** @internal */
  override _writev(chunks: { chunk: unknown }[], done: (error?: Error) => void): void {
    this.#oneAtATime(() => this.#take(chunks.map(({ chunk }) => chunk))).then(() => done(), done);
  }

  /** @internal */
  override _final(done: (error?: Error) => void): void {
    this.#oneAtATime(async () => {
      await this.#endJob();
      await this.#committing;
      await this.#upkeep.idle();
      for (const warning of this.#upkeep.takeWarnings()) warn('LAKESINK_UPKEEP', warning);
    }).then(() => done(), done);
  }

  /** @internal */
  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#open?.timer);
    this.#aborter.abort(error ?? undefined);
    void this.#oneAtATime(async () => {
      await Promise.allSettled([this.#open?.loaded, this.#committing]);
      await this.#upkeep.idle();
    }).then(() => done(error));
  }

  async #take(chunks: readonly unknown[]): Promise<void> {
    const rows: unknown[] = [];
    for (const chunk of chunks) {
      if (chunk === FLUSH) continue;
      const given = Array.isArray(chunk) ? chunk : [chunk];
      const addedColumns = this.#open?.addedColumns;
      const newNames = addedColumns?.newNamesIn(given) ?? [];
      if (newNames.length > 0 && (await addedColumns?.tableHasAny(newNames))) {
        await this.#put(rows.splice(0));
        await this.#endJob();
      }

      const checked = this.#redelivery?.check(given, this.#rows);
      // A job must not end between two rows of one offset, or the second would be dropped as a duplicate.
      let lastTied = -1;
      for (const [index, row] of (checked?.rows ?? given).entries()) {
        if (index > lastTied && this.#isFull) {
          await this.#put(rows.splice(0));
          await this.#endJob();
        }
        lastTied = Math.max(lastTied, checked?.tiedTo[index] ?? index);
        rows.push(row);
        this.#rows++;
        this.#bytes += sizeOfValue(row);
      }
    }
    await this.#put(rows);
    if (this.#isFull || chunks.includes(FLUSH)) await this.#endJob();
  }

  get #isFull(): boolean {
    if (this.#rows >= this.#every.rows || this.#bytes >= this.#every.bytes) return true;
    if (!this.#open?.write.isOverfull) return false;
    return this.#bytes >= this.#request.limits.maxMemory * FRACTION_WITHOUT_SPILL;
  }

  async #put(rows: readonly unknown[]): Promise<void> {
    if (rows.length === 0) return;
    this.#aborter.signal.throwIfAborted();
    this.#open ??= this.#begin();
    const { channel, loaded } = this.#open;
    await channel.put([rows]);
    if (channel.isClosed) await loaded;
    if (channel.allowedColumns)
      this.#open.addedColumns ??= new AddedColumns(this.#ref, channel.allowedColumns);
  }

  #begin(): OpenJob {
    const channel = new RowChannel(this.#copier);
    const { stream } = this.#request;
    const request = { ...this.#request, stream: stream && { ...stream, reached: this.#reached } };
    const write = new ReplayingWrite(this.#ref, channel.open, request);
    const loaded = this.#asCreator(() =>
      prepareTraced(this.#ref, request, () => write.prepare(this.#expected)),
    ).finally(() => write.source.close());
    loaded.catch((error) => this.destroy(error));

    const timer = setTimeout(() => {
      this.#oneAtATime(() => (this.#open?.channel === channel ? this.#endJob() : undefined)).catch((error) =>
        this.destroy(error),
      );
    }, this.#every.ms);
    return { channel, write, loaded, timer };
  }

  /** Ends the open job's input, and begins its commit once the one before is over. */
  async #endJob(): Promise<void> {
    if (!this.#open) return;
    const { channel, write, loaded, timer } = this.#open;
    clearTimeout(timer);
    channel.end();
    const job = await loaded;
    const { expected } = job;
    const isBehindCommit = this.#expected !== undefined;
    this.#expected = expected;
    for (const [stream, offset] of write.source.offsets) this.#reached.set(stream, offset);
    write.source.rememberGaps();
    this.#open = undefined;
    this.#rows = 0;
    this.#bytes = 0;

    try {
      await (isBehindCommit ? job.waitFor(this.#committing) : this.#committing);
    } catch (error) {
      await job.abort();
      throw error;
    }
    this.#committing = job.commit().then((result) => {
      if (this.#expected === expected) this.#expected = undefined;
      const warnings = [...result.warnings, ...this.#upkeep.takeWarnings()];
      if (write.isOverfull) warnings.push(noTempSpace());
      this.emit('commit', { ...result, warnings });
      return this.#asCreator(() => this.#upkeep.afterCommit(result, this.#aborter.signal));
    });
    this.#committing.catch((error) => this.destroy(error));
  }
}

function noTempSpace(): string {
  return (
    `${tmpdir()} is full or read-only, so this sink keeps its jobs small enough for memory, and may write many small ` +
    'files. Free some space there, point TMPDIR at another disk, or raise maxMemory.'
  );
}
