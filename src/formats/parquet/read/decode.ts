import { type Batch, batchCapacity } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { type Field, typeName, typesByName } from '../../../schema/types.ts';
import type { DecodeRequest, InputFile } from '../../format.ts';
import { readBlocks } from './blocks.ts';
import { DecodeError, inColumn, inFile } from './errors.ts';
import { FileBytes } from './file-bytes.ts';
import { type Chunk, readFooter, TAIL_BYTES } from './footer.ts';
import { type OpenLeaf, readNested } from './nested.ts';
import { PageReader } from './pages.ts';
import { type GroupPlan, planFetches } from './plan.ts';
import { leavesOf, type Shape, typeOf } from './shape.ts';
import { canRead } from './widen.ts';
import { type Pieces, zip } from './zip.ts';

/** Up to this size, fetching the whole file is faster than fetching its footer and then its columns. */
const SMALL_FILE_BYTES = 512 * 1024;

/** Limits the entries held in the blocks of all leaves together, since nested columns may have thousands of leaves. */
const MAX_HELD_ENTRIES = 1024 * 1024;

export async function* decodeFile(file: InputFile, request: DecodeRequest): AsyncGenerator<Batch> {
  try {
    yield* readBatches(file, request);
  } catch (error) {
    throw inFile(file.url, error);
  }
}

async function* readBatches(file: InputFile, request: DecodeRequest): AsyncGenerator<Batch> {
  const { columns: schema, signal } = request;
  const bytes = new FileBytes(file, signal);
  const isReadWhole = file.size <= SMALL_FILE_BYTES && schema.length > 0;
  const footer = await readFooter(bytes, isReadWhole ? file.size : TAIL_BYTES);

  checkNothingDropped([...footer.columns.keys()], request);
  const shapes = schema.map((field) => checkedShape(field, footer.columns.get(field.name)));
  const leaves = shapes.flatMap((shape) => (shape ? leavesOf(shape) : []));
  const capacity = Math.min(batchCapacity(schema), Math.ceil(MAX_HELD_ENTRIES / leaves.length));

  for (const { ranges, groups } of planFetches(footer, leaves, request)) {
    await bytes.prefetch(ranges);
    for (const group of groups) {
      const sources = schema.map((field, index) => readColumn(bytes, group, field, shapes[index], capacity));
      let rowsBefore = group.rowsBefore;
      for await (const { columns, length } of zip(sources, group.rowCount, capacity)) {
        signal?.throwIfAborted();
        const first = rowsBefore + 1;
        rowsBefore += length;
        yield {
          schema,
          columns,
          length,
          positionOf: (row) => ({ unit: 'row', number: first + row, url: file.url }),
        };
      }
    }
  }
}

function checkNothingDropped(names: readonly string[], { schema, mayDrop }: DecodeRequest): void {
  if (!mayDrop) return;
  const known = typesByName([...schema, ...mayDrop]);
  const unexpected = names.find((name) => !known.has(name));
  if (unexpected === undefined) return;
  const message = "it is not in the dataset's schema. Add it by an append with mergeSchema.";
  throw inColumn(unexpected, new DecodeError('SCHEMA_MISMATCH', message, 'mergeSchema'));
}

function checkedShape({ name, type }: Field, shape?: Shape): Shape | undefined {
  if (!shape || canRead(typeOf(shape), type)) return shape;
  const message =
    `it is ${typeName(typeOf(shape))}, which cannot be read as ${typeName(type)} with nothing lost. ` +
    "Declare the file's type in schema, or write the file again.";
  throw inColumn(name, new DecodeError('SCHEMA_MISMATCH', message, 'schema'));
}

/** A column that the file lacks is null. */
async function* readColumn(
  bytes: FileBytes,
  { chunks, rowCount, window }: GroupPlan,
  { name, type }: Field,
  shape: Shape | undefined,
  capacity: number,
): Pieces {
  const open = ((leaf, leafType) => {
    const chunk = chunks.get(leaf) as Chunk;
    return readBlocks(new PageReader(bytes, leaf, chunk, window), leaf, leafType, chunk.entryCount, capacity);
  }) satisfies OpenLeaf;

  try {
    if (!shape) {
      for (let done = 0; done < rowCount; done += capacity)
        yield new Column(type, Math.min(capacity, rowCount - done));
    } else if (shape.kind === 'leaf') {
      for await (const { column } of open(shape, type)) yield column;
    } else {
      yield* readNested(shape, type, open, rowCount, capacity);
    }
  } catch (error) {
    throw inColumn(name, error);
  }
}
