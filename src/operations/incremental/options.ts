import {
  checkOptions,
  invalidOption,
  OBJECT,
  oneOf,
  type Rules,
  required,
  TEXT,
} from '../../core/options.ts';
import type { TableRead } from '../../scan/source.ts';
import type { NewFilesOptions } from '../load/new-files.ts';
import type { WriteOptions } from '../options.ts';

/** One copy from a Delta table to a dataset. */
export interface Incremental {
  /** The stream whose offset is the version of the source that the dataset has reached. */
  name: string;
  /**
   * What to do about rows that the source has removed. `'skip'` takes only added rows. `'apply'` removes their keys, and
   * needs an upsert whose key is unique in the source. With neither, the job fails, unless an upsert adds the keys again.
   */
  deletes?: 'skip' | 'apply';
}

/** The option of `write` for a source that is the `read()` of a Delta table. */
export interface IncrementalOptions {
  /**
   * Take every row in the first run, and in each later one only what has changed since. The mode `'overwrite'` always
   * takes every row. The functions of the source's `filter` and `map` must depend only on the row.
   */
  incremental?: Incremental;
}

export const INCREMENTAL_RULES: Rules<IncrementalOptions> = {
  incremental: { ...OBJECT, expected: "an object such as { name: 'orders' }" },
};

export const DELETES = ['skip', 'apply'] as const;

const RULES: Rules<Incremental> = { name: required(TEXT), deletes: oneOf(...DELETES) };

type Refusals = { readonly [Name in keyof (WriteOptions & NewFilesOptions)]?: string };

const ALSO_RESUMES = 'is another way to take each row once';
const REFUSED: Refusals = {
  offsets: ALSO_RESUMES,
  newFilesOnly: ALSO_RESUMES,
  changedFiles: 'is for newFilesOnly',
};

const REFUSED_BY_APPLY: Refusals = {
  latestBy: "lets an older row win, and the source's own order decides here",
  deadLetter: 'would leave a row out of the copy',
  existingRows: 'only inserts',
};

/** `read` is missing if the source is no `read()`. `api/call-types.ts` has the same rules for the compiler. */
export function checkIncremental(
  incremental: Incremental,
  options: WriteOptions & NewFilesOptions,
  read: TableRead | undefined,
): void {
  checkOptions('incremental', incremental, RULES);
  checkRead(read);
  const { mode } = options;
  if (mode !== 'append' && mode !== 'upsert' && mode !== 'overwrite') {
    throw invalidOption(
      "incremental adds to the rows of earlier runs. Set mode to 'append' or 'upsert', or to 'overwrite' to start afresh.",
      { option: 'mode', suggestions: [{ option: 'mode', values: ['append', 'upsert', 'overwrite'] }] },
    );
  }
  refuse('incremental', REFUSED, options);
  if (incremental.deletes !== 'apply') return;

  refuse("deletes: 'apply'", REFUSED_BY_APPLY, options);
  if (mode !== 'append') return;
  throw invalidOption(
    "deletes: 'apply' finds the rows to remove by key. Set mode to 'upsert', and give key.",
    {
      option: 'incremental.deletes',
      suggestions: [{ option: 'mode', values: ['upsert'] }, { option: 'key' }],
    },
  );
}

function refuse(what: string, refusals: Refusals, options: object): void {
  const [option, reason] = Object.entries(refusals).find(([name]) => Reflect.get(options, name)) ?? [];
  if (option)
    throw invalidOption(`${what} cannot go with ${option}, which ${reason}. Leave one out.`, { option });
}

const REFUSED_IN_READ = {
  limit: 'would pass over rows that no later run takes',
  asOf: 'names a version, and the copy follows the newest',
  fileColumn: 'changes when a row is only copied to another file',
};

function checkRead(read: TableRead | undefined): void {
  if (!read) {
    throw invalidOption(
      'incremental follows one table, so the source must be the read() of a Delta table, with any steps but union. ' +
        'To follow several tables, write each under a name of its own. For other rows, use offsets or idempotencyKey.',
      { option: 'incremental' },
    );
  }
  const isGiven = (name: string): boolean => Reflect.get(read.query, name) !== undefined;
  const [option, reason] = Object.entries(REFUSED_IN_READ).find(([name]) => isGiven(name)) ?? [];
  if (option)
    throw invalidOption(`incremental cannot go with ${option}, which ${reason}. Leave it out.`, { option });
}
