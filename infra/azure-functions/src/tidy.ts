import type { InvocationContext } from '@azure/functions';
import { deadLetters, readings } from './lake.ts';
import { unlessMissing } from './missing.ts';

/** Cleans up after instances that died in a job, and merges the small files of the batches into one for each day. */
export async function tidy(_timer: unknown, context: InvocationContext): Promise<void> {
  for (const folder of [readings, deadLetters]) {
    await folder.repair().catch(unlessMissing);
    const merged = await folder.compact().catch(unlessMissing);
    if (!merged) continue;

    context.log(`${folder.url}: merged ${merged.replaced.length} files into ${merged.files.length}.`);
    for (const warning of merged.warnings) context.warn(warning);
  }
}
