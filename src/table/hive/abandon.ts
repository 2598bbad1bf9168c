import { discardTemps } from './cleanup.ts';
import type { Job } from './job.ts';
import { Journal } from './journal.ts';
import { jobFolder, jobsFolder, journalFolder, ownFolder } from './paths.ts';
import { findings } from './preflight.ts';
import { persistently } from './requests.ts';

/**
 * Discards what a job staged, and the empty folders that it made. It touches neither the job's plan nor its
 * published files, so it is safe beside or after a commit of the same job, which wins whole or not at all.
 */
export async function abandon(job: Job): Promise<void> {
  const { root, id } = job;
  if (job.dryRun) return;

  await persistently(() => discardTemps({ root }, id));
  await root.storage.removeFolder(jobFolder(root, id));
  if (await new Journal(root).exists()) return;

  const made = [jobsFolder(root), journalFolder(root), ownFolder(root)];
  if (findings.get(job)?.rootWasMissing) made.push(root.path);
  for (const folder of made) await root.storage.removeFolder(folder);
}
