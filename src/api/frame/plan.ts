import type { Batch } from '../../batch/batch.ts';
import type { BatchSource, Scan, ScanRequest } from '../../batch/source.ts';
import type { Schema } from '../../schema/types.ts';

/** How a DataFrame comes by its rows. Nothing is read until a source is scanned. */
export interface Plan {
  /** A source for one use, which its user closes. */
  open(): BatchSource;
  partitionCount(): Promise<number>;
  /** Roughly how many bytes the rows take; 0 for a stream, which cannot tell. */
  size(): Promise<number>;
  /** Counts the rows, where that is cheaper than a scan. */
  count?(): Promise<number>;
}

/** With no files to keep in step, a stream's types may change whenever its values need it. */
export const FREE_TYPES: ScanRequest = { mayWiden: () => true };

/** Scans once, and lets go of the source after any outcome. */
export async function withScan<Result>(plan: Plan, use: (scan: Scan) => Promise<Result>): Promise<Result> {
  const source = plan.open();
  try {
    return await use(await source.scan(FREE_TYPES));
  } finally {
    await source.close();
  }
}

/** Adds up a measure of each batch. */
export function total(plan: Plan, measure: (batch: Batch) => number): Promise<number> {
  return withScan(plan, async ({ batches }) => {
    let sum = 0;
    for await (const batch of batches) sum += measure(batch);
    return sum;
  });
}

/** A source whose scans go through `scan`, and which closes with `source`. */
export function rescanned(source: BatchSource, scan: BatchSource['scan']): BatchSource {
  return { scan, close: () => source.close() };
}

export function mapBatches(
  scan: Scan,
  change: (batch: Batch) => Batch | Promise<Batch>,
  schema: Schema = scan.schema,
): Scan {
  async function* batches(): AsyncIterable<Batch> {
    for await (const batch of scan.batches) yield await change(batch);
  }
  return { ...scan, schema, batches: batches() };
}
