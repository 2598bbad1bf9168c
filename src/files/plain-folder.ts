// What the paths say about a folder that only other tools wrote: its partition columns, and their types.

import { hasCode } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { compileWhere, type Where } from '../filter/where.ts';
import { type PartitionFolder, valuesOfFolders } from '../partition/hive-names.ts';
import type { PartitionColumn, PartitionFilter, PartitionValues } from '../partition/values.ts';
import { isRecord } from '../schema/datum.ts';
import { BOOLEAN, DATE, type DataType, DOUBLE, LONG, STRING, TIMESTAMP } from '../schema/types.ts';
import { asPlainFolder, inferDecoding, type ReadSpec } from './inference.ts';
import { listedTasks } from './open-file.ts';
import { filesWhere, folderColumnNames, folderColumns, valuesOfColumn } from './path-columns.ts';
import type { DataFile, ScanPlan } from './scan-plan.ts';

/** The types that the values of a folder may turn out to have. */
const INFERABLE = [STRING, LONG, DOUBLE, BOOLEAN, DATE, TIMESTAMP];

/** The `name=value` folders of a path, outermost first. */
type Branch = readonly PartitionFolder[];

/** One read of such a folder. The caller lists it through `branchFilter`, and gives the result to `plan`. */
export class PlainFolder {
  readonly #spec: ReadSpec;
  readonly #where: Where;
  readonly #types: ReadSpec['types'];
  /** Every branch that the listing met, wanted or not, so that a column's type does not depend on the `where`. */
  readonly #branches: Branch[] = [];

  constructor(spec: ReadSpec, where: Where, types = spec.types) {
    this.#spec = spec;
    this.#where = where;
    this.#types = types;
  }

  get hasMetBranches(): boolean {
    return this.#branches.length > 0;
  }

  /** Prunes while the types are still unknown, by keeping each branch that matches in any type that it may have. */
  branchFilter(): (folders: Branch) => boolean {
    const tests = Object.entries(this.#where).flatMap(([name, condition]) => {
      const declared = this.#types.get(name);
      const filters = (declared ? [declared] : INFERABLE).flatMap((type) => filterAs(type, name, condition));
      return filters.length === 0 ? [] : [filters];
    });
    return (folders) => {
      this.#branches.push(folders);
      return tests.every((filters) => filters.some((accepts) => accepts(valuesOfFolders(folders))));
    };
  }

  /**
   * Infers the partition columns below `depth`, and then filters the files by them exactly. There must be at least one
   * file, and all must have the same folder names.
   */
  async plan(
    root: Location,
    depth: number,
    listed: readonly (DataFile & { readonly folders: Branch })[],
  ): Promise<ScanPlan> {
    const [{ folders: layout }] = listed;
    const names = folderColumnNames(layout);
    const valuesOf = (branch: Branch): PartitionValues =>
      Object.fromEntries(
        branch.flatMap(({ name, value }, at) => (name === layout[at]?.name ? [[names[at], value]] : [])),
      );

    const all = listed.map((file) => ({ ...file, partition: valuesOf(file.folders) }));
    const values = [...this.#branches.map(valuesOf), ...all.map(({ partition }) => partition)];
    const partitions = (await folderColumns(names.slice(depth), values, this.#types)).map((column) =>
      !this.#types.has(column.name) && comparesAsNumber(column, values, this.#where)
        ? { ...column, comparedAs: LONG }
        : column,
    );

    const spec = this.#spec;
    const files = filesWhere(all, partitions, this.#where);
    const samples = files.length > 0 ? files : all;
    const plain = { ...listedTasks(root), partitions, files };
    return {
      ...plain,
      describe: async (request) => inferDecoding(spec, await asPlainFolder(spec, plain, samples), request),
    };
  }
}

/**
 * Zero-padded folders such as `m=06` are text, yet `where: { m: 6 }` means that one. Text in a condition, as the command
 * gives it, counts as a number only if all the folders have one width, so that `'0501'` does not match `501`.
 */
function comparesAsNumber(
  { name, type }: PartitionColumn,
  partitions: readonly PartitionValues[],
  where: Where,
): boolean {
  if (type.kind !== 'string' || !Object.hasOwn(where, name)) return false;
  const values = [...valuesOfColumn(partitions, name)];
  if (!values.every((value) => /^\d{1,18}$/.test(value)) || filterAs(LONG, name, where[name]).length === 0)
    return false;

  const condition = where[name];
  const operands: unknown[] =
    condition instanceof Set
      ? [...condition]
      : isRecord(condition)
        ? Object.values(condition)
        : [condition].flat();
  const hasText = operands.some((operand) => typeof operand === 'string');
  return !hasText || values.every((value) => value.length === values[0].length);
}

function filterAs(type: DataType, name: string, condition: Where[string]): PartitionFilter[] {
  try {
    return [compileWhere({ [name]: condition }, [], [{ name, type }], 'where').matchesPartition];
  } catch (error) {
    if (hasCode(error, 'INVALID_OPTION')) return [];
    throw error;
  }
}
