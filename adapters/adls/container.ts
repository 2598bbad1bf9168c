import type { BlobGetPropertiesResponse, BlockBlobClient, ContainerClient } from '@azure/storage-blob';
import type { DataLakeFileSystemClient, DataLakePathClient } from '@azure/storage-file-datalake';
import { joinPath } from '../../src/core/path.ts';
import { Requests } from '../remote/requests.ts';
import type { Clients } from './connect.ts';
import { alreadyThere, describeFailure, ignore, missingPath } from './errors.ts';
import { checkReachable } from './names.ts';
import type { AdlsAddress, AdlsOptions } from './options.ts';

type Metadata = Record<string, string>;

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
  send<Result>(
    request: (options: { abortSignal: AbortSignal }) => Promise<Result>,
    bytes = 0,
  ): Promise<Result> {
    return this.requests.run(({ signal }) => request({ abortSignal: signal }), bytes);
  }

  head(path: string): Promise<BlobGetPropertiesResponse | undefined> {
    return this.send((options) => this.blob(path).getProperties(options)).catch(ignore(missingPath));
  }

  /** One Put Blob, which is atomic. The DFS upload is three requests, and shows an empty file first. */
  async put(
    path: string,
    bytes: Uint8Array,
    how: { ifAbsent?: boolean; metadata?: Metadata },
  ): Promise<boolean> {
    const { ifAbsent, metadata } = how;
    const conditions = ifAbsent ? { ifNoneMatch: '*' } : {};
    const reply = await this.send(
      (options) => this.blob(path).upload(bytes, bytes.length, { ...options, conditions, metadata }),
      bytes.length,
    ).catch(ignore(ifAbsent ? alreadyThere : []));
    return reply !== undefined;
  }

  /** With an `etag`, a blob that has been replaced since is left alone. */
  async delete(path: string, etag?: string): Promise<void> {
    await this.send((options) => this.blob(path).delete({ ...options, conditions: { ifMatch: etag } })).catch(
      ignore([...missingPath, 'ConditionNotMet']),
    );
  }
}
