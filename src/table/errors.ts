// The errors that every protocol gives.

import { LakesinkError, messageOf } from '../core/error.ts';
import { childOf, isFolder, type Location } from '../core/location.ts';
import { joinPath, parentOf } from '../core/path.ts';
import { notFound } from '../files/open-file.ts';

/** The job would undo a later commit. Committing it again cannot help: it must be run again from its start. */
export class WriteConflict extends LakesinkError {
  constructor(cause: string) {
    const advice = 'Nothing was changed. Run the job again from its start, reading its input afresh.';
    super('CONFLICT', `${cause} ${advice}`, { retryable: true });
  }
}

/** A column needs a feature that the table lacks. An `alter` with these properties adds it. */
export class MissingFeature extends LakesinkError {
  /** @internal */
  readonly properties: Readonly<Record<string, string>>;

  constructor(message: string, column: string, properties: Readonly<Record<string, string>>) {
    super('SCHEMA_MISMATCH', message, { column });
    this.properties = properties;
  }
}

/** What changed after a job read it. */
export interface Changed {
  /**
   * - `rows`: rows or columns of the table, in the partition folders that are named;
   * - `table`: its columns or its identity, so that the job's work so far is of no use;
   * - `listing`: the table's files, while they were being listed or read;
   * - `stream`, `file`, `letters`: the markers of that kind that are named;
   * - `input`: the source's files, whose URLs are named.
   */
  readonly what: 'rows' | 'table' | 'listing' | 'stream' | 'file' | 'letters' | 'input';
  readonly names: readonly string[];
}

/** Something that the job read has changed. It can try again by itself, if it can read that again: see `commit/retry.ts`. */
export class ReadConflict extends LakesinkError {
  /** @internal */
  readonly changed: Changed;

  constructor(changed: Changed, message: string) {
    super('CONFLICT', message, { retryable: true });
    this.changed = changed;
  }
}

/** A job that fails with this can catch up with the table and commit again, so it keeps its staged files. */
export function isConflictOverRows(error: unknown): boolean {
  return error instanceof ReadConflict && error.changed.what === 'rows';
}

/** `folder` is the partition in which rows changed, if that is known. */
export function rowsChanged(url: string, version: number, folder = ''): ReadConflict {
  return new ReadConflict(
    { what: 'rows', names: [folder] },
    `Another job changed ${joinPath(url, folder)} after this one searched it at version ${version}. Nothing was changed. Try again.`,
  );
}

export function fileReplaced(root: Location, path: string): ReadConflict {
  return new ReadConflict(
    { what: 'rows', names: [parentOf(path)] },
    `Another job replaced ${childOf(root, path).url}, or deleted rows from it, while it was being rewritten. ` +
      'Nothing was changed. Try again.',
  );
}

export function outcomeUnknown({ url }: Location, jobId: string, cause: unknown): LakesinkError {
  return new LakesinkError(
    'COMMIT_UNKNOWN',
    `Could not learn whether job ${jobId} committed to ${url}: ${messageOf(cause)}. Its rows are all in or all ` +
      'out. Run repair and look for the job in history, or rerun it if it has an idempotencyKey or offsets.',
    { cause },
  );
}

/** `what` is the option or the call. */
export function needsDelta(url: string, what: string, option?: string): LakesinkError {
  return new LakesinkError(
    'INVALID_OPTION',
    `${what} needs a Delta table, and ${url} keeps no earlier versions. convertToDelta makes a Delta table of a ` +
      'Hive folder of Parquet files, in place.',
    { option },
  );
}

export async function requireFolder(folder: Location): Promise<void> {
  if (!(await isFolder(folder))) throw notFound(folder);
}

/** While `fs` copies or moves a table, one commit's place in its log or journal holds a note that begins like this. */
export const NOTE_PREFIX = 'Not a commit: lakesink';

/** Call it with text that is no valid JSON, before reporting its file as damaged. */
export function refuseIfNote(url: string, text: string): void {
  if (!text.startsWith(NOTE_PREFIX)) return;
  throw new LakesinkError(
    'CORRUPT',
    `A copy or move of this table has not finished, so it cannot be read or written. ${url} says what to do.`,
    { file: url },
  );
}
