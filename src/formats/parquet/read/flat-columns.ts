// Decodes whole flat columns with kernels, for a copy that needs no batches.
//
// It takes only values that `readBlocks` would give unchanged. It returns nothing for any others and for damage, which
// the usual reader then reports.

import { isUtf8 } from 'node:buffer';
import type { Address } from '../../../kernels/exports.ts';
import type { Kernels } from '../../../kernels/kernels.ts';
import { type Field, sameType } from '../../../schema/types.ts';
import type { DecodeRequest, InputFile } from '../../format.ts';
import { Encoding, Physical } from '../spec.ts';
import { itemBytes, type LeafValues, ValueArray } from '../write/leaf-values.ts';
import type { Cursor } from './cursor.ts';
import { toPlain } from './encodings.ts';
import { FileBytes } from './file-bytes.ts';
import { type Chunk, readFooter } from './footer.ts';
import { LongPage } from './long-page.ts';
import { type Page, PageReader } from './pages.ts';
import { decodeFloats, decodeInts, decodeSlots, VALID_TIMES } from './plain.ts';
import { type GroupPlan, ReadPlan, tailBytesFor } from './plan.ts';
import type { Projection } from './projection.ts';
import type { Scalar } from './scalar.ts';
import type { Leaf } from './shape.ts';
import { encodeBytes } from './stored-value.ts';

/** All pages are held at once, and so are all decoded values. Each of the two may take this much. */
const MAX_BYTES = 8 * 1024 * 1024;

/** The bytes that a caller needs for each row besides its values, to note where it ends and what its key is. */
const ROW_OVERHEAD = 32;

export interface FlatColumn {
  readonly leaf: Leaf;
  /** The decompressed pages of each row group's chunk. */
  readonly chunks: Page[][];
}

export interface FlatColumns {
  readonly rowCount: number;
  /** Those of the request's columns that the file has, by name. */
  readonly columns: ReadonlyMap<string, FlatColumn>;
}

/** Reads the pages of a file that is in memory, for a request with no filter. It throws if it finds damage. */
export async function readFlatColumns(
  file: InputFile,
  request: DecodeRequest,
): Promise<FlatColumns | undefined> {
  const bytes = new FileBytes(file);
  const plan = new ReadPlan(await readFooter(bytes, tailBytesFor(file, request)), request);
  const columns = new Map<string, FlatColumn>();
  for (const [index, field] of request.columns.entries()) {
    const projection = plan.projections[index];
    if (!projection) continue;
    if (!isUnchanged(projection, field)) return undefined;
    columns.set(field.name, { leaf: projection.leaves[0].leaf, chunks: [] });
  }

  const groups: GroupPlan[] = [...plan.runs()].flatMap(({ candidates }) => candidates);
  const rowCount = groups.reduce((sum, group) => sum + group.rowCount, 0);
  const rowBytes = plan.leaves.reduce((sum, { scalar }) => sum + itemBytes(scalar.width), 0);
  if (rowCount * (rowBytes + request.columns.length + ROW_OVERHEAD) > MAX_BYTES) return undefined;

  // The sizes that the footer states spare the work on a file that is too large. Those of the pages are what counts.
  const chunksRead = groups.flatMap(({ chunks }) => [...chunks.values()]);
  if (chunksRead.reduce((sum, { metadata }) => sum + metadata.size(6), 0) > MAX_BYTES) return undefined;

  let pageBytes = 0;
  for (const group of groups) {
    for (const { leaf, chunks } of columns.values()) {
      const reader = new PageReader(bytes, leaf, group.chunks.get(leaf) as Chunk, Number.POSITIVE_INFINITY);
      const pages: Page[] = [];
      for (let left = group.rowCount; left > 0; ) {
        const page = (await reader.next(0)) as Page;
        pageBytes += page.values.buffer.length;
        if (!page.isDictionary) left -= page.count;
        if (left < 0 || pageBytes > MAX_BYTES || page.values instanceof LongPage) return undefined;
        // Values that share their prefixes may take thousands of times their page's size.
        if (page.encoding === Encoding.DELTA_BYTE_ARRAY) return undefined;
        pages.push(page);
      }
      chunks.push(pages);
    }
  }
  return { rowCount, columns };
}

/** Whether the file stores the field's values just as we would write them. */
function isUnchanged({ shape }: Projection, { type }: Field): boolean {
  if (shape.kind !== 'leaf' || shape.maxRepetition > 0 || shape.maxDefinition > 1) return false;
  const { physical, decode, encode, type: stored } = shape.scalar;
  if (!sameType(stored, type)) return false;
  if (physical === Physical.BYTE_ARRAY) return encode === encodeBytes;
  return (
    physical === Physical.BOOLEAN ||
    VALID_TIMES.has(decode) ||
    [decodeInts, decodeSlots, decodeFloats].includes(decode)
  );
}

/** The values of varying width stay in the pages, so those are copied to the kernels' memory too. */
export function decodeFlatColumn(
  kernels: Kernels,
  { leaf, chunks }: FlatColumn,
  rowCount: number,
): LeafValues | undefined {
  const { scalar } = leaf;
  const definitions = kernels.allocate(rowCount);
  const room = ValueArray.allocate(kernels, rowCount, scalar.width);
  let row = 0;
  let valueCount = 0;

  for (const pages of chunks) {
    let dictionary: ValueArray | undefined;
    for (const page of pages) {
      if (page.isDictionary) {
        dictionary = readDictionary(kernels, page, scalar);
        if (!dictionary) return undefined;
        continue;
      }
      const count = readDefinitions(kernels, page, leaf, definitions + row);
      if (count < 0 || !readValues(page, scalar, dictionary, room.range(valueCount, valueCount + count)))
        return undefined;
      row += page.count;
      valueCount += count;
    }
  }
  return { entryCount: rowCount, definitions, values: room.range(0, valueCount) };
}

function readDictionary(kernels: Kernels, { count, values }: Page, scalar: Scalar): ValueArray | undefined {
  if (scalar.physical === Physical.BOOLEAN || count * (scalar.width || 4) > values.remaining)
    return undefined;
  const entries = ValueArray.allocate(kernels, count, scalar.width);
  return readPlain(values, scalar, entries) ? entries : undefined;
}

/** Returns how many of the page's entries are not null, or -1. */
function readDefinitions(kernels: Kernels, { definitions, count }: Page, leaf: Leaf, out: Address): number {
  if (leaf.maxDefinition === 0) return kernels.bytes(out, out + count).fill(1).length;
  const [start, end] = place(kernels, definitions as Cursor);
  return kernels.call.readFlags(start, end, out, count);
}

function readValues(
  { encoding, values, count: entryCount }: Page,
  scalar: Scalar,
  dictionary: ValueArray | undefined,
  out: ValueArray,
): boolean {
  const { kernels, items, count, width } = out;
  if (encoding === Encoding.PLAIN_DICTIONARY || encoding === Encoding.RLE_DICTIONARY) {
    if (!dictionary) return false;
    return kernels.scope(() => {
      const [start, end] = place(kernels, values);
      const indices = kernels.allocate(4 * count);
      return (
        kernels.call.readIndexed(
          start,
          end,
          items,
          count,
          width,
          dictionary.items,
          dictionary.count,
          indices,
        ) === 1
      );
    });
  }
  if (scalar.physical === Physical.BOOLEAN && encoding === Encoding.RLE) {
    const [start, end] = place(kernels, values.part(values.int32()));
    return kernels.call.readFlags(start, end, items, count) >= 0;
  }
  return readPlain(toPlain(values, encoding, scalar, entryCount), scalar, out);
}

function readPlain(input: Cursor, { type, decode }: Scalar, out: ValueArray): boolean {
  const { kernels, items, count, width } = out;
  const [start, limit] = place(kernels, input);
  const end = kernels.call.readPlain(start, limit, items, count, width);
  if (end === 0) return false;
  if (type.kind === 'string') return isUtf8(kernels.bytes(start, end));

  const valid = VALID_TIMES.get(decode);
  if (!valid || count === 0) return true;
  const pair = kernels.allocate(2 * width);
  kernels.call.integerMinMax(items, count, width, pair);
  const { view } = kernels.memory;
  const integerAt = (at: Address): number | bigint =>
    width === 4 ? view.getInt32(at, true) : view.getBigInt64(at, true);
  return integerAt(pair) >= valid.first && integerAt(pair + width) < valid.end;
}

function place(kernels: Kernels, input: Cursor): [start: Address, end: Address] {
  const bytes = input.bytes(input.remaining);
  const start = kernels.place(bytes);
  return [start, start + bytes.length];
}
