import { promises as fs } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { mapInParallel } from '../../src/core/async.ts';
import { quote } from '../../src/core/error.ts';
import { invalidOption } from '../../src/core/options.ts';
import type {
  ByteRange,
  Entry,
  ListOptions,
  OnEtag,
  Permissions,
  StagedFile,
  Storage,
  TempFile,
} from '../../src/core/storage.ts';
import { accessFor, CONCURRENCY, makeFolders, removeFile, syncFolders } from './disk.ts';
import { ignoreCodes, MISSING, rethrowAs } from './errors.ts';
import { entryAt, listFolder } from './list.ts';
import { publishFiles } from './publish.ts';
import { readFile } from './read.ts';
import { BUFFER_BYTES, type PutOptions, putFile, stageFile } from './write.ts';

const DOT_SEGMENT = /(^|[/\\])\.\.?($|[/\\])/;

/** PATH_MAX, less its final NUL. Node uses the long form of paths on Windows. */
const MAX_PATH_BYTES = { darwin: 1023, win32: 32_766 }[process.platform as string] ?? 4095;

/** A folder on a local or network disk. Every change is synced before its call resolves. */
export class LocalStorage implements Storage {
  readonly uploadBuffer: number = BUFFER_BYTES;

  readonly #root: string;

  /** Paths start at the folder `root`: by default `/`, or on Windows the root of the current drive. */
  constructor(root: string = sep) {
    this.#root = resolve(root);
  }

  url(path: string): string {
    return this.#file(path).replaceAll(sep, '/');
  }

  pathProblem(path: string): string | undefined {
    if (Buffer.byteLength(this.#file(path)) <= MAX_PATH_BYTES) return undefined;
    return `this system allows at most ${MAX_PATH_BYTES.toLocaleString('en-US')} bytes`;
  }

  async *list(folder: string, options: ListOptions = {}): AsyncGenerator<readonly Entry[]> {
    yield* listFolder({ path: folder, file: this.#file(folder) }, options);
  }

  async stat(path: string): Promise<Entry | undefined> {
    return entryAt({ path, file: this.#file(path) });
  }

  async *read(path: string, range?: ByteRange, onEtag?: OnEtag): AsyncGenerator<Uint8Array> {
    yield* readFile(this.#file(path), range, onEtag);
  }

  async put(path: string, bytes: Uint8Array, options: PutOptions = {}): Promise<boolean> {
    const file = this.#file(path);
    return putFile(file, bytes, options).catch(rethrowAs('write', file));
  }

  /** With `mode`, the file grants others no more than that, nor more than a file that it replaces. */
  stage(temp: string, target: string, { mode }: Permissions = {}): TempFile {
    const access = mode === undefined ? undefined : () => accessFor(this.#file(target), mode);
    return stageFile(this.#file(temp), { temp, target }, access);
  }

  async publish(files: readonly StagedFile[]): Promise<void> {
    await publishFiles(
      files.map(({ temp, target, size }) => ({ temp: this.#file(temp), target: this.#file(target), size })),
    );
  }

  discard(temps: readonly string[]): Promise<void> {
    return this.remove(temps);
  }

  async remove(paths: readonly string[]): Promise<void> {
    const files = paths.map((path) => this.#file(path));
    await mapInParallel(files, CONCURRENCY, (file) => removeFile(file).catch(rethrowAs('remove', file)));
    await syncFolders(files.map((file) => dirname(file)));
  }

  /** `mode` limits the permissions of the folder itself, if it is new. */
  async makeFolder(path: string, options?: Permissions): Promise<void> {
    const folder = this.#file(path);
    await makeFolders(folder, options?.mode).catch(rethrowAs('make the folder', folder));
  }

  async removeFolder(path: string): Promise<void> {
    if (path === '') return;

    // On Windows, rmdir would take a link to a folder that is not empty.
    const folder = this.#file(path);
    if (process.platform === 'win32' && (await this.stat(path))?.isLink) return;

    await fs
      .rmdir(folder)
      .then(() => syncFolders([dirname(folder)]), ignoreCodes([...MISSING, 'ENOTEMPTY', 'EEXIST', 'EBUSY']))
      .catch(rethrowAs('remove', folder));
  }

  /** The operating system's path for a path in the store. It throws if that would be outside the root. */
  #file(path: string): string {
    if (path === '') return this.#root;

    const relative = path.replaceAll('/', sep);
    const escapesRoot =
      DOT_SEGMENT.test(path) && relative.split(sep).some((name) => name === '.' || name === '..');
    if (escapesRoot || path.includes('\0')) {
      throw invalidOption(`${quote(path)} is not a path inside ${this.#root}.`);
    }
    return this.#root.endsWith(sep) ? this.#root + relative : this.#root + sep + relative;
  }
}
