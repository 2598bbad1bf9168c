import { type Batch, batchCapacity } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { quote } from '../../../core/error.ts';
import type { Field } from '../../../schema/types.ts';
import { decodesAs } from '../../../schema/widening.ts';
import type { DecodeRequest, InputFile } from '../../format.ts';
import { type Block, readBlocks } from './blocks.ts';
import { convertBlocks } from './convert.ts';
import { DecodeError, inColumn, inFile } from './errors.ts';
import { FileBytes } from './file-bytes.ts';
import { type Chunk, type Footer, readFooter } from './footer.ts';
import { HeldBytes } from './held-bytes.ts';
import { readNested } from './nested.ts';
import { PageReader } from './pages.ts';
import { type GroupPlan, ReadPlan, tailBytesFor } from './plan.ts';
import { findUnknownField, type LeafProjection, type Projection } from './projection.ts';
import { type Pieces, type Rows, sliceColumn, Zip } from './zip.ts';

/** Limits the entries held in the blocks of all leaves together, since nested columns may have thousands of leaves. */
const MAX_HELD_ENTRIES = 1024 * 1024;

/** A leaf inside a list is decoded in blocks of up to this many entries, since one row may have thousands. */
const LIST_BLOCK_ENTRIES = 32 * 1024;

export async function* decodeFile(file: InputFile, request: DecodeRequest): AsyncGenerator<Batch> {
  const bytes = new FileBytes(file, request.signal);
  try {
    yield* readBatches(file, bytes, request);
  } catch (error) {
    throw inFile(file.url, error);
  } finally {
    await bytes.close();
  }
}

async function* readBatches(
  file: InputFile,
  bytes: FileBytes,
  request: DecodeRequest,
): AsyncGenerator<Batch> {
  const footer = await readFooter(bytes, tailBytesFor(file, request));
  checkNothingDropped(footer, request);
  const plan = new ReadPlan(footer, request);

  for (const run of plan.runs()) {
    for (const { groups, ranges, deferred } of await plan.fetchesFor(run, bytes)) {
      await bytes.prefetch(ranges);
      for (const group of groups) {
        // The first match fetches for the later row groups too, so a filter that most rows pass adds one round trip.
        async function fetchDeferred(): Promise<void> {
          const wanted = deferred.splice(0).filter((item) => item.group.rowsBefore >= group.rowsBefore);
          await bytes.prefetchMore(wanted.map(({ range }) => range));
        }

        const rows = readGroup(bytes, plan, group, request, fetchDeferred);
        for await (const { start, columns, length } of rows) {
          const first = group.rowsBefore + start + 1;
          yield {
            schema: request.columns,
            columns,
            length,
            positionOf: (row) => ({ unit: 'row', number: first + row, url: file.url }),
          };
        }
      }
    }
  }
}

/** Decodes the filter's columns first, and the others only for the batches in which a row matches. */
async function* readGroup(
  bytes: FileBytes,
  { projections, leaves, lateColumns }: ReadPlan,
  group: GroupPlan,
  { columns: schema, filter, hasWantedRow, signal }: DecodeRequest,
  fetchDeferred: () => Promise<void>,
): AsyncGenerator<Rows> {
  const share = Math.ceil(MAX_HELD_ENTRIES / leaves.length);
  const sizes = {
    rows: Math.min(batchCapacity(schema), share),
    listEntries: Math.min(LIST_BLOCK_ENTRIES, share),
  };
  const held = new HeldBytes(bytes.size);
  function zipOf(indexes: readonly number[]): Zip {
    const open = (firstWanted: () => number): Pieces[] =>
      indexes.map((index) =>
        readColumn(bytes, held, group, schema[index], projections[index], sizes, firstWanted),
      );
    return new Zip(open, sizes.rows, signal);
  }

  const earlyColumns = [...schema.keys()].filter((index) => !lateColumns.has(index));
  const zip = zipOf(earlyColumns);
  const early = hasWantedRow ? wantedRows(zip, group, sizes.rows, hasWantedRow) : zip.rows(0, group.rowCount);
  if (!filter || lateColumns.size === 0) return yield* early;

  const earlySchema = earlyColumns.map((index) => schema[index]);
  const late = zipOf([...lateColumns]);
  for await (const tested of early) {
    if (!filter.hasMatch({ ...tested, schema: earlySchema })) continue;
    await fetchDeferred();
    const end = tested.start + tested.length;
    for await (const { start, length, columns: others } of late.rows(tested.start, end)) {
      const columns = [...others];
      for (const [at, index] of earlyColumns.entries())
        columns.splice(index, 0, sliceColumn(tested.columns[at], start - tested.start, length));
      yield { start, length, columns };
    }
  }
}

async function* wantedRows(
  zip: Zip,
  { rowsBefore, rowCount }: GroupPlan,
  step: number,
  hasWantedRow: NonNullable<DecodeRequest['hasWantedRow']>,
): AsyncGenerator<Rows> {
  for (let start = 0; start < rowCount; start += step) {
    const end = Math.min(start + step, rowCount);
    if (hasWantedRow(rowsBefore + start, end - start)) yield* zip.rows(start, end);
  }
}

function checkNothingDropped({ columns }: Footer, { schema, mayDrop, matchFields }: DecodeRequest): void {
  const path = mayDrop && findUnknownField(columns, [...mayDrop, ...schema], matchFields);
  if (!path) return;
  const [column, ...fields] = path;
  const what = fields.length === 0 ? 'it' : `its field ${quote(fields.join('.'))}`;
  const message = `${what} is not in the dataset's schema. Add it by an append with mergeSchema.`;
  throw inColumn(column, new DecodeError('SCHEMA_MISMATCH', message, 'mergeSchema'));
}

/** A column that the file lacks is missing in every row. */
async function* readColumn(
  bytes: FileBytes,
  held: HeldBytes,
  { chunks, rowsBefore, rowCount, window }: GroupPlan,
  { name, type }: Field,
  projection: Projection | undefined,
  { rows: capacity, listEntries }: { rows: number; listEntries: number },
  firstWanted: () => number,
): Pieces {
  function open(
    { leaf, type: wanted }: LeafProjection,
    firstEntry = () => 0,
  ): AsyncGenerator<Block, undefined> {
    const chunk = chunks.get(leaf) as Chunk;
    const pages = new PageReader(bytes, leaf, chunk, window);
    const decoded = decodesAs(leaf.scalar.type, wanted) ? wanted : leaf.scalar.type;
    const blockEntries = leaf.maxRepetition > 0 ? listEntries : capacity;
    const blocks = readBlocks(pages, held, leaf, decoded, chunk.entryCount, blockEntries, firstEntry);
    return decoded === wanted ? blocks : convertBlocks(blocks, decoded, wanted, rowsBefore);
  }

  try {
    if (!projection) {
      for (let done = 0; done < rowCount; done += capacity)
        yield { column: Column.ofMissing(type, Math.min(capacity, rowCount - done)) };
    } else if (projection.shape.kind === 'leaf') {
      yield* open(projection.leaves[0], firstWanted);
    } else {
      for await (const column of readNested(projection, open, held, rowCount, capacity)) yield { column };
    }
  } catch (error) {
    throw inColumn(name, error);
  }
}
