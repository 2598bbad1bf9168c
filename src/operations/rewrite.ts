import { rowError } from '../batch/source.ts';
import { scanFiles } from '../scan/scan-files.ts';
import { STRING } from '../schema/types.ts';
import type { TableMetadata } from '../table/metadata.ts';
import type { DataFile, StagedDataFile } from '../table/table.ts';
import { TOO_LARGE } from '../writer/encoding-queue.ts';
import { FileSet, loadFileEncoding, type WriteLimits } from '../writer/file-set.ts';
import type { Job } from './job.ts';

/** Stages the rows of each group of files as new files. The files of a group share a partition and a bucket. */
export function rewriteFiles(
  job: Job,
  metadata: TableMetadata,
  groups: readonly (readonly DataFile[])[],
  limits: WriteLimits,
): Promise<readonly StagedDataFile[]> {
  const { root, staging } = job.transaction;
  const { signal } = job.intent;
  const files = job.track(new FileSet(staging, limits, signal));

  return job.run(async () => {
    job.transaction.checkRewrite(groups.flat());
    const copied = asCopied(metadata);
    const encoding = await loadFileEncoding(copied);
    // Some engines repeat the partition columns in their files. Any other unknown column fails the job.
    const projection = { columns: copied.columns, mayDrop: copied.partitions, signal };

    for (const group of groups) {
      const [first] = group;
      const output = files.addOutput({
        partition: first.partition,
        bucket: first.bucket,
        task: 0,
        sameFolderAs: first,
      });
      for await (const batch of scanFiles(root, copied, [], group, projection)) {
        await files.add(encoding, batch, new Int32Array(batch.length).fill(output), (row) => {
          throw rowError(TOO_LARGE, batch.positionOf(row));
        });
      }
      if (files.hasOverflowed) await files.flush();
    }
    await files.flush();
    return files.staged;
  });
}

/**
 * CSV fields are copied as text, so that another tool's `1.10` stays `1.10`. That cannot be done with `escapeFormulas`,
 * under which the text `-1` would get an apostrophe.
 */
function asCopied(metadata: TableMetadata): TableMetadata {
  const { format, columns } = metadata;
  if (format.name !== 'csv' || format.csv.escapeFormulas) return metadata;
  return { ...metadata, columns: columns.map(({ name }) => ({ name, type: STRING })) };
}
