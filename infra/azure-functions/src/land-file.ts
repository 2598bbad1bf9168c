import { createHash } from 'node:crypto';
import querystring from 'node:querystring';
import type { InvocationContext } from '@azure/functions';
import { dataset, fs } from 'lakesink';
import { type Arrival, isDataFile, pathOf } from './arrival.ts';
import { deadLetters, readings, setting } from './lake.ts';
import { unlessMissing } from './missing.ts';

/** Streams an arriving file into the dataset, once, however often it is announced or uploaded. */
export async function landFile(event: Arrival, context: InvocationContext): Promise<void> {
  const path = pathOf(event);
  const url = `${setting('INBOX_URL')}/${path}`;
  if (!isDataFile(path)) return context.log(`${url} is not a data file.`);

  const version = await versionOf(url).catch(unlessMissing);
  if (version === undefined) return context.warn(`${url} was gone before it could land.`);

  // Azure announces a copy when it starts. Reading one that is pending or has failed throws, so the queue retries.
  const { hash, size } = await digestOf(url);
  if (size === 0)
    return context.warn(`${url} is empty. An upload that is still open lands when it is closed.`);

  // A file that was moved within the inbox uses the key of its old name, so it lands only if it has not under that name.
  // The key of its new name is then noted too, for a later move or upload.
  const key = `${url} ${hash}`;
  const firstKey = `${setting('INBOX_URL')}/${earlierPath(event) ?? path} ${hash}`;
  const isMoved = key !== firstKey;
  if ((await isNoted(key)) || (isMoved && (await isUsed(key))))
    return context.log(`${url} had landed before.`);
  if (isMoved && (await isNoted(firstKey))) {
    await note(key);
    return context.log(`${url} had landed before.`);
  }

  // A job in steps, so that we can look at the file once more between reading and committing.
  const job = await readings.beginJob({ tasks: 1, mode: 'append', idempotencyKey: firstKey });
  try {
    const task = await readings.writeTask(job, 0, dataset(url).read(), { deadLetter: { to: deadLetters } });
    if ((await versionOf(url)) !== version) throw new Error(`${url} changed while it was read.`);

    const { status, rows, rejected, warnings } = await readings.commitJob(job, [task]);
    const hasLanded = status === 'skipped' || rows > 0;
    if (isMoved && hasLanded) await note(key);
    context.log(status === 'skipped' ? `${url} had landed before.` : `${url} gave ${rows} rows.`);
    if (rejected > 0) context.warn(`${url} gave ${rejected} dead letters.`);
    for (const warning of warnings) context.warn(warning);
  } catch (error) {
    await readings.abortJob(job).catch((failure: unknown) => context.warn(failure));
    throw error;
  }
}

/** Whether a job has committed with this key. */
async function isUsed(idempotencyKey: string): Promise<boolean> {
  const { status } = await readings.write([], { mode: 'append', idempotencyKey, dryRun: true });
  return status === 'skipped';
}

/** A job with no rows uses no key, so the key of a moved file's new name is noted as an empty file in the lake. */
async function note(key: string): Promise<void> {
  await fs.put(noteUrl(key), '', { overwrite: true });
}

async function isNoted(key: string): Promise<boolean> {
  return (await fs.ls(noteUrl(key)).catch(unlessMissing)) !== undefined;
}

function noteUrl(key: string): string {
  return `${setting('LAKE_URL')}/moved-files/${createHash('sha256').update(key).digest('hex')}`;
}

/** The name that a renamed file had, if it could have landed under it. */
function earlierPath({ data }: Arrival): string | undefined {
  if (!data?.sourceUrl) return undefined;
  const [container, ...names] = data.sourceUrl.split('/').slice(3);
  // The event does not say whether the address is escaped, and this leaves a bare % as it is.
  const path = querystring.unescape(names.join('/'));
  return container === 'inbox' && isDataFile(path) ? path : undefined;
}

async function versionOf(url: string): Promise<string> {
  const [{ size, modificationTime }] = await fs.ls(url);
  return `${size} ${modificationTime}`;
}

/** Hashes the file's bytes. The event's ETag cannot identify them, since the file may have been replaced since. */
async function digestOf(url: string): Promise<{ hash: string; size: number }> {
  const hash = createHash('sha256');
  let size = 0;
  for await (const chunk of fs.open(url)) {
    hash.update(chunk);
    size += chunk.length;
  }
  return { hash: hash.digest('hex'), size };
}
