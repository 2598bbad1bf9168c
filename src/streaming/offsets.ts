import type { Position } from '../batch/batch.ts';
import { fileOf, INPUT_NAME } from '../batch/origins.ts';
import type { BatchSource, Scan, ScanRequest } from '../batch/source.ts';
import type { Validator } from '../batch/validate.ts';
import { LakesinkError, quote } from '../core/error.ts';
import { placingLetters, type StreamRequest, type WriteRequest } from '../operations/request.ts';
import type { StreamSource } from '../operations/write.ts';
import { membersOf } from '../schema/json-values.ts';
import {
  MAX_STREAMS,
  type Marker,
  type Markers,
  type Offsets,
  rewindError,
  tooManyStreams,
} from '../table/markers.ts';
import type { TableRef } from '../table/open.ts';
import type { Place } from '../writer/letter-ids.ts';
import { type Gap, gapAround, gapsPerStream, recallGaps, rememberGaps } from './gaps.ts';
import type { OffsetLog } from './offset-log.ts';
import { Redelivered } from './redelivery.ts';
import { offsetOf, streamOf } from './row-offset.ts';
import { stampOf } from './stamp.ts';

/**
 * Is asked once for each row, in order, and drops those that it refuses. `position` is the number by which the row may
 * later be rejected. A DataFrame gives none, since its steps may drop rows or number them anew.
 */
type KeepRow = (row: unknown, position?: number) => boolean;

/** Opens a job's rows. `validate` gets those that are kept. */
export type OpenRows = (keep?: KeepRow, validate?: Validator) => BatchSource;

/** One of the streams that a job has met. */
interface Stream {
  readonly name: string;
  /** Where it stood before the job. */
  readonly committed: bigint | undefined;
  /** The offset of its last row in the job. */
  last: bigint | undefined;
  /** How many rows before that one had the same offset. */
  index: number;
  readonly gaps: Gap[];
}

const SORT_ADVICE = 'Sort the rows, or give each partition of the source a stream of its own.';

/** A job's source, without the rows that their streams have committed before. */
export class OffsetFilter implements StreamSource {
  duplicates = 0;
  readonly #ref: TableRef;
  readonly #source: BatchSource;
  readonly #request: StreamRequest | undefined;
  readonly #committed = new Map<string, bigint>();
  readonly #streams = new Map<string, Stream>();
  readonly #log: OffsetLog | undefined;
  #rows = 0;
  /** The stream and offset of the job's first row, whether or not that is new. */
  #first: { name: string; offset: bigint } | undefined;

  /** Each row that it keeps is added to `log`, which the caller clears. */
  constructor(ref: TableRef, open: OpenRows, { stream, validate }: WriteRequest, log?: OffsetLog) {
    this.#ref = ref;
    this.#log = log;
    this.#request = stream;
    this.#source = open(stream && ((row, position) => this.#isNew(stream, row, position)), validate);
  }

  async start(stored: Markers, pending: Offsets = new Map()): Promise<void> {
    if (!this.#request) return;
    const { stream, reached = [] } = this.#request;
    // Rows are filtered without waiting, so each stream that a function might name is looked up now.
    const names = typeof stream === 'string' ? [stream] : [...(await stored.all('stream')).keys()];
    const offsets = await stored.get('stream', names);

    const committed = this.#committed;
    committed.clear();
    for (const [name, offset] of [...names.map((name, at) => [name, offsets[at]] as const), ...pending]) {
      if (offset !== undefined) committed.set(name, later(committed.get(name), offset));
    }

    for (const [name, offset] of reached) {
      const rewound = rewindError(this.#ref.url, name, offset, committed.get(name));
      if (rewound) throw rewound;
    }
  }

  get offsets(): Offsets {
    const offsets = new Map<string, bigint>();
    for (const { name, committed, last } of this.#streams.values()) {
      const offset = later(last, committed);
      if (offset !== undefined) offsets.set(name, offset);
    }
    return offsets;
  }

  get markers(): Marker[] {
    return [...this.#streams.values()].flatMap(({ name, committed, last }): Marker[] => {
      if (last === undefined || (committed !== undefined && last <= committed)) return [];
      const offset: Marker = { kind: 'stream', name, expected: committed, next: last };
      const stamp = stampOf(last, this.#request?.timeAt?.(last, name));
      return stamp === undefined ? [offset] : [offset, { kind: 'stamp', name, next: stamp }];
    });
  }

  async scan(request: ScanRequest): Promise<Scan> {
    this.duplicates = 0;
    this.#rows = 0;
    this.#first = undefined;
    this.#streams.clear();
    // A job with no rows still reports where its one stream stands.
    if (typeof this.#request?.stream === 'string') this.#meet(this.#request.stream);

    await this.#log?.clear();
    const scan = await this.#source.scan(request);
    return this.#log ? { ...scan, batches: this.#log.spillingBetween(scan.batches) } : scan;
  }

  close(): Promise<void> {
    return this.#source.close();
  }

  /** The same request, whose dead letters are known by their rows' streams and offsets. */
  placingLetters(request: WriteRequest): WriteRequest {
    const { stream } = request;
    return stream
      ? placingLetters(request, (position, record) => this.#placeOf(stream, position, record))
      : request;
  }

  /** README.md in this folder gives the reason for each case. */
  #placeOf(request: StreamRequest, position: Position, record: string): Place {
    const name = typeof request.stream === 'string' ? request.stream : '';
    const file = fileOf(position);
    if (file !== undefined && file !== INPUT_NAME)
      return { source: ['stream', name, file], offset: position.number };

    const logged = this.#log?.find(position.number);
    if (logged) return { source: ['stream', logged.stream], offset: logged.offset, row: logged.index };

    // `of` may be a counter, so it must not be asked again. If it takes the row, the record holds the offset.
    if (request.of.length > 0 && membersOf(record).length > 0) return { source: ['record', name], offset: 0 };

    const start = this.#first ?? { name, offset: this.#committed.get(name) ?? 0n };
    return { source: ['stream', start.name], offset: start.offset, row: ['position', position.number] };
  }

  /** Lets this process's later jobs refuse the offsets that this one skipped. */
  rememberGaps(): void {
    if (this.#request?.dropsLateRows) return;
    for (const { name, gaps } of this.#streams.values()) rememberGaps(this.#ref.identify(), name, gaps);
  }

  #isNew(request: StreamRequest, row: unknown, position: number | undefined): boolean {
    const number = ++this.#rows;
    const name = row instanceof Redelivered ? row.stream : streamOf(request, row, number);
    const stream = this.#streams.get(name) ?? this.#meet(name);
    if (row instanceof Redelivered) return this.#drop(request, stream, row.offset);

    const offset = offsetOf(request, row, number);
    this.#first ??= { name, offset };
    const { committed, last } = stream;
    if (last !== undefined && offset < last)
      throw this.#outOfOrder(`the offset falls from ${last} to ${offset} in stream ${quote(name)}.`);
    stream.last = offset;
    stream.index = offset === last ? stream.index + 1 : 0;
    if (committed !== undefined && offset <= committed) return this.#drop(request, stream, offset);

    if (position !== undefined) this.#log?.add(position, name, offset, stream.index);
    const from = later(committed, last);
    if (from === undefined || offset - from > 1n) {
      stream.gaps.push({ from, to: offset });
      while (stream.gaps.length > gapsPerStream(this.#streams.size)) stream.gaps.shift();
    }
    return true;
  }

  #meet(name: string): Stream {
    if (this.#streams.size === MAX_STREAMS) throw tooManyStreams(this.#ref.url, name);

    // A gap past the committed offset is out of date: the table was restored or made anew, or a sink failed.
    const committed = this.#committed.get(name);
    const gaps = recallGaps(this.#ref.identify(), name).filter(
      ({ to }) => committed !== undefined && to <= committed,
    );
    const stream: Stream = { name, committed, last: undefined, index: 0, gaps };
    this.#streams.set(name, stream);
    return stream;
  }

  #drop({ dropsLateRows }: StreamRequest, { name, gaps }: Stream, offset: bigint): false {
    const gap = dropsLateRows ? undefined : gapAround(gaps, offset);
    if (gap) {
      throw new LakesinkError(
        'INVALID_DATA',
        `Offset ${offset} of stream ${quote(name)} came for the first time after ${gap.to}, and would be dropped ` +
          `as a duplicate. ${SORT_ADVICE}`,
        { position: this.#rows },
      );
    }
    this.duplicates++;
    return false;
  }

  #outOfOrder(what: string): LakesinkError {
    const position = this.#rows;
    return new LakesinkError('INVALID_DATA', `In row ${position}: ${what} ${SORT_ADVICE}`, { position });
  }
}

function later<Second extends bigint | undefined>(a: bigint | undefined, b: Second): bigint | Second {
  return a === undefined || (b !== undefined && b > a) ? b : a;
}
