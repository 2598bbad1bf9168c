import { ignore, untilAborted } from '../core/async.ts';
import { checkOptions } from '../core/options.ts';
import { isOffsetConflict } from '../table/hive/commit.ts';
import { JobInput, type Source } from './job-input.ts';
import { baseOf } from './prepare.ts';
import type { WriteResult } from './result.ts';
import { inStreamOrder } from './stream-order.ts';
import type { Target } from './target.ts';
import { WriteJob } from './write-job.ts';
import { checkCombination, WRITE_RULES, type WriteOptions } from './write-options.ts';

/** Each retry means that a rival committed, so more than a few means that the stream has two steady writers. */
const OFFSET_ATTEMPTS = 10;

export function checkWriteOptions(place: string, target: Target, options: WriteOptions): void {
  checkOptions(place, options, WRITE_RULES);
  checkCombination(target.url, options);
}

/** One whole job. Whatever happens, the source is closed. */
export async function write(target: Target, rows: Source, options: WriteOptions): Promise<WriteResult> {
  const startedAt = performance.now();
  const input = new JobInput(rows, options?.offsets);

  async function attempt(number: number): Promise<WriteResult> {
    try {
      const base = await untilAborted(baseOf(target, options), options.signal);
      const job = new WriteJob(target, input, options, base, startedAt);
      await job.load();
      return await job.commit();
    } catch (error) {
      if (isOffsetConflict(error) && Array.isArray(rows) && number < OFFSET_ATTEMPTS)
        return attempt(number + 1);
      throw error;
    }
  }

  try {
    checkWriteOptions('write()', target, options);
    const { offsets, signal } = options;
    return await (offsets ? inStreamOrder(target, offsets.stream, signal, () => attempt(1)) : attempt(1));
  } finally {
    await input.close().catch(ignore);
  }
}
