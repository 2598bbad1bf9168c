import type { Location } from '../../core/location.ts';
import type { Where } from '../../filter/where.ts';
import { compileWhere, whereEntries } from '../../filter/where.ts';
import { valuesOfFolders } from '../../partition/hive-names.ts';
import type { TableMetadata, TableSpec } from '../metadata.ts';
import { withDeclaredTypes } from '../metadata.ts';
import { checkFormat } from '../open-file.ts';
import type { Snapshot, SnapshotQuery } from '../table.ts';
import { PartitionInference } from './inference.ts';
import type { BranchFilter } from './listing.ts';
import { checkFolders } from './listing.ts';
import { listVersion } from './view.ts';

/** Lists only the branches that `where` allows. */
export async function takeSnapshot(
  folder: Location,
  spec: TableSpec,
  query: SnapshotQuery,
): Promise<Snapshot> {
  const { where = {}, signal } = query;
  const isFiltered = whereEntries(where, 'where').length > 0;
  const inference = new PartitionInference(folder, spec, query);

  const listed = await listVersion(folder, signal, (metadata) => {
    if (!isFiltered) return undefined;
    const declared = withDeclaredTypes(metadata, spec.types);
    return declared ? branchFilter(where, declared) : inference.branchFilter();
  });

  const { root, partitionDepth, files } = listed;
  const declared = withDeclaredTypes(listed.metadata, spec.types);
  if (!declared) return { ...listed, ...(await inference.select(listed)) };

  checkFolders(
    root,
    files,
    declared.partitions.map(({ name }) => name),
  );
  checkFormat(root, files, declared.format.name);
  return { ...listed, partitions: declared.partitions.slice(partitionDepth) };
}

/** With no filter the whole tree is listed at once, which takes fewer requests than a walk that prunes nothing. */
function branchFilter(where: Where, { columns, partitions }: TableMetadata): BranchFilter | undefined {
  const { matchesPartition } = compileWhere(where, columns, partitions, 'where');
  const prunes = partitions.some(
    ({ name, rule }) => Object.hasOwn(where, name) || (rule && Object.hasOwn(where, rule.source)),
  );
  return prunes ? (folders) => matchesPartition(valuesOfFolders(folders)) : undefined;
}
