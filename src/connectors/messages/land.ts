import type { Dataset } from '../../api/dataset.ts';
import { rowSource } from '../../batch/row-source.ts';
import { LakesinkError } from '../../core/error.ts';
import type { WriteResult } from '../../operations/job.ts';
import type { StreamRequest, WriteRequest } from '../../operations/request.ts';
import { traceJob } from '../../operations/trace-job.ts';
import { isFaultOfRows } from '../../operations/write.ts';
import type { OpenRows } from '../../streaming/offsets.ts';
import { write } from '../../streaming/write.ts';
import type { TableRef } from '../../table/open.ts';
import { deadLettersByMessage, type Origin } from './dead-letters.ts';
import { asDeadLetter, type MappedMessage } from './map.ts';

export interface Destination extends Pick<StreamRequest, 'timeAt'> {
  readonly ref: TableRef;
  readonly deadLetters: Dataset;
  /** What the connector's options ask of each job. */
  readonly request: WriteRequest;
  /** By stream, the offset that the messages follow. A job fails if the dataset has less, and otherwise moves it on. */
  readonly reached: Map<string, bigint>;
  /** Names the dead letters that have committed. Give the same set to each attempt at a batch, and none is repeated. */
  readonly storedLetters?: Set<string>;
  /** Gets each commit that holds a new message. It never rejects. */
  onCommit(result: WriteResult): Promise<void>;
}

/** A job, and the messages that it was given. */
export interface Landed {
  readonly result: WriteResult;
  readonly messages: readonly MappedMessage[];
}

/** In place of a row, this moves its stream's offset and writes nothing. */
export const OFFSET_ONLY = Object.freeze({});

/**
 * Writes messages, in one commit if possible. Some data errors, such as too many partitions, fail the whole job on every
 * retry. The batch is then halved until the message is found, which is written as a dead letter. Any error that is not
 * the fault of the rows is rethrown, so that the batch can be tried again.
 */
export async function land(destination: Destination, messages: readonly MappedMessage[]): Promise<Landed[]> {
  try {
    return await landInOneJob(destination, messages);
  } catch (error) {
    if (!isFaultOfRows(error)) throw error;
    if (messages.length === 1) {
      const facts = { code: error.code, column: error.details.column };
      return landInOneJob(destination, [asDeadLetter(messages[0], error.message, facts)]);
    }
  }

  const middle = messages.length >> 1;
  const first = await land(destination, messages.slice(0, middle));
  return [...first, ...(await land(destination, messages.slice(middle)))];
}

async function landInOneJob(destination: Destination, messages: readonly MappedMessage[]): Promise<Landed[]> {
  const rows: object[] = [];
  const origins: Origin[] = [];
  for (const message of messages) {
    for (let index = 0; index < message.rows.length; index++) {
      rows.push(message.rows[index]);
      origins.push({ message, index });
    }
  }
  if (rows.length === 0) return [];

  const { ref, reached, timeAt } = destination;
  const streams = [...new Set(messages.map(({ partition }) => partition.stream))];
  const letters = deadLettersByMessage(destination.deadLetters, origins, destination.storedLetters);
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
  const job = () => write(ref, openRows(rows, origins), request);
  const written = await traceJob(request.operation, ref, job).catch((error: unknown) => {
    throw withMessage(error, origins);
  });

  const lastOffsets = new Map<string, number>();
  for (const { message } of origins) lastOffsets.set(message.partition.stream, message.offset);
  for (const [name, offset] of lastOffsets) reached.set(name, BigInt(offset));

  // A job of duplicates warns that its source may have been made anew, which the connector has ruled out.
  const warnings = written.skipped ? [] : written.warnings.map(letters.withMessageReason);
  const result = { ...written, warnings };
  if (result.duplicates < rows.length) await destination.onCommit(result);
  return [{ result, messages }];
}

/** The filter of offsets is shown each row's origin in place of the row. */
function openRows(rows: readonly object[], origins: readonly Origin[]): OpenRows {
  return (isNew, validate) => ({
    scan(request) {
      let next = 0;
      const keep = (row: unknown): boolean => isNew?.(origins[next++]) !== false && row !== OFFSET_ONLY;
      return rowSource(rows, { keep, validate }).scan(request);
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
