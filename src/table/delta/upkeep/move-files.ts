// A commit that moves live files to portable paths, and changes no row.

import type { MoveRequest, MoveResult } from '../../upkeep.ts';
import type { Add } from '../log/actions.ts';
import { pathKey } from '../log/file-paths.ts';
import { totalLiveRows } from '../log/file-stats.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { PortableCopies } from '../write/copies.ts';
import { commitToLog, type Draft } from '../write/log-writer.ts';
import { describeOptimize } from '../write/operation.ts';
import { isPortable, needsMoving } from '../write/portable-paths.ts';
import { liveFiles, pathsAndSizes, tombstoneOf } from '../write/removal.ts';

/** Gives nothing if none of the files needs moving. A file that another job replaces meanwhile is left out. */
export async function moveFiles(log: DeltaLog, request: MoveRequest): Promise<MoveResult | undefined> {
  const { root } = log;
  const { jobId, userMetadata, dryRun, signal } = request;
  const paths = new Set([...request.paths].filter((path) => !isPortable(path)));
  if (paths.size === 0) return undefined;

  const copies = new PortableCopies(root, jobId, signal);
  const liveAt = liveFiles(log, (_state, { path }) => paths.has(pathKey(root, path)), signal);
  let moving: Add[] = [];

  async function draft(state: LogState | undefined): Promise<Draft | undefined> {
    moving = (await liveAt(state)).filter((add) => needsMoving(root, add));
    if (dryRun || moving.length === 0) return undefined;

    const copied = await copies.ofAdds(moving);
    const actions = [
      ...moving.map((add) => ({ remove: tombstoneOf(add, false) })),
      ...copied.map((add) => ({ add: { ...add, dataChange: false } })),
    ];
    return { ...describeOptimize(copied, moving), actions };
  }

  const discard = (): Promise<void> => copies.discard();
  const { version, warnings } = await commitToLog(log, {
    txnId: jobId,
    userMetadata,
    signal,
    draft,
    discard,
  });
  if (moving.length === 0) return undefined;

  const files = moving.map((add) => ({
    path: copies.targetOf(pathKey(root, add.path)),
    rows: totalLiveRows([add]) ?? 0,
    bytes: add.size,
  }));
  return { version, files, replaced: pathsAndSizes(root, moving), warnings };
}
