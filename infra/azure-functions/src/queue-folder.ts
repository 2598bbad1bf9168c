import type { InvocationContext } from '@azure/functions';
import { type FileInfo, fs } from 'lakesink';
import { type Arrival, enqueue, FOLDER_RENAMED, isDataFile, isHidden, pathOf } from './arrival.ts';
import { setting } from './lake.ts';
import { unlessMissing } from './missing.ts';

/** Keeps one call far inside the function's timeout, since the host sends messages one by one. */
const ENTRIES_PER_CALL = 1000;

/**
 * Azure reports a renamed folder with one event, and none for its files. This queues a message for each file and
 * subfolder, so that each lands, is retried or fails by itself.
 */
export async function queueFolder(event: Arrival, context: InvocationContext): Promise<void> {
  const path = pathOf(event);
  const url = `${setting('INBOX_URL')}/${path}`;
  if (isHidden(path)) return context.log(`${url} is a hidden folder.`);

  const entries = await fs.ls(url).catch(unlessMissing);
  if (entries === undefined) return context.warn(`${url} was gone before it could land.`);

  const after = event.data?.after ?? '';
  const waiting = entries
    .filter(({ name, isDir }) => name > after && (isDir ? !isHidden(name) : isDataFile(name)))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const page = waiting.slice(0, ENTRIES_PER_CALL);

  const arrivals = page.map((entry) => arrivalOf(entry, event));
  if (waiting.length > page.length) {
    arrivals.push({ ...event, data: { ...event.data, after: page[page.length - 1].name } });
  }
  enqueue(arrivals, context);
  context.log(`${url}: queued ${page.length} files and folders.`);
}

function arrivalOf(entry: FileInfo, { eventTime, subject, data }: Arrival): Arrival {
  const name = entry.name.replace(/\/$/, '');
  // A file that was written after the rename never had the old name. It must get the same key as by its own event.
  const wasRenamed = entry.isDir || entry.modificationTime <= Date.parse(eventTime);
  return {
    eventType: entry.isDir ? FOLDER_RENAMED : 'Microsoft.Storage.BlobRenamed',
    eventTime,
    subject: `${subject}/${name}`,
    data: wasRenamed && data?.sourceUrl ? { sourceUrl: `${data.sourceUrl}/${encodeURIComponent(name)}` } : {},
  };
}
