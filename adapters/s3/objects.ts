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
import { concurrency } from '../remote/requests.ts';
import type { Bucket } from './bucket.ts';
import { causeOf } from './errors.ts';

const KEYS_PER_DELETE = 1000;

/** `undefined` if the object is missing, or its bucket: the reply to a HEAD has no body to say which. */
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
    // Every range of an empty object is past its end.
    if (causeOf(error)?.status === 416) return undefined;
    throw error;
  }
}

/** `false` if `ifAbsent` is set and the key is taken. */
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

/** Deletes in batches. What a batch leaves is deleted by itself, which retries it or names its failure. */
export async function deleteObjects(bucket: Bucket, keys: readonly string[]): Promise<void> {
  const batches = Array.from({ length: Math.ceil(keys.length / KEYS_PER_DELETE) }, (_, index) =>
    keys.slice(index * KEYS_PER_DELETE, (index + 1) * KEYS_PER_DELETE),
  );
  // S3 throttles by keys deleted, about 3,500 a second.
  const left = await mapInParallel(batches, 3, (batch) => deleteBatch(bucket, batch));

  await mapInParallel(left.flat(), concurrency, (key) =>
    bucket.request('remove', key, (client, options) =>
      client.send(new DeleteObjectCommand({ Bucket: bucket.name, Key: key }), options),
    ),
  );
}

/** Gives the keys that it did not delete. */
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
    // XML can change a key on its way back, and then any of them may be the one that failed.
    return known.length === failed.size ? known : keys;
  } catch (error) {
    // Older stores want a Content-MD5 that the SDK no longer sends, and some keys cannot be put in XML.
    const status = causeOf(error)?.status;
    if (status === 400 || status === 501) return keys;
    throw error;
  }
}
