import type { Dataset } from '../../api/dataset.ts';
import { rowSource, yieldToEventLoop } from '../../batch/row-source.ts';
import { LakesinkError } from '../../core/error.ts';
import type { WriteResult } from '../../operations/job.ts';
import type { StreamRequest, WriteRequest } from '../../operations/request.ts';
import { traceJob } from '../../operations/trace-job.ts';
import { isFaultOfRows } from '../../operations/write.ts';
import type { OpenRows } from '../../streaming/offsets.ts';
import { write } from '../../streaming/write.ts';
import type { TableRef } from '../../table/open.ts';
import { deadLettersByMessage, type Origin } from './dead-letters.ts';
import { deadLetter, type Message, type MessageRows } from './map.ts';

export interface Destination extends Pick<StreamRequest, 'timeAt'> {
  readonly ref: TableRef;
  readonly deadLetters: Dataset;
  /** What the connector's options ask of each job. */
  readonly request: WriteRequest;
  /** By stream, the offset that the messages follow. A job fails if the dataset has less, and otherwise moves it on. */
  readonly reached: Map<string, bigint>;
  /** Gets each commit that holds a new message. It never rejects. */
  onCommit(result: WriteResult): Promise<void>;
}

/** A job, and where each of the rows that it was given came from. */
export interface Landed {
  readonly result: WriteResult;
  readonly origins: readonly Origin[];
}

/** Makes a message's rows when a job is ready for them, so that those of a whole batch are never in memory. */
type RowsOf<Item> = (message: Item) => MessageRows | Promise<MessageRows>;

/** Stands in for the rows of a message that gave none. It moves its stream's offset and writes nothing. */
const OFFSET_ONLY = Object.freeze({});

/** How many messages are mapped between two turns of the event loop, which a client's heartbeats need. */
const MESSAGES_PER_TURN = 256;

/**
 * Writes messages, in one commit if possible. Some data errors, such as too many partitions, fail the whole job on every
 * retry. The batch is then halved until the message is found, which is written as a dead letter. Any error that is not
 * the fault of the rows is rethrown, so that the batch can be tried again.
 */
export async function land<Item extends Message>(
  destination: Destination,
  messages: readonly Item[],
  rowsOf: RowsOf<Item>,
): Promise<Landed[]> {
  if (messages.length === 0) return [];
  try {
    return [await landInOneJob(destination, messages, rowsOf)];
  } catch (error) {
    if (!isFaultOfRows(error)) throw error;
    if (messages.length === 1) {
      const rows = deadLetter(error.message, { code: error.code, column: error.details.column });
      return [await landInOneJob(destination, messages, () => rows)];
    }
  }

  const middle = messages.length >> 1;
  const first = await land(destination, messages.slice(0, middle), rowsOf);
  return [...first, ...(await land(destination, messages.slice(middle), rowsOf))];
}

async function landInOneJob<Item extends Message>(
  destination: Destination,
  messages: readonly Item[],
  rowsOf: RowsOf<Item>,
): Promise<Landed> {
  const lastOffsets = new Map<string, number>();
  for (const { partition, offset } of messages) lastOffsets.set(partition.stream, offset);

  const origins: Origin[] = [];
  const { ref, reached, timeAt } = destination;
  const streams = [...lastOffsets.keys()];
  const letters = deadLettersByMessage(destination.deadLetters, origins);
  const stream: StreamRequest = {
    // A job that names its one stream need not take turns with those of other streams.
    stream: streams.length === 1 ? streams[0] : (origin) => (origin as Origin).message.partition.stream,
    of: (origin) => (origin as Origin).message.offset,
    reached: new Map([...reached].filter(([name]) => streams.includes(name))),
    timeAt,
    // A batch that failed on a late message would be tried again for ever.
    dropsLateRows: true,
  };
  const request = { ...destination.request, stream, deadLetters: letters };
  const job = () => write(ref, openRows(messages, rowsOf, origins), request);
  const written = await traceJob(request.operation, ref, job).catch((error: unknown) => {
    throw withMessage(error, origins);
  });

  for (const [name, offset] of lastOffsets) reached.set(name, BigInt(offset));

  // A job of duplicates warns that its source may have been made anew, which the connector has ruled out.
  const warnings = written.skipped ? [] : written.warnings.map(letters.withMessageReason);
  const result = { ...written, warnings };
  if (result.duplicates < origins.length) await destination.onCommit(result);
  return { result, origins };
}

/** It adds each row's origin to `origins`. The filter of offsets is shown that in place of the row. */
function openRows<Item extends Message>(
  messages: readonly Item[],
  rowsOf: RowsOf<Item>,
  origins: Origin[],
): OpenRows {
  async function* mapMessages(signal: AbortSignal | undefined): AsyncGenerator<object[]> {
    for (let start = 0; start < messages.length; start += MESSAGES_PER_TURN) {
      if (start > 0) await yieldToEventLoop(signal);
      const rows: object[] = [];
      for (const message of messages.slice(start, start + MESSAGES_PER_TURN)) {
        const mapping = rowsOf(message);
        const own = mapping instanceof Promise ? await mapping : mapping;
        const count = Math.max(own.length, 1);
        for (let index = 0; index < count; index++) {
          rows.push(own[index] ?? OFFSET_ONLY);
          origins.push({ message, index, count });
        }
      }
      yield rows;
    }
  }

  return (isNew, validate) => ({
    scan(request) {
      let next = 0;
      const keep = (row: unknown, number: number): boolean =>
        isNew?.(origins[next++], number) !== false && row !== OFFSET_ONLY;
      return rowSource(mapMessages(request.signal), { keep, validate }).scan(request);
    },
    close: async () => {},
  });
}

/** A row that would erase a value holds its partition until `missingColumns` is set, so the error names its message. */
function withMessage(error: unknown, origins: readonly Origin[]): unknown {
  if (!(error instanceof LakesinkError)) return error;
  const { code, details, suggestions } = error;
  const wouldErase = suggestions.some(({ option }) => option === 'missingColumns');
  if (!wouldErase || details.position === undefined) return error;

  const { partition, offset } = origins[details.position - 1].message;
  const message = `The batch fails at ${partition.describe(offset)}. ${error.message}`;
  return new LakesinkError(code, message, { ...details, suggestions, cause: error });
}
