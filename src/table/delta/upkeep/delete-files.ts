// Deletes a vacuum's files, and spares those that a restore or a job names meanwhile. `announcements.ts` says how.

import { bestEffort } from '../../../core/async.ts';
import { hasCode, isDiskFull, LakesinkError } from '../../../core/error.ts';
import { childOf, type Location } from '../../../core/location.ts';
import type { Entry } from '../../../core/storage.ts';
import { newJobId } from '../../../files/names.ts';
import { pathsOf, removeDataFiles, slices } from '../../commit/remove-files.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { commitToLog, type Draft } from '../write/log-writer.ts';
import { checkKnownFeatures } from '../write/writable.ts';
import { announceDelete, pendingRestores, putList, vacuumList, withdraw } from './announcements.ts';
import { filesNamedBy } from './remembered-deletes.ts';
import { keysOf, type UnneededFiles } from './unneeded-files.ts';

/** The bytes to free on a full disk before the list and the commit are tried again. It grows with each failure. */
const FIRST_ROOM = 256 * 1024;
const ROOM_GROWTH = 16;

/** Gives the files that it deleted. `planned` is the state in which they were found to be unneeded. */
export async function deleteFiles(
  log: DeltaLog,
  planned: LogState,
  { removed, abandoned }: UnneededFiles,
  signal?: AbortSignal,
): Promise<Entry[]> {
  const { root } = log;
  const deleted: Entry[] = [];
  /** The files that the commits since the plan and up to `seen` have added. */
  const named = new Set<string>();
  let seen = planned;

  async function announceAndCommit(files: readonly Entry[]): Promise<Location> {
    const txnId = newJobId();
    const list = vacuumList(root, txnId);
    // A restore or a job may have stalled in the put of the next version, which would then name files that are gone.
    // An empty commit takes that version first.
    const draft = async (state: LogState | undefined): Promise<Draft> => {
      await catchUp(state);
      return { operation: 'VACUUM START', actions: [] };
    };

    try {
      await putList(list, pathsOf(files));
      await commitToLog(log, { txnId, signal, draft });
      return list;
    } catch (error) {
      await bestEffort(withdraw(list));
      throw error;
    }
  }

  async function deleteAnnounced(files: readonly Entry[], announcement: Location): Promise<void> {
    let isDeleting = false;
    try {
      for (const slice of slices(files)) {
        await catchUp(await log.latest(signal));
        const unneeded = slice.filter(({ path }) => !named.has(path));
        signal?.throwIfAborted();
        isDeleting = true;
        await removeDataFiles({ root }, pathsOf(unneeded));
        isDeleting = false;
        deleted.push(...unneeded);
      }
    } finally {
      // A delete that has failed may still take effect later, so its announcement must stay.
      if (!isDeleting) await bestEffort(withdraw(announcement));
    }
  }

  /** Takes files off the end of `files` and deletes them, with no commit. Gives whether it deleted any. */
  async function makeRoom(files: Entry[], bytes: number): Promise<boolean> {
    const job = newJobId();
    const before = deleted.length;

    for (let freed = 0; freed < bytes && files.length > 0; ) {
      const file = files.pop() as Entry;
      const announcement = await announceDelete(root, job, file.path).catch((error: unknown) => {
        throw isDiskFull(error) ? noRoomAtAll(root, file, error) : error;
      });
      const pending = await pendingRestores(root, seen.version).catch(async (error: unknown) => {
        await bestEffort(withdraw(announcement));
        throw error;
      });
      await deleteAnnounced(pending.has(file.path) ? [] : [file], announcement);
      if (deleted.at(-1) === file) freed += file.size;
    }
    return deleted.length > before;
  }

  /** Notes the files that were added up to `state`, which must be at least as new as that of the last call. */
  async function catchUp(state: LogState | undefined): Promise<void> {
    const since = state && (await log.actionsBetween(seen, state, signal));
    if (!state || !since) {
      const message = `${root.url} was made anew, or its log was cleaned, during the vacuum. Run it again.`;
      throw new LakesinkError('CONFLICT', message, { retryable: true });
    }

    checkKnownFeatures(root.url, state);
    for await (const { actions } of since) {
      for (const { add, txn } of actions) {
        if (add) for (const path of keysOf(root, add)) named.add(path);
        if (txn) for (const path of await filesNamedBy(root, txn)) named.add(path);
      }
    }
    seen = state;
  }

  const smallestFirst = removed.toSorted((a, b) => a.size - b.size);
  for (let room = FIRST_ROOM; smallestFirst.length + abandoned.length > 0; room *= ROOM_GROWTH) {
    const files = [...smallestFirst, ...abandoned];
    let list: Location;
    try {
      list = await announceAndCommit(files);
    } catch (error) {
      // Stores have no common way to say that they are full, and making room is safe after any failed write.
      const mayBeFull = hasCode(error, 'STORAGE') || hasCode(error, 'COMMIT_UNKNOWN');
      if (!mayBeFull || !(await makeRoom(smallestFirst, room))) throw error;
      continue;
    }
    await deleteAnnounced(files, list);
    break;
  }
  return deleted;
}

function noRoomAtAll(root: Location, { path }: Entry, cause: unknown): LakesinkError {
  const { url } = childOf(root, path);
  return new LakesinkError(
    'STORAGE',
    `The disk of ${root.url} has no room even for the empty file that keeps a restore from racing with vacuum. ` +
      `While no restore is running, delete ${url}, which has expired, and run vacuum again.`,
    { file: url, cause },
  );
}
