import assert from 'node:assert/strict';
import { concatenate, listAll } from '../../src/core/location.ts';
import { joinPath, relativeTo } from '../../src/core/path.ts';
import type { ByteRange, ListOptions, StagedFile, Storage } from '../../src/core/storage.ts';

/** What a conformance case runs on. */
export interface Subject {
  readonly storage: Storage;
  /** A folder that is empty or missing. */
  readonly folder: string;
  /** Another instance on the same store, which stands for a second process. By default, `storage`. */
  readonly other?: Storage;
  /** A number of files that takes the store more than one page to list. Default 1,001. */
  readonly manyFiles?: number;
}

export type Cases = Readonly<Record<string, (scratch: Scratch) => Promise<void>>>;

/** Helpers to fill and inspect the subject's folder. They take paths relative to that folder. */
export class Scratch {
  readonly storage: Storage;
  readonly other: Storage;
  readonly manyFiles: number;
  readonly #folder: string;

  constructor({ storage, folder, other = storage, manyFiles = 1001 }: Subject) {
    this.storage = storage;
    this.other = other;
    this.manyFiles = manyFiles;
    this.#folder = folder;
  }

  at(path: string): string {
    return joinPath(this.#folder, path);
  }

  put(path: string, text = path, options?: { ifAbsent?: boolean }): Promise<boolean> {
    return this.storage.put(this.at(path), Buffer.from(text), options);
  }

  async stage(temp: string, target: string, text = target): Promise<StagedFile> {
    const file = this.storage.stage(this.at(temp), this.at(target));
    if (text !== '') await file.write(Buffer.from(text));
    return file.close();
  }

  bytes(path: string, range?: ByteRange): Promise<Buffer> {
    return concatenate(this.storage.read(this.at(path), range));
  }

  async text(path: string, range?: ByteRange): Promise<string> {
    return (await this.bytes(path, range)).toString();
  }

  /** Sorted, with `/` after each folder. */
  async list(path = '', options?: ListOptions): Promise<string[]> {
    const entries = await listAll({ storage: this.storage, path: this.at(path), url: '' }, options);
    return entries.map((entry) => relativeTo(this.#folder, entry.path) + (entry.isFolder ? '/' : '')).sort();
  }

  /** All files below a folder, sorted. */
  async files(path = ''): Promise<string[]> {
    return (await this.list(path, { recursive: true })).filter((name) => !name.endsWith('/'));
  }

  async assertMissing(path: string): Promise<void> {
    assert.equal(await this.storage.stat(this.at(path)), undefined, `${path} should not exist`);
  }
}

export const NOT_FOUND = { name: 'LakesinkError', code: 'NOT_FOUND' };

export function numbers(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}
