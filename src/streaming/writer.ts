import type { Rows } from '../batch/row-cursor.ts';
import { ignore } from '../core/async.ts';
import { invalidOption, isObject } from '../core/options.ts';
import { inCurrentContext } from '../core/telemetry.ts';
import type { WriteResult } from '../operations/job.ts';
import { type WriteRequest, withSignal } from '../operations/request.ts';
import { traceJob } from '../operations/trace-job.ts';
import type { TableRef } from '../table/open.ts';
import { RowChannel } from './row-channel.ts';
import { RowCopier } from './row-copier.ts';
import { write } from './write.ts';

/** One atomic job whose rows are pushed. Nothing shows until `commit`; disposal aborts. */
export class Writer<Row = object> implements AsyncDisposable {
  readonly #copier: RowCopier;
  readonly #channel: RowChannel;
  readonly #aborter = new AbortController();
  readonly #start: () => Promise<WriteResult>;
  #result: Promise<WriteResult> | undefined;
  #ended: 'committed' | 'aborted' | undefined;

  /** @internal */
  constructor(ref: TableRef, request: WriteRequest) {
    this.#copier = new RowCopier(request.stream);
    this.#channel = new RowChannel(this.#copier);
    const asCreator = inCurrentContext();
    this.#start = () => asCreator(() => traceJob(request.operation, ref, () => this.#runJob(ref, request)));
    // An overwrite begins here, so that it cannot undo what is committed before its first row comes.
    if (request.job.replaces) void this.#run();
  }

  /** Adds a row, or an array or other source of rows. Await it: that is the backpressure. */
  async write(rows: Row | Rows<Row>): Promise<void> {
    if (this.#ended)
      throw invalidOption(`This writer was ${this.#ended}, so it takes no more rows. Make a new one.`);

    const result = this.#run();
    // A row or an array is copied, since its owner may change it before the job reads it.
    await this.#channel.put(isLazySource(rows) ? rows : [this.#copier.copy(rows)]);
    if (this.#channel.isClosed) await result;
  }

  /** Publishes every row that was written. A second call gives the same outcome. */
  async commit(): Promise<WriteResult> {
    if (this.#ended === 'aborted')
      throw invalidOption('This writer was aborted, so it cannot commit. Make a new one.');
    this.#ended = 'committed';
    this.#channel.end();
    return this.#run();
  }

  /** Discards every row that was written. After `commit` it does nothing. */
  async abort(): Promise<void> {
    this.#ended ??= 'aborted';
    if (this.#ended === 'aborted') this.#aborter.abort();
    await this.#result?.catch(ignore);
  }

  /** Aborts, unless `commit` was called. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.abort();
  }

  /**
   * The user's signal is forwarded by a listener, and not with `AbortSignal.any`. Node never collects a signal of that
   * kind while it has a listener, so a dropped writer would keep its memory.
   */
  async #runJob(ref: TableRef, request: WriteRequest): Promise<WriteResult> {
    const { signal } = request.job;
    const cancel = (): void => this.#aborter.abort(signal?.reason);
    signal?.addEventListener('abort', cancel);
    if (signal?.aborted) cancel();
    try {
      return await write(ref, this.#channel.open, withSignal(request, this.#aborter.signal));
    } finally {
      signal?.removeEventListener('abort', cancel);
    }
  }

  #run(): Promise<WriteResult> {
    if (!this.#result) {
      this.#result = this.#start();
      this.#result.catch(ignore);
    }
    return this.#result;
  }
}

/** Any iterable but an array. */
function isLazySource(value: unknown): value is Rows {
  return isObject(value) && (Symbol.iterator in value || Symbol.asyncIterator in value);
}
