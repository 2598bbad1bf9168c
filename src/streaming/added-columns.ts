import { isObject } from '../core/options.ts';
import { allColumns } from '../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../table/open.ts';

/** How often one job reads the table's metadata. Each unknown name costs a read, and bad rows may bring any number. */
const MAX_LOOKS = 20;

/**
 * Finds the rows that have a column which the table has gained since a sink's open job began. That job keeps the
 * columns that it began with, and would reject them. So the sink ends it, and gives them to a new one.
 */
export class AddedColumns {
  readonly #ref: TableRef;
  /** The job's columns, and the other names that have been looked for. */
  readonly #known: Set<string>;
  #looks = 0;

  constructor(ref: TableRef, columnsOfJob: Iterable<string>) {
    this.#ref = ref;
    this.#known = new Set(columnsOfJob);
  }

  /** The column names in these rows that the job does not have, and that no earlier call has given. */
  newNamesIn(rows: readonly unknown[]): string[] {
    const names: string[] = [];
    if (this.#looks === MAX_LOOKS) return names;
    for (const row of rows) {
      if (!isObject(row)) continue;
      for (const name in row) {
        if (this.#known.has(name)) continue;
        this.#known.add(name);
        names.push(name);
      }
    }
    return names;
  }

  async tableHasAny(names: readonly string[]): Promise<boolean> {
    this.#looks++;
    const { metadata } = await (await openTable(this.#ref)).state();
    return metadata !== undefined && allColumns(metadata).some(({ name }) => names.includes(name));
  }
}
