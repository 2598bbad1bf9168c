// Deletes the files and log entries that a table no longer needs.

import { LakesinkError } from '../../core/error.ts';
import type { Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { relativeTo } from '../../core/path.ts';
import type { Entry } from '../../core/storage.ts';
import { HOUR, storeTime } from '../clock.ts';
import { newJobId } from '../file-names.ts';
import { bestEffort } from '../hive/requests.ts';
import { removeDataFiles, slices } from '../remove-files.ts';
import { notFound, restartIfChanged } from '../rules.ts';
import type { VacuumOptions, VacuumResult } from '../upkeep.ts';
import { type ExpiredLog, findExpiredLog } from './clean-log.ts';
import { commitToLog, type Draft } from './commit.ts';
import { inLog, lastCheckpointHint, startMarkName } from './listing.ts';
import type { DeltaLog, LogState } from './log.ts';
import { totalSize } from './operation.ts';
import { announceDeletes, sweepPendingDeletes, withdrawDeletes } from './pending-deletes.ts';
import { DEFAULT_FILE_RETENTION, fileRetention } from './retention.ts';
import { findUnneededFiles, pathsOf } from './unneeded-files.ts';
import { checkKnownFeatures, checkNotManaged } from './writable.ts';
import { pointToCheckpoint } from './write-checkpoint.ts';

export async function vacuum(log: DeltaLog, options: VacuumOptions): Promise<VacuumResult> {
  const { root } = log;
  const { dryRun, signal } = options;
  checkNotManaged(root);
  const { state, unneeded, expiredLog } = await restartIfChanged(signal, () => planVacuum(log, options));

  const deleted = dryRun ? unneeded : await deleteFiles(log, state, unneeded, signal);
  if (!dryRun) await sweepPendingDeletes(root);
  if (expiredLog && !dryRun) await deleteLogEntries(root, expiredLog, signal);

  return {
    status: dryRun ? 'dry-run' : 'vacuumed',
    files: deleted.map(({ path, size }) => ({ path, bytes: size })),
    bytes: totalSize(deleted),
    logFiles: expiredLog?.files.map(({ path }) => relativeTo(root.path, path)) ?? [],
  };
}

async function planVacuum(
  log: DeltaLog,
  { olderThan, force, signal }: VacuumOptions,
): Promise<{ state: LogState; unneeded: Entry[]; expiredLog: ExpiredLog | undefined }> {
  const { root } = log;
  const state = await log.latest(signal);
  if (!state) throw notFound(root);
  checkKnownFeatures(root.url, state);

  const retention = fileRetention(root.url, state.metaData);
  const kept = olderThan ?? retention;
  if (kept < retention && !force) throw belowRetention(root, retention);

  // The log does not name the files of a job that is still running, so no option shortens their time.
  const now = (await storeTime(root)) || Date.now();
  const cutOffs = { removed: now - kept, unnamed: now - Math.max(kept, DEFAULT_FILE_RETENTION) };
  return {
    state,
    unneeded: await findUnneededFiles(root, state, cutOffs, signal),
    expiredLog: await findExpiredLog(root, state, now, signal),
  };
}

function belowRetention({ url }: Location, retention: number): LakesinkError {
  return invalidOption(
    `olderThan is less than the ${retention / HOUR} hours for which ${url} keeps removed files. Nothing was ` +
      'deleted. Leave it out, or set force: that deletes the data of recent versions for good, and can fail ' +
      'reads that are under way.',
    { option: 'olderThan', suggestions: [{ option: 'force' }] },
  );
}

/** Spares the files that commits since `planned` have named, as a restore does. Gives those that it deleted. */
async function deleteFiles(
  log: DeltaLog,
  planned: LogState,
  files: readonly Entry[],
  signal?: AbortSignal,
): Promise<Entry[]> {
  if (files.length === 0) return [];
  const { root } = log;
  const txnId = newJobId();
  const namedSince = watchNamedFiles(log, planned, signal);
  const deleted: Entry[] = [];
  let isDeleting = false;

  try {
    await announceDeletes(root, txnId, pathsIn(files));

    // A restore or a job may have stalled in the put of the next version, which would then name files that are gone.
    // An empty commit takes that version first.
    const fence: Draft = { operation: 'VACUUM START', actions: [] };
    const draft = async (state: LogState | undefined): Promise<Draft> => {
      await namedSince(state);
      return fence;
    };
    await commitToLog(log, { txnId, signal, draft });

    for (const slice of slices(files)) {
      const named = await namedSince(await log.latest(signal));
      const unneeded = slice.filter(({ path }) => !named.has(path));
      signal?.throwIfAborted();
      isDeleting = true;
      await removeDataFiles({ root }, pathsIn(unneeded));
      isDeleting = false;
      deleted.push(...unneeded);
    }
    return deleted;
  } finally {
    // A delete that has failed may still take effect later, so its list must stay.
    if (!isDeleting) await bestEffort(withdrawDeletes(root, txnId));
  }
}

function pathsIn(files: readonly Entry[]): string[] {
  return files.map(({ path }) => path);
}

/** The function that it gives takes ever newer states, and gives the files that commits since `planned` have added. */
function watchNamedFiles(
  log: DeltaLog,
  planned: LogState,
  signal?: AbortSignal,
): (state: LogState | undefined) => Promise<ReadonlySet<string>> {
  const { root } = log;
  const named = new Set<string>();
  let { version } = planned;

  return async (state) => {
    const isSameTable = state?.metaData.id === planned.metaData.id && state.version >= version;
    const commits = isSameTable && (await log.commitsAfter(version, state, signal));
    if (!commits) {
      const message = `${root.url} was made anew, or its log was cleaned, during the vacuum. Run it again.`;
      throw new LakesinkError('CONFLICT', message, { retryable: true });
    }

    checkKnownFeatures(root.url, state);
    for (const commit of commits) {
      for await (const actions of commit.actions) {
        for (const path of actions.flatMap(({ add }) => (add ? pathsOf(root, add) : []))) named.add(path);
      }
    }
    version = state.version;
    return named;
  };
}

async function deleteLogEntries(
  root: Location,
  { start, files }: ExpiredLog,
  signal?: AbortSignal,
): Promise<void> {
  // Some readers fail if `_last_checkpoint` names a checkpoint that is gone.
  if (((await lastCheckpointHint(root)) ?? -1) < start.version) await pointToCheckpoint(root, start);
  await root.storage.put(inLog(root, startMarkName(start.version)).path, new Uint8Array());

  for (const slice of slices(files)) {
    signal?.throwIfAborted();
    await root.storage.remove(pathsIn(slice));
  }
}
