import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';
import type { EncodedGroup, FileSpec, PackedGroup } from './workspace.ts';

/** Enough that the worker does not run dry while the main thread encodes a group of its own. */
const QUEUED_GROUPS = 4;
const QUEUED_BYTES = 8 * 1024 * 1024;

const IDLE_MILLIS = 5000;

interface Question {
  readonly size: number;
  /** Gets nothing if the thread has ended. */
  answer(encoded?: EncodedGroup): void;
}

/**
 * The process's one thread that helps to encode row groups. It is only ever a help: what it has no room for or
 * does not finish, the main thread encodes. So a bundled app, in which its file is missing, works all the same.
 */
export class SecondCore {
  static #current: SecondCore | undefined;
  static #isAvailable = availableParallelism() > 1;

  readonly #worker: Worker;
  readonly #idle: NodeJS.Timeout;
  readonly #questions: Question[] = [];
  readonly #inTurn = pLimit(1);
  #hasEnded = false;

  /** Starts the thread if need be. It ends when it has not been wanted for a while. */
  static get(): SecondCore | undefined {
    try {
      if (SecondCore.#isAvailable) SecondCore.#current ??= new SecondCore();
    } catch {
      SecondCore.#isAvailable = false;
    }
    if (SecondCore.#current) SecondCore.#current.#idle.refresh();
    return SecondCore.#current;
  }

  private constructor() {
    this.#worker = new Worker(new URL('./second-core-worker.js', import.meta.url), { execArgv: [] });
    this.#worker.on('message', (encoded: EncodedGroup) => this.#receive(encoded));
    this.#worker.on('error', () => {
      SecondCore.#isAvailable = false;
    });
    this.#worker.on('exit', () => this.#end());
    this.#worker.unref();
    this.#idle = setTimeout(() => this.#questions.length === 0 && this.#end(), IDLE_MILLIS).unref();
  }

  /** Encodes a group on whichever thread is free first. */
  async share(
    spec: FileSpec,
    group: PackedGroup,
    encodeHere: (group: PackedGroup) => Promise<EncodedGroup>,
  ): Promise<EncodedGroup> {
    const { encoding } = await this.#inTurn(async () => {
      // Answers arrive only between turns of the event loop.
      if (!this.#hasRoom) await setImmediate();
      return { encoding: this.#hasRoom ? this.#ask(spec, group) : await encodeHere(group) };
    });
    return (await encoding) ?? encodeHere(group);
  }

  get #hasRoom(): boolean {
    const queued = this.#questions.reduce((bytes, { size }) => bytes + size, 0);
    return !this.#hasEnded && this.#questions.length < QUEUED_GROUPS && queued < QUEUED_BYTES;
  }

  /** The rows are copied, not transferred: once any buffer is detached, V8 slows all code on typed arrays. */
  #ask(spec: FileSpec, group: PackedGroup): Promise<EncodedGroup | undefined> {
    this.#worker.ref();
    this.#worker.postMessage({ spec, group });
    return new Promise((answer) => this.#questions.push({ size: group.rows.length, answer }));
  }

  #receive(encoded: EncodedGroup): void {
    this.#questions.shift()?.answer(encoded);
    this.#idle.refresh();
    if (this.#questions.length === 0) this.#worker.unref();
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    SecondCore.#current = undefined;
    for (const { answer } of this.#questions.splice(0)) answer();
    void this.#worker.terminate();
  }
}
