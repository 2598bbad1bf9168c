import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { EncodedGroup, PackedGroup, Workspace } from '../formats/parquet/write/workspace.ts';
import { SecondCore } from './thread.ts';

const inTurn = pLimit(1);

/** Encodes a Parquet row group on whichever thread is free first, if a large job has started a second. */
export async function shareGroup(workspace: Workspace, group: PackedGroup): Promise<EncodedGroup> {
  const core = SecondCore.current;
  if (!core) return workspace.encodeRowGroup(group);

  const { encoding } = await inTurn(async () => {
    // Answers arrive only between turns of the event loop.
    if (!core.isFree) await setImmediate();
    if (!core.isFree) return { encoding: await workspace.encodeRowGroup(group) };
    return { encoding: core.ask('encodeGroup', { spec: workspace.spec, group }, group.rows.length) };
  });
  return (await encoding) ?? workspace.encodeRowGroup(group);
}
