// A Delta table's part in `maintain`. Unlike `vacuum`, it lets `olderThan` shorten the life of the log and of temp files.

import { DEFAULT_OLDER_THAN } from '../../commit/job-folder.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { checkRetention } from '../../retention.ts';
import type { CleanUpResult, MaintainRequest, Maintenance } from '../../upkeep.ts';
import type { Add } from '../log/actions.ts';
import { pathKey } from '../log/file-paths.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { fileRetention, logRetention } from '../log/properties.ts';
import { replayFiles } from '../log/replay.ts';
import type { FolderClaim } from '../write/transaction.ts';
import { deleteExpired, type Retention, stateForUpkeep } from './vacuum.ts';

const NOT_REWRITTEN =
  'It could not be rewritten, so it still holds the rows that its deletion vector deletes.';

export async function beginMaintenance(
  log: DeltaLog,
  claim: FolderClaim,
  request: MaintainRequest,
): Promise<Maintenance> {
  const { root } = log;
  const { olderThan, dryRun, signal } = request;

  function retentionIn({ metaData }: LogState): Retention {
    const usual = { files: fileRetention(root.url, metaData), log: logRetention(root.url, metaData) };
    checkRetention(root.url, request, 'removed files', usual.files);
    checkRetention(root.url, request, 'its log', usual.log);
    if (olderThan === undefined) return { ...usual, temps: DEFAULT_OLDER_THAN };
    return { files: olderThan, log: olderThan, temps: olderThan };
  }

  function filesWithVectors(selects: (add: Add) => boolean): Promise<Set<string>> {
    return restartIfChanged(signal, async () => {
      const paths = new Set<string>();
      for await (const { adds } of replayFiles(root, await stateForUpkeep(log, signal), { signal })) {
        for (const add of adds) if (add.deletionVector && selects(add)) paths.add(pathKey(root, add.path));
      }
      return paths;
    });
  }

  const state = await stateForUpkeep(log, signal);
  const { files: keptFor, temps } = retentionIn(state);
  // A file's time is by its writer's clock, which may be ahead of ours.
  const overdue = await filesWithVectors(
    (add) => keptFor === 0 || add.modificationTime <= Date.now() - keptFor,
  );

  async function cleanUp(): Promise<CleanUpResult> {
    const isOverdue = (add: Add): boolean => overdue.has(pathKey(root, add.path));
    const remaining = overdue.size === 0 || dryRun ? [] : await filesWithVectors(isOverdue);
    const result = await deleteExpired(log, retentionIn, request);
    const unrewritten = Array.from(remaining, (path) => ({ path, reason: NOT_REWRITTEN }));
    const isPartitioned = state.metadata.partitions.length > 0;
    const records = isPartitioned && temps < DEFAULT_OLDER_THAN ? await claim.formerRecords() : [];
    return { ...result, left: [...unrewritten, ...result.left, ...records] };
  }

  return { overdue, cleanUp };
}
