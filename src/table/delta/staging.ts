import { type PartitionFolder, percent } from '../../partition/hive-names.ts';
import type { TableMetadata } from '../metadata.ts';
import { FolderStaging } from '../staging.ts';
import type { FilePlacement, PendingFile } from '../table.ts';

/** The characters that a Hive folder's name may hold, and that engines spell differently in the log's URIs. */
const SPELT_DIFFERENTLY = /[ $&+,;@]/g;

/** Files are published before their commit, with no lease, so no two attempts at a task may give one the same name. */
export class DeltaStaging extends FolderStaging {
  override readonly keepsStatistics = true;

  /** A rewritten file goes to its partition's own folder, since the old one may lie outside the table. */
  override createFile(metadata: TableMetadata, slot: FilePlacement): PendingFile {
    return super.createFile(metadata, { ...slot, sameFolderAs: undefined });
  }

  /**
   * delta-rs spells a path anew when it removes a file, and matches that to the `add` as text. If the two differ the
   * file stays live, so its optimize would double the rows of a folder such as `k=a b`.
   */
  protected override folderName(folder: PartitionFolder): string {
    return super.folderName(folder).replace(SPELT_DIFFERENTLY, percent);
  }

  protected override fileName(name: string): string {
    return name.replace(/\.c\d+/, `$&.${crypto.randomUUID().slice(0, 8)}`);
  }
}
