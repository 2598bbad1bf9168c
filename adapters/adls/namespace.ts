import { setTimeout as sleep } from 'node:timers/promises';
import type { BlobGetPropertiesResponse, BlobRequestConditions } from '@azure/storage-blob';
import { parentOf } from '../../src/core/path.ts';
import { type StagedFile, tempFileDiscarded } from '../../src/core/storage.ts';
import { failedWith, ignoreFailures, RequestError } from '../remote/errors.ts';
import { type Container, FOLDER_METADATA, isFolder } from './client.ts';
import { ALREADY_EXISTS, MISSING_PATH } from './errors.ts';
import { listPages } from './list.ts';
import { checkWritable, isOneLake } from './names.ts';

/** What differs between an account with real directories and a flat one. */
export interface Namespace {
  /** Puts a temp file at its target. It fails with a 404 if the temp file or the target's folder is missing. */
  place(file: StagedFile): Promise<void>;
  /** Makes one folder, unless something has its name. */
  createFolder(path: string): Promise<void>;
  removeFolder(path: string): Promise<void>;
}

/** The metadata key of an upload's random id, which is its `StagedFile.ticket`. A rename or a copy preserves it. */
export const UPLOAD_ID_KEY = 'lakesink_upload';

const NOT_EMPTY = ['DirectoryIsNotEmpty', 'DirectoryNotEmpty'];
export const MISSING_PARENT = [...MISSING_PATH, 'ParentNotFound', 'RenameDestinationParentPathNotFound'];
const MISSING_SOURCE = [...MISSING_PATH, 'SourcePathNotFound', 'CannotVerifyCopySource'];

/** Another writer may remove a new, empty folder, and Azure sometimes reports an existing folder as missing. */
const MAX_PARENT_ATTEMPTS = 10;

/** Runs a write. If it fails because the path's folders are missing, creates them and tries again. */
export async function withParents<Result>(
  namespace: Namespace,
  path: string,
  write: () => Promise<Result>,
): Promise<Result> {
  const parent = parentOf(path);
  for (let tries = 1; ; tries++) {
    try {
      return await write();
    } catch (error) {
      if (!failedWith(error, ...MISSING_PARENT) || parent === '' || tries === MAX_PARENT_ATTEMPTS)
        throw error;
    }
    await withParents(namespace, parent, () => namespace.createFolder(parent));
  }
}

export function publish(container: Container, namespace: Namespace, file: StagedFile): Promise<void> {
  checkWritable(file.target);
  return withParents(namespace, file.target, async () => {
    try {
      await namespace.place(file);
    } catch (error) {
      if (!failedWith(error, ...MISSING_SOURCE) || !failedWith(error, 404)) throw error;
      // A rename that is repeated after a lost reply finds its source gone.
      if (isUploadOf(await container.head(file.target), file)) return;
      if (await container.head(file.temp)) throw error;
      throw tempFileDiscarded(container.url(file.target));
    }
  });
}

/** Whether a blob is the complete result of this upload. */
function isUploadOf(blob: BlobGetPropertiesResponse | undefined, { size, ticket }: StagedFile): boolean {
  const isWhole = blob?.contentLength === size && (blob.copyStatus ?? 'success') === 'success';
  return isWhole && blob.metadata?.[UPLOAD_ID_KEY] === ticket;
}

/** An account whose kind cannot be detected is taken for a flat one. */
export async function detectNamespace(container: Container): Promise<Namespace> {
  return (await isHierarchical(container)) ? hierarchicalNamespace(container) : flatNamespace(container);
}

/** Whether the account has a hierarchical namespace, or `undefined` if the credentials may not find out. */
export async function isHierarchical(container: Container): Promise<boolean | undefined> {
  if (isOneLake(container.address.host)) return true;
  return (await detectByRootAcl(container)) ?? detectByAccountInfo(container);
}

/** Only hierarchical accounts have ACLs. Every Storage Blob Data role may read them; a SAS needs permission `e`. */
async function detectByRootAcl(container: Container): Promise<boolean | undefined> {
  try {
    await container.send((options) => container.dfs('').getAccessControl(options));
    return true;
  } catch (error) {
    // A flat account answers 409 in place of 400 if it has soft delete or blob events.
    if (failedWith(error, 400, 409)) return false;
    if (failedWith(error, 403)) return undefined;
    throw error;
  }
}

/** Any SAS may call Get Account Information, but the Storage Blob Data roles may not. */
async function detectByAccountInfo(container: Container): Promise<boolean | undefined> {
  try {
    const { _response } = await container.send((options) => container.blobs.getAccountInfo(options));
    // The SDK reads this header only for its service client, which a container's SAS cannot use.
    return _response.headers.get('x-ms-is-hns-enabled') === 'true';
  } catch (error) {
    if (failedWith(error, 403)) return undefined;
    throw error;
  }
}

/** ADLS Gen2 and OneLake, where directories are real and a rename is atomic. */
function hierarchicalNamespace(container: Container): Namespace {
  return {
    place: ({ temp, target }) => rename(container, temp, target),

    async createFolder(path: string): Promise<void> {
      const conditions = { ifNoneMatch: '*' };
      await container
        .send((options) => container.dfs(path).create('directory', { ...options, conditions }))
        .catch(ignoreFailures(...ALREADY_EXISTS));
    },

    async removeFolder(path: string): Promise<void> {
      // Fabric manages an item and its first level, such as `sales.Lakehouse/Files`.
      if (isOneLake(container.address.host) && path.split('/').length <= 2) return;

      // The same request would delete a file of this name.
      const blob = await container.head(path);
      if (blob === undefined || !isFolder(blob)) return;
      await container
        .send((options) => container.dfs(path).delete(false, options))
        .catch(ignoreFailures(...MISSING_PATH, ...NOT_EMPTY));
    },
  };
}

export async function rename(
  container: Container,
  source: string,
  target: string,
  destinationConditions?: BlobRequestConditions,
): Promise<void> {
  // The SDK's `move` escapes its source but not its destination. The destination also replaces the URL's whole
  // path, so it must include the account's name on an emulator.
  const fileSystem = new URL(container.paths.url).pathname.slice(1);
  const destination = target.split('/').map(encodeURIComponent).join('/');
  await container.send((options) =>
    container.dfs(source).move(fileSystem, destination, { ...options, destinationConditions }),
  );
}

/**
 * Blob storage and Azurite, where a folder is a prefix or an empty blob and there is no rename. It uses only the Blob
 * endpoint, so it also works on a hierarchical account whose kind the credentials are not allowed to detect.
 */
function flatNamespace(container: Container): Namespace {
  return {
    place: (file) => copy(container, file),

    async createFolder(path: string): Promise<void> {
      await container.put(path, new Uint8Array(), { ifAbsent: true, metadata: FOLDER_METADATA });
    },

    async removeFolder(path: string): Promise<void> {
      if (!(await isListed(container, path))) return;

      const prefix = `${path}/`;
      let hasBlobAtPrefix = false;
      for await (const { blobItems } of listPages(container, prefix, { recursive: true, pageSize: 2 })) {
        if (blobItems.some(({ name }) => name !== prefix)) return;
        hasBlobAtPrefix ||= blobItems.length > 0;
      }
      if (hasBlobAtPrefix) await container.delete(prefix);

      const blob = await container.head(path);
      if (blob === undefined || !isFolder(blob)) return;
      await container.delete(path, blob.etag).catch(ignoreFailures(...NOT_EMPTY));
    },
  };
}

/**
 * Whether anything stands for this folder. Most disappear with their last file, and then this one listing is all
 * that a removal costs.
 */
async function isListed(container: Container, folder: string): Promise<boolean> {
  for await (const { blobItems, blobPrefixes = [] } of listPages(container, folder)) {
    const names = [...blobItems, ...blobPrefixes].map(({ name }) => name);
    if (names.includes(folder) || names.includes(`${folder}/`)) return true;
  }
  return false;
}

const MAX_COPIES = 4;

/** Polls wait from 20 ms up to 2 s, so a copy may make no progress for about a minute. */
const MAX_IDLE_POLLS = 36;

/**
 * Copies a temp file to its target on the server, and waits until the copy ends. The temp file stays. Azure empties
 * the destination when a copy starts, so each copy is conditional on the last seen state of the target. A request
 * that timed out and arrives late then cannot damage the published file.
 */
async function copy(container: Container, file: StagedFile): Promise<void> {
  let conditions: BlobRequestConditions = { ifNoneMatch: '*' };

  for (let copies = 0; copies < MAX_COPIES; copies++) {
    if (await startCopy(container, file, conditions)) return;

    const blob = await waitForCopy(container, file.target);
    if (isUploadOf(blob, file)) return;

    // A copy that did not succeed leaves an empty blob, which readers would take for a file.
    const isFailedCopy = blob !== undefined && (blob.copyStatus ?? 'success') !== 'success';
    if (isFailedCopy) await container.delete(file.target, blob.etag);
    if (blob?.copyStatus === 'pending') break;
    conditions = blob === undefined || isFailedCopy ? { ifNoneMatch: '*' } : { ifMatch: blob.etag };
  }
  throw new RequestError({ detail: 'the copy from its temp file stalled or kept failing', transient: true });
}

/** Returns whether the copy finished at once. Azure's asynchronous copy has no size limit and needs no SAS. */
async function startCopy(
  container: Container,
  { temp, target }: StagedFile,
  conditions: BlobRequestConditions,
): Promise<boolean> {
  const source = container.blob(temp).url;
  const poller = await container
    .send((options) => container.blob(target).beginCopyFromURL(source, { ...options, conditions }))
    .catch(ignoreFailures(...ALREADY_EXISTS, 'PendingCopyOperation'));
  return poller?.getResult()?.copyStatus === 'success';
}

/** The blob at a path, once any copy to it has ended or has stopped making progress. */
async function waitForCopy(
  container: Container,
  path: string,
): Promise<BlobGetPropertiesResponse | undefined> {
  let blob = await container.head(path);
  for (let polls = 0, idlePolls = 0; blob?.copyStatus === 'pending' && idlePolls < MAX_IDLE_POLLS; polls++) {
    await sleep(Math.min(2000, 20 * 2 ** polls));
    const { copyProgress } = blob;
    blob = await container.head(path);
    idlePolls = blob?.copyProgress === copyProgress ? idlePolls + 1 : 0;
  }
  return blob;
}
