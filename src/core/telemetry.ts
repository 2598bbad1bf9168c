// Spans and metrics, through the OpenTelemetry API. They do nothing until the user starts an SDK.
//
// No attribute may hold a row's value or a secret. Messages, stacks, conditions and the paths of data files can all
// hold values, so none of them is recorded.

import type { Attributes, Context, Meter, MeterProvider, Span } from '@opentelemetry/api';
import { context, createContextKey, metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import { hasCode, LakesinkError } from './error.ts';

const SCOPE = 'lakesink';

const COUNTERS = {
  'lakesink.rows.written': { unit: '{row}', description: 'Rows that committed jobs wrote' },
  'lakesink.rows.rejected': { unit: '{row}', description: 'Rows that committed jobs sent to deadLetter' },
  'lakesink.rows.duplicate': { unit: '{row}', description: 'Rows dropped because offsets had them already' },
  'lakesink.rows.read': { unit: '{row}', description: 'Rows that reads gave' },
  'lakesink.files.written': { unit: '{file}', description: 'Data files that committed jobs added' },
  'lakesink.files.removed': { unit: '{file}', description: 'Data files that committed jobs replaced' },
  'lakesink.data.written': { unit: 'By', description: 'Size of the data files that committed jobs added' },
  'lakesink.data.spilled': { unit: 'By', description: 'Data that passed maxMemory and went to local disk' },
  'lakesink.retries': { unit: '{retry}', description: 'Requests, commit steps and reads that were repeated' },
  'lakesink.conflicts': { unit: '{conflict}', description: 'Times that another job got in the way' },
  'lakesink.commit.wait_time': { unit: 's', description: 'Time that jobs spent waiting for other jobs' },
};

/** In seconds. The SDK's own boundaries suit milliseconds. */
const DURATION_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600];

type CounterName = keyof typeof COUNTERS;
type Phase = 'begin' | 'plan' | 'stage' | 'flush' | 'search' | 'rewrite' | 'wait' | 'commit';
type Instruments = ReturnType<typeof createInstruments>;

function createInstruments(meter: Meter) {
  return {
    counters: new Map(
      Object.entries(COUNTERS).map(([name, options]) => [name, meter.createCounter(name, options)]),
    ),
    active: meter.createUpDownCounter('lakesink.operation.active', {
      unit: '{operation}',
      description: 'Jobs and reads that are under way',
    }),
    duration: meter.createHistogram('lakesink.operation.duration', {
      unit: 's',
      description: 'Duration of jobs and reads',
      advice: { explicitBucketBoundaries: DURATION_BUCKETS },
    }),
  };
}

const instrumentsByProvider = new WeakMap<MeterProvider, Instruments>();

/** An instrument that was made before the SDK started never records, so each provider gets its own. */
function instruments(): Instruments {
  const provider = metrics.getMeterProvider();
  const known = instrumentsByProvider.get(provider) ?? createInstruments(provider.getMeter(SCOPE));
  instrumentsByProvider.set(provider, known);
  return known;
}

const OPERATION = createContextKey('lakesink operation');

function currentOperation(): Operation | undefined {
  return context.active().getValue(OPERATION) as Operation | undefined;
}

/** A writer or an iterator that its user drops never ends by itself. */
const dropped = new FinalizationRegistry<Operation>((operation) => operation.abandon('dropped'));

/** One job or read: its span, which is a child of the active one, and the spans of its phases. */
export class Operation {
  readonly name: string;
  readonly #span: Span;
  readonly #context: Context;
  /** Each phase's span has these too, because the operation's own span is exported only when it ends. */
  readonly #identity: Attributes;
  readonly #openPhases = new Set<Span>();
  readonly #totals = new Map<CounterName, number>();
  readonly #instruments = instruments();
  readonly #startedAt = performance.now();
  #hasEnded = false;

  constructor(name: string, url: string) {
    this.name = name;
    this.#identity = { 'lakesink.operation': name, 'lakesink.dataset.url': withoutPartitions(url) };
    this.#span = trace.getTracer(SCOPE).startSpan(`lakesink.${name}`, { attributes: this.#identity });
    this.#context = trace.setSpan(context.active(), this.#span).setValue(OPERATION, this);
    this.#instruments.active.add(1, { 'lakesink.operation': name });
  }

  /** Runs a step of the operation, and ends the operation if that fails. */
  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await context.with(this.#context, work);
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  async phase<Result>(name: Phase, work: () => Promise<Result>, attributes?: Attributes): Promise<Result> {
    if (this.#hasEnded) return work();
    const span = trace
      .getTracer(SCOPE)
      .startSpan(`lakesink.${name}`, { attributes: { ...this.#identity, ...attributes } });
    this.#openPhases.add(span);
    try {
      return await context.with(trace.setSpan(context.active(), span), work);
    } catch (error) {
      if (this.#openPhases.has(span) && !isAbort(error)) recordFailure(span, error);
      throw error;
    } finally {
      if (this.#openPhases.delete(span)) span.end();
    }
  }

  /** Sets attributes of the span, and of the phases that begin from now on. */
  identify(attributes: Attributes): void {
    Object.assign(this.#identity, attributes);
  }

  /** Sets attributes of the span alone. */
  describe(attributes: Attributes): void {
    if (!this.#hasEnded) this.#span.setAttributes(attributes);
  }

  /** Adds to a counter, and to the span's attribute of the same name. */
  count(name: CounterName, amount: number, attributes?: Attributes): void {
    addToCounter(name, amount, attributes);
    this.#totals.set(name, (this.#totals.get(name) ?? 0) + amount);
  }

  /** Ends the operation when `owner` is garbage collected, unless it has ended by then. */
  endWith(owner: object): void {
    dropped.register(owner, this, this);
  }

  abandon(status: 'aborted' | 'dropped'): void {
    this.describe({ 'lakesink.status': status });
    this.end();
  }

  /** Calls after the first do nothing. */
  end(failure: Attributes = {}): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    dropped.unregister(this);

    for (const span of this.#openPhases) span.end();
    this.#openPhases.clear();
    this.#span.setAttributes({ ...this.#identity, ...Object.fromEntries(this.#totals) }).end();

    const attributes = { 'lakesink.operation': this.name };
    this.#instruments.active.add(-1, attributes);
    this.#instruments.duration.record(secondsSince(this.#startedAt), { ...attributes, ...failure });
  }

  #fail(error: unknown): void {
    if (this.#hasEnded) return;
    if (isAbort(error)) {
      this.abandon('aborted');
      return;
    }
    if (hasCode(error, 'CONFLICT'))
      this.count('lakesink.conflicts', 1, { 'lakesink.conflict.outcome': 'failed' });
    recordFailure(this.#span, error);
    this.end({ 'error.type': errorType(error) });
  }
}

/** Runs `work` as one operation. It calls `work` synchronously, so that jobs queue in the order of their calls. */
export function traced<Result>(
  name: string,
  url: string,
  work: (operation: Operation) => Promise<Result>,
): Promise<Result> {
  const operation = new Operation(name, url);
  const result = operation.run(() => work(operation)).finally(() => operation.end());
  // A pending promise is collected only when nothing can settle it.
  operation.endWith(result);
  return result;
}

/** Runs `work` as a phase of the operation that is under way, if there is one. */
export function phase<Result>(
  name: Phase,
  work: () => Promise<Result>,
  attributes?: Attributes,
): Promise<Result> {
  return currentOperation()?.phase(name, work, attributes) ?? work();
}

/** Waits for other jobs: in this process's `queue`, for its `memory`, for the commit `lease`, or as `backoff` after a conflict. */
export async function waiting(
  reason: 'queue' | 'memory' | 'lease' | 'backoff',
  wait: () => Promise<unknown>,
): Promise<void> {
  const attributes = { 'lakesink.wait.reason': reason };
  const startedAt = performance.now();
  try {
    await phase('wait', wait, attributes);
  } finally {
    count('lakesink.commit.wait_time', secondsSince(startedAt), attributes);
  }
}

/** Gives a function that runs its work under the span that is active now, whoever calls it later. */
export function inCurrentContext(): <Result>(work: () => Result) => Result {
  const current = context.active();
  return (work) => context.with(current, work);
}

export function identifyJob(id: string, mode: string, protocol: string): void {
  currentOperation()?.identify({
    'lakesink.job.id': id,
    'lakesink.job.mode': mode,
    'lakesink.dataset.protocol': protocol,
  });
}

export function countSpill(bytes: number): void {
  count('lakesink.data.spilled', bytes);
}

/** `cause` is a code, such as `503` or `ECONNRESET`. */
export function countRetry(kind: 'request' | 'commit_step' | 'read' | 'inference', cause?: string): void {
  const attributes = { 'lakesink.retry.kind': kind, ...(cause && { 'error.type': cause }) };
  countEvent('lakesink.retries', 'lakesink.retry', attributes);
}

/** A job that lost the race to commit is `retried`. One whose work another job made stale is `restarted`. */
export function countConflict(outcome: 'retried' | 'restarted'): void {
  countEvent('lakesink.conflicts', 'lakesink.conflict', { 'lakesink.conflict.outcome': outcome });
}

function count(name: CounterName, amount: number, attributes?: Attributes): void {
  const operation = currentOperation();
  if (operation) operation.count(name, amount, attributes);
  else addToCounter(name, amount, attributes);
}

function addToCounter(name: CounterName, amount: number, attributes?: Attributes): void {
  instruments().counters.get(name)?.add(amount, attributes);
}

function countEvent(counter: CounterName, name: string, attributes: Attributes): void {
  count(counter, 1, attributes);
  const span = currentOperation() && trace.getActiveSpan();
  if (span?.isRecording()) span.addEvent(name, attributes);
}

function recordFailure(span: Span, error: unknown): void {
  span.setAttribute('error.type', errorType(error)).setStatus({ code: SpanStatusCode.ERROR });
}

/** Users' code may throw anything, with any text in its fields. `_OTHER` is OpenTelemetry's word for those. */
function errorType(error: unknown): string {
  if (error instanceof LakesinkError) return error.code;
  return error instanceof DOMException && error.name === 'TimeoutError' ? error.name : '_OTHER';
}

function isAbort(error: unknown): boolean {
  return error instanceof Error && error.name === 'AbortError';
}

/** A URL may lead into a partition folder, whose name holds a value. */
function withoutPartitions(url: string): string {
  return url.replace(/(^|\/)[^/]*=.*/s, '');
}

function secondsSince(startedAt: number): number {
  return (performance.now() - startedAt) / 1000;
}
