import type { S3Client } from '@aws-sdk/client-s3';
import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadObjectCommand,
  type HeadObjectOutput,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import { mapInParallel } from '../../src/core/async.ts';
import type { ByteRange } from '../../src/core/storage.ts';
import { download, fileSizeIn, type Piece, receive } from '../remote/download.ts';
import { explain, RequestError } from '../remote/errors.ts';
import type { RemoteOptions } from '../remote/requests.ts';
import { type Attempt, MAX_REQUESTS, Requests } from '../remote/requests.ts';
import { type Action, causeOf, describeFailure, diagnose } from './errors.ts';

type Send<Result> = (
  client: S3Client,
  options: { abortSignal: AbortSignal },
  attempt: Attempt,
) => Promise<Result>;

/** Sends every request to one bucket, and turns a failure into an error that users can act on. */
export class Bucket {
  readonly name: string;
  readonly pageSize: number | undefined;
  // Private, so that inspecting a dataset cannot reach the credentials.
  readonly #client: S3Client;
  readonly #requests: Requests;

  constructor(name: string, client: S3Client, options: RemoteOptions) {
    this.name = name;
    this.pageSize = options.pageSize;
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
export async function headObject(bucket: Bucket, key: string): Promise<HeadObjectOutput | undefined> {
  try {
    return await bucket.request('read', key, (client, options) =>
      client.send(new HeadObjectCommand({ Bucket: bucket.name, Key: key }), options),
    );
  } catch (error) {
    if (causeOf(error)?.status === 404) return undefined;
    throw error;
  }
}

export function readObject(bucket: Bucket, key: string, range?: ByteRange): AsyncIterable<Uint8Array> {
  return download(bucket.url(key), range, (piece) => fetchPiece(bucket, key, piece));
}

async function fetchPiece(
  bucket: Bucket,
  key: string,
  { start, end }: ByteRange,
): Promise<Piece | undefined> {
  const input = { Bucket: bucket.name, Key: key, Range: `bytes=${start}-${end - 1}` };
  try {
    return await bucket.request('read', key, async (client, options, attempt) => {
      const { Body, ContentRange, ETag } = await client.send(new GetObjectCommand(input), options);
      const chunks = await receive(Body as AsyncIterable<Uint8Array>, attempt);
      return { chunks, fileSize: fileSizeIn(ContentRange), etag: ETag };
    });
  } catch (error) {
    // S3 answers 416 to every range of an empty object.
    if (causeOf(error)?.status === 416) return undefined;
    throw error;
  }
}

/** Returns `false` if `ifAbsent` is set and the key exists. */
export async function putObject(
  bucket: Bucket,
  key: string,
  bytes: Uint8Array,
  ifAbsent = false,
): Promise<boolean> {
  const input = { Bucket: bucket.name, Key: key, Body: bytes, IfNoneMatch: ifAbsent ? '*' : undefined };
  try {
    await bucket.request(
      'write',
      key,
      (client, options) => client.send(new PutObjectCommand(input), options),
      bytes.length,
    );
    return true;
  } catch (error) {
    if (ifAbsent && causeOf(error)?.status === 412) return false;
    throw error;
  }
}

/** Deletes in batches. A key that a batch fails to delete gets its own request, with retries and a precise error. */
export async function deleteObjects(bucket: Bucket, keys: readonly string[]): Promise<void> {
  const batches = Array.from({ length: Math.ceil(keys.length / KEYS_PER_DELETE) }, (_, index) =>
    keys.slice(index * KEYS_PER_DELETE, (index + 1) * KEYS_PER_DELETE),
  );
  // S3 throttles by keys deleted, about 3,500 a second.
  const left = await mapInParallel(batches, 3, (batch) => deleteBatch(bucket, batch));

  await mapInParallel(left.flat(), MAX_REQUESTS, (key) =>
    bucket.request('remove', key, (client, options) =>
      client.send(new DeleteObjectCommand({ Bucket: bucket.name, Key: key }), options),
    ),
  );
}

/** Returns the keys that may not have been deleted. */
async function deleteBatch(bucket: Bucket, keys: readonly string[]): Promise<readonly string[]> {
  const [first, second] = keys;
  if (second === undefined) return keys;

  const input = { Bucket: bucket.name, Delete: { Objects: keys.map((Key) => ({ Key })), Quiet: true } };
  try {
    const { Errors = [] } = await bucket.request('remove', first, (client, options) =>
      client.send(new DeleteObjectsCommand(input), options),
    );
    const failed = new Set(Errors.map(({ Key }) => Key));
    const known = keys.filter((key) => failed.has(key));
    // XML can alter a key in the response. If a failed key is not recognised, any key may be the one that failed.
    return known.length === failed.size ? known : keys;
  } catch (error) {
    // Older S3-compatible stores require a Content-MD5 that the SDK no longer sends, and XML cannot carry some keys.
    const status = causeOf(error)?.status;
    if (status === 400 || status === 501) return keys;
    throw error;
  }
}
