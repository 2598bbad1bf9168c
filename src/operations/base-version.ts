import { ignore } from '../core/async.ts';
import type { Location } from '../core/location.ts';
import type { Identity } from '../locate/locate.ts';
import { currentVersion } from '../table/hive/history.ts';
import type { BaseVersion } from '../table/hive/job.ts';

interface Lookup extends Identity {
  readonly done: Promise<unknown>;
}

/** The look-ups that are under way in this process. */
const lookups = new Set<Lookup>();

/**
 * Reads the version at which an overwrite begins. `writer()` returns before the store has answered, so later
 * calls on the dataset wait for the answer: if one ran first, the job would seem to have begun after it.
 */
export function readBaseVersion(identity: Identity, locate: () => Promise<Location>): Promise<BaseVersion> {
  const base = locate().then(currentVersion);
  const lookup = { ...identity, done: base.catch(ignore).finally(() => lookups.delete(lookup)) };
  lookups.add(lookup);
  return base;
}

export async function waitForBaseVersions(identify: () => Identity): Promise<void> {
  if (lookups.size === 0) return;
  const { storage, name } = identify();
  const own = [...lookups].filter((lookup) => lookup.storage === storage && lookup.name === name);
  await Promise.all(own.map(({ done }) => done));
}
