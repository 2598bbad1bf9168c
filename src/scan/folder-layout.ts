import { hasCode, LakesinkError, quote, quoteAll } from '../core/error.ts';
import { childOf, type Location } from '../core/location.ts';
import { parentOf } from '../core/path.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { inferPartitionType } from '../ingest/index.ts';
import type { BranchFilter, PartitionFolder } from '../partition/hive-names.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { partitionDatum } from '../partition/values.ts';
import type { Datum } from '../schema/datum.ts';
import { BOOLEAN, DATE, type DataType, DOUBLE, LONG, STRING, TIMESTAMP, typeName } from '../schema/types.ts';
import type { DataFile } from '../table/hive/data-files.ts';

/** The types that the values of a folder may turn out to have. */
const INFERABLE = [STRING, LONG, DOUBLE, BOOLEAN, DATE, TIMESTAMP];

/** Every file must lie in exactly these `name=value` folders, and in no other kind. */
export function checkLayout(root: Location, files: readonly DataFile[], names: readonly string[]): void {
  const stray = files.find(
    ({ path, folders }) =>
      path.split('/').length !== names.length + 1 ||
      names.some((name, depth) => folders[depth]?.name !== name),
  );
  if (!stray) return;

  const layout = names.length === 0 ? 'has no partition folders' : `is partitioned by ${quoteAll(names)}`;
  throw new LakesinkError(
    'INVALID_DATA',
    `${root.url} ${layout}, and ${childOf(root, stray.path).url} does not follow that layout. ` +
      "Read a folder further down, move the file away, or start its name with '_' to hide it.",
  );
}

/** The value of each partition column for a file. */
export function partitionValues(
  root: Location,
  file: DataFile,
  partitions: readonly PartitionColumn[],
): Datum[] {
  const folders = file.folders.slice(file.folders.length - partitions.length);
  return partitions.map(({ name, type }, depth) => {
    const datum = partitionDatum(type, folders[depth].value);
    if (datum !== undefined) return datum;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `In ${childOf(root, parentOf(file.path)).url}: ${quote(folders[depth].value)} does not fit column ${quote(name)}, ` +
        `which is ${typeName(type)}. Rename the folder, or declare schema: ${quote({ [name]: 'string' })}.`,
    );
  });
}

/**
 * Prunes while the types of the folders are still unknown, by keeping each that matches in any type that it may
 * prove to have. The exact filter follows once they are inferred.
 */
export function untypedFilter(where: Where, declared: ReadonlyMap<string, DataType>): BranchFilter {
  const tests = Object.entries(where).flatMap(([name, condition]) => {
    const type = declared.get(name);
    const filters = (type ? [type] : INFERABLE).flatMap((guess) => filterAs(guess, name, condition));
    return filters.length === 0 ? [] : [filters];
  });
  return (folders) => tests.every((filters) => filters.some((accepts) => accepts(folders)));
}

function filterAs(type: DataType, name: string, condition: Where[string]): BranchFilter[] {
  try {
    return [compileWhere({ [name]: condition }, [], [{ name, type }], 'where').branches];
  } catch (error) {
    if (hasCode(error, 'INVALID_OPTION')) return [];
    throw error;
  }
}

/** Infers each column from all the folders of that name that the listing met, wanted or not. */
export async function inferPartitions(
  names: readonly string[],
  met: readonly PartitionFolder[],
  declared: ReadonlyMap<string, DataType>,
): Promise<PartitionColumn[]> {
  return Promise.all(
    names.map(async (name) => {
      const type = declared.get(name);
      if (type) return { name, type };

      const values = met.flatMap((folder) => (folder.name === name && folder.value ? [folder.value] : []));
      return { name, ...(await inferPartitionType(new Set(values))) };
    }),
  );
}
