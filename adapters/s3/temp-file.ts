// A temp file is an unfinished multipart upload at its target, so publishing it copies no bytes. Listings do
// not show such an upload, and MinIO cannot find one by folder, so a receipt at the temp path names it.

import { mapInParallel } from '../../src/core/async.ts';
import { hasCode, LakesinkError } from '../../src/core/error.ts';
import { concatenate } from '../../src/core/location.ts';
import type { StagedFile, TempFile } from '../../src/core/storage.ts';
import { Parts } from '../remote/parts.ts';
import { concurrency } from '../remote/requests.ts';
import type { Bucket } from './bucket.ts';
import { deleteObjects, putObject, readObject } from './objects.ts';
import { abortUpload, completeUpload, createUpload, type Upload, uploadPart } from './upload.ts';

interface Receipt extends Upload {
  /** Where the receipt was put. One that was copied elsewhere, with its dataset, has no say over the upload. */
  readonly temp: string;
}

interface Ticket extends Omit<Upload, 'target'> {
  readonly etags: readonly string[];
}

const LONGEST_RECEIPT = 16_384;

export class S3TempFile implements TempFile {
  readonly #bucket: Bucket;
  readonly #temp: string;
  readonly #target: string;
  readonly #etags: string[] = [];
  readonly #parts = new Parts(async (part, index) => {
    await this.#send(part, index);
  });
  #upload: Upload | undefined;

  constructor(bucket: Bucket, temp: string, target: string) {
    this.#bucket = bucket;
    this.#temp = temp;
    this.#target = target;
  }

  write(chunk: Uint8Array): Promise<void> {
    return this.#parts.write(chunk);
  }

  async close(): Promise<StagedFile> {
    const { part, index, size } = await this.#parts.end();
    const { id, mark } = await this.#send(part, index);
    const ticket: Ticket = { id, mark, etags: this.#etags };
    return { temp: this.#temp, target: this.#target, size, ticket: JSON.stringify(ticket) };
  }

  async abort(): Promise<void> {
    await this.#parts.abandon();
    if (this.#upload === undefined) return;
    await abortUpload(this.#bucket, this.#upload);
    await deleteObjects(this.#bucket, [this.#temp]);
  }

  /** The receipt goes before the first part, so that a crash leaves no stored bytes that nothing names. */
  async #send(part: Buffer, index: number): Promise<Upload> {
    if (this.#upload === undefined) {
      this.#upload = await createUpload(this.#bucket, this.#target);
      const receipt: Receipt = { ...this.#upload, temp: this.#temp };
      await putObject(this.#bucket, this.#temp, Buffer.from(JSON.stringify(receipt)));
    }
    this.#etags[index] = await uploadPart(this.#bucket, this.#upload, part, index);
    return this.#upload;
  }
}

/** Leaves the receipts, which one batched delete then clears. */
export async function publishFiles(bucket: Bucket, files: readonly StagedFile[]): Promise<void> {
  await mapInParallel(files, concurrency, async ({ temp, target, ticket }) => {
    if (ticket === undefined) {
      throw new LakesinkError('NOT_FOUND', `Cannot publish ${bucket.url(temp)}: it was not staged on S3.`);
    }
    const { id, mark, etags }: Ticket = JSON.parse(ticket);
    await completeUpload(bucket, { target, id, mark }, etags);
  });
}

/** Aborts first: once its receipt is gone, nothing could find an upload. */
export async function discardFiles(bucket: Bucket, temps: readonly string[]): Promise<void> {
  await mapInParallel(temps, concurrency, async (temp) => {
    const receipt = await readReceipt(bucket, temp);
    if (receipt?.temp === temp) await abortUpload(bucket, receipt);
  });
  await deleteObjects(bucket, temps);
}

/** A temp file that came with a dataset copied from another kind of store holds data, and is no receipt. */
async function readReceipt(bucket: Bucket, temp: string): Promise<Receipt | undefined> {
  try {
    const bytes = await concatenate(readObject(bucket, temp, { start: 0, end: LONGEST_RECEIPT }));
    return JSON.parse(bytes.toString());
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND') || error instanceof SyntaxError) return undefined;
    throw error;
  }
}
