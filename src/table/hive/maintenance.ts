// A plain folder's part in `maintain`. A job deletes the files that it replaces, so only dead jobs' temp files expire.

import { isFolder, type Location } from '../../core/location.ts';
import { relativeTo } from '../../core/path.ts';
import { findRoot } from '../../files/nesting.ts';
import { DEFAULT_OLDER_THAN } from '../commit/job-folder.ts';
import { storeTime } from '../commit/store.ts';
import { checkRetention } from '../retention.ts';
import type { CleanUpResult, LeftFile, MaintainRequest, Maintenance } from '../upkeep.ts';
import { journalFolder, ownFolder } from './folder.ts';
import { Journal } from './journal.ts';
import { findDeadJobs, sweepJobs } from './sweep.ts';

export async function beginMaintenance(folder: Location, request: MaintainRequest): Promise<Maintenance> {
  checkRetention(folder.url, request, "a dead job's temp files", DEFAULT_OLDER_THAN);
  const { olderThan = DEFAULT_OLDER_THAN, dryRun } = request;

  async function sweep(root: Location): Promise<string[]> {
    if (!(await isFolder({ ...root, path: ownFolder(root) }))) return [];
    const before = (await storeTime(root)) - olderThan;
    return dryRun ? findDeadJobs(root, before) : sweepJobs(root, before);
  }

  async function cleanUp(): Promise<CleanUpResult> {
    const root = await findRoot(folder);
    const left = olderThan < DEFAULT_OLDER_THAN && (await isPartitioned(root)) ? [journalAsLeft(root)] : [];
    return { files: [], bytes: 0, logFiles: [], sweptJobs: await sweep(root), left, warnings: [] };
  }

  return { overdue: new Set(), cleanUp };
}

async function isPartitioned(root: Location): Promise<boolean> {
  const { definition } = await new Journal(root).head();
  return definition !== undefined && definition.partitions.length > 0;
}

/** The journal holds no value of any row, except in the names of partition folders. */
export function journalAsLeft(root: Location): LeftFile {
  const reason = 'Commits need these records, which name the partition folders that jobs have changed.';
  return { path: relativeTo(root.path, journalFolder(root)), reason };
}
