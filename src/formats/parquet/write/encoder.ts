import { LakesinkError } from '../../../core/error.ts';
import { withKernels } from '../../../kernels/kernels.ts';
import { isNested, isTimestamp } from '../../../schema/types.ts';
import type { EncodedGroup, Encoder, FileEncoder, FileSpec, FooterEntry } from '../../format.ts';
import { checksumOf, FOOTER_CHECKSUM } from '../checksums.ts';
import { CODECS, CREATED_BY, MAGIC, MAX_FOOTER_BYTES, Physical, Thrift } from '../spec.ts';
import { takesBloomFilter } from './bloom-filters.ts';
import { ChunkWriter, loadCompressor } from './chunk-writer.ts';
import { FileSchema, type Leaf } from './file-schema.ts';
import { footerEntry } from './footer-entry.ts';
import type { LeafValues } from './leaf-values.ts';
import { RowPacker, RowUnpacker } from './packed-rows.ts';
import { nullInRequired, shred } from './shred.ts';
import { fileStatistics } from './statistics.ts';
import { toInt96, widthOf } from './stored-type.ts';
import { ThriftWriter } from './thrift-writer.ts';

/** Chooses the thread that encodes a row group. `encodeHere` encodes it on the calling thread. */
export type ScheduleRowGroup = (
  group: PackedGroup,
  encodeHere: () => Promise<EncodedGroup>,
) => Promise<EncodedGroup>;

export function parquetEncoder(
  spec: FileSpec,
  schedule: ScheduleRowGroup = (_, encodeHere) => encodeHere(),
): Encoder {
  const packer = new RowPacker();
  const groupEncoder = new RowGroupEncoder(spec);
  return {
    encodeRows: (batch, out, ends) => packer.pack(batch, out, ends),
    startFile: () => startFile(groupEncoder, schedule),
  };
}

/**
 * A file ends before its footer passes this size. Readers parse a footer whole, and the rest of `MAX_FOOTER_BYTES` is
 * left for the schema and for a last row group whose statistics are longer than those before it.
 */
const FULL_FOOTER_BYTES = MAX_FOOTER_BYTES / 4;

function startFile(groupEncoder: RowGroupEncoder, schedule: ScheduleRowGroup): FileEncoder {
  const groups: FooterEntry[] = [];
  let size = MAGIC.length;
  /** The bytes that the row groups take in the footer: all of them, and the largest. */
  let footerSize = 0;
  let largestEntry = 0;

  const afterMagic = (bytes: Uint8Array): Uint8Array[] =>
    groups.length === 0 ? [Buffer.from(MAGIC), bytes] : [bytes];

  function add({ bytes, ...group }: EncodedGroup): Uint8Array[] {
    const next = afterMagic(bytes);
    groups.push(group);
    size += bytes.length;
    footerSize += group.metadata.length;
    largestEntry = Math.max(largestEntry, group.metadata.length);
    return next;
  }

  return {
    async write(rows, rowCount, bloomFilters = []) {
      if (rowCount === 0) return [];
      const group = { rows, rowCount, bloomFilters, offset: size };
      return add(await schedule(group, () => groupEncoder.encodeRowGroup(group)));
    },

    copy: ({ bytes, entryAt }) => add({ bytes, ...entryAt(size) }),

    get isFull() {
      return footerSize + largestEntry > FULL_FOOTER_BYTES;
    },

    end: async () => afterMagic(groupEncoder.encodeFooter(groups)),

    statistics: () => fileStatistics(groupEncoder.leaves, groups),
  };
}

const CREATED_BY_BYTES = Buffer.from(CREATED_BY);

/** The packed rows of a row group that will start at `offset` in its file. */
export interface PackedGroup {
  readonly rows: Uint8Array;
  readonly rowCount: number;
  readonly bloomFilters: readonly string[];
  readonly offset: number;
}

/** Encodes row groups and footers. A job's files can share one, since no buffer stays in use across an `await`. */
export class RowGroupEncoder {
  readonly #spec: FileSpec;
  readonly #fileSchema: FileSchema;
  readonly leaves: readonly Leaf[];
  #chunks?: Promise<ChunkWriter>;

  constructor(spec: FileSpec) {
    this.#spec = spec;
    this.#fileSchema = new FileSchema(spec.schema);
    this.leaves = this.#fileSchema.leaves.flat();
  }

  async encodeRowGroup({ rows, rowCount, bloomFilters, offset }: PackedGroup): Promise<EncodedGroup> {
    const { compression } = this.#spec.format;
    this.#chunks ??= loadCompressor(compression).then(
      (compress) => new ChunkWriter(CODECS.indexOf(compression), compress),
    );
    const writer = await this.#chunks;

    writer.startGroup();
    withKernels((kernels) => {
      const unpacker = new RowUnpacker(kernels, rows, rowCount);
      this.#spec.schema.forEach(({ name, type }, column) => {
        kernels.scope(() =>
          this.#writeColumn(writer, column, unpacker.nextColumn(widthOf(type)), bloomFilters.includes(name)),
        );
      });
    });

    const { bytes, chunks } = writer.endGroup();
    return { bytes, ...footerEntry(this.leaves, chunks, rowCount, offset) };
  }

  #writeColumn(writer: ChunkWriter, column: number, cells: LeafValues, wantsBloomFilter: boolean): void {
    const field = this.#spec.schema[column];
    const { kernels, count } = cells.values;
    if (field.notNull && count < cells.entryCount) throw nullInRequired(field.name);

    const shredded = isNested(field.type) ? shred(field, cells) : undefined;
    this.#fileSchema.leaves[column].forEach((leaf, index) => {
      kernels.scope(() => {
        const chunk = shredded?.[index].placeIn(kernels) ?? cells;
        const values = leaf.physical === Physical.INT96 ? toInt96(chunk.values) : chunk.values;
        writer.write(leaf, { ...chunk, values }, wantsBloomFilter && takesBloomFilter(leaf));
      });
    });
  }

  /** Returns the FileMetaData, its length and the closing magic number. */
  encodeFooter(groups: readonly FooterEntry[]): Uint8Array {
    const { elementCount, encodedElements } = this.#fileSchema;
    const rowCount = groups.reduce((sum, group) => sum + group.rowCount, 0);

    const thrift = new ThriftWriter().begin().i32(1, 1);
    thrift.list(2, Thrift.STRUCT, elementCount).out.append(encodedElements);
    thrift.i64(3, rowCount).list(4, Thrift.STRUCT, groups.length);
    for (const { metadata } of groups) thrift.out.append(metadata);
    writeKeyValues(thrift, this.leaves);
    thrift.binary(6, CREATED_BY_BYTES);

    // Readers ignore statistics unless `column_orders` declares TypeDefinedOrder for each column.
    thrift.list(7, Thrift.STRUCT, this.leaves.length);
    for (let leaf = 0; leaf < this.leaves.length; leaf++) thrift.begin().begin(1).end().end();

    const { out } = thrift.end();
    checkFooterSize(out.length);
    out.reserve(4);
    out.length = out.bytes.writeUInt32LE(out.length, out.length);
    out.append(MAGIC);
    return out.contents();
  }
}

/** Refuses to write a footer that our own reader would refuse. */
function checkFooterSize(size: number): void {
  if (size <= MAX_FOOTER_BYTES) return;
  throw new LakesinkError(
    'LIMIT_EXCEEDED',
    `A Parquet file's footer would take more than ${MAX_FOOTER_BYTES} bytes. ` +
      'Write fewer columns, or move some into a map column.',
  );
}

const SPARK_VERSION_KEY = Buffer.from('org.apache.spark.version');

/** From this version on, Spark writes the proleptic Gregorian calendar in every type, INT96 included. */
const PROLEPTIC_SINCE = Buffer.from('3.1.0');

/**
 * Writes the footer's `key_value_metadata`: the checksum of what precedes it and, for a file that has dates or times, its
 * calendar. Spark learns that only from the version of Spark that the file names. With none it follows the session's
 * settings, which may refuse a date before 1582 or a time before 1900, or shift it by days.
 */
function writeKeyValues(footer: ThriftWriter, leaves: readonly Leaf[]): void {
  const checksum = Buffer.from(checksumOf(footer.out.contents()));
  const hasTimes = leaves.some(({ type }) => type.kind === 'date' || isTimestamp(type));
  footer.list(5, Thrift.STRUCT, hasTimes ? 2 : 1).keyValueItem(FOOTER_CHECKSUM, checksum);
  if (hasTimes) footer.keyValueItem(SPARK_VERSION_KEY, PROLEPTIC_SINCE);
}
