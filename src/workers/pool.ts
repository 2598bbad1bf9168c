import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { ignore } from '../core/async.ts';
import type { Reply, Tasks } from './worker.ts';

type TaskResult<Name extends keyof Tasks> = Awaited<ReturnType<Tasks[Name]>>;

/**
 * Runs the named tasks of worker.ts on worker threads. Callers do the work themselves unless `hasCapacity`,
 * so a bundled app, in which the worker's file may be missing, still works.
 */
class WorkerPool {
  /** The main thread works too, and takes one core. */
  #maxThreads = availableParallelism() - 1;
  readonly #threads = new Set<Thread>();

  get size(): number {
    return this.#threads.size;
  }

  /** Whether a thread has loaded and its queue has room, so that `run` may be called. */
  get hasCapacity(): boolean {
    return this.#leastBusy() !== undefined;
  }

  /** Keeps the threads running. If all are busy, it starts as many again, up to `limit` in all. */
  grow(limit: number): void {
    const threads = [...this.#threads];
    for (const thread of threads) thread.keepAlive();
    if (threads.some((thread) => thread.hasCapacity || !thread.isLoaded)) return;

    const wanted = Math.min(Math.max(1, 2 * threads.length), limit, this.#maxThreads);
    try {
      while (this.#threads.size < wanted) this.#startThread();
    } catch {
      this.#maxThreads = 0;
    }
  }

  /**
   * Resolves to `undefined` if the thread dies first. Input in shared memory is lent, and the rest is copied
   * at once. Nothing is transferred, because V8 slows all code on typed arrays once any buffer is detached.
   */
  run<Name extends keyof Tasks>(
    name: Name,
    input: Parameters<Tasks[Name]>[0],
    size: number,
  ): Promise<TaskResult<Name> | undefined> {
    return (this.#leastBusy() as Thread).run(name, input, size) as Promise<TaskResult<Name> | undefined>;
  }

  #leastBusy(): Thread | undefined {
    let best: Thread | undefined;
    for (const thread of this.#threads) {
      if (thread.hasCapacity && (!best || thread.queued < best.queued)) best = thread;
    }
    return best;
  }

  #startThread(): void {
    const thread = new Thread((hasDied) => {
      this.#threads.delete(thread);
      // After one thread has died another probably would too, so no more are started.
      if (hasDied) this.#maxThreads = 0;
    });
    this.#threads.add(thread);
  }
}

/** All jobs share one pool, so that the number of threads does not grow with the number of jobs. */
export const pool = new WorkerPool();

/** The queue is long enough to keep the thread busy while the main thread does other work. */
const MAX_QUEUED_TASKS = 6;
const MAX_QUEUED_BYTES = 8 * 1024 * 1024;

const IDLE_MILLIS = 5000;

interface QueuedTask {
  readonly size: number;
  resolve(result?: unknown): void;
}

/** One worker thread and its queue of tasks. It ends after `IDLE_MILLIS` without a task or a call of `keepAlive`. */
class Thread {
  isLoaded = false;
  readonly #worker: Worker;
  readonly #idleTimer: NodeJS.Timeout;
  readonly #queue: QueuedTask[] = [];
  #onEnd: ((hasDied: boolean) => void) | undefined;

  constructor(onEnd: (hasDied: boolean) => void) {
    this.#onEnd = onEnd;
    // The worker's garbage is a few small objects that hold large buffers, so it should collect often.
    this.#worker = new Worker(new URL('./lakesink-worker.js', import.meta.url), {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    this.#worker.on('message', (reply?: Reply) => reply?.from === 'lakesink' && this.#receive(reply));
    this.#worker.on('error', ignore);
    this.#worker.on('exit', () => this.#end(true));
    this.#worker.unref();
    this.#idleTimer = setTimeout(() => this.#queue.length === 0 && this.#end(false), IDLE_MILLIS).unref();
  }

  get queued(): number {
    return this.#queue.length;
  }

  get hasCapacity(): boolean {
    const bytes = this.#queue.reduce((sum, { size }) => sum + size, 0);
    return this.isLoaded && this.#queue.length < MAX_QUEUED_TASKS && bytes < MAX_QUEUED_BYTES;
  }

  keepAlive(): void {
    this.#idleTimer.refresh();
  }

  run(name: string, input: unknown, size: number): Promise<unknown> {
    // Deno searches a message for ports, which visits each byte of its typed arrays. It does not look inside a Map.
    this.#worker.postMessage(new Map([[name, input]]));
    this.#worker.ref();
    return new Promise((resolve) => this.#queue.push({ size, resolve }));
  }

  #receive({ result }: Reply): void {
    // The first reply belongs to no task: it says that the thread has loaded.
    this.isLoaded = true;
    this.#queue.shift()?.resolve(result);
    this.keepAlive();
    if (this.#queue.length === 0) this.#worker.unref();
  }

  #end(hasDied: boolean): void {
    this.#onEnd?.(hasDied);
    this.#onEnd = undefined;
    clearTimeout(this.#idleTimer);
    void this.#worker.terminate();
    for (const { resolve } of this.#queue.splice(0)) resolve();
  }
}
