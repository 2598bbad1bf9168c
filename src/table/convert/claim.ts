// Decides which protocol a new folder gets. Both protocols compete for the same record of the journal: a plain folder's
// first job puts a pending record, and a Delta table's first job puts one that closes the journal.
//
//     close the journal ──▶ announce the job in `_delta_log` ──▶ publish its files ──▶ put version 0

import { LakesinkError } from '../../core/error.ts';
import { childOf, isFolder, type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf, relativeTo } from '../../core/path.ts';
import { isVisibleFile, parsePartName, writerByName } from '../../files/names.ts';
import { NO_BYTES } from '../commit/store.ts';
import { inLog, LOG_FOLDER, listLog, newestVersion } from '../delta/log/log-files.ts';
import type { FolderClaim } from '../delta/write/transaction.ts';
import { closed, type Head, isClaimed, isClosed, Journal, refuseIfClosed } from '../hive/journal.ts';
import { Lease } from '../hive/lease.ts';
import { LeaseWaiter } from '../hive/lease-waiter.ts';
import { journalAsLeft } from '../hive/maintenance.ts';
import { outcomeOf } from '../hive/state.ts';

/**
 * A first job puts an empty file with this name and its id into the log, before it publishes a data file. That tells
 * the files of a first job that died from those of a table whose log was deleted.
 */
const ANNOUNCEMENT = '_lakesink_creating.';

export function deltaClaim(root: Location, takeoverAfter: number): FolderClaim {
  return {
    take: (jobId, signal) =>
      Lease.run({ root, takeoverAfter }, async (lease) => {
        const waiter = new LeaseWaiter(lease, signal);
        do {
          await waiter.waitWhile(() => true);
          if (!(await checkIsFree(root, lostTheFolder))) return;
          if (!isClosed(lease.head)) await lease.advance(closed(lease.head, undefined));
        } while (!isClaimed(lease.head));

        await root.storage.put(inLog(root, ANNOUNCEMENT + jobId).path, NO_BYTES);
      }),

    async finish() {
      const names = await announcements(root);
      await root.storage.remove(names.map((name) => inLog(root, name).path));
    },

    async formerRecords() {
      const { version } = await new Journal(root).head();
      return version > 0 ? [journalAsLeft(root)] : [];
    },
  };
}

/** False if the log has a version by now. Throws if it has none, and the folder holds rows or a plain dataset. */
export async function checkIsFree(root: Location, plainFolderError = notDelta): Promise<boolean> {
  // A job is on record before its files appear, so the files are listed first.
  const files = await firstFileOfEachJob(root);
  const head = await new Journal(root).head();
  const announced = new Set(files.size > 0 ? await announcements(root) : []);
  const isUncommitted = (job: string): boolean =>
    announced.has(ANNOUNCEMENT + job) || job === head.pending?.job || outcomeOf(head, job) === 'aborted';

  const file = [...files].find(([job]) => !isUncommitted(job))?.[1];
  if (file === undefined && !head.definition) return true;

  const hadLog = isClaimed(head) || (await isFolder(inLog(root)));
  if (newestVersion(await listLog(root)) >= 0) return false;
  if (head.definition) refuseIfClosed(root, head);
  throw file !== undefined && hadLog && !head.definition ? logIsGone(root, file) : plainFolderError(root);
}

async function announcements(root: Location): Promise<string[]> {
  const entries = await listAll(inLog(root));
  return entries.map(({ path }) => nameOf(path)).filter((name) => name.startsWith(ANNOUNCEMENT));
}

/** A data file of each job, by the job's id. The listing ends at a file that we did not write, which is put under `''`. */
async function firstFileOfEachJob(root: Location): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  for await (const page of root.storage.list(root.path, { recursive: true })) {
    for (const entry of page) {
      const path = relativeTo(root.path, entry.path);
      if (entry.isFolder || !isVisibleFile(path)) continue;

      const name = nameOf(path);
      const job = writerByName(name) === 'lakesink' && parsePartName(name)?.job;
      if (!job) return files.set('', path);
      if (!files.has(job)) files.set(job, path);
    }
  }
  return files;
}

/**
 * Call it once a conversion has put version 0. If the log is deleted later, the folder then no longer looks like one
 * whose conversion was interrupted, and `convertToDelta` does not take its replaced files for rows.
 */
export async function recordConverted(root: Location, head: Head): Promise<void> {
  await new Journal(root).advance(head, closed(head, undefined));
}

function notDelta({ url }: Location): LakesinkError {
  return invalidOption(
    `${url} holds data and has no ${LOG_FOLDER}, so it is not a Delta table. Leave format out, or use another ` +
      'folder. convertToDelta makes a Delta table of a Hive folder of Parquet files, in place.',
    { option: 'format' },
  );
}

function lostTheFolder({ url }: Location): LakesinkError {
  return new LakesinkError(
    'CONFLICT',
    `Another job made ${url} a plain folder while this one was making it a Delta table. Nothing was changed. ` +
      'Give both jobs the same format, or use another folder. Or call convertToDelta, and run this job again.',
    { option: 'format' },
  );
}

function logIsGone(root: Location, file: string): LakesinkError {
  const log = inLog(root).url;
  return new LakesinkError(
    'CORRUPT',
    `${log} holds no commit, but the table has data files, such as ${childOf(root, file).url}. A new log would ` +
      `disown them, so nothing was changed. Restore ${LOG_FOLDER} from a copy. To start anew, move the whole folder away.`,
    { file: log },
  );
}
