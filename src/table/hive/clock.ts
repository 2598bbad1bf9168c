import type { Location } from '../../core/location.ts';
import { clockPath } from './paths.ts';
import { NO_BYTES } from './requests.ts';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The time by the store's own clock. Machines' clocks differ, so ages are never judged by ours. */
export async function storeTime(root: Location): Promise<number> {
  const path = clockPath(root);
  for (;;) {
    await root.storage.put(path, NO_BYTES);
    const written = await root.storage.stat(path);
    // Otherwise another caller has just removed it.
    if (written) {
      await root.storage.remove([path]);
      return written.modifiedAt;
    }
  }
}

/** The least time that can have passed between two of a store's timestamps, which may be in whole seconds. */
export function timeBetween(earlier: number, later: number): number {
  return Math.max(0, later - earlier - (earlier % 1000 === 0 ? 999 : 0));
}
