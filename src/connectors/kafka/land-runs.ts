import type { Dataset } from '../../api/dataset.ts';
import { hasCode } from '../../core/error.ts';
import type { Schema } from '../../schema/types.ts';
import { type Destination, land } from '../messages/land.ts';
import { mapBody } from '../messages/map.ts';
import type { HeldMessage } from './held-message.ts';
import type { ConsumeOptions } from './options.ts';
import { checkSameMessage, type Position, readTimeMarkers, storedPositions } from './positions.ts';
import type { Run } from './reader.ts';

export interface Target extends Pick<Destination, 'ref' | 'request' | 'onCommit'> {
  readonly deadLetters: Dataset;
  readonly schema: Schema;
  readonly map: ConsumeOptions['map'];
}

/**
 * Commits the runs together, and gives the part of each that was new. A run that begins past its stored offset, as after
 * a restore, would skip messages. It is left out, and its partition must be read again.
 */
export async function landRuns(target: Target, runs: readonly Run[]): Promise<Run[]> {
  const fresh = await newParts(target, runs);
  // `flatMap` takes many times as long for each message.
  const messages = ([] as HeldMessage[]).concat(...fresh.map((run) => run.messages));
  const reached = new Map<string, bigint>();
  for (const { partition, after } of fresh)
    if (after !== undefined) reached.set(partition.stream, BigInt(after));

  const { schema, map } = target;
  const rowsOf = (message: HeldMessage) =>
    mapBody(message.body, schema, map && ((body) => map(body, message.info)));
  function timeAt(offset: bigint, stream: string): number | undefined {
    const run = fresh.find(({ partition }) => partition.stream === stream);
    return run?.messages.findLast((message) => message.offset === Number(offset))?.time;
  }

  const readTimes = fresh.flatMap(({ partition, messages, readAt }) => {
    const last = messages.at(-1);
    return last ? readTimeMarkers(partition, last.offset, readAt) : [];
  });
  const request = { ...target.request, markers: () => readTimes };

  try {
    await land({ ...target, request, reached, timeAt }, messages, rowsOf);
    return fresh;
  } catch (error) {
    const wasRestoredMeanwhile =
      hasCode(error, 'CONFLICT') && (await newParts(target, fresh)).length < fresh.length;
    if (wasRestoredMeanwhile) return landRuns(target, runs);
    throw error;
  }
}

async function newParts({ ref }: Target, runs: readonly Run[]): Promise<Run[]> {
  const partitions = runs.map(({ partition }) => partition);
  const stored = await storedPositions(ref, partitions);
  return runs.flatMap((run, index) => newPart(run, stored[index]) ?? []);
}

function newPart(run: Run, stored: Position | undefined): Run | undefined {
  const { partition, after = -1, messages } = run;
  if (after > (stored?.offset ?? -1)) return undefined;
  if (!stored) return run;

  const lastLanded = messages.findLastIndex(({ offset }) => offset <= stored.offset);
  if (lastLanded >= 0) checkSameMessage(partition, stored, messages[lastLanded]);
  return { ...run, after: stored.offset, messages: messages.slice(lastLanded + 1) };
}
