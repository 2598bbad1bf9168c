// Offers the row groups of a file that we wrote to a new file, as bytes.

import type { ByteRange } from '../../core/storage.ts';
import type {
  DecodeRequest,
  FileSpec,
  GroupCopy,
  InputFile,
  RowGroupLayout,
  StoredGroup,
} from '../format.ts';
import { Cursor } from './read/cursor.ts';
import { damaged, inFile } from './read/errors.ts';
import { FileBytes, sizeOf } from './read/file-bytes.ts';
import { type Chunk, createdBy, type Footer, type RowGroup, readFooter, TAIL_BYTES } from './read/footer.ts';
import { checkChecksum } from './read/pages.ts';
import { fieldFinder } from './read/projection.ts';
import { ThriftStruct } from './read/thrift-struct.ts';
import { CODECS, CREATED_BY, Physical } from './spec.ts';
import { takesBloomFilter } from './write/bloom-filters.ts';
import { FileSchema, type Leaf } from './write/file-schema.ts';
import { type ChunkEntry, footerEntry, shifted } from './write/footer-entry.ts';
import type { ChunkStatistics } from './write/statistics.ts';

export async function layoutOf(file: InputFile, request: DecodeRequest): Promise<RowGroupLayout | undefined> {
  const bytes = new FileBytes(file, request.signal);
  function named(error: unknown): never {
    throw inFile(file.url, error);
  }

  try {
    const footer = await readFooter(bytes, TAIL_BYTES);
    if (!footer.isOurs) return undefined;
    return survey(footer, request, (group, spec) => readCopy(bytes, footer, group, spec).catch(named));
  } catch (error) {
    named(error);
  }
}

function survey(
  footer: Footer,
  { columns, matchFields }: DecodeRequest,
  read: (group: RowGroup, spec: FileSpec) => Promise<GroupCopy>,
): RowGroupLayout {
  const find = fieldFinder(footer.columns, matchFields);
  const names = new Map(columns.map((field) => [find(field), field.name]));
  const bloomFilters = new Set<string>();
  const groups: StoredGroup[] = [];
  let firstRow = 0;

  for (const group of footer.rowGroups()) {
    const { rowCount, uncompressedSize, reopen } = group;
    const chunks = chunksOf(footer, group);
    for (const leaf of footer.leaves) {
      const name = chunks[leaf.index].bloomFilter && names.get(leaf);
      if (name !== undefined) bloomFilters.add(name);
    }
    groups.push({
      firstRow,
      rowCount,
      size: sizeOf(rangesOf(chunks)),
      uncompressedSize,
      suits: (spec, filtered) => suits(footer, reopen(), spec, filtered),
      read: (spec) => read(reopen(), spec),
    });
    firstRow += rowCount;
  }
  return { bloomFilters, groups };
}

function suits(footer: Footer, group: RowGroup, spec: FileSpec, bloomFilters: ReadonlySet<string>): boolean {
  // What an older encoder wrote may have a fault, which the new file's `created_by` would hide from readers.
  if (createdBy(footer.metadata) !== CREATED_BY || footer.leaves.length === 0) return false;
  const schema = new FileSchema(spec.schema);
  if (!footer.metadata.encodedStructs(2).equals(schema.encodedElements)) return false;

  const needsFilter = spec.schema.flatMap(({ name }, column) =>
    schema.leaves[column].map((leaf) => bloomFilters.has(name) && takesBloomFilter(leaf)),
  );
  return chunksOf(footer, group).every(
    ({ codec, bloomFilter }, leaf) =>
      CODECS[codec] === spec.format.compression && (bloomFilter !== undefined || !needsFilter[leaf]),
  );
}

function chunksOf({ leaves }: Footer, group: RowGroup): Chunk[] {
  return leaves.map((leaf) => group.chunkOf(leaf));
}

/** A row group's parts, in the order in which we write them. */
function rangesOf(chunks: readonly Chunk[]): ByteRange[] {
  return [...chunks, ...chunks.flatMap(({ bloomFilter }) => bloomFilter ?? [])];
}

async function readCopy(
  file: FileBytes,
  footer: Footer,
  group: RowGroup,
  spec: FileSpec,
): Promise<GroupCopy> {
  const { rowCount } = group;
  const leaves = new FileSchema(spec.schema).leaves.flat();
  const chunks = chunksOf(footer, group);
  const ranges = rangesOf(chunks);
  if (ranges.some(({ start }, at) => at > 0 && start !== ranges[at - 1].end))
    throw damaged('the columns of a row group are not adjacent');

  const [{ start }] = ranges;
  const bytes = await file.read({ start, end: start + sizeOf(ranges) });
  const entries = chunks.map((chunk, leaf) => entryOf(chunk, leaves[leaf], start));
  for (const entry of entries) checkPages(bytes.subarray(entry.start, entry.end));
  return { rowCount, bytes, entryAt: (offset) => footerEntry(leaves, entries, rowCount, offset) };
}

function entryOf(chunk: Chunk, leaf: Leaf, groupStart: number): ChunkEntry {
  const { metadata, codec, entryCount } = chunk;
  return {
    start: chunk.start - groupStart,
    dataStart: metadata.size(9) - groupStart,
    end: chunk.end - groupStart,
    codec,
    entryCount,
    uncompressedSize: metadata.size(6),
    statistics: statisticsOf(metadata.struct(12), leaf),
    bloomFilter: shifted(chunk.bloomFilter, -groupStart),
  };
}

function statisticsOf(stored: ThriftStruct, { physical, width }: Leaf): ChunkStatistics {
  const counts = { nulls: stored.size(3), nans: stored.optionalInteger(9) };
  if (!stored.has(5)) return counts;

  const [max, min] = [stored.binary(5), stored.binary(6)];
  if (width > 0 && (min.length !== width || max.length !== width))
    throw damaged('a value has the wrong length');
  function floatOf(bytes: Buffer): number | undefined {
    if (physical === Physical.FLOAT) return bytes.readFloatLE();
    return physical === Physical.DOUBLE ? bytes.readDoubleLE() : undefined;
  }

  const exactness = { isMaxExact: stored.boolean(7) === true, isMinExact: stored.boolean(8) === true };
  return { ...counts, bounds: { min, max, ...exactness, floatMin: floatOf(min), floatMax: floatOf(max) } };
}

/** A damaged page fails the job, as it would if it were decoded. */
function checkPages(chunk: Uint8Array): void {
  for (const input = Cursor.over(chunk); input.remaining > 0; ) {
    const header = new ThriftStruct(input);
    checkChecksum(header, input.bytes(header.size(3)));
  }
}
