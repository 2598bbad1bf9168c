import type { Dataset } from '../../api/dataset.ts';
import { yieldToEventLoop } from '../../batch/row-source.ts';
import { hasCode } from '../../core/error.ts';
import type { Schema } from '../../schema/types.ts';
import { type Destination, land, OFFSET_ONLY } from '../messages/land.ts';
import { type MappedMessage, mapMessage } from '../messages/map.ts';
import { type KafkaMessage, timeOf } from './client.ts';
import type { ConsumeOptions, MessageInfo } from './options.ts';
import { checkSameMessage, type KafkaPartition, type Position, storedPositions } from './positions.ts';
import type { Run } from './reader.ts';

export interface Target extends Pick<Destination, 'ref' | 'request' | 'storedLetters' | 'onCommit'> {
  readonly deadLetters: Dataset;
  readonly schema: Schema;
  readonly map: ConsumeOptions['map'];
}

/** The client's heartbeats need the event loop. */
const MESSAGES_PER_TURN = 1000;

/**
 * Commits the runs together, and gives the part of each that was new. A run that begins past its stored offset, as after
 * a restore, would skip messages. It is left out, and its partition must be read again.
 */
export async function landRuns(target: Target, runs: readonly Run[]): Promise<Run[]> {
  const fresh = await newParts(target, runs);
  const messages: MappedMessage[] = [];
  const reached = new Map<string, bigint>();
  for (const run of fresh) {
    await mapRun(target, run, messages);
    if (run.after !== undefined) reached.set(run.partition.stream, BigInt(run.after));
  }

  try {
    await land({ ...target, reached, timeAt: (offset, stream) => timeAt(fresh, stream, offset) }, messages);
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

  const lastLanded = messages.findLastIndex(({ offset }) => Number(offset) <= stored.offset);
  if (lastLanded >= 0) checkSameMessage(partition, stored, messages[lastLanded]);
  return { partition, after: stored.offset, messages: messages.slice(lastLanded + 1) };
}

/** Adds to `mapped`. The stored offset moves to the run's end even if `map` makes no row there. */
async function mapRun({ schema, map, request }: Target, run: Run, mapped: MappedMessage[]): Promise<void> {
  const { partition, messages } = run;
  for (let index = 0; index < messages.length; index++) {
    if (index % MESSAGES_PER_TURN === 0) await yieldToEventLoop(request.job.signal);
    const message = messages[index];
    const source = { partition, offset: Number(message.offset), body: message.value };
    const result = await mapMessage(source, schema, map && ((body) => map(body, infoOf(partition, message))));

    if (result.rows.length > 0) mapped.push(result);
    else if (index === messages.length - 1) mapped.push({ ...result, rows: [OFFSET_ONLY] });
  }
}

function infoOf({ topic, partition }: KafkaPartition, message: KafkaMessage): MessageInfo {
  const { offset, key, headers = {} } = message;
  const time = timeOf(message);
  return { topic, partition, offset: Number(offset), key, headers, time: time ? new Date(time) : undefined };
}

function timeAt(runs: readonly Run[], stream: string, offset: bigint): number | undefined {
  const run = runs.find(({ partition }) => partition.stream === stream);
  const message = run?.messages.findLast((candidate) => BigInt(candidate.offset) === offset);
  return message && timeOf(message);
}
