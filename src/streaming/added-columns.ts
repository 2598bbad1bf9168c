import { isObject } from '../core/options.ts';
import { allColumns } from '../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../table/open.ts';

/** Each name that a job lacks costs a look at the table, and bad rows may bring any number of names. */
const MAX_LOOKS = 20;

/**
 * A job keeps the columns that it began with, and a sink's job is open for long. This finds the rows that have a column
 * which the table has gained since. That job would reject them, and a new one takes them.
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

  /** The names in these rows that are worth a look. Each is given once. */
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
