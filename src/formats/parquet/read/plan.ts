import type { ByteRange } from '../../../core/storage.ts';
import type { ColumnBounds } from '../../../filter/condition.ts';
import type { Datum } from '../../../schema/datum.ts';
import { type DataType, typesByName } from '../../../schema/types.ts';
import type { DecodeRequest } from '../../format.ts';
import { decodeOne } from './blocks.ts';
import { DecodeError } from './errors.ts';
import { FETCH_BYTES } from './file-bytes.ts';
import type { Chunk, Footer, RowGroup } from './footer.ts';
import type { Scalar } from './scalar.ts';
import type { Leaf } from './shape.ts';
import { canRead } from './widen.ts';

const MIN_WINDOW = 16 * 1024;

/** Limits the chunks in one fetch, so that a file of many tiny row groups is planned in bounded memory. */
const MAX_CHUNKS = 10_000;

export interface GroupPlan {
  readonly rowsBefore: number;
  readonly rowCount: number;
  readonly chunks: ReadonlyMap<Leaf, Chunk>;
  /** A chunk up to this size is fetched ahead. A longer one is read this much at a time. */
  readonly window: number;
}

/** Row groups to read, after fetching these ranges together. */
export interface Fetch {
  readonly ranges: ByteRange[];
  readonly groups: GroupPlan[];
}

/** Plans the fetches that read these leaves from the row groups that may match the filter. */
export function* planFetches(
  footer: Footer,
  leaves: readonly Leaf[],
  request: DecodeRequest,
): Generator<Fetch> {
  let fetch: Fetch = { ranges: [], groups: [] };
  let size = 0;

  for (const group of planGroups(footer, leaves, request)) {
    const ranges = [...group.chunks.values()].filter(({ start, end }) => end - start <= group.window);
    const groupSize = sizeOf(group.chunks.values());
    const isFull = size + groupSize > FETCH_BYTES || fetch.groups.length * (leaves.length + 1) > MAX_CHUNKS;
    if (isFull && fetch.groups.length > 0) {
      yield fetch;
      fetch = { ranges: [], groups: [] };
      size = 0;
    }
    for (const range of ranges) fetch.ranges.push(range);
    fetch.groups.push(group);
    size += groupSize;
  }
  yield fetch;
}

function* planGroups(footer: Footer, leaves: readonly Leaf[], request: DecodeRequest): Generator<GroupPlan> {
  const { mayMatch = () => true } = request;
  const types = typesByName(request.schema);
  let rowsBefore = 0;

  for (const group of footer.rowGroups()) {
    const { rowCount } = group;
    if (rowCount > 0 && mayMatch((name) => columnBounds(footer, group, name, types.get(name)))) {
      // When rows are only counted, `chunkOf` checks the row count against the first column's metadata.
      if (leaves.length === 0 && footer.leaves.length > 0) group.chunkOf(footer.leaves[0]);

      const chunks = new Map(leaves.map((leaf) => [leaf, group.chunkOf(leaf)]));
      const share = Math.max(MIN_WINDOW, Math.floor(FETCH_BYTES / chunks.size));
      yield {
        rowsBefore,
        rowCount,
        chunks,
        window: sizeOf(chunks.values()) <= FETCH_BYTES ? FETCH_BYTES : share,
      };
    }
    rowsBefore += rowCount;
  }
}

function sizeOf(ranges: Iterable<ByteRange>): number {
  let size = 0;
  for (const { start, end } of ranges) size += end - start;
  return size;
}

function columnBounds(
  footer: Footer,
  group: RowGroup,
  name: string,
  type?: DataType,
): ColumnBounds | undefined {
  if (!type) return undefined;
  const shape = footer.columns.get(name);
  if (!shape) return ALL_NULL;
  if (shape.kind !== 'leaf' || !canRead(shape.scalar.type, type)) return undefined;
  return boundsOf(group.chunkOf(shape), shape.scalar, type, footer.hasTypeOrder);
}

export const ALL_NULL: ColumnBounds = { mayHaveNulls: true, mayHaveValues: false };

/**
 * What a flat column's statistics say, as values of `type`. The deprecated `min` and `max` are not used, since
 * their writers compared bytes and unsigned numbers as signed.
 */
export function boundsOf(chunk: Chunk, scalar: Scalar, type: DataType, hasTypeOrder: boolean): ColumnBounds {
  const { statistics, entryCount } = chunk;
  const nullCount = statistics?.optionalInteger(3);
  const counts = { mayHaveNulls: nullCount !== 0, mayHaveValues: nullCount !== entryCount };
  if (!hasTypeOrder || scalar.isUnordered || !statistics?.has(5) || !statistics.has(6)) return counts;

  const max = datumOf(statistics.binary(5), scalar, type);
  const min = datumOf(statistics.binary(6), scalar, type);
  return min === undefined || max === undefined ? counts : { ...counts, min, max };
}

/** Returns `undefined` for a bound that we cannot use, such as NaN or text truncated within a character. */
function datumOf(bytes: Uint8Array, scalar: Scalar, type: DataType): Datum | undefined {
  try {
    const datum = decodeOne(bytes, scalar, type).get(0);
    return Number.isNaN(datum) ? undefined : datum;
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}
