import { isDeepStrictEqual } from 'node:util';
import { LakesinkError, quote } from '../core/error.ts';
import type { OffsetOptions } from '../operations/options.ts';
import { offsetOf, streamOf } from './row-offset.ts';

/** Goes to a job in place of a row that its sink has taken before, so that the job counts a duplicate. */
export class Redelivered {
  readonly stream: string;
  readonly offset: bigint;

  constructor(stream: string, offset: bigint) {
    this.stream = stream;
    this.offset = offset;
  }
}

/** A stream's latest rows, which share one offset. */
interface Latest {
  readonly offset: bigint;
  readonly firstRow: unknown;
  /** The chunk that they came in, and the index there of the first. */
  readonly chunk: number;
  readonly index: number;
  readonly isRedelivered: boolean;
  /** The highest offset that the stream has had. */
  readonly highest: bigint;
}

export interface CheckedChunk {
  /** Each row, or a `Redelivered` in its place. */
  readonly rows: readonly unknown[];
  /** For each row, the index of the last row that must commit in the same job. */
  readonly tiedTo: readonly number[];
}

/**
 * What a sink remembers of its streams from job to job. It tells a redelivery, which is dropped, from a new row
 * that only looks like one, which must not be.
 */
export class Redelivery {
  readonly #offsets: OffsetOptions;
  readonly #streams = new Map<string, Latest>();
  #chunks = 0;

  constructor(offsets: OffsetOptions) {
    this.#offsets = offsets;
  }

  /**
   * Checks one chunk. A job may end after any chunk, so only rows of the same chunk may share an offset. `rowsBefore`
   * is the number of rows that the open job has, by which an error gives a row's position.
   */
  check(given: readonly unknown[], rowsBefore: number): CheckedChunk {
    const rows: unknown[] = [];
    const tiedTo: number[] = [];
    this.#chunks++;

    for (const [index, row] of given.entries()) {
      const stream = streamOf(this.#offsets, row, rowsBefore + index + 1);
      const offset = offsetOf(this.#offsets, row, rowsBefore + index + 1);
      const latest = this.#advance(stream, offset, row, index);
      rows.push(latest.isRedelivered ? new Redelivered(stream, offset) : row);
      tiedTo.push(index);
      tiedTo[latest.index] = index;
    }
    return { rows, tiedTo };
  }

  #advance(stream: string, offset: bigint, row: unknown, index: number): Latest {
    const before = this.#streams.get(stream);
    if (before?.offset === offset) {
      if (before.chunk === this.#chunks) return before;
      if (!isDeepStrictEqual(row, before.firstRow)) throw differentRow(stream, offset);
    }

    const isRedelivered = before !== undefined && offset <= before.highest;
    const highest = isRedelivered ? before.highest : offset;
    const latest = { offset, firstRow: row, chunk: this.#chunks, index, isRedelivered, highest };
    this.#streams.set(stream, latest);
    return latest;
  }
}

function differentRow(stream: string, offset: bigint): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `Offset ${offset} of stream ${quote(stream)} came again with a different row, which would be dropped ` +
      'as a duplicate. Write rows that share an offset as one array.',
  );
}
