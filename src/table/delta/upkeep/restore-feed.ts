// The change files of a restore. Without them, readers of the feed would take every row of the files that it removes
// for deleted, and every row of those that it brings back for inserted, although most of those rows are the same.

import { bestEffort } from '../../../core/async.ts';
import type { Location } from '../../../core/location.ts';
import type { FileRows } from '../../changes.ts';
import { publishFiles, removeJobFolder } from '../../commit/job-folder.ts';
import { pathsOf, removeDataFiles } from '../../commit/remove-files.ts';
import type { StagedDataFile } from '../../transaction.ts';
import type { RestoreRequest } from '../../upkeep.ts';
import type { Action, Add } from '../log/actions.ts';
import { editFeatures } from '../log/features.ts';
import { parseStats } from '../log/file-stats.ts';
import type { LogState } from '../log/log.ts';
import { partitionFromLog, withoutTimeRules } from '../log/partition-values.ts';
import { pairVectors } from '../read/changes.ts';
import { dataFile, matchingOf, scanTask } from '../read/snapshot.ts';
import { cdcActions, DeltaStaging } from '../write/add-files.ts';

export class RestoreFeed {
  readonly #root: Location;
  readonly #jobId: string;
  readonly #request: RestoreRequest;
  #files: readonly StagedDataFile[] | undefined;

  constructor(root: Location, jobId: string, request: RestoreRequest) {
    this.#root = root;
    this.#jobId = jobId;
    this.#request = request;
  }

  /**
   * The `cdc` actions of a restore that keeps the schema. The list is empty if the restore changes no row, and absent if
   * it needs no change files. Only a compaction can come between two attempts, so the first one's files hold for all.
   */
  async actionsFor(
    state: LogState,
    adds: readonly Add[],
    removes: readonly Add[],
  ): Promise<Action[] | undefined> {
    const hasVectors = [...adds, ...removes].some(({ deletionVector }) => deletionVector);
    const replacesFiles = adds.length > 0 && removes.length > 0;
    if (!this.#files && editFeatures(state).changeFeed && (replacesFiles || hasVectors))
      await this.#write(state, adds, removes);
    return this.#files && cdcActions(state.metadata, this.#files);
  }

  /** Deletes the files. Call it only if the restore has certainly not committed. `vacuum` deletes any that this misses. */
  async discard(): Promise<void> {
    await bestEffort(removeDataFiles({ root: this.#root }, pathsOf(this.#files ?? [])));
  }

  async #write(state: LogState, adds: readonly Add[], removes: readonly Add[]): Promise<void> {
    const root = this.#root;
    const jobId = this.#jobId;
    const { stageChangeFiles, signal } = this.#request;
    const partitions = withoutTimeRules(state.metadata.partitions);
    const rowsOf = (add: Add): FileRows => ({
      file: dataFile(root, add, partitionFromLog(root.url, partitions, add), parseStats(add)),
    });

    try {
      this.#files = await stageChangeFiles({
        commit: {
          version: state.version + 1,
          ...(await pairVectors(root, removes.map(rowsOf), adds.map(rowsOf))),
        },
        tasks: { root, matching: matchingOf(state), taskFor: (file) => scanTask(root, file) },
        metadata: { ...state.metadata, partitions },
        staging: new DeltaStaging(root, { jobId, mode: 'restore' }),
        signal,
      });
      await publishFiles(root, jobId, this.#files, () => signal?.throwIfAborted());
    } finally {
      await bestEffort(removeJobFolder({ root }, jobId));
    }
  }
}
