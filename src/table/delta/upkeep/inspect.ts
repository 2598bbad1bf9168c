// A Delta table's part in `describe`. It writes nothing, so it goes by this machine's clock.

import type { Location } from '../../../core/location.ts';
import { joinPath } from '../../../core/path.ts';
import { notFound } from '../../../files/open-file.ts';
import { DAY } from '../../commit/store.ts';
import type { Inspection } from '../../upkeep.ts';
import { isOutside, pathKey } from '../log/file-paths.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { type LogFile, listLog, oldestVersion } from '../log/log-files.ts';
import { fileRetention, logRetention } from '../log/properties.ts';
import { actionsIn, openCommits } from '../log/read-commits.ts';
import { replayFiles } from '../log/replay.ts';
import { MoveReminder } from '../write/portable-paths.ts';
import { obstacleToCleaning, versionAtCutOff } from './clean-log.ts';

/** A table that is maintained daily gets no advice in between. */
const GRACE = 2 * DAY;

/** Only this many of the newest expired commits are searched for a removed file that is still there. */
const SAMPLED_COMMITS = 50;

export async function inspect(log: DeltaLog): Promise<Inspection> {
  const { root } = log;
  const state = await log.latest();
  if (!state) throw notFound(root);

  const reminder = new MoveReminder(root);
  const live = new Set<string>();
  for await (const { adds } of replayFiles(root, state)) {
    reminder.note(adds);
    for (const { path } of adds) live.add(pathKey(root, path));
  }

  const advice = [...reminder.warnings];
  if (await hasExpiredFiles(root, state, live))
    advice.push('Replaced files or log entries have passed their retention. Call maintain() to delete them.');

  const properties = Object.entries(state.metaData.configuration).flatMap(([name, value]) =>
    value === null || name.startsWith('lakesink.') ? [] : [[name, value]],
  );
  return { properties: Object.fromEntries(properties), advice };
}

async function hasExpiredFiles(root: Location, state: LogState, live: ReadonlySet<string>): Promise<boolean> {
  const listing = await listLog(root, 0);
  const logCutOff = Date.now() - logRetention(root.url, state.metaData) - GRACE;
  const hasExpiredLog = versionAtCutOff(listing, state, logCutOff) > oldestVersion(listing);
  if (hasExpiredLog && !(await obstacleToCleaning(root, state))) return true;

  const cutOff = Date.now() - fileRetention(root.url, state.metaData) - GRACE;
  const expired = listing.commits.filter(({ modifiedAt }) => modifiedAt > 0 && modifiedAt <= cutOff);
  const path = await lastRemoved(root, expired.slice(-SAMPLED_COMMITS), live);
  return path !== undefined && (await root.storage.stat(joinPath(root.path, path))) !== undefined;
}

async function lastRemoved(
  root: Location,
  commits: readonly LogFile[],
  live: ReadonlySet<string>,
): Promise<string | undefined> {
  for await (const { actions } of actionsIn(openCommits(root, commits.toReversed()))) {
    const paths = actions.flatMap(({ remove }) => (remove ? pathKey(root, remove.path) : []));
    const path = paths.find((removed) => !live.has(removed) && !isOutside(removed));
    if (path !== undefined) return path;
  }
  return undefined;
}
