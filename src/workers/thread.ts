import { Worker } from 'node:worker_threads';
import { ignore } from '../core/async.ts';
import type { Reply } from './worker.ts';

/** The queue is long enough to keep the thread busy while the main thread does other work. */
const MAX_QUEUED_TASKS = 6;
const MAX_QUEUED_BYTES = 8 * 1024 * 1024;

const IDLE_MILLIS = 5000;

interface QueuedTask {
  readonly size: number;
  resolve(result?: unknown): void;
}

/** One worker thread and its queue of tasks. It ends after `IDLE_MILLIS` without a task or a call of `keepAlive`. */
export class Thread {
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
    this.#worker.postMessage({ name, input });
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
