// What an upsert adds to the guard against lost updates, which `../edit/README.md` describes.

import type { TableRead } from '../../batch/source.ts';
import type { HistoryEntry } from '../../table/history.ts';
import { urlsOf } from '../../table/open.ts';
import type { TableVersion } from '../../table/snapshot.ts';
import type { Job } from '../job.ts';

/**
 * The earliest version of the job's own table that its source reads. Two stores may have the same URLs, so the table's
 * id must also be one that the job has `seen`. A folder that no job has written yet has none.
 */
export function ownVersionIn(
  reads: readonly TableRead[],
  { ref, transaction }: Job,
  seen: readonly TableVersion[],
): TableVersion | undefined {
  const ownUrls = urlsOf(ref, transaction.root);
  const ownIds = ['', ...seen.map(({ tableId }) => tableId)];
  return reads
    .filter(({ urls, tableId }) => ownIds.includes(tableId) && urls.some((url) => ownUrls.includes(url)))
    .sort((a, b) => a.version - b.version)
    .at(0);
}

/** Whether a commit between these versions may have left a key without a row, or the history does not tell. */
export async function mayHaveRemovedKeys(
  { table }: Job,
  upsertKey: string,
  base: TableVersion,
  { version: last }: TableVersion,
): Promise<boolean> {
  const since = (await table.history()).filter(
    ({ version = -1 }) => version > base.version && version <= last,
  );
  return since.filter((commit) => keptEveryKey(commit, upsertKey)).length < last - base.version;
}

/** Any change to a row may have set the key's columns, except that of an upsert by the same key. */
function keptEveryKey({ mode, operation, deleted, updated, upsertKey }: HistoryEntry, key: string): boolean {
  const changesRows = ['update', 'upsert'].includes(mode) || ['UPDATE', 'MERGE'].includes(operation ?? '');
  return deleted === 0 && (!changesRows || updated === 0 || upsertKey === key);
}
