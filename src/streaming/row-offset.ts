// A row's stream and offset, as the functions of the option `offsets` give them.

import { ignore } from '../core/async.ts';
import { LakesinkError } from '../core/error.ts';
import type { OffsetOptions } from '../operations/options.ts';
import { quoteValue } from '../schema/outline.ts';

/** On a copy, what the functions gave for the original, whose methods and identity the copy lacks. */
export const STREAM = Symbol('stream');
export const OFFSET = Symbol('offset');

type Copy = { [STREAM]?: unknown; [OFFSET]?: unknown };

export function noteOnCopy({ stream, of }: OffsetOptions, row: unknown, copy: Copy): void {
  if (typeof stream === 'function') copy[STREAM] = ask(stream, row);
  copy[OFFSET] = ask(of, row);
}

function ask(question: (row: object) => unknown, row: unknown): unknown {
  const answer = question(row as object);
  // A promise is refused as an answer, and its rejection must not end the process as well.
  if (answer instanceof Promise) answer.catch(ignore);
  return answer;
}

function isCopy(row: unknown): row is Copy {
  return typeof row === 'object' && row !== null && OFFSET in row;
}

/** The name of a row's stream. `number` is the row's place in the source. */
export function streamOf({ stream }: OffsetOptions, row: unknown, number: number): string {
  if (typeof stream === 'string') return stream;
  const name = isCopy(row) ? row[STREAM] : ask(stream, row);
  if (typeof name === 'string' && name !== '' && name.isWellFormed()) return name;
  throw wrongAnswer('stream', name, number, "It must give a name, such as 'clicks/0'");
}

/** Delta stores an offset as a long, whose lowest value stands for none. A plain folder may become a Delta table. */
const MAX_OFFSET = 2n ** 63n - 1n;

const DIGITS = /^-?\d+$/;

/** A row's offset, which must be whole, exact and within 64 bits. */
export function offsetOf({ of }: OffsetOptions, row: unknown, number: number): bigint {
  const given = isCopy(row) ? row[OFFSET] : ask(of, row);
  if (Number.isSafeInteger(given)) return BigInt(given as number);

  const offset = typeof given === 'string' && DIGITS.test(given) ? BigInt(given) : given;
  if (typeof offset !== 'bigint')
    throw wrongAnswer(
      'of',
      given,
      number,
      'It must give a whole number, and past 2^53 a bigint or its digits as text',
    );
  if (offset >= -MAX_OFFSET && offset <= MAX_OFFSET) return offset;

  const advice =
    'A table stores offsets in 64 bits, within ±(2^63 - 1). ' +
    'Give a smaller one that rises in the same order, under a new stream name if this one has an offset';
  throw wrongAnswer('of', given, number, advice);
}

function wrongAnswer(
  option: keyof OffsetOptions,
  answer: unknown,
  position: number,
  advice: string,
): LakesinkError {
  const what =
    answer instanceof Promise
      ? 'a promise. It cannot be async: put its answer in the row before you write it'
      : `${quoteValue(answer)}. ${advice}`;
  return new LakesinkError('INVALID_DATA', `In row ${position}: offsets.${option} gave ${what}.`, {
    position,
    option: 'offsets',
  });
}
