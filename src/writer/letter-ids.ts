// A job that can be run again gives each dead letter an id that every run agrees on, so that it is stored once.

import { createHash } from 'node:crypto';
import type { Position } from '../batch/batch.ts';
import type { DeadLetter, OpenDeadLetters } from './dead-letters.ts';

/** Where a row came from, in terms that are the same in each run. */
export interface Place {
  /** Names a stream, a file or the input of one job. */
  readonly source: readonly unknown[];
  /** An offset or a row's number. It should rise as the source goes on, which spares a search of the stored letters. */
  readonly offset: bigint | number;
  /** Tells apart the rows that share an offset. */
  readonly row?: unknown;
}

export type PlaceOf = (position: Position, record: string) => Place;

/** An id is hex digits: of the source's digest, the offset, and the whole letter's digest. So ids sort by their place. */
const SOURCE_DIGITS = 16;
const OFFSET_DIGITS = 16;
const LETTER_DIGITS = 24;

/** Added to an offset, so that negative ones sort first. */
const OFFSET_BIAS = 2n ** 63n;

/** A letter for other data or another fault at the same place is another letter. Its reason may name the run. */
export function letterIdOf(
  { dataset, record, column, code }: DeadLetter,
  { source, offset, row }: Place,
): string {
  return (
    digest([dataset, source], SOURCE_DIGITS) +
    (BigInt(offset) + OFFSET_BIAS).toString(16).padStart(OFFSET_DIGITS, '0') +
    digest([dataset, source, row, record, column, code], LETTER_DIGITS)
  );
}

export function parseLetterId(id: string): { source: string; offset: bigint } {
  const offset = BigInt(`0x${id.slice(SOURCE_DIGITS, SOURCE_DIGITS + OFFSET_DIGITS)}`) - OFFSET_BIAS;
  return { source: id.slice(0, SOURCE_DIGITS), offset };
}

/** The same writers, which give an id to each letter that has none yet. */
export function withLetterIds(open: OpenDeadLetters, placeOf: PlaceOf): OpenDeadLetters {
  return (job) => {
    const writer = open(job);
    return {
      write(letters, rejections) {
        const identified = letters.map((letter, index) => ({
          ...letter,
          letterId: letter.letterId ?? letterIdOf(letter, placeOf(rejections[index].position, letter.record)),
        }));
        return writer.write(identified, rejections);
      },
      commit: () => writer.commit(),
      abort: () => writer.abort(),
    };
  };
}

function digest(parts: readonly unknown[], digits: number): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, digits);
}
