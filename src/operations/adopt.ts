import { invalidOption } from '../core/options.ts';
import { nameOf } from '../core/path.ts';
import { typeOfUnit } from '../partition/time-rule.ts';
import { describeDataset } from '../scan/describe.ts';
import { parsePartName } from '../table/file-names.ts';
import type { Job } from '../table/hive/job.ts';
import { withRestarts } from '../table/hive/view.ts';
import type { Definition } from '../table/metadata.ts';
import { withExactTypes } from './exact-types.ts';
import type { Target } from './target.ts';

/** Describes a folder that only other engines wrote. Its time rules and bucket columns only the user can tell. */
export async function adopt(
  target: Target,
  { mode, root, signal }: Pick<Job, 'mode' | 'root' | 'signal'>,
): Promise<Definition | undefined> {
  // An overwrite may change the format and the types, so its own say nothing of the files that are there.
  const asItIs = mode === 'overwrite' ? { ...target, format: undefined, csv: {}, types: new Map() } : target;
  const { snapshot, definition } = await withRestarts(signal, async () => {
    const found = await describeDataset(asItIs, signal);
    const { snapshot, definition } = found;
    if (snapshot.definition || definition?.format.name !== 'parquet' || mode === 'overwrite') return found;
    const columns = await withExactTypes(snapshot, definition.columns, signal);
    return { snapshot, definition: { ...definition, columns } };
  });
  // A first job may have committed since the caller found no journal, and its definition needs no guessing.
  if (!definition || snapshot.definition || mode === 'overwrite') return definition;

  const { files } = snapshot;
  const isBucketed =
    files.length > 0 && files.every(({ path }) => parsePartName(nameOf(path))?.bucket !== undefined);
  if (isBucketed && !target.bucketBy) {
    throw invalidOption(
      `The files in ${root.url} are in buckets. Set bucketBy to the count and columns that they were written with.`,
    );
  }

  const partitions = definition.partitions.map((column) => {
    const rule = target.partitionBy?.find(({ name }) => name === column.name)?.rule;
    return rule ? { name: column.name, type: typeOfUnit(rule.unit), rule } : column;
  });
  return { ...definition, partitions, buckets: isBucketed ? target.bucketBy : undefined };
}
