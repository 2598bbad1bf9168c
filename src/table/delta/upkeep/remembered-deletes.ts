// Which files of remembered deletes a version needs, for a restore and a vacuum. `table/deletes.ts` has their format.

import type { Location } from '../../../core/location.ts';
import type { Entry } from '../../../core/storage.ts';
import { filesOfManifest, findUnusedDeleteFiles, MARKER_NAME } from '../../deletes.ts';
import type { Txn } from '../log/actions.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { listLog } from '../log/log-files.ts';
import { ABSENT, markerValue, PREFIXES } from '../log/markers.ts';
import { DEFAULT_FILE_RETENTION } from '../log/properties.ts';
import { versionAtCutOff } from './clean-log.ts';

/** The files that a `txn` action names, relative to the root. Only the marker of the remembered deletes names any. */
export async function filesNamedBy(root: Location, { appId, version }: Txn): Promise<string[]> {
  return appId.startsWith(PREFIXES.deletes) && version !== ABSENT ? filesOfManifest(root, version) : [];
}

/**
 * The files that no version since `cutOff` needs. A file that a later version needs is one of the version at the
 * cut-off, or else was written by a job that committed after it, and a job has 7 days to commit.
 */
export function findExpiredDeleteFiles(
  log: DeltaLog,
  state: LogState,
  cutOff: number,
  signal?: AbortSignal,
): Promise<Entry[]> {
  const manifestAt = ({ txns }: LogState): bigint | undefined => markerValue(txns, 'deletes', MARKER_NAME);

  return findUnusedDeleteFiles(log.root, cutOff - DEFAULT_FILE_RETENTION, manifestAt(state), async () => {
    const version = versionAtCutOff(await listLog(log.root, 0, signal), state, cutOff);
    return manifestAt(await log.at(version, signal));
  });
}
