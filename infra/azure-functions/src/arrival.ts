import { type InvocationContext, output } from '@azure/functions';

/** What we use of Event Grid's BlobCreated, BlobRenamed and DirectoryRenamed. */
export interface Arrival {
  readonly eventType: string;
  readonly eventTime: string;
  /** `/blobServices/default/containers/<container>/blobs/<path>`. For a rename, this is the new path. */
  readonly subject: string;
  readonly data?: {
    /** The address before a rename, `https://<host>/<container>/<path>`. */
    readonly sourceUrl?: string;
    /** Added by `queueFolder`: the folder's entries up to this name are on the queue already. */
    readonly after?: string;
  };
}

export const FOLDER_RENAMED = 'Microsoft.Storage.DirectoryRenamed';

export const ARRIVALS = { connection: 'AzureWebJobsStorage', queueName: 'arrivals' };
export const arrivalsOutput = output.storageQueue(ARRIVALS);

const DATA_FILE = /\.(?:parquet|(?:csv|tsv|json|jsonl|ndjson)(?:\.gz)?)$/i;
const HIDDEN = /(?:^|\/)[._]/;

/** The path inside the inbox. */
export function pathOf({ subject }: Arrival): string {
  return subject.split('/').slice(6).join('/');
}

/** Uploaders and engines keep unfinished files under names that begin with `_` or a dot. */
export function isHidden(path: string): boolean {
  return HIDDEN.test(path);
}

export function isDataFile(path: string): boolean {
  return DATA_FILE.test(path) && !isHidden(path);
}

/** The host sends these when the handler has returned, and retries the handler if it cannot. */
export function enqueue(arrivals: readonly Arrival[], context: InvocationContext): void {
  if (arrivals.length > 0) context.extraOutputs.set(arrivalsOutput, arrivals);
}
