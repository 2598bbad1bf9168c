import type { TableMetadata } from '../metadata.ts';
import { FolderStaging } from '../staging.ts';
import type { FilePlacement, PendingFile } from '../table.ts';

/** Files are published before their commit, with no lease, so no two attempts at a task may give one the same name. */
export class DeltaStaging extends FolderStaging {
  override readonly keepsStatistics = true;

  /** A rewritten file goes to its partition's own folder, since the old one may lie outside the table. */
  override createFile(metadata: TableMetadata, slot: FilePlacement): PendingFile {
    return super.createFile(metadata, { ...slot, sameFolderAs: undefined });
  }

  protected override fileName(name: string): string {
    return name.replace(/\.c\d+/, `$&.${crypto.randomUUID().slice(0, 8)}`);
  }
}
