import { prefixOf } from '../../src/core/path.ts';
import type {
  ByteRange,
  Entry,
  ListOptions,
  OnEtag,
  StagedFile,
  Storage,
  TempFile,
} from '../../src/core/storage.ts';
import { impliedFolder } from '../../src/core/storage.ts';
import { causeOf } from '../remote/errors.ts';
import { uploadBuffer } from '../remote/multipart.ts';
import { Bucket, deleteObjects, headObject, putObject, readObject } from './client.ts';
import { createClient } from './connect.ts';
import { firstKeys, listFolder } from './list.ts';
import { clientSettingsOf, type S3Settings } from './options.ts';
import { discardFiles, publishFiles, stageFile } from './upload.ts';

export async function createS3Storage(name: string, settings: S3Settings): Promise<Storage> {
  const client = settings.client ?? (await createClient(clientSettingsOf(settings)));
  return new S3Storage(new Bucket(name, client, settings));
}

/** A bucket as a tree of files. A folder exists if any key starts with `folder/`, even an empty folder object. */
class S3Storage implements Storage {
  readonly uploadBuffer = uploadBuffer;
  readonly #bucket: Bucket;

  constructor(bucket: Bucket) {
    this.#bucket = bucket;
  }

  url(path: string): string {
    return this.#bucket.url(path);
  }

  pathProblem(path: string): string | undefined {
    return Buffer.byteLength(path) > 1024 ? 'S3 allows at most 1,024 bytes' : undefined;
  }

  list(folder: string, options: ListOptions = {}): AsyncIterable<readonly Entry[]> {
    return listFolder(this.#bucket, folder, options);
  }

  async stat(path: string): Promise<Entry | undefined> {
    try {
      const object = path === '' ? undefined : await headObject(this.#bucket, path);
      if (object !== undefined) {
        const modifiedAt = object.LastModified?.getTime() ?? 0;
        return { path, isFolder: false, size: object.ContentLength ?? 0, modifiedAt };
      }
    } catch (error) {
      // S3 gives no reason for a refused HEAD. A listing either fails with the reason, or finds a folder that an IAM
      // policy for `path/*` allows.
      const cause = causeOf(error);
      const isRefused = cause?.status !== undefined && !cause.transient;
      const folder = isRefused ? await this.#statFolder(path) : undefined;
      if (folder === undefined) throw error;
      return folder;
    }
    return this.#statFolder(path);
  }

  read(path: string, range?: ByteRange, onEtag?: OnEtag): AsyncIterable<Uint8Array> {
    return readObject(this.#bucket, path, range, onEtag);
  }

  put(path: string, bytes: Uint8Array, options: { ifAbsent?: boolean } = {}): Promise<boolean> {
    return putObject(this.#bucket, path, bytes, { ifAbsent: options.ifAbsent });
  }

  async putDataFile(path: string, bytes: Uint8Array): Promise<void> {
    await putObject(this.#bucket, path, bytes, { storageClass: this.#bucket.storageClass });
  }

  stage(temp: string, target: string): TempFile {
    return stageFile(this.#bucket, temp, target);
  }

  publish(files: readonly StagedFile[]): Promise<void> {
    return publishFiles(this.#bucket, files);
  }

  discard(temps: readonly string[]): Promise<void> {
    return discardFiles(this.#bucket, temps);
  }

  remove(paths: readonly string[]): Promise<void> {
    return deleteObjects(this.#bucket, paths);
  }

  async makeFolder(path: string): Promise<void> {
    if (path === '') await this.#statFolder(path);
    else await putObject(this.#bucket, prefixOf(path), new Uint8Array());
  }

  async removeFolder(path: string): Promise<void> {
    const keys = await firstKeys(this.#bucket, path, 2);
    if (keys.every((key) => key === prefixOf(path))) await deleteObjects(this.#bucket, keys);
  }

  async #statFolder(path: string): Promise<Entry | undefined> {
    const keys = await firstKeys(this.#bucket, path, 1);
    return keys.length > 0 || path === '' ? impliedFolder(path) : undefined;
  }
}
