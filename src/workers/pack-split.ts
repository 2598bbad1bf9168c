import type { ByteBuffer } from '../core/byte-buffer.ts';
import type { Split } from '../ingest/splits.ts';
import type { EncodedSplit, SplitJob } from './split-job.ts';

/** Has the kernels for the split's format pack its rows to `out`. Returns nothing if they give up. */
export async function packSplit(
  job: SplitJob,
  plan: Split['plan'],
  chunks: readonly Uint8Array[],
  out: ByteBuffer,
): Promise<EncodedSplit | undefined> {
  if (job.spec.format.name !== 'parquet') return undefined;
  if (plan.kind === 'records') return (await import('./pack-text.ts')).packText(job, plan, chunks, out);
  if (plan.format === 'parquet') return (await import('./pack-file.ts')).packFile(job, plan, chunks, out);
  return undefined;
}
