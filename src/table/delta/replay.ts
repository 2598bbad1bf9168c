// Streams the files of one version. The log is read from its newest commit back, so the first action on a file
// decides. Memory grows only with the paths in the commits since the checkpoint.

import type { Location } from '../../core/location.ts';
import type { Action, Add, Remove } from './actions.ts';
import { openCommits } from './commits.ts';
import type { LogState } from './log.ts';
import { fileKey, pathKey } from './paths.ts';
import { readCheckpoint } from './read-checkpoint.ts';

export interface FileGroup {
  readonly adds: readonly Add[];
  /** Empty unless `tombstones` is set. Those that have expired are included. */
  readonly removes: readonly Remove[];
}

/** Gives each live file once, whole, in groups and in no particular order. */
export async function* replayFiles(
  root: Location,
  { commits, checkpoint }: LogState,
  { tombstones = false, signal }: { tombstones?: boolean; signal?: AbortSignal } = {},
): AsyncGenerator<FileGroup> {
  const livePaths = new Set<string>();
  const decided = new Set<string>();

  const isUndecided = (file: Add | Remove): boolean =>
    decided.size === 0 || !decided.has(fileKey(root, file));
  const isLive = (add: Add): boolean =>
    isUndecided(add) && (livePaths.size === 0 || !livePaths.has(pathKey(root, add.path)));

  for (const commit of openCommits(root, commits.toReversed(), signal)) {
    // The actions of a commit have no order. Its removes come last here, so that a file which it adds again stays.
    const removed = new Map<string, Remove | undefined>();
    for await (const actions of commit.actions) {
      const adds: Add[] = [];
      for (const { add, remove } of actions) {
        if (remove) removed.set(fileKey(root, remove), tombstones ? remove : undefined);
        if (!add || !isLive(add)) continue;
        adds.push(add);
        livePaths.add(pathKey(root, add.path));
        decided.add(fileKey(root, add));
      }
      yield { adds, removes: [] };
    }

    const removes: Remove[] = [];
    for (const [key, remove] of removed) {
      if (remove && !decided.has(key)) removes.push(remove);
      decided.add(key);
    }
    yield { adds: [], removes };
  }

  if (!checkpoint) return;
  for await (const actions of readCheckpoint(
    root,
    checkpoint,
    tombstones ? ['add', 'remove'] : ['add'],
    signal,
  )) {
    yield {
      adds: ofKind(actions, 'add').filter(isLive),
      removes: ofKind(actions, 'remove').filter(isUndecided),
    };
  }
}

function ofKind<Kind extends keyof Action>(
  actions: readonly Action[],
  kind: Kind,
): NonNullable<Action[Kind]>[] {
  return actions.map((action) => action[kind]).filter((found) => found !== undefined && found !== null);
}
