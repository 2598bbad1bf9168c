import { type ErrorCode, type ErrorFacts, LakesinkError } from '../core/error.ts';
import type { DataType, Field, Schema } from '../schema/types.ts';
import { type Batch, describePosition, type Position } from './batch.ts';

/** What the consumer of a source wants and allows. */
export interface ScanRequest {
  /**
   * Declared or stored types. Values and text are converted straight to these; other columns are inferred. A type that
   * the job does not declare has `isStored`, and refuses text that it would change.
   */
  readonly types?: ReadonlyMap<string, DataType>;
  /** Whether `types` is a stored schema that allows no other column. A row with another column is rejected. */
  readonly closed?: boolean;
  /** Set in place of `closed` by a consumer that takes these columns too, and itself rejects a row with any other. */
  readonly closedExceptFor?: readonly string[];
  /** Whether the structs of `types` gain the fields that only the source has. */
  readonly mergeSchema?: boolean;
  /** The columns whose type the dataset has stored. Errors do not advise declaring another type for them. */
  readonly stored?: ReadonlySet<string>;
  /** The columns that time partitions are derived from. Text in them must be a date or a timestamp. */
  readonly times?: ReadonlySet<string>;
  /** The only columns that will be read, if that is known. Files may disagree on the types of the others. */
  readonly wanted?: ReadonlySet<string>;
  /** The consumer can restart after a `WrongGuess`, so a file's types may be inferred from a sample. */
  readonly mayGuess?: boolean;
  /**
   * Whether an inferred column may change type during the scan, or be added (`from` is undefined). A source asks only
   * when every earlier value fits the new type: `long` to `double`, a column that was all null, or a struct with more
   * fields. A column whose first cell is null is offered as `isAllNull`. If that is declined, its row is still read.
   */
  readonly mayWiden?: (from: Field | undefined, to: Field) => boolean;
  /** Takes each row that does not fit or is malformed. Without it, the first one ends the scan. */
  readonly reject?: (rejection: Rejection) => void;
  readonly signal?: AbortSignal;
}

/** A scan stops gathering warnings at this many, since thousands of files from one sender would all give the same. */
export const MAX_WARNINGS = 10;

/** One pass over a source. */
export interface Scan {
  /** The columns, in the source's order. A column that the request names may be missing or have another type. */
  readonly schema: Schema;
  readonly batches: AsyncIterable<Batch>;
  /** Messages about input that is valid but probably a mistake. The list may grow until `batches` ends. */
  readonly warnings?: readonly string[];
  /** The tables that the rows come from. */
  readonly tables?: readonly TableRead[];
}

/** A version of a table that a scan reads. */
export interface TableRead {
  /** Two reads of one table share at least one of these URLs, whichever mount, link or partition folder led to it. */
  readonly urls: readonly string[];
  readonly version: number;
  readonly tableId: string;
}

export interface BatchSource {
  scan(request: ScanRequest): Promise<Scan>;
  /** Releases the input, whether or not it was read. The consumer must call it, on success and on failure. */
  close(): Promise<void>;
}

/** Thrown when types inferred from a sample do not fit later rows. Scan again without `mayGuess`. */
export class WrongGuess extends Error {}

/** Why a row cannot be written. */
export interface Problem extends Pick<ErrorFacts, 'column' | 'suggestions'> {
  readonly code: ErrorCode;
  /** What is wrong and how to fix it. In a message it follows the position and a colon. */
  readonly reason: string;
}

export interface Rejection extends Problem {
  readonly position: Position;
  /** The original row: the input's own text, or JSON. */
  readonly record: string;
  /** The row as a JSON object, or '' if it is malformed. By default that is `record`. Call it only during `reject`. */
  readonly asJson?: () => string;
}

export function describeRejection({ position, reason }: Pick<Rejection, 'position' | 'reason'>): string {
  return `In ${describePosition(position)}: ${reason}`;
}

/** Hands a row to the request's dead letters, or fails if there are none. */
export function rejectRow(request: ScanRequest, rejection: Rejection): void {
  if (!request.reject) throw rowError(rejection, rejection.position);
  request.reject(rejection);
}

/** The error with which a row that cannot be written fails its job. */
export function rowError({ code, reason, column, suggestions }: Problem, position: Position): LakesinkError {
  const facts = { file: position.url, position: position.number, column, suggestions };
  return new LakesinkError(code, describeRejection({ position, reason }), facts);
}
