import type { StandardSchemaV1 } from '@standard-schema/spec';
import { STANDARD_SCHEMA } from '../batch/validate.ts';
import type { Rules } from '../core/options.ts';
import {
  BOOLEAN,
  checkOptions,
  FUNCTION,
  invalidOption,
  isObject,
  OBJECT,
  oneOf,
  required,
  SIGNAL,
  secret,
  TEXT,
  wholeNumber,
} from '../core/options.ts';
import type { KnownColumn } from '../filter/column-types.ts';
import type { Where } from '../filter/where.ts';
import { COMMIT_RULES, type CommitOptions } from '../table/history.ts';
import type { OpenDeadLetters } from '../writer/dead-letters.ts';

export const WRITE_MODES = [
  'error',
  'append',
  'overwrite',
  'overwritePartitions',
  'ignore',
  'upsert',
] as const;

/** What a job does about the data that is there. */
export type WriteMode = (typeof WRITE_MODES)[number];

/** How far a job has come. */
export interface Progress {
  /** Reading the source, then writing out the rows that still wait, then committing. */
  readonly phase: 'reading' | 'writing' | 'committing';
  /** Rows taken from the source. */
  readonly rows: number;
  /** Whole files staged. */
  readonly files: number;
  /** The size of those files. */
  readonly bytes: number;
}

/** It is declared as a method, whose parameter TypeScript checks loosely, so that options for typed rows suit any rows. */
type StreamOf<Row> = { name(row: Row): string }['name'];

/** Makes appends from a source that redelivers happen exactly once. */
export interface OffsetOptions<Row = object> {
  /**
   * Names one ordered sequence, such as a partition of a topic, which has one writer at a time. A function names each
   * row's stream, and the job then moves all of them in one commit.
   */
  stream: string | StreamOf<Row>;
  /**
   * A row's place in its stream: a whole number within 64 bits, or its digits as text. Rows at or below the committed
   * offset are dropped. It must not fall in a job.
   */
  of(row: Row): number | bigint | string;
}

/** Where rows go that do not fit. */
export interface DeadLetterOptions {
  /** Another dataset. It gets a `DeadLetter` for each, before the job itself commits. */
  to: {
    readonly url: string;
    writer(): object;
    /** @internal */
    deadLetterWriter: OpenDeadLetters;
  };
  /** Past this many, the job fails. Required where the job replaces data. */
  maxRows?: number;
}

/** The sizes that a job keeps to. */
export interface LimitOptions {
  /** Begin the next file after this many rows. */
  maxRecordsPerFile?: number;
  /** Begin the next file at about this many bytes. Default 256 MiB. Below some 50 KB, a file may exceed it by its header and footer. */
  maxFileSize?: number;
  /**
   * Bytes for all of the job's buffers, uploads included. The rest spills to a temp file. By default the job takes
   * 16 to 128 MiB of a budget that it shares with the other jobs of the process. A Parquet row group holds up to an
   * eighth of the budget, so set this if its size must not depend on other jobs.
   */
  maxMemory?: number;
  /** Fail on meeting more partitions than this. Default 10,000. */
  maxPartitions?: number;
}

/** The options that hold for a whole job, however many tasks write it. */
export interface JobOptions<Row = object> extends LimitOptions, CommitOptions {
  /**
   * - `'error'` (default): fail if there is data;
   * - `'append'`;
   * - `'overwrite'`: replace the whole dataset;
   * - `'overwritePartitions'`: replace only the partitions that get rows;
   * - `'ignore'`: skip the job if there is data;
   * - `'upsert'`: give each `key` of the source one row, in place of any that it had.
   */
  mode?: WriteMode;
  /**
   * In place of `mode`: replace exactly the partitions that match. A row outside them fails the job.
   * On a Hive folder it may hold a range of a time rule's source column that covers whole partitions.
   */
  replaceWhere?: Where<Row>;
  /** Let a job with no rows delete data. */
  allowEmpty?: boolean;
  /**
   * For a job that replaces or changes rows: the `version()` that its input was read at. It fails with `CONFLICT` if a
   * later commit changed the rows that it concerns. An overwrite has the version of the call by default, and an upsert
   * of the dataset's own `read()` the version that this reads.
   */
  ifUnchangedSince?: number;
  /**
   * Skip the job if one with this key was committed. A job that writes no row and removes none leaves its key unused,
   * and so does one whose every row is rejected.
   */
  idempotencyKey?: string;
  /** Let the job add columns to the dataset, and fields to its structs. */
  mergeSchema?: boolean;
}

/** The options that belong to the process that reads a source. */
export interface TaskOptions {
  /** Without it, the first row that does not fit fails the job. */
  deadLetter?: DeadLetterOptions;
  /**
   * A schema of zod, valibot, ArkType or the like, which may be async. Its output is the row, and a row that it refuses
   * does not fit. `offsets.of` sees each row first, and a refused row still moves the offset.
   */
  validate?: StandardSchemaV1;
  /** Cancels the job. Unless it has passed its commit point, nothing changes and the call rejects with the reason. */
  signal?: AbortSignal;
  /** Called after each batch of rows and each file. */
  onProgress?(progress: Progress): void;
}

/** The options of the mode `'upsert'`. */
export interface UpsertOptions<Row = object, Key extends string = KnownColumn<Row>> {
  /** The column, or the columns, that identify a row. A null in one makes a bad row. */
  key?: Key | readonly Key[];
  /**
   * Among the rows of one key, the stored one included, the greatest in this column wins. By default, the last.
   * Several columns are compared in order. A text column is refused, unless `schema` declares it `string`.
   */
  latestBy?: Key | readonly Key[];
  /**
   * What a column means that a row lacks, or has as `undefined`: `'keep'` the stored value, or make it `'null'`.
   * With neither, the job fails if a value would be erased.
   */
  missingColumns?: 'keep' | 'null';
  /** `'skip'` only inserts: a key's first row wins, the stored one included. */
  existingRows?: 'skip';
  /** `'delete'` says that the source is the whole dataset, or the whole of `within`, and removes the rows of other keys. */
  missingRows?: 'delete';
  /**
   * If a key's winning row matches, the key's row is removed. Such a row needs only its key and `latestBy`.
   * Under `latestBy` the dataset remembers the delete, so that an older row in a later job loses to it.
   * A column that a row lacks matches nothing, not even `null`. A column that the dataset lacks is not stored,
   * unless the job creates the dataset or has `mergeSchema`, and a row that is no deletion has a value in it.
   */
  deleteWhen?: Where;
  /**
   * Promises that every stored row of the source's keys matches, so that the rest of the dataset is not searched.
   * A source row outside it fails the job. A stored row outside it may be missed, and its key then has two rows.
   */
  within?: Where<Row>;
}

/** The options of `write` and `writer`. `Row` is what the source gives, and `Columns` what the dataset has. */
export interface WriteOptions<Row = object, Columns = Row, Key extends string = KnownColumn<Columns>>
  extends JobOptions<Columns>,
    TaskOptions,
    UpsertOptions<Columns, Key> {
  /** For appends and upserts. */
  offsets?: OffsetOptions<Row>;
  /** Read the source and report what would be written and replaced, but store nothing. */
  dryRun?: boolean;
}

export const LIMIT_RULES: Rules<LimitOptions> = {
  maxRecordsPerFile: wholeNumber(1),
  maxFileSize: wholeNumber(1),
  maxMemory: wholeNumber(1),
  maxPartitions: wholeNumber(1),
};

export const JOB_RULES: Rules<JobOptions> = {
  mode: oneOf(...WRITE_MODES),
  replaceWhere: {
    expected: 'conditions on partition columns, such as { Year: 2012 }',
    accepts: hasConditions,
  },
  allowEmpty: BOOLEAN,
  // A Delta table is at version -1 before its first commit.
  ifUnchangedSince: wholeNumber(-1),
  idempotencyKey: TEXT,
  mergeSchema: BOOLEAN,
  ...COMMIT_RULES,
  ...LIMIT_RULES,
};

export const TASK_RULES: Rules<TaskOptions> = {
  deadLetter: secret(OBJECT),
  validate: STANDARD_SCHEMA,
  signal: SIGNAL,
  onProgress: FUNCTION,
};

const COLUMN_NAMES = {
  expected: "a column's name, or a list of names",
  accepts: (value: unknown): boolean => [value].flat().length > 0 && [value].flat().every(TEXT.accepts),
};

export const UPSERT_RULES: Rules<UpsertOptions> = {
  key: COLUMN_NAMES,
  latestBy: COLUMN_NAMES,
  missingColumns: oneOf('keep', 'null'),
  existingRows: oneOf('skip'),
  missingRows: oneOf('delete'),
  deleteWhen: { expected: "conditions such as { op: 'd' }", accepts: hasConditions },
  within: { expected: "conditions such as { dt: { gte: '2024-03-01' } }", accepts: hasConditions },
};

export const WRITE_RULES: Rules<WriteOptions> = {
  ...JOB_RULES,
  ...TASK_RULES,
  ...UPSERT_RULES,
  offsets: OBJECT,
  dryRun: BOOLEAN,
};

const OFFSET_RULES: Rules<OffsetOptions> = {
  stream: required({
    expected: "a name, or a function that gives each row's",
    accepts: (value) => TEXT.accepts(value) || FUNCTION.accepts(value),
  }),
  of: required(FUNCTION),
};

const DEAD_LETTER_RULES: Rules<DeadLetterOptions> = {
  to: required(
    secret({ expected: 'a dataset()', accepts: (value) => isObject(value) && 'deadLetterWriter' in value }),
  ),
  maxRows: wholeNumber(0),
};

function hasConditions(where: unknown): boolean {
  return isObject(where) && Object.keys(where).length > 0;
}

export function replacesData({ mode, replaceWhere, missingRows }: WriteOptions): boolean {
  return (
    (replaceWhere ?? missingRows) !== undefined || mode === 'overwrite' || mode === 'overwritePartitions'
  );
}

/** Checks how options go together, once each is of the right kind. `api/call-types.ts` has the same rules for the compiler. */
export function checkCombination(url: string, options: WriteOptions): void {
  const { mode, replaceWhere, offsets, deadLetter } = options;
  if (replaceWhere && mode !== undefined)
    throw invalidOption('replaceWhere takes the place of mode. Leave mode out.', { option: 'replaceWhere' });

  if (options.ifUnchangedSince !== undefined && !replacesData(options) && mode !== 'upsert') {
    throw invalidOption(
      'ifUnchangedSince is for a job that replaces or changes rows, and this one only adds some. Leave it out.',
      { option: 'ifUnchangedSince' },
    );
  }

  if (offsets) {
    checkOptions('offsets', offsets, OFFSET_RULES);
    if (mode !== 'append' && mode !== 'upsert')
      throw invalidOption("offsets is for appends and upserts. Set mode to 'append' or 'upsert'.", {
        option: 'mode',
      });
  }
  checkUpsert(options);

  if (!deadLetter) return;
  checkOptions('deadLetter', deadLetter, DEAD_LETTER_RULES);
  if (`${deadLetter.to.url}/`.startsWith(`${url}/`)) {
    throw invalidOption(
      `deadLetter.to lies inside ${url}, where its files would be taken for rows. Put it beside it.`,
      { option: 'deadLetter' },
    );
  }
  if (deadLetter.maxRows === undefined && replacesData(options)) {
    throw invalidOption(
      'A job that replaces data needs deadLetter.maxRows, or a broken source could replace good rows with next to none.',
      { option: 'deadLetter.maxRows' },
    );
  }
}

function checkUpsert(options: WriteOptions): void {
  if (options.mode === 'upsert') {
    checkUpsertCombination(options);
    if (options.key !== undefined) return;
    throw invalidOption("The mode 'upsert' needs key: the column, or the columns, that identify a row.", {
      suggestions: [{ option: 'key' }],
    });
  }

  const option = Object.keys(UPSERT_RULES).find((name) => Reflect.get(options, name) !== undefined);
  if (option === undefined) return;
  throw invalidOption(`${option} is for upserts. Set mode to 'upsert', or leave ${option} out.`, {
    option,
    suggestions: [{ option: 'mode', values: ['upsert'] }],
  });
}

const HIDES_KEYS = "hides some of the source's keys, whose stored rows would then be deleted";

/** For each of these options, the others that it refuses, and why. */
const REFUSED_BY = {
  existingRows: {
    latestBy: "lets a later row win, and under 'skip' the first one does",
    deleteWhen: "removes rows, and 'skip' only inserts",
    missingRows: "removes rows, and 'skip' only inserts",
  },
  missingRows: {
    latestBy: 'lets a stored row win, and then the dataset would not equal the source',
    deadLetter: HIDES_KEYS,
    offsets: HIDES_KEYS,
    newFilesOnly: HIDES_KEYS,
    incremental: HIDES_KEYS,
  },
};

function checkUpsertCombination(options: WriteOptions): void {
  const isGiven = (name: string): boolean => Boolean(Reflect.get(options, name));
  for (const [option, refused] of Object.entries(REFUSED_BY)) {
    const [other, reason] = Object.entries(refused).find(([name]) => isGiven(option) && isGiven(name)) ?? [];
    if (other)
      throw invalidOption(`${option} cannot go with ${other}, which ${reason}. Leave one out.`, { option });
  }
}
