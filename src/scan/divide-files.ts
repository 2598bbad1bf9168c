// Offers the small files of a scan to other threads, each file as one part. See ../ingest/parts.ts.

import type { Batch } from '../batch/batch.ts';
import { concatenate } from '../core/location.ts';
import { fileInMemory } from '../formats/format.ts';
import { Lookahead } from '../ingest/lookahead.ts';
import type { FilePlan, FinishedPart, Offer, Threads } from '../ingest/parts.ts';
import { divisible } from '../ingest/parts.ts';
import { openDataFiles } from '../table/open-file.ts';
import { ReadAhead } from '../table/read-ahead.ts';
import type { DataFile } from '../table/table.ts';
import type { Query } from './query.ts';
import type { FileScan } from './scan-files.ts';

/** The rows of a larger file would seldom fit in one part. */
const MAX_PART_BYTES = 3 * 1024 * 1024;

/** A tiny file counts as this many bytes, which bounds the number of files that are held. */
const MIN_PART_COST = 128 * 1024;

interface FilePart<Finished> {
  readonly file: DataFile;
  readonly url: string;
  readonly plan: FilePlan;
  readonly bytes: Uint8Array;
  readonly size: number;
  offer?: Offer<Finished>;
}

/** The batches of a query, which other threads may share if it takes every row and column as it is. */
export function shareIfWhole(
  { where, columns, limit, countOnly }: Query,
  batches: AsyncIterable<Batch>,
  files: readonly DataFile[],
  openScan: () => FileScan,
): AsyncIterable<Batch> {
  if (where || columns || limit !== undefined || countOnly) return batches;
  return divisible(batches, (threads) => divideFiles(openScan(), files, threads));
}

/** Like `scan.read`, but yields the files that other threads have read in place of their batches. */
async function* divideFiles<Finished extends FinishedPart>(
  scan: FileScan,
  files: readonly DataFile[],
  threads: Threads<Finished>,
): AsyncGenerator<Batch | Finished> {
  const isPart = (file: DataFile): boolean => file.size <= MAX_PART_BYTES && scan.canShare(file);
  threads.expect(files.filter(isPart).reduce((sum, { size }) => sum + size, 0));

  for (let start = 0, end = 0; start < files.length; start = end) {
    while (end < files.length && isPart(files[end]) === isPart(files[start])) end++;
    const run = files.slice(start, end);
    yield* isPart(run[0]) && threads.lookahead > 0 ? readParts(scan, run, threads) : scan.read(run);
  }
}

async function* readParts<Finished extends FinishedPart>(
  scan: FileScan,
  files: readonly DataFile[],
  threads: Threads<Finished>,
): AsyncGenerator<Batch | Finished> {
  const parts = new Lookahead(fetchParts<Finished>(scan, files));
  function offer(part: FilePart<Finished>): void {
    part.offer = threads.offer({ plan: part.plan, chunks: [part.bytes], schema: scan.schema });
  }

  try {
    for (let part = await parts.take(); part; part = await parts.take()) {
      const finished = await part.offer?.claim();
      if (finished) yield finished;
      else yield* scan.readFile(part.file, fileInMemory(part.url, part.bytes));
      await parts.fill(threads.lookahead, offer);
    }
  } finally {
    await parts.close();
  }
}

async function* fetchParts<Finished>(
  scan: FileScan,
  files: readonly DataFile[],
): AsyncGenerator<FilePart<Finished>> {
  const ahead = new ReadAhead(openDataFiles(scan.root, files));
  try {
    for (const [index, input] of ahead.inputs.entries()) {
      const file = files[index];
      const bytes = await concatenate(input.read());
      yield {
        file,
        url: input.url,
        plan: scan.planFor(file),
        bytes,
        size: Math.max(file.size, MIN_PART_COST),
      };
    }
  } finally {
    await ahead.close();
  }
}
