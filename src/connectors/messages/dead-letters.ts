import type { Dataset } from '../../api/dataset.ts';
import type { Rejection } from '../../batch/source.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import type { DeadLetter, OpenDeadLetters } from '../../writer/dead-letters.ts';
import { letterIdOf } from '../../writer/letter-ids.ts';
import { type Message, recordOf } from './map.ts';

/** Where a row came from: its message, and its place among that message's rows. */
export interface Origin {
  readonly message: Message;
  readonly index: number;
  /** How many rows the message gave. */
  readonly count: number;
}

/** A user's error may quote any amount of data, and a dead letter must always fit its own dataset. */
const MAX_REASON_LENGTH = 4000;

/** Leaves room in a dead letter's row for its other columns. */
const MAX_BODY_BYTES = MAX_RECORD_BYTES - 64 * 1024;

interface MessageLetters {
  readonly open: OpenDeadLetters;
  /** A job's warning may quote the reason of its first dead letter. This puts in the reason that was stored. */
  withMessageReason(warning: string): string;
}

/** Wraps the dead-letter dataset so that each letter names its message instead of its row in the batch. */
export function deadLettersByMessage(deadLetters: Dataset, origins: readonly Origin[]): MessageLetters {
  const copiedLength = new Map<Message, number>();
  let firstReason: { byRow: string; byMessage: string } | undefined;

  /** Copying a large message for each of many bad rows could take gigabytes, so past a limit only the row is kept. */
  function recordFor(message: Message, letter: DeadLetter): string {
    const copied = copiedLength.get(message) ?? 0;
    if (copied >= MAX_RECORD_BYTES) return letter.record;
    const record = recordOf(message);
    copiedLength.set(message, copied + record.length);
    return record;
  }

  function withMessagePosition(letter: DeadLetter, { reason }: Rejection): DeadLetter {
    const { message, index, count } = origins[letter.position - 1];
    const row = count > 1 ? `, row ${index + 1} of ${count}` : '';
    const problem = reason.slice(0, MAX_REASON_LENGTH);
    const whole = recordFor(message, letter);
    const record = truncateBody(whole);
    const note = record.length < whole.length ? ' Only the start of the body fits in record.' : '';
    const named = {
      ...letter,
      position: message.offset,
      reason: `In ${message.partition.describe(message.offset)}${row}: ${problem}${note}`.toWellFormed(),
      record: record.toWellFormed(),
      column: letter.column?.slice(0, MAX_REASON_LENGTH).toWellFormed() ?? null,
    };
    const place = { source: ['stream', message.partition.stream], offset: message.offset, row: index };
    return { ...named, letterId: letterIdOf(named, place) };
  }

  return {
    open(job) {
      const writer = deadLetters.deadLetterWriter(job);
      firstReason = undefined;
      return {
        write(letters, rejections) {
          const stored = letters.map((letter, index) => withMessagePosition(letter, rejections[index]));
          firstReason ??= { byRow: letters[0].reason, byMessage: stored[0].reason };
          return writer.write(stored, rejections);
        },
        commit: () => writer.commit(),
        abort: () => writer.abort(),
      };
    },
    withMessageReason: (warning) =>
      firstReason ? warning.split(firstReason.byRow).join(firstReason.byMessage) : warning,
  };
}

function truncateBody(text: string): string {
  if (Buffer.byteLength(text) <= MAX_BODY_BYTES) return text;
  return Buffer.from(text).toString('utf8', 0, MAX_BODY_BYTES);
}
