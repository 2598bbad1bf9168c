import { LakesinkError } from '../../../core/error.ts';
import { isNested } from '../../../schema/types.ts';
import type { FileSpec } from '../../format.ts';
import type { Compression } from '../../options.ts';
import { MAX_FOOTER_BYTES } from '../limits.ts';
import { CODECS, CREATED_BY, MAGIC, Physical, Thrift } from '../spec.ts';
import { ChunkWriter } from './chunk-writer.ts';
import { loadCompressor } from './compress.ts';
import { FileSchema } from './file-schema.ts';
import { convertToInt96 } from './int96.ts';
import { RowUnpacker } from './packed-rows.ts';
import { shred } from './shred.ts';
import { ThriftWriter } from './thrift-writer.ts';

const CREATED_BY_BYTES = Buffer.from(CREATED_BY);

/** The packed rows of a row group that will lie at `offset` in its file. */
export interface PackedGroup {
  readonly rows: Uint8Array;
  readonly rowCount: number;
  readonly offset: number;
}

export interface EncodedGroup {
  readonly bytes: Uint8Array;
  /** Its entry in the footer. */
  readonly metadata: Uint8Array;
}

export interface RowGroup extends Pick<EncodedGroup, 'metadata'> {
  readonly rowCount: number;
}

/** What a job's files share. Its memory is in use only within one synchronous run, so they may interleave. */
export class Workspace {
  readonly spec: FileSpec;
  readonly #fileSchema: FileSchema;
  readonly #leafCount: number;
  readonly #unpacker = new RowUnpacker();
  readonly #thrift = new ThriftWriter();
  #chunks?: Promise<ChunkWriter>;

  constructor(spec: FileSpec) {
    this.spec = spec;
    this.#fileSchema = new FileSchema(spec.schema);
    this.#leafCount = this.#fileSchema.leaves.flat().length;
  }

  async encodeRowGroup({ rows, rowCount, offset }: PackedGroup): Promise<EncodedGroup> {
    this.#chunks ??= loadChunkWriter(this.spec.format.compression);
    const chunks = await this.#chunks;
    chunks.clear();
    if (offset === 0) chunks.pages.append(MAGIC);
    const start = offset + chunks.pages.length;

    const thrift = this.#startMessage().list(1, Thrift.STRUCT, this.#leafCount);
    this.#unpacker.start(rows, rowCount);
    this.spec.schema.forEach(({ type }, column) => {
      const cells = this.#unpacker.nextColumn();
      const values = isNested(type) ? shred(type, cells) : [cells];
      this.#fileSchema.leaves[column].forEach((leaf, index) => {
        if (leaf.physical === Physical.INT96) convertToInt96(values[index]);
        chunks.write(leaf, values[index], offset, thrift);
      });
    });
    thrift.i64(2, chunks.uncompressedSize).i64(3, rowCount);
    thrift.i64(5, start).i64(6, offset + chunks.pages.length - start);

    return {
      bytes: new Uint8Array(chunks.pages.contents()),
      metadata: new Uint8Array(thrift.end().out.contents()),
    };
  }

  /** The FileMetaData, its length and the closing magic. */
  encodeFooter(groups: readonly RowGroup[]): Uint8Array {
    const { elementCount, encodedElements } = this.#fileSchema;
    const rowCount = groups.reduce((sum, group) => sum + group.rowCount, 0);

    const thrift = this.#startMessage().i32(1, 1);
    thrift.list(2, Thrift.STRUCT, elementCount).encodedItems(encodedElements);
    thrift.i64(3, rowCount).list(4, Thrift.STRUCT, groups.length);
    for (const { metadata } of groups) thrift.encodedItems(metadata);
    thrift.binary(6, CREATED_BY_BYTES);

    // Readers ignore statistics unless each column is said to sort as its type does.
    thrift.list(7, Thrift.STRUCT, this.#leafCount);
    for (let leaf = 0; leaf < this.#leafCount; leaf++) thrift.begin().begin(1).end().end();

    const { out } = thrift.end();
    checkFooterSize(out.length);
    out.reserve(4);
    out.length = out.bytes.writeUInt32LE(out.length, out.length);
    out.append(MAGIC);
    return Buffer.from(out.contents());
  }

  #startMessage(): ThriftWriter {
    this.#thrift.out.length = 0;
    return this.#thrift.begin();
  }
}

async function loadChunkWriter(compression: Compression): Promise<ChunkWriter> {
  return new ChunkWriter(CODECS.indexOf(compression), await loadCompressor(compression));
}

/** We write no file that we would refuse to read. */
export function checkFooterSize(size: number): void {
  if (size <= MAX_FOOTER_BYTES) return;
  throw new LakesinkError(
    'LIMIT_EXCEEDED',
    `A Parquet file's footer would take more than ${MAX_FOOTER_BYTES} bytes. ` +
      'Write smaller files with maxRecordsPerFile, or fewer columns.',
  );
}
