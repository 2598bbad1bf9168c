import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { ignore } from '../core/async.ts';
import type { Answer, Chores } from './worker.ts';

/** Enough that the thread does not run dry while the main one is busy, and no more. */
const QUEUED_QUESTIONS = 6;
const QUEUED_BYTES = 8 * 1024 * 1024;

const IDLE_MILLIS = 5000;

interface Question {
  readonly size: number;
  answer(result?: unknown): void;
}

/**
 * The process's one thread that helps large jobs to encode. Until it is ready they encode by themselves, so a
 * bundled app, in which its file is missing, works all the same.
 */
export class SecondCore {
  static current: SecondCore | undefined;
  static #isAvailable = availableParallelism() > 1;

  readonly #worker: Worker;
  readonly #idle: NodeJS.Timeout;
  readonly #questions: Question[] = [];
  #isReady = false;

  /** Starts the thread if need be. It ends when it has not been wanted for a while. */
  static start(): SecondCore | undefined {
    try {
      if (SecondCore.#isAvailable) SecondCore.current ??= new SecondCore();
    } catch {
      SecondCore.#isAvailable = false;
    }
    if (SecondCore.current) SecondCore.current.#idle.refresh();
    return SecondCore.current;
  }

  private constructor() {
    // Its garbage is a few small objects that hold large buffers, so it should collect often.
    this.#worker = new Worker(new URL('./second-core-worker.js', import.meta.url), {
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    this.#worker.on('message', (message?: Answer) => {
      if (message?.from === 'lakesink') this.#receive(message.result);
    });
    this.#worker.on('error', ignore);
    this.#worker.on('exit', () => {
      // One that ended by itself would likely do so again.
      if (SecondCore.current === this) SecondCore.#isAvailable = false;
      this.#end();
    });
    this.#worker.unref();
    this.#idle = setTimeout(() => this.#questions.length === 0 && this.#end(), IDLE_MILLIS).unref();
  }

  /** Whether it may be asked now. */
  get isFree(): boolean {
    const bytes = this.#questions.reduce((sum, { size }) => sum + size, 0);
    return this.#isReady && this.#questions.length < QUEUED_QUESTIONS && bytes < QUEUED_BYTES;
  }

  /**
   * Gives nothing if the thread dies first. Input in shared memory is lent, and the rest copied at once.
   * None is transferred: after any buffer is detached, V8 slows all code on typed arrays.
   */
  ask<Name extends keyof Chores>(
    name: Name,
    input: Parameters<Chores[Name]>[0],
    size: number,
  ): Promise<Awaited<ReturnType<Chores[Name]>> | undefined> {
    this.#worker.postMessage({ name, input });
    this.#worker.ref();
    return new Promise((answer) => this.#questions.push({ size, answer: answer as Question['answer'] }));
  }

  /** The first message answers no question: it says that the thread has loaded. */
  #receive(result: unknown): void {
    this.#isReady = SecondCore.current === this;
    this.#questions.shift()?.answer(result);
    this.#idle.refresh();
    if (this.#questions.length === 0) this.#worker.unref();
  }

  #end(): void {
    if (SecondCore.current !== this) return;
    SecondCore.current = undefined;
    this.#isReady = false;
    for (const { answer } of this.#questions.splice(0)) answer();
    void this.#worker.terminate();
  }
}
