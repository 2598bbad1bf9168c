import { availableParallelism } from 'node:os';
import { Thread } from './thread.ts';
import type { Tasks } from './worker.ts';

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
