import type { HeadObjectOutput, PutObjectRequest, S3Client } from '@aws-sdk/client-s3';
import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { mapInParallel } from '../../src/core/async.ts';
import type { ByteRange, OnEtag } from '../../src/core/storage.ts';
import { download, fileSizeIn, receive } from '../remote/download.ts';
import { explain, ignoreFailures, RequestError } from '../remote/errors.ts';
import { type Attempt, MAX_REQUESTS, type RemoteOptions, Requests } from '../remote/requests.ts';
import { type Action, describeFailure, diagnose } from './errors.ts';
import type { RequestSettings } from './options.ts';

type Send<Result> = (
  client: S3Client,
  options: { abortSignal: AbortSignal },
  attempt: Attempt,
) => Promise<Result>;

/** Sends every request to one bucket, and turns a failure into an error that users can act on. */
export class Bucket {
  readonly name: string;
  readonly pageSize: number | undefined;
  /** The fields of every request. */
  readonly address: Pick<PutObjectRequest, 'Bucket' | 'RequestPayer'>;
  /** The fields of every request that creates an object. */
  readonly protection: Pick<PutObjectRequest, 'ServerSideEncryption' | 'SSEKMSKeyId' | 'ACL'>;
  /** For data files only. Colder classes bill for a minimum size and age, and other objects are small and short-lived. */
  readonly storageClass: RequestSettings['storageClass'];
  // Private, so that inspecting a dataset cannot reach the credentials.
  readonly #client: S3Client;
  readonly #requests: Requests;

  constructor(name: string, client: S3Client, options: RequestSettings & RemoteOptions) {
    this.name = name;
    this.pageSize = options.pageSize;
    this.address = { Bucket: name, RequestPayer: options.requesterPays ? 'requester' : undefined };
    this.protection = {
      ServerSideEncryption: options.serverSideEncryption ?? (options.kmsKeyId ? 'aws:kms' : undefined),
      SSEKMSKeyId: options.kmsKeyId,
      ACL: options.acl,
    };
    this.storageClass = options.storageClass;
    this.#client = client;
    this.#requests = new Requests(options, describeFailure);
  }

  url(path: string): string {
    return path === '' ? `s3://${this.name}` : `s3://${this.name}/${path}`;
  }

  /** `action` and `path` are for the error's message; `bytes` is the size of an upload. */
  async request<Result>(action: Action, path: string, send: Send<Result>, bytes = 0): Promise<Result> {
    try {
      return await this.#requests.run(
        (attempt) => send(this.#client, { abortSignal: attempt.signal }, attempt),
        bytes,
      );
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      throw explain(error, action, this.url(path), diagnose(error, action, this.name));
    }
  }
}

const KEYS_PER_DELETE = 1000;

/** Returns `undefined` if the object or the bucket is missing: a HEAD response has no body to say which. */
export function headObject(bucket: Bucket, key: string): Promise<HeadObjectOutput | undefined> {
  const input = { ...bucket.address, Key: key };
  return bucket
    .request('read', key, (s3, options) => s3.send(new HeadObjectCommand(input), options))
    .catch(ignoreFailures(404));
}

export function readObject(
  bucket: Bucket,
  key: string,
  range?: ByteRange,
  onEtag?: OnEtag,
): AsyncIterable<Uint8Array> {
  return download(bucket.url(key), range, onEtag, ({ start, end }) => {
    const input = { ...bucket.address, Key: key, Range: `bytes=${start}-${end - 1}` };
    const piece = bucket.request('read', key, async (s3, options, attempt) => {
      const { Body, ContentRange, ETag } = await s3.send(new GetObjectCommand(input), options);
      const chunks = await receive(Body as AsyncIterable<Uint8Array>, attempt);
      return { chunks, fileSize: fileSizeIn(ContentRange), etag: ETag };
    });
    // S3 answers 416 to every range of an empty object.
    return piece.catch(ignoreFailures(416));
  });
}

/** Returns `false` if `ifAbsent` is set and the key exists. */
export async function putObject(
  bucket: Bucket,
  key: string,
  bytes: Uint8Array,
  { ifAbsent, storageClass }: { ifAbsent?: boolean; storageClass?: Bucket['storageClass'] } = {},
): Promise<boolean> {
  const input = {
    ...bucket.address,
    ...bucket.protection,
    StorageClass: storageClass,
    Key: key,
    Body: bytes,
    IfNoneMatch: ifAbsent ? '*' : undefined,
  };
  const reply = await bucket
    .request('write', key, (s3, options) => s3.send(new PutObjectCommand(input), options), bytes.length)
    .catch(ifAbsent ? ignoreFailures(412) : undefined);
  return reply !== undefined;
}

/** Deletes in batches. A key that a batch fails to delete gets its own request, with retries and a precise error. */
export async function deleteObjects(bucket: Bucket, keys: readonly string[]): Promise<void> {
  const batches = Array.from({ length: Math.ceil(keys.length / KEYS_PER_DELETE) }, (_, index) =>
    keys.slice(index * KEYS_PER_DELETE, (index + 1) * KEYS_PER_DELETE),
  );
  // S3 throttles by keys deleted, about 3,500 a second.
  const left = await mapInParallel(batches, 3, (batch) => deleteBatch(bucket, batch));

  await mapInParallel(left.flat(), MAX_REQUESTS, (key) => deleteObject(bucket, key));
}

/** Some S3-compatible stores answer 404 for a missing key, where S3 reports success. */
async function deleteObject(bucket: Bucket, key: string): Promise<void> {
  const input = { ...bucket.address, Key: key };
  await bucket
    .request('remove', key, (s3, options) => s3.send(new DeleteObjectCommand(input), options))
    .catch(ignoreFailures('NoSuchKey'));
}

/** Returns the keys that may not have been deleted. */
async function deleteBatch(bucket: Bucket, keys: readonly string[]): Promise<readonly string[]> {
  const [first, second] = keys;
  if (second === undefined) return keys;

  const input = { ...bucket.address, Delete: { Objects: keys.map((Key) => ({ Key })), Quiet: true } };
  // Older S3-compatible stores require a Content-MD5 that the SDK no longer sends, and XML cannot carry some keys.
  const reply = await bucket
    .request('remove', first, (s3, options) => s3.send(new DeleteObjectsCommand(input), options))
    .catch(ignoreFailures(400, 501, 'NoSuchKey'));
  if (reply === undefined) return keys;

  const failed = new Set(reply.Errors?.map(({ Key }) => Key));
  const known = keys.filter((key) => failed.has(key));
  // XML can alter a key in the response. If a failed key is not recognised, any key may be the one that failed.
  return known.length === failed.size ? known : keys;
}
