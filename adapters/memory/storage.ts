import { parentOf } from '../../src/core/path.ts';
import type { ByteRange, Entry, OnEtag, StagedFile, Storage, TempFile } from '../../src/core/storage.ts';
import { fileNotFound, impliedFolder, tempFileDiscarded } from '../../src/core/storage.ts';

interface StoredFile {
  readonly entry: Entry;
  readonly bytes: Uint8Array;
  readonly etag: string;
}

/**
 * A store in this process's memory, for tests. As in a bucket, a folder exists while something is in it, or
 * from `makeFolder` until `removeFolder`. Its clock is `Date.now()`.
 */
export class MemoryStorage implements Storage {
  /** A temp file's bytes count as stored data, not as an upload buffer. */
  readonly uploadBuffer = 0;

  readonly #name: string;
  readonly #files = new Map<string, StoredFile>();
  readonly #madeFolders = new Map<string, Entry>();
  /** The paths directly in each folder that is not empty, so that a listing costs only what it finds. */
  readonly #children = new Map<string, Set<string>>();
  #writes = 0;

  /** `name` is shown in URLs, as `memory://name/path`. */
  constructor(name = 'store') {
    this.#name = name;
  }

  url(path: string): string {
    return path === '' ? `memory://${this.#name}` : `memory://${this.#name}/${path}`;
  }

  async *list(folder: string, options?: { recursive?: boolean }): AsyncGenerator<readonly Entry[]> {
    const entries: Entry[] = [];
    this.#collect(folder, options?.recursive ?? false, entries);
    if (entries.length > 0) yield entries;
  }

  async stat(path: string): Promise<Entry | undefined> {
    return this.#files.get(path)?.entry ?? this.#folderAt(path);
  }

  async *read(path: string, range?: ByteRange, onEtag?: OnEtag): AsyncGenerator<Uint8Array> {
    const file = this.#files.get(path);
    if (!file) throw fileNotFound(this.url(path));
    onEtag?.(file.etag);

    const bytes = Buffer.from(file.bytes.subarray(range?.start, range?.end));
    if (bytes.length > 0) yield bytes;
  }

  async put(path: string, bytes: Uint8Array, options?: { ifAbsent?: boolean }): Promise<boolean> {
    if (options?.ifAbsent && this.#files.has(path)) return false;
    this.#store(path, Buffer.from(bytes));
    return true;
  }

  stage(temp: string, target: string): TempFile {
    const chunks: Uint8Array[] = [];
    return {
      write: async (chunk) => {
        chunks.push(chunk);
      },
      close: async () => {
        const bytes = Buffer.concat(chunks.splice(0));
        this.#store(temp, bytes);
        return { temp, target, size: bytes.length };
      },
      abort: async () => this.#delete(temp),
    };
  }

  async publish(files: readonly StagedFile[]): Promise<void> {
    for (const { temp, target, size } of files) {
      const staged = this.#files.get(temp);
      if (staged) {
        this.#store(target, staged.bytes);
        this.#delete(temp);
      } else if (this.#files.get(target)?.entry.size !== size) {
        throw tempFileDiscarded(this.url(target));
      }
    }
  }

  async discard(temps: readonly string[]): Promise<void> {
    for (const temp of temps) this.#delete(temp);
  }

  async remove(paths: readonly string[]): Promise<void> {
    for (const path of paths) this.#delete(path);
  }

  async makeFolder(path: string): Promise<void> {
    if (path === '' || this.#madeFolders.has(path)) return;
    this.#madeFolders.set(path, { path, isFolder: true, size: 0, modifiedAt: Date.now() });
    this.#attach(path);
  }

  async removeFolder(path: string): Promise<void> {
    if (!this.#children.has(path) && this.#madeFolders.delete(path)) this.#detach(path);
  }

  #collect(folder: string, recursive: boolean, entries: Entry[]): void {
    for (const path of this.#children.get(folder) ?? []) {
      const file = this.#files.get(path);
      if (file) entries.push(file.entry);

      const subfolder = recursive ? this.#madeFolders.get(path) : this.#folderAt(path);
      if (subfolder) entries.push(subfolder);
      if (recursive) this.#collect(path, true, entries);
    }
  }

  #folderAt(path: string): Entry | undefined {
    const isImplied = path === '' || this.#children.has(path);
    return this.#madeFolders.get(path) ?? (isImplied ? impliedFolder(path) : undefined);
  }

  #store(path: string, bytes: Uint8Array): void {
    const entry = { path, isFolder: false, size: bytes.length, modifiedAt: Date.now() };
    this.#files.set(path, { entry, bytes, etag: String(++this.#writes) });
    this.#attach(path);
  }

  #delete(path: string): void {
    if (this.#files.delete(path)) this.#detach(path);
  }

  #attach(path: string): void {
    if (path === '') return;

    const parent = parentOf(path);
    const siblings = this.#children.get(parent);
    if (siblings) {
      siblings.add(path);
    } else {
      this.#children.set(parent, new Set([path]));
      this.#attach(parent);
    }
  }

  /** Removes an unused path from its parent's children, and then each parent that this leaves empty. */
  #detach(path: string): void {
    if (path === '' || this.#files.has(path) || this.#madeFolders.has(path) || this.#children.has(path))
      return;

    const parent = parentOf(path);
    const siblings = this.#children.get(parent);
    siblings?.delete(path);
    if (siblings?.size === 0) {
      this.#children.delete(parent);
      this.#detach(parent);
    }
  }
}
