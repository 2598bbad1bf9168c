import { LakesinkError } from '../core/error.ts';
import { quote } from '../core/quote.ts';
import type { PartitionColumn } from '../layout/definition.ts';
import {
  type BranchFilter,
  folderName,
  MAX_FOLDER_BYTES,
  type PartitionFolder,
} from '../layout/folder-name.ts';
import { describePosition, type Position } from '../schema/batch.ts';
import type { Problem } from '../schema/rejection.ts';

export interface PartitionRules {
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
