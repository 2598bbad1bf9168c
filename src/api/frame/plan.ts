import type { Batch } from '../../batch/batch.ts';
import type { BatchSource, Scan, ScanRequest } from '../../batch/source.ts';
import type { TableSource } from '../../scan/source.ts';

/** Describes how a DataFrame gets its rows. Nothing is read until a source is scanned. */
export interface FramePlan {
  /** Opens a source for one use. The caller closes it. */
  open(): BatchSource;
  partitionCount(): Promise<number>;
  /** An estimate of the rows' size in bytes, or 0 for a stream, whose size is unknown. */
  size(): Promise<number>;
  /** Counts the rows, where that is cheaper than a scan. */
  count?(): Promise<number>;
  /** Set if the rows come from one dataset, and each step takes one row at a time. */
  readonly lineage?: Lineage<FramePlan>;
}

/** Where a frame's rows come from, for a job that wants only some of them, as `newFilesOnly` and `incremental` do. */
export interface Lineage<Frame> {
  readonly source: TableSource;
  /** Applies the frame's steps to the rows of another source. */
  over(source: TableSource): Frame;
}

export function mapLineage<From, To>(
  lineage: Lineage<From> | undefined,
  step: (frame: From) => To,
): Lineage<To> | undefined {
  return lineage && { source: lineage.source, over: (source) => step(lineage.over(source)) };
}

/** The request of a scan that writes no files, so a column's type may widen whenever its values need it. */
export const ANY_WIDENING: ScanRequest = { mayWiden: () => true };

/** Scans the plan once, and closes its source on success and on failure. */
export async function withScan<Result>(
  plan: FramePlan,
  use: (scan: Scan) => Promise<Result>,
): Promise<Result> {
  const source = plan.open();
  try {
    return await use(await source.scan(ANY_WIDENING));
  } finally {
    await source.close();
  }
}

/** A plan with the same partitions as `input`, whose scans go through `scan`. It cannot use the input's `count`. */
export function derivePlan(
  input: FramePlan,
  scan: (source: BatchSource, request: ScanRequest) => Promise<Scan>,
): FramePlan {
  function open(): BatchSource {
    const source = input.open();
    return { scan: (request) => scan(source, request), close: () => source.close() };
  }
  return { open, partitionCount: input.partitionCount, size: input.size };
}

export function mapBatches(scan: Scan, change: (batch: Batch) => Batch | Promise<Batch>): Scan {
  async function* batches(): AsyncIterable<Batch> {
    for await (const batch of scan.batches) yield await change(batch);
  }
  return { ...scan, batches: batches() };
}
