import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { ignore } from '../core/async.ts';
import type { Reply, Tasks } from './worker.ts';

/** The queue is long enough to keep the worker busy while the main thread does other work. */
const MAX_QUEUED_TASKS = 6;
const MAX_QUEUED_BYTES = 8 * 1024 * 1024;

const IDLE_MILLIS = 5000;

type TaskResult<Name extends keyof Tasks> = Awaited<ReturnType<Tasks[Name]>>;

interface QueuedTask {
  readonly size: number;
  resolve(result?: unknown): void;
}

/**
 * Runs the named tasks of worker.ts on a worker thread. Callers do the work themselves unless `hasCapacity`,
 * so a bundled app, in which the worker's file is missing, still works.
 */
export class WorkerPool {
  #canStart = availableParallelism() > 1;
  #worker?: Worker;
  #idleTimer?: NodeJS.Timeout;
  #isReady = false;
  readonly #queue: QueuedTask[] = [];

  get isStarted(): boolean {
    return this.#worker !== undefined;
  }

  /** Whether the worker has loaded and its queue has room, so that `run` may be called. */
  get hasCapacity(): boolean {
    const bytes = this.#queue.reduce((sum, { size }) => sum + size, 0);
    return this.#isReady && this.#queue.length < MAX_QUEUED_TASKS && bytes < MAX_QUEUED_BYTES;
  }

  /** Starts the worker, or keeps it running. It stops after `IDLE_MILLIS` without a task or a call of this. */
  start(): void {
    try {
      if (this.#canStart) this.#worker ??= this.#spawn();
    } catch {
      this.#canStart = false;
    }
    this.#idleTimer?.refresh();
  }

  /**
   * Resolves to `undefined` if the worker dies first. Input in shared memory is lent, and the rest is copied
   * at once. Nothing is transferred, because V8 slows all code on typed arrays once any buffer is detached.
   */
  run<Name extends keyof Tasks>(
    name: Name,
    input: Parameters<Tasks[Name]>[0],
    size: number,
  ): Promise<TaskResult<Name> | undefined> {
    const worker = this.#worker as Worker;
    worker.postMessage({ name, input });
    worker.ref();
    return new Promise((resolve) => this.#queue.push({ size, resolve: resolve as QueuedTask['resolve'] }));
  }

  #spawn(): Worker {
    // The worker's garbage is a few small objects that hold large buffers, so it should collect often.
    const worker = new Worker(new URL('./second-core-worker.js', import.meta.url), {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    worker.on('message', (reply?: Reply) => {
      if (worker !== this.#worker || reply?.from !== 'lakesink') return;
      // The first reply belongs to no task: it says that the worker has loaded.
      this.#isReady = true;
      this.#queue.shift()?.resolve(reply.result);
      this.#idleTimer?.refresh();
      if (this.#queue.length === 0) worker.unref();
    });
    worker.on('error', ignore);
    worker.on('exit', () => {
      if (worker !== this.#worker) return;
      // A worker that died would probably die again, so no other is started.
      this.#canStart = false;
      this.#stop();
    });
    worker.unref();
    this.#idleTimer = setTimeout(() => this.#queue.length === 0 && this.#stop(), IDLE_MILLIS).unref();
    return worker;
  }

  #stop(): void {
    clearTimeout(this.#idleTimer);
    void this.#worker?.terminate();
    this.#worker = undefined;
    this.#isReady = false;
    for (const { resolve } of this.#queue.splice(0)) resolve();
  }
}
