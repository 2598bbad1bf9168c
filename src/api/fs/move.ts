import { LakesinkError } from '../../core/error.ts';
import type { Entry } from '../../core/storage.ts';
import { copy, type Transfer } from './copy.ts';
import { carryOut, planRemoval, refuseRoot } from './remove.ts';
import { isTempFile, statOrFail } from './tree.ts';

/** Copies, and then removes the source, unless it holds something by then that the copy lacks. */
export async function move(transfer: Transfer): Promise<void> {
  const { from, to } = transfer;
  refuseRoot('move', from);
  const copied = new Map((await copy(transfer)).map((entry) => [entry.path, entry]));

  const removal = await planRemoval(from, await statOrFail(from));
  const newer = removal.files.find(
    (entry) => !entry.isFolder && !isTempFile(entry.path) && !isUnchanged(entry, copied.get(entry.path)),
  );
  if (newer) {
    throw new LakesinkError(
      'CONFLICT',
      `${from.url} was copied to ${to.url} but not removed, because ${from.storage.url(newer.path)} ` +
        'was written meanwhile. Move it again when its writer has finished.',
      { retryable: true },
    );
  }
  await carryOut(from.storage, removal);
}

function isUnchanged(now: Entry, copied: Entry | undefined): boolean {
  return now.size === copied?.size && now.modifiedAt === copied.modifiedAt;
}
