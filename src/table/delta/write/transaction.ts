// A job on a Delta table. `commitChange` (table/commit/commit.ts) runs the loop and the checks that every protocol
// shares, and `commit` below gives it Delta's three steps:
//
//     readHead    Reads the commits that are new.
//     draft       Checks the table's features and schema again, and finds the files to remove. It stores nothing.
//     tryCommit   Publishes the job's files and writes its deletion vectors, on the first attempt only, and puts the
//                 next version's file if it is absent.
//
// Readers follow the log, so that one put decides the outcome, and a crash leaves nothing to finish or roll back.

import { bestEffort } from '../../../core/async.ts';
import { hasCode, quote } from '../../../core/error.ts';
import { joinPath } from '../../../core/path.ts';
import { OWN_FOLDER, startOfJob } from '../../../files/names.ts';
import { withoutTimeRanges } from '../../../filter/replace-where.ts';
import { type Committer, checkNotEmptying, commitChange, markersOfCommit } from '../../commit/commit.ts';
import { checkSameTable } from '../../commit/conflicts.ts';
import { abandonJob, publishFiles, removeJobFolder } from '../../commit/job-folder.ts';
import { remove } from '../../commit/remove-files.ts';
import { inStore, jobsFolder } from '../../commit/staging.ts';
import { isConflictOverRows, rowsChanged, WriteConflict } from '../../errors.ts';
import { metadataAfterAlter } from '../../metadata/alteration.ts';
import { policyOf } from '../../metadata/evolve.ts';
import type { ProtocolRules } from '../../metadata/metadata.ts';
import type { Change, Intent, Outcome, StagedDataFile, Transaction } from '../../transaction.ts';
import type { LeftFile } from '../../upkeep.ts';
import type { Action, Add } from '../log/actions.ts';
import { editFeatures } from '../log/features.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { markerAction, markerValue } from '../log/markers.ts';
import { MAX_JOB_AGE, TXN_RETENTION, txnRetention } from '../log/properties.ts';
import { type LogHead, readLogHead, versionOfState } from '../log/table-head.ts';
import { addActionsOfJob, DeltaStaging } from './add-files.ts';
import { columnMapper } from './column-mapping.ts';
import { checkOnlyGrown, definitionActions, mergedMetadata } from './definition.ts';
import { logWriter } from './log-writer.ts';
import { describeOperation } from './operation.ts';
import { pathsAndSizes, type Removed, removalOf, tombstoneOf } from './removal.ts';
import { checkAlterable, checkProtocolAllows, checkSparkAccepts } from './schema-checks.ts';
import { TempFiles } from './temp-files.ts';
import { VectorFiles } from './vector-files.ts';
import { checkAlterMayRewrite, checkWritable } from './writable.ts';

/** What the first job of a table needs, so that its folder does not become a plain one at the same time. */
export interface FolderClaim {
  /** Shuts out plain jobs for good, or throws if the folder holds rows. Call it before the job's files are published. */
  take(jobId: string, signal: AbortSignal | undefined): Promise<void>;
  /** Removes what `take` has put in the log. Call it once there is a version. */
  finish(): Promise<void>;
  /** The records of a converted folder's old journal, which still hold the names of its partitions. */
  formerRecords(): Promise<LeftFile[]>;
}

interface JobDraft extends Pick<Outcome, 'replaced'> {
  /** The `protocol` and `metaData` actions, if the job changes those. */
  readonly definition: readonly Action[];
  readonly removed: Removed;
}

/** `begun` is the state when the job began, or was resumed. */
export function deltaTransaction(
  log: DeltaLog,
  claim: FolderClaim,
  intent: Intent,
  begun: LogState | undefined,
): Transaction {
  const { root } = log;
  const { url } = root;
  const { jobId, base, isDistributed, dryRun, signal } = intent;
  const temps = new TempFiles(root.storage, intent);
  /** The files that may be at their places, and are not known to be committed. A read conflict leaves them there. */
  const published = new Set<StagedDataFile>();
  let alterRewritesFiles = false;

  async function commit(change: Change): Promise<Outcome> {
    const readVersion = (change.readSet?.base ?? base)?.version ?? begun?.version ?? -1;
    const tryPut = logWriter(log, { txnId: jobId, readVersion, userMetadata: intent.userMetadata, signal });
    const findRemoved = removalOf(log, change, signal);
    const vectors = new VectorFiles(log, signal);
    /** Set once the job's files are at their places. */
    let adds: Action[] | undefined;

    const committer: Committer<LogHead, JobDraft> = {
      readHead: () => readLogHead(log, signal),

      draft: async (head) => {
        const definition = definitionAfter(head, change);
        const removed = await findRemoved(head.state);
        checkNotEmptying(url, intent, change, removed.files);
        return { definition, removed, replaced: pathsAndSizes(root, removed.files) };
      },

      tryCommit: async ({ state, version }, { definition, removed, replaced }, moved) => {
        const touched = [...removed.files, ...removed.deletions.map(({ add }) => add)];
        adds ??= await publish(state, change, touched);
        const withVectors = await vectors.addsFor(removed.deletions, version);
        checkAge(state);
        const markers = markersOfCommit(intent, { ...change, markers: moved }, version + 1, touched);
        const actions = [
          ...definition,
          ...markers.map((marker) => markerAction(marker)),
          ...touched.map((add) => ({ remove: tombstoneOf(add, intent.mode !== 'compact') })),
          ...withVectors.map((add) => ({ add })),
          ...adds,
        ];
        const operation = describeOperation(intent, change, state, removed);
        const result = await tryPut(state, { ...operation, actions });
        if (!result) return undefined;
        return { status: 'committed', version: result.version, replaced, warnings: result.warnings };
      },
    };

    const outcome = await commitChange(url, intent, change, committer).catch(async (error: unknown) => {
      if (hasCode(error, 'COMMIT_UNKNOWN')) published.clear();
      else await vectors.discard();
      if (!isConflictOverRows(error)) await unpublish();
      throw error;
    });

    if (adds && !begun) await bestEffort(claim.finish());
    if (outcome.status !== 'committed') {
      await vectors.discard();
      await bestEffort(abort());
      return outcome;
    }

    for (const file of stagedFilesOf(change)) published.delete(file);
    await unpublish();
    if (temps.hasStored || isDistributed)
      await bestEffort(removeJobFolder({ root }, jobId, stagedFilesOf(change)));
    return outcome;
  }

  async function abort(): Promise<void> {
    if (dryRun) return;

    await unpublish();
    await abandonJob(root, jobId);
    if (begun) return;
    for (const folder of [jobsFolder(root), joinPath(root.path, OWN_FOLDER)])
      await root.storage.removeFolder(folder);
  }

  async function hasEnded(): Promise<boolean> {
    const state = await log.latest();
    return markerValue(state?.txns, 'job', jobId) !== undefined;
  }

  function checkRewrite(): void {
    if (intent.mode !== 'alter') return;
    if (begun) checkAlterMayRewrite(url, begun);
    alterRewritesFiles = true;
  }

  /** The actions that give the table the change's metadata. Throws if a commit since the job began has made it wrong. */
  function definitionAfter(head: LogHead, change: Change): Action[] {
    const { state } = head;
    checkSameTable(url, versionOfState(begun), head);
    checkAge(state);
    if (state) {
      checkStillFits(state, change);
      checkEditFeatures(url, state, change);
    }

    const metadata = change.alters
      ? metadataAfterAlter(url, head, change)
      : mergedMetadata(url, state, intent, change.metadata);
    return definitionActions(url, state, metadata, change.alters);
  }

  function checkStillFits(state: LogState, { metadata, alters }: Change): void {
    checkWritable(url, state, intent);
    if (alterRewritesFiles) checkAlterMayRewrite(url, state);
    if (alters) checkAlterable(url, state, alters);
    // For a distributed job, `begun` is only the state at `commitJob`. If the job may not change the columns, its
    // own metadata is what the table had at `beginJob`.
    const hasOldColumns = isDistributed && base?.tableId && policyOf(intent) === 'keep';
    const before = hasOldColumns ? metadata : begun?.metadata;
    if (before && metadata.columns.length > 0) checkOnlyGrown(url, before, state.metadata);
  }

  /** A distributed job must also commit before the table could forget that it has, or its rows might go in twice. */
  function checkAge(state: LogState | undefined): void {
    const age = Date.now() - startOfJob(jobId);
    if (age > MAX_JOB_AGE) {
      throw new WriteConflict(
        `Job ${jobId} began more than 6 days ago, so vacuum may have deleted its files in ${url}.`,
      );
    }
    if (isDistributed && state && age > txnRetention(url, state.metaData)) {
      throw new WriteConflict(
        `Job ${jobId} is older than ${quote(TXN_RETENTION)} of ${url}. Check in history that it has not committed.`,
      );
    }
  }

  /** Puts the files at their places, and gives the actions that add them. */
  async function publish(
    state: LogState | undefined,
    change: Change,
    removed: readonly Add[],
  ): Promise<Action[]> {
    if (!state) await claim.take(jobId, signal);
    const waiting = stagedFilesOf(change).filter((file) => !published.has(file));
    for (const file of waiting) published.add(file);
    await publishFiles(root, jobId, waiting, () => signal?.throwIfAborted(), temps);
    return addActionsOfJob(root, state, intent, change, removed);
  }

  /** The files of a distributed job stay, since another call may commit them. */
  async function unpublish(): Promise<void> {
    const paths = Array.from(published, (file) => inStore(root, file).target);
    published.clear();
    if (!isDistributed) await bestEffort(remove({ root }, paths));
  }

  return {
    root,
    staging: new DeltaStaging(root, intent, temps),
    rules: deltaRules(url, begun, intent),
    commit,
    // A log has no lock.
    exclusively: (work) => work(),
    // A commit leaves nothing unfinished.
    skip: async () => {},
    abort,
    hasEnded,
    checkRewrite,
  };
}

function stagedFilesOf({ add, changeFiles = [] }: Change): StagedDataFile[] {
  return [...add, ...changeFiles];
}

/** If another job has turned deletion vectors off or the change feed on, the job must stage its changes again. */
function checkEditFeatures(
  url: string,
  state: LogState,
  { summary, readSet, deleteRows, changeFiles }: Change,
): void {
  if (!summary || !readSet) return;
  const { deletionVectors, changeFeed } = editFeatures(state);
  if ((deleteRows?.length && !deletionVectors) || (changeFeed && !changeFiles))
    throw rowsChanged(url, readSet.base.version);
}

function deltaRules(url: string, begun: LogState | undefined, intent: Intent): ProtocolRules {
  const mapColumns = columnMapper(begun);
  return {
    keptByOverwrite: (columns) => (intent.overwriteSchema ? [] : columns),
    adapt(metadata, current) {
      const mapped = mapColumns(metadata, current);
      checkProtocolAllows(url, begun, mapped);
      checkSparkAccepts(url, begun, mapped);
      return mapped;
    },
    replacedBy: withoutTimeRanges,
  };
}
