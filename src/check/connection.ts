import { bestEffort } from '../core/async.ts';
import type { Location } from '../core/location.ts';
import { joinPath, relativeTo } from '../core/path.ts';
import type {
  ByteRange,
  Entry,
  ListOptions,
  OnEtag,
  StagedFile,
  Storage,
  TempFile,
} from '../core/storage.ts';

/** One folder of a store, as a store of its own. It refuses calls once the signal has aborted, or `close` was called. */
export class Connection implements Storage {
  readonly uploadBuffer: number;
  readonly putDataFile: Storage['putDataFile'];
  readonly #store: Storage;
  readonly #root: string;
  readonly #signal: AbortSignal;
  readonly #calls = new Set<Promise<unknown>>();
  readonly #openFiles = new Set<TempFile>();
  #isClosed = false;

  constructor({ storage, path }: Location, signal: AbortSignal) {
    this.#store = storage;
    this.#root = path;
    this.#signal = signal;
    this.uploadBuffer = storage.uploadBuffer;

    const putDataFile = storage.putDataFile?.bind(storage);
    this.putDataFile =
      putDataFile && ((file, bytes) => this.#call(() => putDataFile(this.#outer(file), bytes)));
  }

  /** A check that fails may leave calls and uploads under way. Once this resolves, none of them can write any more. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#calls);
    await Promise.all(Array.from(this.#openFiles, (file) => bestEffort(file.abort())));
  }

  url(path: string): string {
    return this.#store.url(this.#outer(path));
  }

  pathProblem(path: string): string | undefined {
    return this.#store.pathProblem?.(this.#outer(path));
  }

  async *list(folder: string, options?: ListOptions): AsyncGenerator<Entry[]> {
    this.#checkOpen();
    for await (const page of this.#store.list(this.#outer(folder), options)) {
      yield page.map((entry) => ({ ...entry, path: this.#inner(entry.path) }));
    }
  }

  async stat(path: string): Promise<Entry | undefined> {
    const entry = await this.#call(() => this.#store.stat(this.#outer(path)));
    return entry && { ...entry, path: this.#inner(entry.path) };
  }

  async *read(path: string, range?: ByteRange, onEtag?: OnEtag): AsyncGenerator<Uint8Array> {
    this.#checkOpen();
    yield* this.#store.read(this.#outer(path), range, onEtag);
  }

  put(path: string, bytes: Uint8Array, options?: { ifAbsent?: boolean }): Promise<boolean> {
    return this.#call(() => this.#store.put(this.#outer(path), bytes, options));
  }

  stage(temp: string, target: string): TempFile {
    const file = this.#store.stage(this.#outer(temp), this.#outer(target));
    this.#openFiles.add(file);
    return {
      write: (chunk) => this.#call(() => file.write(chunk)),
      close: () =>
        this.#call(async () => {
          const staged = await file.close();
          this.#openFiles.delete(file);
          return { ...staged, temp: this.#inner(staged.temp), target: this.#inner(staged.target) };
        }),
      abort: () =>
        this.#call(async () => {
          await file.abort();
          this.#openFiles.delete(file);
        }),
    };
  }

  publish(files: readonly StagedFile[]): Promise<void> {
    const outer = files.map((file) => ({
      ...file,
      temp: this.#outer(file.temp),
      target: this.#outer(file.target),
    }));
    return this.#call(() => this.#store.publish(outer));
  }

  discard(temps: readonly string[]): Promise<void> {
    return this.#call(() => this.#store.discard(temps.map((temp) => this.#outer(temp))));
  }

  remove(paths: readonly string[]): Promise<void> {
    return this.#call(() => this.#store.remove(paths.map((path) => this.#outer(path))));
  }

  makeFolder(path: string): Promise<void> {
    return this.#call(() => this.#store.makeFolder(this.#outer(path)));
  }

  removeFolder(path: string): Promise<void> {
    return this.#call(() => this.#store.removeFolder(this.#outer(path)));
  }

  #outer(path: string): string {
    return joinPath(this.#root, path);
  }

  #inner(path: string): string {
    return relativeTo(this.#root, path);
  }

  async #call<Result>(start: () => Promise<Result>): Promise<Result> {
    this.#checkOpen();
    const call = start();
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  #checkOpen(): void {
    this.#signal.throwIfAborted();
    if (this.#isClosed) throw new Error('The check has ended.');
  }
}
