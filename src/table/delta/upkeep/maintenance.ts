// A Delta table's part in `maintain`. Unlike `vacuum`, it lets `olderThan` shorten the life of the log and of temp files.

import { mapInParallel } from '../../../core/async.ts';
import type { Location } from '../../../core/location.ts';
import { locateFile, openLoggedFile } from '../../../files/open-file.ts';
import { DEFAULT_OLDER_THAN } from '../../commit/job-folder.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import { allColumns } from '../../metadata/metadata.ts';
import { checkRetention } from '../../retention.ts';
import type { CleanUpResult, MaintainRequest, Maintenance } from '../../upkeep.ts';
import type { Add } from '../log/actions.ts';
import { pathKey, storedPath } from '../log/file-paths.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { fileRetention, logRetention } from '../log/properties.ts';
import { replayFiles } from '../log/replay.ts';
import { matchingOf } from '../read/snapshot.ts';
import { fieldsByPath, maxColumnId } from '../write/column-mapping.ts';
import type { FolderClaim } from '../write/transaction.ts';
import { deleteExpired, type Retention, stateForUpkeep } from './vacuum.ts';

const FOOTERS_AT_ONCE = 32;

const NOT_REWRITTEN =
  'It could not be rewritten, so it still holds the rows that its deletion vector deletes, or a dropped column.';

export async function beginMaintenance(
  log: DeltaLog,
  claim: FolderClaim,
  request: MaintainRequest,
): Promise<Maintenance> {
  const { root } = log;
  const { olderThan, force, dryRun, signal } = request;

  function retentionIn({ metaData }: LogState): Retention {
    const usual = { files: fileRetention(root.url, metaData), log: logRetention(root.url, metaData) };
    checkRetention(root.url, request, 'removed files', usual.files);
    checkRetention(root.url, request, 'its log', usual.log);
    if (olderThan === undefined) return { ...usual, temps: DEFAULT_OLDER_THAN };
    return { files: olderThan, log: olderThan, temps: olderThan };
  }

  /** The paths of the live files that `select` picks from each batch of the log. */
  function findFiles(select: (adds: readonly Add[]) => Add[] | Promise<Add[]>): Promise<Set<string>> {
    return restartIfChanged(signal, async () => {
      const paths = new Set<string>();
      for await (const { adds } of replayFiles(root, await stateForUpkeep(log, signal), { signal })) {
        for (const add of await select(adds)) paths.add(pathKey(root, add.path));
      }
      return paths;
    });
  }

  const state = await stateForUpkeep(log, signal);
  const { files: keptFor, temps } = retentionIn(state);
  // Only its footer shows whether a file holds a dropped column, so only a forced run looks for those.
  const looksForDropped = force && hasDroppedFields(state);
  const overdue = await findFiles(async (adds) => {
    // A file's time is by its writer's clock, which may be ahead of ours.
    const expired = adds.filter((add) => keptFor === 0 || add.modificationTime <= Date.now() - keptFor);
    const holdDropped = looksForDropped ? await holdDroppedFields(root, state, expired, signal) : [];
    return expired.filter((add, index) => add.deletionVector || holdDropped[index]);
  });

  async function cleanUp(): Promise<CleanUpResult> {
    const isOverdue = (add: Add): boolean => overdue.has(pathKey(root, add.path));
    const remaining = overdue.size === 0 || dryRun ? [] : await findFiles((adds) => adds.filter(isOverdue));
    const result = await deleteExpired(log, retentionIn, request);
    const unrewritten = Array.from(remaining, (path) => ({ path, reason: NOT_REWRITTEN }));
    const isPartitioned = state.metadata.partitions.length > 0;
    const records = isPartitioned && temps < DEFAULT_OLDER_THAN ? await claim.formerRecords() : [];
    return { ...result, left: [...unrewritten, ...result.left, ...records] };
  }

  return { overdue, cleanUp };
}

/** Under column mapping a field is dropped from the schema alone, and its id is never used again. */
function hasDroppedFields(state: LogState): boolean {
  return maxColumnId(state) > fieldsByPath(state.metadata).size;
}

/** Whether each of these files holds a column, or a struct's field, that the table no longer has. */
async function holdDroppedFields(
  root: Location,
  state: LogState,
  adds: readonly Add[],
  signal: AbortSignal | undefined,
): Promise<boolean[]> {
  const { holdsOtherFields } = await import('../../../formats/parquet/read/summary.ts');
  const columns = allColumns(state.metadata);
  const { matchFields } = matchingOf(state);
  return mapInParallel(adds, FOOTERS_AT_ONCE, ({ path, size }) => {
    const file = openLoggedFile(locateFile(root, storedPath(root, path)), size);
    return holdsOtherFields(file, columns, matchFields, signal);
  });
}
