import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import type { AbortMultipartUploadRequest } from '@aws-sdk/client-s3';
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import { mapInParallel } from '../../src/core/async.ts';
import { hasCode, LakesinkError } from '../../src/core/error.ts';
import { concatenate } from '../../src/core/location.ts';
import type { StagedFile, TempFile } from '../../src/core/storage.ts';
import { receive } from '../remote/download.ts';
import { failedWith, ignoreFailures } from '../remote/errors.ts';
import { Parts } from '../remote/multipart.ts';
import { type Attempt, MAX_REQUESTS } from '../remote/requests.ts';
import { type Bucket, deleteObjects, headObject, putObject, readObject } from './client.ts';
import { unexpectedReply } from './errors.ts';

const MAX_PARTS = 10_000;
const MAX_RECEIPT_BYTES = 16_384;

/** The metadata key under which the finished object keeps its upload's nonce. */
const NONCE_KEY = 'lakesink-upload';

interface Upload {
  readonly target: string;
  readonly id: string;
  /**
   * A nonce that tells this upload's object from any other at the target. The field's name is stored, so it cannot
   * change.
   */
  readonly mark: string;
}

interface Receipt extends Upload {
  /** Where the receipt was written. A copy of it at another path, made with its dataset, must not abort the upload. */
  readonly temp: string;
}

/** The content of `StagedFile.ticket`: what another process needs to complete the upload. */
interface Ticket extends Omit<Upload, 'target'> {
  readonly etags: readonly string[];
}

/**
 * A temp file is an unfinished multipart upload to its target, so publishing it copies no bytes. Listings do not
 * show such an upload, and MinIO cannot find one by prefix, so a small receipt at the temp path records its id.
 */
export function stageFile(bucket: Bucket, temp: string, target: string): TempFile {
  const etags: string[] = [];
  let upload: Upload | undefined;
  let begun: Promise<Upload> | undefined;

  /** Writes the receipt before any part, so that every stored part can be found and removed after a crash. */
  async function begin(): Promise<Upload> {
    upload = await createUpload(bucket, target);
    const receipt: Receipt = { ...upload, temp };
    await putObject(bucket, temp, Buffer.from(JSON.stringify(receipt)));
    return upload;
  }

  const parts = new Parts(async (part, index) => {
    begun ??= begin();
    etags[index] = await uploadPart(bucket, await begun, part, index);
  });

  return {
    write: (chunk) => parts.write(chunk),

    async close() {
      const size = await parts.end();
      const { id, mark } = upload as Upload;
      const ticket: Ticket = { id, mark, etags };
      return { temp, target, size, ticket: JSON.stringify(ticket) };
    },

    async abort() {
      await parts.abandon();
      if (upload === undefined) return;
      await abortUpload(bucket, upload);
      await deleteObjects(bucket, [temp]);
    },
  };
}

/** Completes the uploads. The receipts stay, for the caller to remove in one batch. */
export async function publishFiles(bucket: Bucket, files: readonly StagedFile[]): Promise<void> {
  await mapInParallel(files, MAX_REQUESTS, async ({ temp, target, ticket }) => {
    if (ticket === undefined) {
      const file = bucket.url(temp);
      throw new LakesinkError('NOT_FOUND', `Cannot publish ${file}: it was not staged on S3.`, { file });
    }
    const { id, mark, etags }: Ticket = JSON.parse(ticket);
    await completeUpload(bucket, { target, id, mark }, etags);
  });
}

/** Aborts the uploads before deleting their receipts, because an upload cannot be found without its receipt. */
export async function discardFiles(bucket: Bucket, temps: readonly string[]): Promise<void> {
  await mapInParallel(temps, MAX_REQUESTS, async (temp) => {
    const receipt = await readReceipt(bucket, temp);
    if (receipt?.temp === temp) await abortUpload(bucket, receipt);
  });
  await deleteObjects(bucket, temps);
}

/** Returns `undefined` if the file is missing or is not JSON, like a temp file copied from another kind of store. */
async function readReceipt(bucket: Bucket, temp: string): Promise<Receipt | undefined> {
  try {
    const bytes = await concatenate(readObject(bucket, temp, { start: 0, end: MAX_RECEIPT_BYTES }));
    return JSON.parse(bytes.toString());
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND') || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Sets no checksum algorithm, so that ETags are enough to complete the upload. Each part is still checked as it arrives. */
async function createUpload(bucket: Bucket, target: string): Promise<Upload> {
  const mark = randomUUID();
  const input = {
    ...bucket.address,
    ...bucket.protection,
    StorageClass: bucket.storageClass,
    Key: target,
    Metadata: { [NONCE_KEY]: mark },
  };
  const { UploadId } = await bucket.request('write', target, (s3, options) =>
    s3.send(new CreateMultipartUploadCommand(input), options),
  );
  if (!UploadId) throw unexpectedReply('write', bucket.url(target));
  return { target, id: UploadId, mark };
}

/** Returns the part's ETag. The body is a buffer, because a stream could not be sent again on a retry. */
async function uploadPart(bucket: Bucket, upload: Upload, part: Buffer, index: number): Promise<string> {
  if (index >= MAX_PARTS) {
    const file = bucket.url(upload.target);
    const message = `${file} would exceed 78 GiB, the limit for one file on S3. Lower maxFileSize.`;
    throw new LakesinkError('LIMIT_EXCEEDED', message, { file, suggestions: [{ option: 'maxFileSize' }] });
  }

  const input = { ...addressOf(bucket, upload), PartNumber: index + 1, Body: part };
  const { ETag } = await bucket.request(
    'write',
    upload.target,
    (s3, options) => s3.send(new UploadPartCommand(input), options),
    part.length,
  );
  if (!ETag) throw unexpectedReply('write', bucket.url(upload.target));
  return ETag;
}

/** An upload that is complete already counts as done; one that was aborted is `NOT_FOUND`. */
async function completeUpload(bucket: Bucket, upload: Upload, etags: readonly string[]): Promise<void> {
  const Parts = etags.map((ETag, index) => ({ ETag, PartNumber: index + 1 }));
  const input = { ...addressOf(bucket, upload), MultipartUpload: { Parts } };
  try {
    await bucket.request('publish', upload.target, (s3, options, attempt) =>
      s3.send(reportingProgress(new CompleteMultipartUploadCommand(input), attempt), options),
    );
  } catch (error) {
    // MinIO gives the same answer for a completed upload as for an aborted one. The target tells them apart.
    if (!failedWith(error, 'NoSuchUpload')) throw error;
    const object = await headObject(bucket, upload.target);
    if (object?.Metadata?.[NONCE_KEY] !== upload.mark) throw error;
  }
}

/** Completing can take minutes, during which S3 sends white space. Each chunk of it restarts the timeout. */
function reportingProgress(
  command: CompleteMultipartUploadCommand,
  attempt: Attempt,
): CompleteMultipartUploadCommand {
  command.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const response = result.response as { body: AsyncIterable<Uint8Array> };
      // The body must stay a stream: some versions of the SDK look for an error inside a 200 only in a stream.
      response.body = Readable.from(await receive(response.body, attempt), { objectMode: false });
      return result;
    },
    // This puts it next to the HTTP handler, so that it sees the body before the SDK collects it.
    { step: 'deserialize', priority: 'low' },
  );
  return command;
}

/** Does nothing to an upload that was completed or aborted. */
async function abortUpload(bucket: Bucket, upload: Upload): Promise<void> {
  const input = addressOf(bucket, upload);
  await bucket
    .request('discard', upload.target, (s3, options) =>
      s3.send(new AbortMultipartUploadCommand(input), options),
    )
    .catch(ignoreFailures('NoSuchUpload'));
}

function addressOf(bucket: Bucket, { target, id }: Upload): AbortMultipartUploadRequest {
  return { ...bucket.address, Key: target, UploadId: id };
}
