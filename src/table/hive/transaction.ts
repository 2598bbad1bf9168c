import { bestEffort } from '../../core/async.ts';
import { hasCode } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { joinPath, parentOf } from '../../core/path.ts';
import { refuseIcebergData, refuseNesting, refuseTables } from '../../files/nesting.ts';
import { FOREIGN, findTable, JOURNAL } from '../../files/table-kind.ts';
import { folderName } from '../../partition/hive-names.ts';
import { findSkipReason } from '../commit/commit.ts';
import { abandonJob } from '../commit/job-folder.ts';
import { restartIfChanged } from '../commit/retry.ts';
import { FolderStaging, jobsFolder } from '../commit/staging.ts';
import { BASIC_RULES, type TableMetadata } from '../metadata/metadata.ts';
import type { BeginResult, FilePlacement, Outcome, Transaction } from '../transaction.ts';
import { commitToFolder } from './commit.ts';
import { finishOrRollBack } from './finish.ts';
import { type HiveJob, journalFolder, ownFolder } from './folder.ts';
import { explainingLog, type Head, Journal, refuseIfClosed } from './journal.ts';
import { Lease } from './lease.ts';
import { LeaseWaiter } from './lease-waiter.ts';
import { listDataFiles, listedFile } from './listing.ts';
import { hasEnded } from './markers.ts';
import { refuseUnexpectedFiles } from './replace.ts';
import { folderHead } from './table-head.ts';

class HiveStaging extends FolderStaging {
  protected readonly folderName = folderName;
  protected readonly recordsStatistics = false;

  /** A rewritten file stays in its folder, however another tool spelt that. */
  protected override pathOf(
    metadata: TableMetadata,
    { partition, replaces }: FilePlacement,
    name: string,
  ): string {
    return joinPath(replaces ? parentOf(replaces.path) : this.folderOf(metadata, partition), name);
  }
}

/**
 * `known` is the head that `begin` read. If it is still the newest at the commit, it need not be read again.
 * If the root was missing then, `abort` removes that folder again.
 */
export function hiveTransaction(job: HiveJob, known?: Head, rootWasMissing = false): Transaction {
  const { root, jobId, dryRun, signal } = job;
  /** The lease of the last call of `exclusively`. */
  let held: Lease | undefined;

  async function abort(): Promise<void> {
    if (dryRun) return;

    await abandonJob(root, jobId);
    if (await findTable(root, [JOURNAL])) return;

    const made = [jobsFolder(root), journalFolder(root), ownFolder(root)];
    if (rootWasMissing) made.push(root.path);
    for (const folder of made) await root.storage.removeFolder(folder);
  }

  return {
    root,
    staging: new HiveStaging(root, job),
    rules: BASIC_RULES,
    abort,
    hasEnded: async () => hasEnded(job, await new Journal(root).head(), jobId),

    async commit(change) {
      const commitUnder = (lease: Lease): Promise<Outcome> =>
        explainingLog(root, commitToFolder(lease, job, change, known?.version ?? 0));
      const outcome = await (held?.isHolding ? commitUnder(held) : Lease.run({ ...job, known }, commitUnder));
      if (outcome.status !== 'committed') await bestEffort(abort());
      return outcome;
    },

    exclusively: (work) =>
      Lease.run({ ...job, known }, async (lease) => {
        // A folder with no journal has no writers to keep out, and only a commit may create the journal.
        const waiter = new LeaseWaiter(lease, signal);
        while (!dryRun && lease.head.number > 0 && !lease.isHolding) {
          await waiter.waitWhile(() => true);
          await lease.hold();
        }

        held = lease;
        try {
          return await work();
        } finally {
          if (lease.isHolding) await bestEffort(finishOrRollBack(lease));
        }
      }),

    /** A rerun that finds its work done commits nothing, so it must finish the job that died after its commit point. */
    async skip() {
      if (dryRun) return;
      await Lease.run({ ...job, known }, (lease) => new LeaseWaiter(lease, signal).untilJobEnds());
    },

    checkRewrite(files) {
      const listed = files.map(({ path, size }) => listedFile(path, size));
      refuseUnexpectedFiles(root, { files: listed, hidden: new Set(), links: [] });
    },
  };
}

/** See `Table.begin`. */
export async function begin(job: HiveJob): Promise<BeginResult> {
  const { root, signal, mode } = job;
  signal?.throwIfAborted();
  // A compaction only reads here. Its snapshot refuses another kind of table, and its commit checks the nesting.
  if (mode !== 'compact') {
    await refuseTables([root], FOREIGN, 'UNSAFE_OVERWRITE');
    await refuseIcebergData(root, 'UNSAFE_OVERWRITE');
  }
  let rootWasMissing = false;

  async function inspect(): Promise<BeginResult> {
    const head = await new Journal(root).head();
    refuseIfClosed(root, head);
    const state = folderHead(job, head);
    if (mode === 'compact') return { transaction: hiveTransaction(job, head), state };
    if (head.number === 0) rootWasMissing = await checkNewRoot(job);

    const transaction = hiveTransaction(job, head, rootWasMissing);
    const skipped = await findSkipReason(root.url, job, state).catch(async (error: unknown) => {
      if (hasCode(error, 'ALREADY_EXISTS') && head.pending?.phase === 'committed') await transaction.skip();
      throw error;
    });
    if (!skipped && mode === 'overwrite') refuseUnexpectedFiles(root, await listDataFiles(root, { signal }));

    // If the pending job has moved an offset, this one may find that all its rows are duplicates.
    const hasMovedOffset = head.pending?.phase === 'committed' && head.pending.offsets !== undefined;
    if ((skipped && head.pending) || hasMovedOffset) await transaction.skip();
    if (state.metadata) return { transaction, state, skipped };

    // The job will ask whether there are files to adopt. The listing runs here, where it can be started again.
    const hasRows = !rootWasMissing && (await state.hasRows());
    return { transaction, state: { ...state, hasRows: async () => hasRows }, skipped };
  }

  return explainingLog(root, restartIfChanged(signal, inspect));
}

/** Gives whether the folder is missing. */
async function checkNewRoot({ root, signal }: HiveJob): Promise<boolean> {
  await refuseNesting(root, signal);

  const entry = await root.storage.stat(root.path);
  if (!entry || entry.isFolder) return !entry;
  throw invalidOption(
    `${root.url} is a file, and a dataset is a folder of files. Give a folder's path, or move the file away.`,
  );
}
