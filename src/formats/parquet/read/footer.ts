import type { ByteRange } from '../../../core/storage.ts';
import { MAX_FOOTER_BYTES } from '../limits.ts';
import { MAGIC } from '../spec.ts';
import { Cursor } from './cursor.ts';
import { damaged, Fault, tooLarge, unsupported } from './fault.ts';
import type { FileBytes } from './file-bytes.ts';
import { calendarGuard } from './old-calendar.ts';
import { type FileSchema, type Leaf, parseSchema } from './shape.ts';
import { ThriftStruct } from './thrift-struct.ts';

/** Most footers fit in this, and so take one request. */
export const TAIL_BYTES = 64 * 1024;

/** The footer's length and the closing magic. */
const TRAILER_BYTES = 8;

/** One leaf's part of a row group. */
export interface Chunk extends ByteRange {
  readonly codec: number;
  /** Values and nulls. */
  readonly entryCount: number;
  readonly statistics?: ThriftStruct;
}

export interface Footer extends FileSchema {
  /** Whether statistics are said to be in the order of each column's type. */
  readonly hasTypeOrder: boolean;
  rowGroups(): Iterable<RowGroup>;
}

export async function readFooter(file: FileBytes, tailBytes: number): Promise<Footer> {
  const tail = file.size < MAGIC.length + TRAILER_BYTES ? Buffer.alloc(0) : await file.holdTail(tailBytes);
  checkMagic(tail.subarray(-MAGIC.length), file.size);

  const length = tail.readUInt32LE(tail.length - TRAILER_BYTES);
  const end = file.size - TRAILER_BYTES;
  const start = end - length;
  if (start < MAGIC.length) throw damaged('its footer claims to be longer than the file');
  if (length > MAX_FOOTER_BYTES) {
    throw tooLarge(`its footer takes ${length} bytes`, MAX_FOOTER_BYTES, 'Write it with fewer row groups');
  }

  const metadata = new ThriftStruct(Cursor.over(await file.read({ start, end })));
  if (metadata.has(8)) throw unsupported('it has encrypted columns', 'Decrypt it first');
  const schema = parseSchema(metadata.structs(2), calendarGuard(metadata.has(5) ? metadata.structs(5) : []));
  return {
    ...schema,
    hasTypeOrder: metadata.has(7),
    *rowGroups() {
      for (const group of metadata.structs(4)) yield new RowGroup(group, schema.leaves.length, start);
    },
  };
}

function checkMagic(magic: Buffer, size: number): void {
  if (magic.equals(MAGIC)) return;
  if (magic.toString() === 'PARE') throw unsupported('it is encrypted', 'Decrypt it first');
  throw new Fault(
    'INVALID_DATA',
    size === 0
      ? 'the file is empty, so it is not Parquet. Remove it, or write it again.'
      : 'the file does not end as Parquet does. It is cut short, still being written, or of another format; ' +
          'write it again, or set format.',
  );
}

export class RowGroup {
  readonly rowCount: number;
  readonly #columns: ThriftStruct[] = [];
  readonly #dataEnd: number;

  constructor(group: ThriftStruct, leafCount: number, dataEnd: number) {
    this.rowCount = group.size(3);
    this.#dataEnd = dataEnd;
    for (const column of group.structs(1)) {
      if (this.#columns.push(column) > leafCount) break;
    }
    if (this.#columns.length !== leafCount)
      throw damaged('a row group does not have the columns of the schema');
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

    // Some writers give 0 for a dictionary that is not there.
    const dataStart = metadata.size(9);
    const start = Math.min(dataStart, metadata.optionalInteger(11) || dataStart);
    const end = start + metadata.size(7);
    if (start < MAGIC.length || end > this.#dataEnd) throw damaged('a column lies outside the file');
    return { start, end, entryCount, codec: metadata.integer(4), statistics: metadata.optionalStruct(12) };
  }
}
