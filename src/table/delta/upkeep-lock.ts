// Keeps a vacuum from deleting a file between a restore's check that it exists and that restore's commit.
// The log alone cannot order the two, since a deletion is no commit.

import { ignore, jittered, sleep } from '../../core/async.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { joinPath } from '../../core/path.ts';
import { MINUTE } from '../clock.ts';
import { OWN_FOLDER } from '../file-names.ts';

/** A claim that has not been written again for this long is that of a dead process. */
const LAPSES_AFTER = MINUTE;
const LONGEST_PAUSE = 2000;

/** Each caller puts a claim and then lists the claims, so of two that overlap at least one sees the other and waits. */
export async function withUpkeepLock<Result>(
  root: Location,
  signal: AbortSignal | undefined,
  work: () => Promise<Result>,
): Promise<Result> {
  const { storage } = root;
  const folder = childOf(root, joinPath(OWN_FOLDER, 'claims'));
  const claim = joinPath(folder.path, `_${crypto.randomUUID()}`);
  const startedAt = Date.now();
  const ended = new AbortController();
  let renewing: Promise<void> | undefined;

  async function acquire(): Promise<boolean> {
    await storage.put(claim, new Uint8Array());
    const claims = await listAll(folder);
    const now = claims.find(({ path }) => path === claim)?.modifiedAt;
    if (now === undefined) return false;

    const others = claims.filter(({ path }) => path !== claim);
    // In a store that keeps no times, the only known age is how long this call has waited.
    const ages = others.map(({ modifiedAt }) => (now === 0 ? Date.now() - startedAt : now - modifiedAt));
    const isFree = ages.every((age) => age >= LAPSES_AFTER);
    await storage.remove(isFree ? others.map(({ path }) => path) : [claim]);
    return isFree;
  }

  async function renew(): Promise<void> {
    for (;;) {
      await sleep(LAPSES_AFTER / 4, ended.signal);
      await storage.put(claim, new Uint8Array()).catch(ignore);
    }
  }

  try {
    for (let pause = 20; !(await acquire()); pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      await sleep(jittered(pause), signal);
    }
    renewing = renew().catch(ignore);
    return await work();
  } finally {
    ended.abort();
    await renewing;
    await storage.remove([claim]).catch(ignore);
  }
}
