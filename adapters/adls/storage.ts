import { mapInParallel } from '../../src/core/async.ts';
import { LakesinkError } from '../../src/core/error.ts';
import type { ByteRange, Entry, StagedFile, Storage, TempFile } from '../../src/core/storage.ts';
import { uploadBuffer } from '../remote/parts.ts';
import { concurrency } from '../remote/requests.ts';
import { StoreCache } from '../remote/store-cache.ts';
import { checkAddress } from './account.ts';
import { connect, withEnvironment } from './connect.ts';
import { Container } from './container.ts';
import { explain } from './errors.ts';
import { isFolder } from './folder-marks.ts';
import { list, stat } from './list.ts';
import { checkWritable, pathProblem } from './names.ts';
import { type Namespace, publish, withParents } from './namespace.ts';
import { type AdlsAddress, type AdlsOptions, checkAdlsOptions } from './options.ts';
import { probe } from './probe.ts';
import { read } from './read.ts';
import { AdlsTempFile } from './temp-file.ts';

const stores = new StoreCache();

/**
 * A container in ADLS Gen2, Blob storage or OneLake. The same address and options give the same object. This
 * loads the Azure SDKs, and sends no request.
 */
export async function openAdls(address: AdlsAddress, options: AdlsOptions = {}): Promise<Storage> {
  const canonical = { host: address.host.toLowerCase(), container: address.container };
  checkAddress(canonical);
  checkAdlsOptions(options);

  const settings = withEnvironment(canonical.host, options);
  return stores.get([canonical, settings], async () => {
    const clients = await connect(canonical, settings);
    return new AdlsStorage(new Container(canonical, clients, settings));
  });
}

class AdlsStorage implements Storage {
  readonly uploadBuffer = uploadBuffer;
  /** Private, so that inspecting the store shows no credential. */
  readonly #container: Container;
  #namespace: Promise<Namespace> | undefined;

  constructor(container: Container) {
    this.#container = container;
  }

  url(path: string): string {
    return this.#container.url(path);
  }

  pathProblem(path: string): string | undefined {
    return pathProblem(path);
  }

  async *list(folder: string, options?: { recursive?: boolean }): AsyncGenerator<readonly Entry[]> {
    try {
      yield* list(this.#container, folder, options?.recursive ?? false);
    } catch (error) {
      this.#fail(error, 'list', folder);
    }
  }

  stat(path: string): Promise<Entry | undefined> {
    return stat(this.#container, path).catch((error) => this.#fail(error, 'look up', path));
  }

  async *read(path: string, range?: ByteRange): AsyncGenerator<Uint8Array> {
    try {
      yield* read(this.#container, path, range);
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

  stage(temp: string, target: string): TempFile {
    return new AdlsTempFile(this.#container, temp, target, (work) => this.#change('write', target, work));
  }

  async publish(files: readonly StagedFile[]): Promise<void> {
    await mapInParallel(files, concurrency, (file) =>
      this.#change('publish', file.target, (namespace) => publish(this.#container, namespace, file)),
    );
  }

  discard(temps: readonly string[]): Promise<void> {
    return this.remove(temps);
  }

  /** One request for each file: a batch's outer status hides failures, and may not work with real directories. */
  async remove(paths: readonly string[]): Promise<void> {
    await mapInParallel(paths, concurrency, (path) =>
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
      throw new LakesinkError('STORAGE', `Cannot make the folder ${this.url(path)}: a file has that name.`);
    });
  }

  async removeFolder(path: string): Promise<void> {
    if (path !== '')
      await this.#change('remove the folder', path, (namespace) => namespace.removeFolder(path));
  }

  /** Does work that depends on the kind of account, which the first such call finds out. */
  async #change<Result>(
    verb: string,
    path: string,
    work: (namespace: Namespace) => Promise<Result>,
  ): Promise<Result> {
    try {
      this.#namespace ??= probe(this.#container);
      return await work(await this.#namespace);
    } catch (error) {
      // The probe may have failed, or have guessed for want of a permission that is granted later.
      this.#namespace = undefined;
      this.#fail(error, verb, path);
    }
  }

  #fail(error: unknown, verb: string, path: string): never {
    throw explain(error, `${verb} ${this.url(path)}`, this.#container.address);
  }
}
