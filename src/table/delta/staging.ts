import type { Problem } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import type { PartitionValues } from '../../partition/values.ts';
import type { TableMetadata } from '../metadata.ts';
import { FolderStaging } from '../staging.ts';
import type { FilePlacement, PendingFile } from '../table.ts';

/** Files are published before their commit, with no lease, so no two attempts at a task may give one the same name. */
export class DeltaStaging extends FolderStaging {
  override readonly keepsStatistics = true;

  /** The log cannot tell an empty partition value from null. */
  override checkPartition(metadata: TableMetadata, partition: PartitionValues): Problem | undefined {
    const column = metadata.partitions.find(({ name, notNull }) => notNull && partition[name] === null)?.name;
    if (column === undefined) return super.checkPartition(metadata, partition);
    const reason = `column ${quote(column)} is NOT NULL, and an empty partition value is stored as null. Give it a value.`;
    return { code: 'INVALID_DATA', reason, column };
  }

  /** A rewritten file goes to its partition's own folder, since the old one may lie outside the table. */
  override createFile(metadata: TableMetadata, slot: FilePlacement): PendingFile {
    return super.createFile(metadata, { ...slot, sameFolderAs: undefined });
  }

  protected override fileName(name: string): string {
    return name.replace(/\.c\d+/, `$&.${crypto.randomUUID().slice(0, 8)}`);
  }
}
