import { mapInParallel } from '../../src/core/async.ts';
import { LakesinkError } from '../../src/core/error.ts';
import type {
  ByteRange,
  Entry,
  ListOptions,
  OnEtag,
  StagedFile,
  Storage,
  TempFile,
} from '../../src/core/storage.ts';
import { explain, RequestError } from '../remote/errors.ts';
import { uploadBuffer } from '../remote/multipart.ts';
import { MAX_REQUESTS } from '../remote/requests.ts';
import { type Container, isFolder, read } from './client.ts';
import { diagnose } from './errors.ts';
import { list, stat } from './list.ts';
import { checkWritable, pathProblem } from './names.ts';
import { detectNamespace, type Namespace, publish, withParents } from './namespace.ts';
import { stageFile } from './upload.ts';

export class AdlsStorage implements Storage {
  readonly uploadBuffer = uploadBuffer;
  readonly pathProblem = pathProblem;
  /** Private, so that inspecting the store shows no credential. */
  readonly #container: Container;
  #namespace: Promise<Namespace> | undefined;

  constructor(container: Container) {
    this.#container = container;
  }

  /** `lakesink check` sends its own requests to the container. */
  static containerOf(storage: AdlsStorage): Container {
    return storage.#container;
  }

  url(path: string): string {
    return this.#container.url(path);
  }

  async *list(folder: string, options: ListOptions = {}): AsyncGenerator<readonly Entry[]> {
    try {
      yield* list(this.#container, folder, options);
    } catch (error) {
      this.#fail(error, 'list', folder);
    }
  }

  stat(path: string): Promise<Entry | undefined> {
    return stat(this.#container, path).catch((error) => this.#fail(error, 'look up', path));
  }

  async *read(path: string, range?: ByteRange, onEtag?: OnEtag): AsyncGenerator<Uint8Array> {
    try {
      yield* read(this.#container, path, range, onEtag);
    } catch (error) {
      this.#fail(error, 'read', path);
    }
  }

  async put(path: string, bytes: Uint8Array, options?: { ifAbsent?: boolean }): Promise<boolean> {
    checkWritable(path);
    return this.#change('write', path, (namespace) =>
      withParents(namespace, path, () => this.#container.put(path, bytes, { ifAbsent: options?.ifAbsent })),
    );
  }

  async putDataFile(path: string, bytes: Uint8Array): Promise<void> {
    await this.put(path, bytes);
  }

  stage(temp: string, target: string): TempFile {
    return stageFile(this.#container, temp, target, (work) => this.#change('write', target, work));
  }

  async publish(files: readonly StagedFile[]): Promise<void> {
    await mapInParallel(files, MAX_REQUESTS, (file) =>
      this.#change('publish', file.target, (namespace) => publish(this.#container, namespace, file)),
    );
  }

  discard(temps: readonly string[]): Promise<void> {
    return this.remove(temps);
  }

  /** Sends one request per file: a Blob Batch's status hides failures, and it may not work with real directories. */
  async remove(paths: readonly string[]): Promise<void> {
    await mapInParallel(paths, MAX_REQUESTS, (path) =>
      this.#container.delete(path).catch((error) => this.#fail(error, 'remove', path)),
    );
  }

  async makeFolder(path: string): Promise<void> {
    if (path === '') return;
    checkWritable(path);
    await this.#change('make the folder', path, async (namespace) => {
      const blob = await this.#container.head(path);
      if (blob === undefined) return withParents(namespace, path, () => namespace.createFolder(path));
      if (isFolder(blob)) return;
      const file = this.url(path);
      throw new LakesinkError('STORAGE', `Cannot make the folder ${file}: a file has that name.`, { file });
    });
  }

  async removeFolder(path: string): Promise<void> {
    if (path === '') return;
    await this.#change('remove the folder', path, (namespace) => namespace.removeFolder(path));
  }

  /** Runs a change that depends on the kind of account, which the first such call detects. */
  async #change<Result>(
    verb: string,
    path: string,
    work: (namespace: Namespace) => Promise<Result>,
  ): Promise<Result> {
    try {
      this.#namespace ??= detectNamespace(this.#container);
      return await work(await this.#namespace);
    } catch (error) {
      // Detect again next time: detection may have failed, or have lacked a permission that is granted later.
      this.#namespace = undefined;
      this.#fail(error, verb, path);
    }
  }

  #fail(error: unknown, verb: string, path: string): never {
    if (!(error instanceof RequestError)) throw error;
    throw explain(error, verb, this.url(path), diagnose(error, this.#container.address));
  }
}
