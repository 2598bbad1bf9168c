import type { Job } from '../commit/job.ts';
import { withRestarts } from '../commit/view.ts';
import { invalidOption } from '../core/options.ts';
import { nameOf } from '../core/path.ts';
import type { Definition } from '../layout/definition.ts';
import { parsePartName } from '../layout/file-name.ts';
import { typeOfUnit } from '../layout/time-rule.ts';
import { describeDataset } from '../read/describe.ts';
import type { Target } from './target.ts';

/** Describes a folder that only other engines wrote. Its time rules and bucket columns only the user can tell. */
export async function adopt(
  target: Target,
  { mode, root, signal }: Pick<Job, 'mode' | 'root' | 'signal'>,
): Promise<Definition | undefined> {
  // An overwrite may change the format and the types, so its own say nothing of the files that are there.
  const asItIs = mode === 'overwrite' ? { ...target, format: undefined, csv: {}, types: new Map() } : target;
  const { snapshot, definition } = await withRestarts(signal, () => describeDataset(asItIs, signal));
  if (!definition || mode === 'overwrite') return definition;

  const isBucketed = snapshot.files.every(({ path }) => parsePartName(nameOf(path))?.bucket !== undefined);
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
