// Chooses the row groups to read, by their statistics and then their Bloom filters, and the ranges to fetch for them.

import { mapInParallel } from '../../../core/async.ts';
import type { ByteRange } from '../../../core/storage.ts';
import type { ColumnBounds } from '../../../filter/condition.ts';
import { type DataType, isNested } from '../../../schema/types.ts';
import { decodesAs } from '../../../schema/widening.ts';
import type { DecodeRequest, InputFile } from '../../format.ts';
import { MAX_FILTER_BYTES, type StoredFilter } from '../bloom-filter.ts';
import { boundsOf, readBloomFilter } from './bounds.ts';
import { inColumn } from './errors.ts';
import { CONCURRENCY, FETCH_BYTES, type FileBytes, sizeOf } from './file-bytes.ts';
import { type Chunk, type Footer, type RowGroup, TAIL_BYTES } from './footer.ts';
import { fieldFinder, type Projection, project } from './projection.ts';
import type { Leaf } from './shape.ts';
import type { Encode } from './stored-value.ts';

/** Up to this size, fetching the whole file is faster than fetching its footer and then its columns. */
const SMALL_FILE_BYTES = 512 * 1024;

/** How much of the file's end the first request asks for. */
export function tailBytesFor({ size }: InputFile, { columns }: DecodeRequest): number {
  return size <= SMALL_FILE_BYTES && columns.length > 0 ? size : TAIL_BYTES;
}

const MIN_WINDOW = 16 * 1024;

/** Limits the chunks in one run, so that a file of many tiny row groups is planned in bounded memory. */
const MAX_CHUNKS = 10_000;

/** Asking a Bloom filter about one value takes about as long as decoding this many bytes. */
const BYTES_PER_PROBE = 64;

/** Late columns smaller than this are fetched with the others, since that costs less than a second request on a match. */
const MIN_DEFERRED_BYTES = 1024 * 1024;

const ALL_NULL: ColumnBounds = { mayHaveNulls: true, mayHaveValues: false };

export interface GroupPlan {
  readonly rowsBefore: number;
  readonly rowCount: number;
  readonly chunks: ReadonlyMap<Leaf, Chunk>;
  /** A chunk up to this size is fetched ahead. A longer one is read this much at a time. */
  readonly window: number;
}

/** A row group that its statistics do not rule out. */
interface Candidate extends GroupPlan {
  readonly probes: readonly Probe[];
}

/** A Bloom filter that is worth asking, with what the statistics say of its column. */
interface Probe extends StoredFilter {
  readonly column: string;
  readonly bounds: ColumnBounds;
  readonly encode: Encode;
}

/** Candidates whose Bloom filters are fetched together. */
interface Run {
  readonly candidates: Candidate[];
  readonly filters: ByteRange[];
}

/** Row groups to read, after fetching `ranges` together. */
interface Fetch {
  readonly groups: GroupPlan[];
  readonly ranges: ByteRange[];
  /** What is fetched only once a row has matched. */
  readonly deferred: { readonly group: GroupPlan; readonly range: ByteRange }[];
}

/** How one request reads one file. */
export class ReadPlan {
  /** Where each wanted column is in the file, if it is there. */
  readonly projections: readonly (Projection | undefined)[];
  readonly leaves: readonly Leaf[];
  /** The indexes of the wanted columns that are decoded only where the filter's own columns have a match. */
  readonly lateColumns: ReadonlySet<number>;
  readonly #lateLeaves: ReadonlySet<Leaf>;
  readonly #footer: Footer;
  readonly #request: DecodeRequest;
  /** For each of the filter's columns, its leaf if its statistics can be used, or `null` if the file lacks it. */
  readonly #tested = new Map<string, { leaf: Leaf; type: DataType } | null>();

  constructor(footer: Footer, request: DecodeRequest) {
    const { schema, columns, matchFields, filter } = request;
    const find = fieldFinder(footer.columns, matchFields);
    this.#footer = footer;
    this.#request = request;
    this.projections = columns.map((field) => {
      try {
        return project(find(field), field.type, matchFields);
      } catch (error) {
        throw inColumn(field.name, error);
      }
    });
    this.leaves = leavesIn(this.projections);

    const tested = new Set(filter?.rowColumns);
    const others = [...columns.keys()].filter((index) => !tested.has(columns[index].name));
    const canTest = tested.size > 0 && columns.length - others.length === tested.size;
    this.lateColumns = new Set(canTest ? others : []);
    this.#lateLeaves = new Set(leavesIn(this.projections.filter((_, index) => this.lateColumns.has(index))));

    for (const field of schema.filter(({ name }) => tested.has(name))) {
      const { name, type } = field;
      const leaf = find(field);
      if (!leaf) this.#tested.set(name, null);
      else if (leaf.kind === 'leaf' && !isNested(type) && decodesAs(leaf.scalar.type, type))
        this.#tested.set(name, { leaf, type });
    }
  }

  /** Divides the row groups that statistics do not rule out into runs. It yields at least one, which may be empty. */
  *runs(): Generator<Run> {
    let run: Run = { candidates: [], filters: [] };
    let size = 0;
    for (const candidate of this.#candidates()) {
      const filterSize = sizeOf(candidate.probes);
      const chunkCount = run.candidates.length * (this.leaves.length + 1);
      if (run.candidates.length > 0 && (size + filterSize > MAX_FILTER_BYTES || chunkCount > MAX_CHUNKS)) {
        yield run;
        run = { candidates: [], filters: [] };
        size = 0;
      }
      run.candidates.push(candidate);
      for (const probe of candidate.probes) run.filters.push(probe);
      size += filterSize;
    }
    yield run;
  }

  /** Asks the run's Bloom filters, and plans the fetches for the row groups that remain. */
  async fetchesFor({ candidates, filters }: Run, file: FileBytes): Promise<Fetch[]> {
    if (filters.length === 0) return this.#joinFetches(candidates);
    await file.prefetch(filters);
    const verdicts = await mapInParallel(candidates, CONCURRENCY, ({ probes }) =>
      this.#mayMatch(probes, file),
    );
    return this.#joinFetches(candidates.filter((_, index) => verdicts[index]));
  }

  async #mayMatch(probes: readonly Probe[], file: FileBytes): Promise<boolean> {
    for (const probe of probes) {
      const bounds = {
        ...probe.bounds,
        mayHave: await readBloomFilter(file, probe, probe.encode, probe.bounds),
      };
      if (!this.#request.filter?.mayMatch((name) => (name === probe.column ? bounds : undefined)))
        return false;
    }
    return true;
  }

  *#candidates(): Generator<Candidate> {
    const { filter, rowGroups, hasWantedRow = () => true } = this.#request;
    const wanted = rowGroups && new Set(rowGroups);
    let rowsBefore = 0;
    let index = 0;

    for (const group of this.#footer.rowGroups()) {
      if (wanted?.size === 0) return;
      const isWanted =
        (!wanted || wanted.delete(index++)) && group.rowCount > 0 && hasWantedRow(rowsBefore, group.rowCount);
      if (isWanted && (!filter || filter.mayMatch((name) => this.#boundsOf(group, name))))
        yield this.#candidateOf(group, rowsBefore);
      rowsBefore += group.rowCount;
    }
  }

  #boundsOf(group: RowGroup, column: string): ColumnBounds | undefined {
    const tested = this.#tested.get(column);
    if (tested === null) return ALL_NULL;
    return (
      tested &&
      boundsOf(group.chunkOf(tested.leaf), tested.leaf.scalar, tested.type, this.#footer.hasTypeOrder)
    );
  }

  #candidateOf(group: RowGroup, rowsBefore: number): Candidate {
    const { leaves } = this;
    // When rows are only counted, `chunkOf` checks the row count against the first column's metadata.
    if (leaves.length === 0 && this.#footer.leaves.length > 0) group.chunkOf(this.#footer.leaves[0]);

    const chunks = group.chunksOf(leaves);
    const size = sizeOf(chunks.values());
    // Each column holds two windows: the one that it reads, and the next.
    const share = Math.max(MIN_WINDOW, Math.floor(FETCH_BYTES / chunks.size / 2));
    const window = size <= FETCH_BYTES ? FETCH_BYTES : share;
    return { rowsBefore, rowCount: group.rowCount, chunks, window, probes: this.#probesOf(group, size) };
  }

  /** The Bloom filters that cost less to ask than decoding the `size` bytes that they might save. */
  #probesOf(group: RowGroup, size: number): Probe[] {
    return [...(this.#request.filter?.listLengths ?? [])].flatMap(([column, listLength]) => {
      const leaf = this.#tested.get(column)?.leaf;
      const encode = leaf?.scalar.encode;
      const range = encode && listLength * BYTES_PER_PROBE <= size && group.chunkOf(leaf).bloomFilter;
      if (!range) return [];
      return { ...range, column, encode, bounds: this.#boundsOf(group, column) as ColumnBounds };
    });
  }

  #joinFetches(groups: readonly GroupPlan[]): Fetch[] {
    const fetches: Fetch[] = [];
    let size = 0;
    for (const group of groups) {
      const groupSize = sizeOf(group.chunks.values());
      if (fetches.length === 0 || size + groupSize > FETCH_BYTES) {
        fetches.push({ groups: [], ranges: [], deferred: [] });
        size = 0;
      }
      size += groupSize;
      this.#addGroup(fetches[fetches.length - 1], group);
    }
    return fetches;
  }

  #addGroup({ groups, ranges, deferred }: Fetch, group: GroupPlan): void {
    const short = [...group.chunks].filter(([, { start, end }]) => end - start <= group.window);
    const late = short.filter(([leaf]) => this.#lateLeaves.has(leaf));
    const defers = sizeOf(late.map(([, range]) => range)) >= MIN_DEFERRED_BYTES;
    groups.push(group);
    for (const [leaf, range] of short) {
      if (defers && this.#lateLeaves.has(leaf)) deferred.push({ group, range });
      else ranges.push(range);
    }
  }
}

function leavesIn(projections: readonly (Projection | undefined)[]): Leaf[] {
  return projections.flatMap((projection) => projection?.leaves.map(({ leaf }) => leaf) ?? []);
}
