import type { Column } from '../../../batch/column.ts';
import type { ByteRange } from '../../../core/storage.ts';
import { isTimestamp } from '../../../schema/types.ts';
import { MAX_FILTER_BYTES, type StoredFilter } from '../bloom-filter.ts';
import { checksumOf, FILTER_CHECKSUM, FOOTER_CHECKSUM, hasLength } from '../checksums.ts';
import { MAGIC, MAX_FOOTER_BYTES, Physical, WRITER } from '../spec.ts';
import { Cursor } from './cursor.ts';
import { DecodeError, damaged, tooLarge, unreadableValue, unsupported } from './errors.ts';
import { type FileBytes, sizeOf } from './file-bytes.ts';
import type { Scalar } from './scalar.ts';
import { type FileSchema, type Leaf, parseSchema } from './shape.ts';
import { ThriftStruct } from './thrift-struct.ts';

/** Most footers fit in this, and so take one request. */
export const TAIL_BYTES = 64 * 1024;

/** The footer's length and the closing magic. */
const TRAILER_BYTES = 8;

/** Enough for the header of a Bloom filter. */
const FILTER_HEADER_BYTES = 32;

/** A column chunk, which is one leaf's part of a row group. */
export interface Chunk extends ByteRange {
  /** The whole ColumnMetaData. */
  readonly metadata: ThriftStruct;
  readonly codec: number;
  /** The number of entries, nulls included. */
  readonly entryCount: number;
  readonly statistics?: ThriftStruct;
  /** Its Bloom filter. If the writer did not state the length, the range may hold only the filter's header. */
  readonly bloomFilter?: StoredFilter;
}

export interface Footer extends FileSchema {
  /** Whether the footer has `column_orders`, without which minimums and maximums cannot be trusted. */
  readonly hasTypeOrder: boolean;
  /** Whether we wrote the file, and no other tool has changed its schema or row groups since. */
  readonly isOurs: boolean;
  /** The whole FileMetaData. */
  readonly metadata: ThriftStruct;
  rowGroups(): Iterable<RowGroup>;
}

export async function readFooter(file: FileBytes, tailBytes: number): Promise<Footer> {
  const tail =
    file.size < MAGIC.length + TRAILER_BYTES ? Buffer.alloc(0) : await file.prefetchTail(tailBytes);
  checkMagic(tail.subarray(-MAGIC.length), file.size);

  const length = tail.readUInt32LE(tail.length - TRAILER_BYTES);
  const end = file.size - TRAILER_BYTES;
  const start = end - length;
  if (start < MAGIC.length) throw damaged('its footer claims to be longer than the file');
  if (length > MAX_FOOTER_BYTES) {
    throw tooLarge(`its footer takes ${length} bytes`, MAX_FOOTER_BYTES, 'Write it with fewer row groups');
  }

  const metadata = new ThriftStruct(Cursor.over(await file.read({ start, end })));
  const isOurs = checkAuthorship(metadata);
  if (metadata.has(8)) throw unsupported('it has encrypted columns', 'Decrypt it first');
  const schema = parseSchema(metadata.structs(2), calendarGuard(metadata.has(5) ? metadata.structs(5) : []));
  return {
    ...schema,
    metadata,
    isOurs,
    hasTypeOrder: metadata.has(7),
    *rowGroups() {
      for (const group of metadata.structs(4)) yield new RowGroup(group, schema.leaves.length, start);
    },
  };
}

export function createdBy(metadata: ThriftStruct): string {
  return metadata.has(6) ? metadata.binary(6).toString() : '';
}

/**
 * Returns whether the footer is ours, and throws if ours is damaged. Another tool may keep our checksum in a footer that
 * it writes. It then names itself in `created_by` or, as fastparquet does when it appends, changes the footer's length.
 */
function checkAuthorship(metadata: ThriftStruct): boolean {
  if (!createdBy(metadata).startsWith(`${WRITER} `)) return false;
  const stored = metadata.valueFor(5, FOOTER_CHECKSUM);
  if (stored === undefined) return true;

  const covered = metadata.bytesBefore(5);
  if (!hasLength(stored, covered.length)) return false;
  if (stored !== checksumOf(covered)) throw damaged('its footer fails its checksum');
  return true;
}

/** How many bytes at the end of the file its footer takes, by its last bytes. `readFooter` checks the answer. */
export function footerBytes(tail: Buffer): number {
  return tail.length < TRAILER_BYTES ? 0 : tail.readUInt32LE(tail.length - TRAILER_BYTES) + TRAILER_BYTES;
}

function checkMagic(magic: Buffer, size: number): void {
  if (magic.equals(MAGIC)) return;
  if (magic.toString() === 'PARE') throw unsupported('it is encrypted', 'Decrypt it first');
  if (size === 0)
    throw new DecodeError(
      'INVALID_DATA',
      'the file is empty, so it is not Parquet. Remove it, or write it again.',
    );
  throw new DecodeError(
    'INVALID_DATA',
    'the file does not end as Parquet does. It is cut short, still being written, or of another format; ' +
      'write it again, or set format.',
    'format',
  );
}

export class RowGroup {
  readonly rowCount: number;
  readonly uncompressedSize: number;
  /** Parses the row group again. The function holds much less memory than this object. */
  readonly reopen: () => RowGroup;
  readonly #columns: ThriftStruct[] = [];
  readonly #dataEnd: number;

  constructor(group: ThriftStruct, leafCount: number, dataEnd: number) {
    this.rowCount = group.size(3);
    this.uncompressedSize = group.optionalInteger(2) ?? 0;
    this.#dataEnd = dataEnd;
    this.reopen = () => new RowGroup(group, leafCount, dataEnd);
    for (const column of group.structs(1)) {
      if (this.#columns.push(column) > leafCount) break;
    }
    if (this.#columns.length !== leafCount)
      throw damaged('a row group does not have the columns of the schema');
  }

  /** Whether the leaf's chunk repeats the schema's path for it. Parquet lets a writer leave that out. */
  agreesOnPath({ index, path }: Leaf): boolean {
    const metadata = this.#columns[index].struct(3);
    return !metadata.has(3) || metadata.names(3).join('.') === path;
  }

  /** Columns that shared their bytes could take thousands of times the file's size in memory. */
  chunksOf(leaves: readonly Leaf[]): Map<Leaf, Chunk> {
    const chunks = new Map(leaves.map((leaf) => [leaf, this.chunkOf(leaf)]));
    if (sizeOf(chunks.values()) > this.#dataEnd) throw damaged('its columns overlap');
    return chunks;
  }

  chunkOf(leaf: Leaf): Chunk {
    const column = this.#columns[leaf.index];
    if (column.has(1) && column.binary(1).length > 0) {
      throw unsupported('its rows are kept in other files', 'Read those instead');
    }
    const metadata = column.struct(3);
    if (metadata.integer(1) !== leaf.scalar.physical)
      throw damaged('a column is not of the type in the schema');

    const entryCount = metadata.size(5);
    if (leaf.maxRepetition === 0 ? entryCount !== this.rowCount : entryCount < this.rowCount) {
      throw damaged(`a row group of ${this.rowCount} rows has a column of ${entryCount} values`);
    }

    // Some writers set the dictionary's offset to 0 when there is no dictionary.
    const dataStart = metadata.size(9);
    const start = Math.min(dataStart, metadata.optionalInteger(11) || dataStart);
    const end = start + metadata.size(7);
    if (start < MAGIC.length || end > this.#dataEnd) throw damaged('a column lies outside the file');
    const codec = metadata.integer(4);
    const statistics = metadata.optionalStruct(12);
    return {
      start,
      end,
      metadata,
      entryCount,
      codec,
      statistics,
      bloomFilter: this.#bloomFilterOf(metadata),
    };
  }

  #bloomFilterOf(metadata: ThriftStruct): StoredFilter | undefined {
    const start = metadata.optionalInteger(14) ?? 0;
    const length = Math.min(
      metadata.optionalInteger(15) ?? FILTER_HEADER_BYTES,
      FILTER_HEADER_BYTES + MAX_FILTER_BYTES,
    );
    const end = Math.min(start + length, this.#dataEnd);
    if (start < MAGIC.length || start >= end) return undefined;
    return { start, end, checksum: metadata.valueFor(8, FILTER_CHECKSUM) };
  }
}

// Spark 2, and later versions in LEGACY mode, count early days in the Julian calendar and early times by Java's
// zone offsets. Read as they are, these could be wrong by days, so they are refused, as Spark 3 does.

/** 1582-10-15, in days. */
const FIRST_GREGORIAN_DAY = -141_427;

/** 1900-01-01, in microseconds. */
const FIRST_UNAMBIGUOUS_TIME = -2_208_988_800_000_000;

/** Returns a wrapper that makes scalars refuse early values, if the footer's metadata shows a legacy calendar. */
function calendarGuard(pairs: Iterable<ThriftStruct>): (scalar: Scalar) => Scalar {
  let oldDates = false;
  let oldInt96 = false;
  for (const pair of pairs) {
    const key = pair.binary(1).toString();
    const version =
      key === 'org.apache.spark.version' ? Number.parseFloat(pair.binary(2).toString()) : Number.NaN;
    oldDates ||= version < 3 || key === 'org.apache.spark.legacyDateTime';
    oldInt96 ||= version < 3.1 || key === 'org.apache.spark.legacyINT96';
  }

  return (scalar) => {
    const isTime = scalar.type.kind === 'date' || isTimestamp(scalar.type);
    const isOld = scalar.physical === Physical.INT96 ? oldInt96 : oldDates;
    return isTime && isOld ? refusingEarlyValues(scalar) : scalar;
  };
}

function isEarly(column: Column, row: number): boolean {
  if (column.type.kind === 'date') return column.numbers[row] < FIRST_GREGORIAN_DAY;
  return column.type.kind === 'string'
    ? column.text(row) < '1900'
    : column.integer(row) < FIRST_UNAMBIGUOUS_TIME;
}

function refusingEarlyValues(scalar: Scalar): Scalar {
  const isDate = scalar.type.kind === 'date';
  return {
    ...scalar,
    decode(input, column, count) {
      scalar.decode(input, column, count);
      for (let row = 0; row < count; row++) {
        if (column.nulls[row] === 1 || !isEarly(column, row)) continue;
        throw unreadableValue(
          `it holds ${isDate ? 'a date before 1582' : 'a time before 1900'} in Spark's legacy calendar`,
          'have Spark write it again with the rebase modes set to CORRECTED',
        );
      }
    },
  };
}
