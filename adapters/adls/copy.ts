import { setTimeout as sleep } from 'node:timers/promises';
import type { BlobGetPropertiesResponse, BlobRequestConditions } from '@azure/storage-blob';
import type { StagedFile } from '../../src/core/storage.ts';
import { RequestError } from '../remote/request-error.ts';
import type { Container } from './container.ts';
import { alreadyThere, ignore } from './errors.ts';
import { holds } from './namespace.ts';

const maxCopies = 4;

/** With waits that double from 20 ms to 2 s, about a minute. */
const maxIdlePolls = 36;

/**
 * Copies a temp file to its target, inside the account, and waits for the end. The temp file stays.
 *
 * A copy empties its destination as it starts, so each is conditional on what was last seen there: one that
 * timed out and lands late cannot spoil the published file.
 */
export async function copy(container: Container, file: StagedFile): Promise<void> {
  let conditions: BlobRequestConditions = { ifNoneMatch: '*' };

  for (let copies = 0; copies < maxCopies; copies++) {
    if (await startCopy(container, file, conditions)) return;

    const blob = await afterCopy(container, file.target);
    if (holds(blob, file)) return;

    // A copy that did not succeed leaves an empty blob, which readers would take for a file.
    const isWreck = blob !== undefined && (blob.copyStatus ?? 'success') !== 'success';
    if (isWreck) await container.delete(file.target, blob.etag);
    if (blob?.copyStatus === 'pending') break;
    conditions = blob === undefined || isWreck ? { ifNoneMatch: '*' } : { ifMatch: blob.etag };
  }
  throw new RequestError({ detail: 'the copy from its temp file stalled or kept failing', transient: true });
}

/** Whether the copy is already done. Unlike the synchronous kind, it has no size limit and needs no SAS. */
async function startCopy(
  container: Container,
  { temp, target }: StagedFile,
  conditions: BlobRequestConditions,
): Promise<boolean> {
  const source = container.blob(temp).url;
  const poller = await container
    .send((options) => container.blob(target).beginCopyFromURL(source, { ...options, conditions }))
    .catch(ignore([...alreadyThere, 'PendingCopyOperation']));
  return poller?.getResult()?.copyStatus === 'success';
}

/** The blob at a path, once any copy to it has ended or has stopped making progress. */
async function afterCopy(container: Container, path: string): Promise<BlobGetPropertiesResponse | undefined> {
  let blob = await container.head(path);
  for (let polls = 0, idlePolls = 0; blob?.copyStatus === 'pending' && idlePolls < maxIdlePolls; polls++) {
    await sleep(Math.min(2000, 20 * 2 ** polls));
    const { copyProgress } = blob;
    blob = await container.head(path);
    idlePolls = blob?.copyProgress === copyProgress ? idlePolls + 1 : 0;
  }
  return blob;
}
