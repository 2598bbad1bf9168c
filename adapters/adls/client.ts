import type {
  BlobGetPropertiesResponse,
  BlobItem,
  BlockBlobClient,
  ContainerClient,
} from '@azure/storage-blob';
import type { DataLakeFileSystemClient, DataLakePathClient } from '@azure/storage-file-datalake';
import { LakesinkError } from '../../src/core/error.ts';
import { joinPath } from '../../src/core/path.ts';
import { type ByteRange, fileNotFound, type OnEtag } from '../../src/core/storage.ts';
import { download, fileSizeIn, type Piece, receive } from '../remote/download.ts';
import { failedWith, ignoreFailures } from '../remote/errors.ts';
import { Requests } from '../remote/requests.ts';
import type { Clients } from './connect.ts';
import { ALREADY_EXISTS, describeFailure, MISSING_PATH } from './errors.ts';
import { checkReachable, isOneLake } from './names.ts';
import type { AdlsAddress, AdlsOptions } from './options.ts';

export type PutOptions = { readonly ifAbsent?: boolean; readonly metadata?: Record<string, string> };
type Send<Result> = (options: { abortSignal: AbortSignal }) => Promise<Result>;

/** The folders of a OneLake item that hold its users' data. */
const ONELAKE_DATA = /^[^/]+\/(Files|Tables)(\/|$)/;

/** The SDKs' clients for one container, and the single requests that the rest of the adapter shares. */
export class Container {
  readonly address: AdlsAddress;
  readonly blobs: ContainerClient;
  readonly paths: DataLakeFileSystemClient;
  readonly requests: Requests;
  readonly pageSize: number | undefined;

  constructor(address: AdlsAddress, { blobs, paths }: Clients, options: AdlsOptions) {
    this.address = address;
    this.blobs = blobs;
    this.paths = paths;
    this.requests = new Requests(options, describeFailure);
    this.pageSize = options.pageSize;
  }

  url(path: string): string {
    const { host, container } = this.address;
    return joinPath(`${host.includes('.blob.') ? 'wasbs' : 'abfss'}://${container}@${host}`, path);
  }

  /** A path at the Blob endpoint. */
  blob(path: string): BlockBlobClient {
    checkReachable(path);
    return this.blobs.getBlockBlobClient(path);
  }

  /** A path at the DFS endpoint. The SDK's client for a directory also renames a file. */
  dfs(path: string): DataLakePathClient {
    checkReachable(path);
    return this.paths.getDirectoryClient(path);
  }

  /** Sends one request, with a timeout and retries. `bytes` is the size of its upload. */
  send<Result>(request: Send<Result>, bytes = 0): Promise<Result> {
    return this.requests.run(({ signal }) => request({ abortSignal: signal }), bytes);
  }

  /**
   * The failures of a look-up which mean that nothing is at the path. OneLake answers 400 for a name that it could not
   * have, such as a `_delta_log` beside a workspace's items, which the search for a surrounding table asks for.
   */
  missingAt(path: string): readonly (number | string)[] {
    const isOutsideData = isOneLake(this.address.host) && path !== '' && !ONELAKE_DATA.test(path);
    return isOutsideData ? [...MISSING_PATH, 400] : MISSING_PATH;
  }

  head(path: string): Promise<BlobGetPropertiesResponse | undefined> {
    return this.send((options) => this.blob(path).getProperties(options)).catch(
      ignoreFailures(...this.missingAt(path)),
    );
  }

  /** Uses Put Blob, which is atomic. An upload through DFS takes three requests, and shows an empty file first. */
  async put(path: string, bytes: Uint8Array, { ifAbsent, metadata }: PutOptions): Promise<boolean> {
    const conditions = ifAbsent ? { ifNoneMatch: '*' } : {};
    const reply = await this.send(
      (options) => this.blob(path).upload(bytes, bytes.length, { ...options, conditions, metadata }),
      bytes.length,
    ).catch(ifAbsent ? ignoreFailures(...ALREADY_EXISTS) : undefined);
    return reply !== undefined;
  }

  /** With an `etag`, a blob that has been replaced since is left alone. */
  async delete(path: string, etag?: string): Promise<void> {
    const conditions = { ifMatch: etag };
    const request = this.send((options) => this.blob(path).delete({ ...options, conditions }));
    await request.catch(ignoreFailures(...MISSING_PATH, 'ConditionNotMet'));
  }
}

/**
 * How the Blob endpoint shows a real directory, and how Hadoop and AzCopy store a folder on a flat account:
 * as an empty blob of the folder's name with this metadata.
 */
export const FOLDER_METADATA = { hdi_isfolder: 'true' };

export function isFolder({ metadata, _response }: BlobGetPropertiesResponse): boolean {
  return hasFolderMetadata(metadata) || _response.headers.get('x-ms-resource-type') === 'directory';
}

export function isListedFolder({ metadata, properties }: BlobItem): boolean {
  // The SDK passes on the XML elements that it has no name for.
  const isDirectory = 'ResourceType' in properties && properties.ResourceType === 'directory';
  return isDirectory || hasFolderMetadata(metadata);
}

/** Listings keep the letter case in which another tool wrote the metadata. */
function hasFolderMetadata(metadata: Record<string, string> = {}): boolean {
  return Object.entries(metadata).some(([key, value]) => /^hdi_isfolder=true$/i.test(`${key}=${value}`));
}

export function read(
  container: Container,
  path: string,
  range?: ByteRange,
  onEtag?: OnEtag,
): AsyncGenerator<Uint8Array> {
  const url = container.url(path);
  return download(url, range, onEtag, async (part) => {
    if (path === '') throw fileNotFound(url);
    try {
      return await fetchPiece(container, path, part);
    } catch (error) {
      if (failedWith(error, ...MISSING_PATH)) throw fileNotFound(url);
      if (!failedWith(error, 416)) throw error;
    }

    // Azure answers 416 to every range of an empty file, and of a folder.
    const blob = await container.head(path);
    if (blob === undefined || isFolder(blob)) throw fileNotFound(url);
    if (blob.copyStatus === 'pending') throw stillCopying(url);

    // A copy or an upload may have ended between the two requests.
    const size = blob.contentLength ?? 0;
    if (size > part.start) return fetchPiece(container, path, part);
    if (size === 0 && (blob.copyStatus ?? 'success') !== 'success') throw copyFailed(url);
    return undefined;
  });
}

async function fetchPiece(container: Container, path: string, { start, end }: ByteRange): Promise<Piece> {
  const { copyStatus, ...piece } = await container.requests.run(async (attempt) => {
    const options = { abortSignal: attempt.signal, maxRetryRequests: 0 };
    const reply = await container.blob(path).download(start, end - start, options);
    const chunks = await receive(reply.readableStreamBody as AsyncIterable<Uint8Array>, attempt);
    const { contentRange, etag, copyStatus } = reply;
    return { chunks, fileSize: fileSizeIn(contentRange), etag, copyStatus };
  });
  // A page blob has its full length from the start of a copy.
  if (copyStatus === 'pending') throw stillCopying(container.url(path));
  return piece;
}

function stillCopying(file: string): LakesinkError {
  const message = `${file} is still being copied. Read it when the copy has ended.`;
  return new LakesinkError('STORAGE', message, { file, retryable: true });
}

function copyFailed(file: string): LakesinkError {
  const message = `${file} is empty because the copy to it failed or was aborted. Copy it again.`;
  return new LakesinkError('STORAGE', message, { file });
}
