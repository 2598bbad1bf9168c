import { randomUUID } from 'node:crypto';
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { LakesinkError } from '../../src/core/error.ts';
import type { Bucket } from './bucket.ts';
import { causeOf } from './errors.ts';
import { headObject } from './objects.ts';

const MOST_PARTS = 10_000;

/** The metadata that carries an upload's `mark` to the finished object. */
const MARK_NAME = 'lakesink-upload';

export interface Upload {
  readonly target: string;
  readonly id: string;
  /** Random, to tell this upload's object from any other at the target. */
  readonly mark: string;
}

/** It names no checksum algorithm, so that ETags are enough to complete it. S3 still checks each part's CRC-32. */
export async function createUpload(bucket: Bucket, target: string): Promise<Upload> {
  const mark = randomUUID();
  const input = { Bucket: bucket.name, Key: target, Metadata: { [MARK_NAME]: mark } };
  const { UploadId } = await bucket.request('write', target, (client, options) =>
    client.send(new CreateMultipartUploadCommand(input), options),
  );
  return { target, id: required(UploadId, bucket, target), mark };
}

/** Gives the part's ETag. The body is a buffer, since a stream could not be sent twice. */
export async function uploadPart(
  bucket: Bucket,
  upload: Upload,
  part: Buffer,
  index: number,
): Promise<string> {
  if (index >= MOST_PARTS) {
    throw new LakesinkError(
      'LIMIT_EXCEEDED',
      `${bucket.url(upload.target)} would pass 78 GiB, the most for one file on S3. Lower maxFileSize.`,
    );
  }

  const input = { ...addressOf(bucket, upload), PartNumber: index + 1, Body: part };
  const { ETag } = await bucket.request(
    'write',
    upload.target,
    (client, options) => client.send(new UploadPartCommand(input), options),
    part.length,
  );
  return required(ETag, bucket, upload.target);
}

/** An upload that is complete already counts as done; one that was aborted is `NOT_FOUND`. */
export async function completeUpload(
  bucket: Bucket,
  upload: Upload,
  etags: readonly string[],
): Promise<void> {
  const Parts = etags.map((ETag, index) => ({ ETag, PartNumber: index + 1 }));
  const input = { ...addressOf(bucket, upload), MultipartUpload: { Parts } };
  try {
    await bucket.request('publish', upload.target, (client, options) =>
      client.send(new CompleteMultipartUploadCommand(input), options),
    );
  } catch (error) {
    // MinIO gives the same answer for a completed upload as for an aborted one. The target tells them apart.
    if (causeOf(error)?.code !== 'NoSuchUpload') throw error;
    const object = await headObject(bucket, upload.target);
    if (object?.Metadata?.[MARK_NAME] !== upload.mark) throw error;
  }
}

/** Does nothing to an upload that was completed or aborted. */
export async function abortUpload(bucket: Bucket, upload: Upload): Promise<void> {
  try {
    await bucket.request('discard', upload.target, (client, options) =>
      client.send(new AbortMultipartUploadCommand(addressOf(bucket, upload)), options),
    );
  } catch (error) {
    if (causeOf(error)?.code !== 'NoSuchUpload') throw error;
  }
}

function addressOf(
  bucket: Bucket,
  { target, id }: Upload,
): { Bucket: string; Key: string; UploadId: string } {
  return { Bucket: bucket.name, Key: target, UploadId: id };
}

function required(field: string | undefined, bucket: Bucket, target: string): string {
  if (field) return field;
  throw new LakesinkError(
    'STORAGE',
    `Cannot write ${bucket.url(target)}: the answer is not that of an S3 store. Check the endpoint.`,
  );
}
