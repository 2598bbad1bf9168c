// Offers the files of a scan to other threads: a small file as one split, and a large Parquet file by its row groups.
// See ../ingest/splits.ts.

import type { Batch } from '../batch/batch.ts';
import { ignore } from '../core/async.ts';
import { MIB } from '../core/units.ts';
import { ReadAhead } from '../files/read-ahead.ts';
import type { DataFile, ScanTask } from '../files/scan-plan.ts';
import type { DecodeRequest, Excerpt, InputFile, Section } from '../formats/format.ts';
import { withExcerpts } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import { type FinishedSplit, Lookahead, type Offer, type Split, type Threads } from '../ingest/splits.ts';
import type { Schema } from '../schema/types.ts';
import { type FileScan, runsOf } from './scan-files.ts';

/** A thread would need too much memory to decode a larger file or row group, and to hold its rows. */
const MAX_SPLIT_BYTES = 3 * MIB;

/** A tiny file counts as this many bytes, which bounds the number of files that are held. */
const MIN_SPLIT_COST = 128 * 1024;

interface FileSplit<Finished> {
  readonly size: number;
  /** What another thread needs to read the split. It is absent if only this thread can. */
  readonly shared?: Omit<Split, 'schema'>;
  read(): AsyncIterable<Batch>;
  offer?: Offer<Finished>;
}

/** Like `scan.read`, but yields the splits that other threads have read in place of their batches. */
export async function* divideFiles<Finished extends FinishedSplit>(
  scan: FileScan,
  files: readonly DataFile[],
  threads: Threads<Finished>,
): AsyncGenerator<Batch | Finished> {
  const isShared = (file: DataFile): boolean =>
    scan.canShare(file) && (file.size <= MAX_SPLIT_BYTES || scan.format === 'parquet');
  threads.expect(files.filter(isShared).reduce((sum, { size }) => sum + size, 0));

  for (const run of runsOf(files, isShared)) {
    if (isShared(run[0]) && threads.lookahead > 0)
      yield* readSplits(splitsOfFiles(scan, run), scan.schema, threads);
    else yield* scan.read(run);
  }
}

async function* readSplits<Finished extends FinishedSplit>(
  source: AsyncGenerator<FileSplit<Finished>>,
  schema: Schema,
  threads: Threads<Finished>,
): AsyncGenerator<Batch | Finished> {
  const splits = new Lookahead(source);
  function offer(split: FileSplit<Finished>): void {
    split.offer = split.shared && threads.offer({ ...split.shared, schema });
  }

  try {
    for (let split = await splits.take(); split; split = await splits.take()) {
      const finished = await split.offer?.claim();
      if (finished) yield finished;
      else yield* split.read();
      await splits.fill(threads.lookahead, offer);
    }
  } finally {
    await splits.close();
  }
}

async function* splitsOfFiles(scan: FileScan, files: readonly DataFile[]): AsyncGenerator<FileSplit<never>> {
  const isSmall = ({ size }: DataFile): boolean => size <= MAX_SPLIT_BYTES;
  for (const run of runsOf(files, isSmall)) {
    const tasks = run.map((file) => scan.tasks.taskFor(file));
    const ahead = new ReadAhead(tasks.map(({ input }) => input));
    try {
      for (const [index, task] of tasks.entries()) {
        if (isSmall(task.file)) yield splitOf(scan, task, [await fetchRange(ahead.inputs[index])]);
        else yield* sectionsOf(scan, task);
      }
    } finally {
      await ahead.close();
    }
  }
}

/** The next section is fetched while the caller works on this one. */
async function* sectionsOf(scan: FileScan, task: ScanTask): AsyncGenerator<FileSplit<never>> {
  const { input } = task;
  const { tail, sections = [] } = (await (await loadFormat(scan.format)).sections?.(input)) ?? {};
  const fits = ({ start, end }: Section): boolean => start < end && end - start <= MAX_SPLIT_BYTES;
  if (!tail || sections.length === 0 || !sections.every(fits)) {
    yield { size: input.size, read: () => scan.readTask(task) };
    return;
  }

  let next = fetchRange(input, sections[0]);
  try {
    for (const [index, { rowGroups }] of sections.entries()) {
      const excerpt = await next;
      if (index + 1 < sections.length) next = fetchRange(input, sections[index + 1]);
      next.catch(ignore);
      yield splitOf(scan, task, [excerpt, tail], rowGroups);
    }
  } finally {
    await next.catch(ignore);
  }
}

async function fetchRange(input: InputFile, section?: Section): Promise<Excerpt> {
  const range = section && { start: section.start, end: section.end };
  const chunks: Uint8Array[] = [];
  for await (const chunk of input.read(range)) chunks.push(chunk);
  return { start: range?.start ?? 0, bytes: chunks.length === 1 ? chunks[0] : Buffer.concat(chunks) };
}

function splitOf(
  scan: FileScan,
  task: ScanTask,
  excerpts: readonly Excerpt[],
  rowGroups?: DecodeRequest['rowGroups'],
): FileSplit<never> {
  const { input } = task;
  const chunks = excerpts.map(({ bytes }) => bytes);
  const ranges = excerpts.map(({ start, bytes }) => ({ start, length: bytes.length }));
  return {
    size: Math.max(MIN_SPLIT_COST, chunks[0].length),
    shared: { plan: { ...scan.planFor(task, rowGroups), size: input.size, ranges }, chunks },
    read: () => scan.readTask({ ...task, input: withExcerpts(input, excerpts) }, rowGroups),
  };
}
