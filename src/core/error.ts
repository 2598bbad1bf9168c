import { inspect } from 'node:util';

/** The kind of failure. Whether a retry can help is a separate field, `retryable`. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_DATA'
  | 'CORRUPT'
  | 'UNSUPPORTED'
  | 'SCHEMA_MISMATCH'
  | 'ALREADY_EXISTS'
  | 'NOT_FOUND'
  | 'UNSAFE_OVERWRITE'
  | 'LIMIT_EXCEEDED'
  | 'ACCESS_DENIED'
  | 'STORAGE'
  | 'CONFLICT'
  | 'DATASET_CHANGED'
  | 'COMMIT_UNKNOWN';

/** The facts of a failure, for programs. Each is there only if it applies. */
export interface ErrorDetails {
  /** The URL of the file that is at fault. */
  readonly file?: string;
  /** The row in the source, or the line in the file, counting from 1. */
  readonly position?: number;
  /** The name of the column. */
  readonly column?: string;
  /** The option that is wrong, or that is the way out, such as `maxPartitions` or `csv.encoding`. */
  readonly option?: string;
}

/** An option that a message advises. For `schema`, the values are types for the error's column. */
export interface Suggestion {
  readonly option: string;
  /** The values to choose from, if the message names any. */
  readonly values?: readonly (string | number | boolean)[];
}

export interface ErrorFacts extends ErrorDetails {
  readonly retryable?: boolean;
  readonly cause?: unknown;
  readonly suggestions?: readonly Suggestion[];
}

/** The class of every error that lakesink raises. The message says where the problem is and how to fix it. */
export class LakesinkError extends Error {
  override readonly name = 'LakesinkError';
  /** What went wrong. Branch on this, not on the message. */
  readonly code: ErrorCode;
  /** Whether the same call may succeed later, unchanged. */
  readonly retryable: boolean;
  /** The file, position, column and option that the message names. */
  readonly details: ErrorDetails;
  /** @internal The command line shows these as flags. */
  readonly suggestions: readonly Suggestion[];

  constructor(code: ErrorCode, message: string, facts: ErrorFacts = {}) {
    super(message, facts.cause === undefined ? undefined : { cause: facts.cause });
    const {
      retryable = false,
      suggestions = [],
      file,
      position,
      column,
      option = suggestions[0]?.option,
    } = facts;
    const details = Object.entries({ file, position, column, option });
    this.code = code;
    this.retryable = retryable;
    this.details = Object.fromEntries(details.filter(([, value]) => value !== undefined));
    this.suggestions = suggestions;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is LakesinkError {
  return error instanceof LakesinkError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Formats a user's name or value for a message: on one line, truncated, with control characters escaped. */
export function quote(value: unknown): string {
  return inspect(value, {
    breakLength: Number.POSITIVE_INFINITY,
    compact: true,
    depth: 2,
    maxArrayLength: 8,
    maxStringLength: 80,
  });
}

export function quoteAll(values: readonly unknown[]): string {
  const shown = values.slice(0, 20).map(quote).join(', ');
  return values.length > 20 ? `${shown} and ${values.length - 20} more` : shown;
}

/** Such as `1 row` or `2,000 rows`. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Whether a local disk has refused a write for lack of room. */
export function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return ('code' in error && (error.code === 'ENOSPC' || error.code === 'EDQUOT')) || isDiskFull(error.cause);
}
