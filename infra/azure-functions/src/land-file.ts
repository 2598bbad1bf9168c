import { createHash } from 'node:crypto';
import querystring from 'node:querystring';
import type { InvocationContext } from '@azure/functions';
import { dataset, fs } from 'lakesink';
import { deadLetters, readings, setting } from './lake.ts';
import { unlessMissing } from './missing.ts';

/** What we use of Event Grid's BlobCreated and BlobRenamed. */
interface BlobEvent {
  /** `/blobServices/default/containers/<container>/blobs/<path>` */
  readonly subject: string;
  /** A rename has the file's earlier address, `https://<host>/<container>/<path>`. */
  readonly data?: { readonly sourceUrl?: string };
}

const DATA_FILE = /\.(?:parquet|(?:csv|tsv|json|jsonl|ndjson)(?:\.gz)?)$/i;
/** Uploaders and engines keep unfinished files under such names. */
const HIDDEN = /(?:^|\/)[._]/;

/** Streams an arriving file into the dataset, once, however often it is announced or uploaded. */
export async function landFile(event: BlobEvent, context: InvocationContext): Promise<void> {
  const path = event.subject.split('/').slice(6).join('/');
  const url = `${setting('INBOX_URL')}/${path}`;
  if (!isDataFile(path)) return context.log(`${url} is not a data file.`);

  const version = await versionOf(url).catch(unlessMissing);
  if (version === undefined) return context.warn(`${url} was gone before it could land.`);

  // A file that is moved within the inbox lands under its old name, if it has not yet, and is then known by both.
  const hash = await hashOf(url);
  const key = `${url} ${hash}`;
  const firstKey = `${setting('INBOX_URL')}/${earlierPath(event) ?? path} ${hash}`;

  // A job in steps, so that we can look at the file once more between reading and committing.
  const job = await readings.beginJob({ tasks: 1, mode: 'append', idempotencyKey: firstKey });
  try {
    const task = await readings.writeTask(job, 0, dataset(url).read(), { deadLetter: { to: deadLetters } });
    if ((await versionOf(url)) !== version) throw new Error(`${url} changed while it was read.`);

    const { status, rows, rejected, warnings } = await readings.commitJob(job, [task]);
    if (key !== firstKey) await readings.write([], { mode: 'append', idempotencyKey: key });
    context.log(status === 'skipped' ? `${url} had landed before.` : `${url} gave ${rows} rows.`);
    if (rejected > 0) context.warn(`${url} gave ${rejected} dead letters.`);
    for (const warning of warnings) context.warn(warning);
  } catch (error) {
    await readings.abortJob(job).catch((failure: unknown) => context.warn(failure));
    throw error;
  }
}

function isDataFile(path: string): boolean {
  return DATA_FILE.test(path) && !HIDDEN.test(path);
}

/** The name that a renamed file had, if it could have landed under it. */
function earlierPath({ data }: BlobEvent): string | undefined {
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

/** The event's ETag would not do: the file may have been replaced since. */
async function hashOf(url: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of fs.open(url)) hash.update(chunk);
  return hash.digest('hex');
}
