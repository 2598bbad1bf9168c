import type { ByteRange } from '../../../core/storage.ts';
import type { ColumnBounds } from '../../../filter/condition.ts';
import { type DataType, typesByName } from '../../../schema/types.ts';
import type { DecodeRequest } from '../../format.ts';
import { ALL_NULL, boundsOf } from './bounds.ts';
import { FETCH_BYTES } from './file-bytes.ts';
import type { Chunk, Footer, RowGroup } from './footer.ts';
import type { Leaf } from './shape.ts';
import { canRead } from './widen.ts';

const MIN_WINDOW = 16 * 1024;

/** Keeps the plans for a file of countless tiny row groups from adding up. */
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

/** Which parts of a file to fetch, and in what steps, to read these leaves of the rows that may match. */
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
      // Where rows are only counted, the first column vouches for the count.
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
