import { describePosition, type Position } from '../batch/batch.ts';
import type { Problem } from '../batch/source.ts';
import { LakesinkError, quote } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { joinPath } from '../core/path.ts';
import {
  type BranchFilter,
  folderName,
  MAX_FOLDER_BYTES,
  type PartitionFolder,
} from '../partition/hive-names.ts';
import type { PartitionColumn } from '../partition/values.ts';

/** Stands for a data file's name. The longest, with a bucket and `.snappy.parquet`, has a few characters fewer. */
const FILE_NAME = 'x'.repeat(80);

export interface PartitionRules {
  /** The dataset's folder, whose store may refuse some paths. */
  readonly root: Location;
  readonly maxPartitions: number;
  /** From `replaceWhere`: the only partitions that may get rows. */
  readonly allowed?: BranchFilter;
}

/** The partitions that a task has rows for, and the rules that a new one must pass. */
export class Partitions {
  readonly #columns: readonly PartitionColumn[];
  readonly #rules: PartitionRules;
  readonly #known = new Map<string, readonly PartitionFolder[]>();

  constructor(columns: readonly PartitionColumn[], rules: PartitionRules) {
    this.#columns = columns;
    this.#rules = rules;
  }

  /** The folder for these values, or why the row at `position` can have none. */
  admit(values: readonly (string | null)[], position: Position): string | Problem {
    const folders = this.#columns.map(({ name }, index) => ({ name, value: values[index] }));
    const names = folders.map(folderName);
    const path = names.join('/');
    if (this.#known.has(path)) return path;

    const tooLong = names.findIndex((name) => Buffer.byteLength(name) > MAX_FOLDER_BYTES);
    if (tooLong >= 0) return nameTooLong(folders[tooLong]);

    const refused = this.#refusedByStore(folders, names);
    if (refused) return refused;

    if (this.#rules.allowed && !this.#rules.allowed(folders)) {
      throw new LakesinkError(
        'INVALID_DATA',
        `In ${describePosition(position)}: the row belongs in ${path}, which is outside replaceWhere. ` +
          'Leave it out, or widen replaceWhere.',
      );
    }

    this.#known.set(path, folders);
    if (this.#known.size > this.#rules.maxPartitions) throw this.#tooMany(position);
    return path;
  }

  /** Names the first value with which the path is one that the store cannot hold. */
  #refusedByStore(folders: readonly PartitionFolder[], names: readonly string[]): Problem | undefined {
    const { root } = this.#rules;
    for (const [depth, { name, value }] of folders.entries()) {
      const problem = root.storage.pathProblem?.(
        joinPath(root.path, ...names.slice(0, depth + 1), FILE_NAME),
      );
      if (!problem) continue;
      return {
        code: 'INVALID_DATA',
        reason:
          `${quote(value)} in column ${quote(name)} makes a path that the store cannot hold: ${problem}. ` +
          'Change the value, or partition by another column.',
      };
    }
    return undefined;
  }

  #tooMany(position: Position): LakesinkError {
    const partitions = [...this.#known.values()];
    const counts = this.#columns.map(
      (_, index) => new Set(partitions.map((folders) => folders[index].value)).size,
    );
    const most = Math.max(...counts);
    return new LakesinkError(
      'LIMIT_EXCEEDED',
      `By ${describePosition(position)} the job has more than ${this.#rules.maxPartitions} partitions. ` +
        `Column ${quote(this.#columns[counts.indexOf(most)].name)} has the most values, ${most} so far. ` +
        'Partition by something coarser, use bucketBy for it, or raise maxPartitions.',
    );
  }
}

function nameTooLong({ name, value }: PartitionFolder): Problem {
  return {
    code: 'LIMIT_EXCEEDED',
    reason:
      `${quote(value)} in column ${quote(name)} makes a folder name of more than ${MAX_FOLDER_BYTES} bytes. ` +
      'Shorten it, or partition by another column.',
  };
}
