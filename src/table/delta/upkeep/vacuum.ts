// Deletes the files and log entries that a table no longer needs, for `vacuum` and for `maintain`.

import { isDiskFull } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { notFound } from '../../../files/open-file.ts';
import { DEFAULT_OLDER_THAN, findIdleJobs, sweepIdleJobs } from '../../commit/job-folder.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { storeTime } from '../../commit/store.ts';
import { checkRetention } from '../../retention.ts';
import type { CleanUpResult, VacuumRequest, VacuumResult } from '../../upkeep.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { DEFAULT_FILE_RETENTION, fileRetention, logRetention } from '../log/properties.ts';
import { totalSize } from '../write/operation.ts';
import { checkKnownFeatures, checkNotManaged } from '../write/writable.ts';
import { sweepAnnouncements } from './announcements.ts';
import { cleanLog } from './clean-log.ts';
import { deleteFiles } from './delete-files.ts';
import { findExpiredDeleteFiles } from './remembered-deletes.ts';
import { findUnneededFiles } from './unneeded-files.ts';

/** For how many milliseconds each kind of file is kept. */
export interface Retention {
  /** Removed files and change files. */
  readonly files: number;
  readonly log: number;
  /** The temp files of a job that writes nothing more. */
  readonly temps: number;
}

const UNNAMED = 'No commit names it, so it may belong to a job that is still running. It stays for 7 days.';

export async function vacuum(log: DeltaLog, request: VacuumRequest): Promise<VacuumResult> {
  const { url } = log.root;

  function retentionIn({ metaData }: LogState): Retention {
    const usual = fileRetention(url, metaData);
    checkRetention(url, request, 'removed files', usual);
    const files = request.olderThan ?? usual;
    return { files, log: logRetention(url, metaData), temps: Math.max(files, DEFAULT_OLDER_THAN) };
  }

  const { left: _left, ...deleted } = await deleteExpired(log, retentionIn, request);
  return { status: request.dryRun ? 'dry-run' : 'vacuumed', ...deleted };
}

/** The newest version. It throws unless we may delete the table's files. */
export async function stateForUpkeep(log: DeltaLog, signal?: AbortSignal): Promise<LogState> {
  checkNotManaged(log.root);
  const state = await log.latest(signal);
  if (!state) throw notFound(log.root);
  checkKnownFeatures(log.root.url, state);
  return state;
}

export async function deleteExpired(
  log: DeltaLog,
  retentionIn: (state: LogState) => Retention,
  { dryRun, signal }: Pick<VacuumRequest, 'dryRun' | 'signal'>,
): Promise<CleanUpResult> {
  const { root } = log;
  const { state, kept, now, unneeded } = await restartIfChanged(signal, async () => {
    const state = await stateForUpkeep(log, signal);
    const kept = retentionIn(state);
    const now = await presentTime(root);
    // The log does not name the files of a job that is still running, so no option shortens their time.
    const cutOffs = {
      removed: now - kept.files,
      unnamed: now - Math.max(kept.files, DEFAULT_FILE_RETENTION),
    };
    const found = await findUnneededFiles(root, state, cutOffs, signal);
    const removed = [
      ...found.removed,
      ...(await findExpiredDeleteFiles(log, state, cutOffs.removed, signal)),
    ];
    return { state, kept, now, unneeded: { ...found, removed } };
  });

  const tempsBefore = now - kept.temps;
  const sweptJobs = dryRun
    ? [...(await findIdleJobs(root, tempsBefore)).keys()]
    : await sweepIdleJobs(root, tempsBefore);
  const deleted = dryRun
    ? [...unneeded.removed, ...unneeded.abandoned]
    : await deleteFiles(log, state, unneeded, signal);
  if (!dryRun) await sweepAnnouncements(root, state.version);
  const cleaned = await restartIfChanged(signal, () =>
    cleanLog(log, state, { now, keptFor: kept.log, tempsBefore, dryRun, signal }),
  );

  return {
    files: deleted
      .map(({ path, size }) => ({ path, bytes: size }))
      .sort((a, b) => (a.path < b.path ? -1 : 1)),
    bytes: totalSize(deleted),
    logFiles: cleaned.logFiles,
    sweptJobs,
    left: [...unneeded.tooYoung.map(({ path }) => ({ path, reason: UNNAMED })), ...cleaned.left],
    warnings: [...unneeded.warnings, ...cleaned.warnings],
  };
}

/** Reading the store's clock takes a write. A local disk that is too full for that has this machine's clock. */
async function presentTime(root: Location): Promise<number> {
  try {
    return (await storeTime(root)) || Date.now();
  } catch (error) {
    if (isDiskFull(error)) return Date.now();
    throw error;
  }
}
