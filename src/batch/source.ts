import { inspect } from 'node:util';
import type { ErrorFacts } from '../core/error.ts';
import { type ErrorCode, LakesinkError, quote } from '../core/error.ts';
import type { DataType, Field, Schema } from '../schema/types.ts';
import { typeName } from '../schema/types.ts';
import type { Batch } from './batch.ts';
import { describePosition, type Position } from './batch.ts';

/** What the consumer of a source wants and allows. */
export interface ScanRequest {
  /** Declared or stored types. Values and text are converted straight to these; other columns are inferred. */
  readonly types?: ReadonlyMap<string, DataType>;
  /** `types` is a stored schema that takes no other column, so a row with one does not fit. */
  readonly closed?: boolean;
  /** The columns whose type the dataset has stored, so that declaring another would not help. */
  readonly stored?: ReadonlySet<string>;
  /** Columns that time rules read. Text in them is a date or a timestamp, or else does not fit. */
  readonly times?: ReadonlySet<string>;
  /** The consumer can start again, so a file's types may come from a sample, at the risk of `WrongGuess`. */
  readonly mayGuess?: boolean;
  /**
   * Whether an inferred column may change type in mid-stream, or with no `from` be added. A source asks only
   * when every earlier value fits the new type: `long` to `double`, or a column that was all null.
   */
  readonly mayWiden?: (from: Field | undefined, to: Field) => boolean;
  /** Takes each row that does not fit or is malformed. Without it, the first one ends the scan. */
  readonly reject?: (rejection: Rejection) => void;
  readonly signal?: AbortSignal;
}

/** One pass over a source. */
export interface Scan {
  /** In the source's own order. It may lack columns that the request names, or hold them in another type. */
  readonly schema: Schema;
  readonly batches: AsyncIterable<Batch>;
  /** The source is a file or byte stream with no bytes at all, or a folder that has only such files. */
  readonly isEmptyFile?: boolean;
  /** What is allowed in the source, and yet more likely a mistake than not. */
  readonly warnings?: readonly string[];
}

export interface BatchSource {
  scan(request: ScanRequest): Promise<Scan>;
  /** Lets go of a one-shot input, read or not. Whoever was given the source calls it, after any outcome. */
  close(): Promise<void>;
}

/** Types guessed from a sample proved wrong. Scan again without `mayGuess`. */
export class WrongGuess extends Error {}

/** Why a row cannot be written. */
export interface Problem extends Pick<ErrorFacts, 'column' | 'suggestions'> {
  readonly code: ErrorCode;
  /** What is wrong and the way out, to follow the place and a colon. */
  readonly reason: string;
}

export interface Rejection extends Problem {
  readonly position: Position;
  /** The row as it came: the input's own text, or JSON. */
  readonly record: string;
}

export function describeRejection({ position, reason }: Rejection): string {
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
  return new LakesinkError(code, `In ${describePosition(position)}: ${reason}`, facts);
}

/** `better` is a type that would hold both this value and the column's others, if there is one. */
export function misfit(request: ScanRequest, field: Field, value: unknown, better?: DataType): Problem {
  const what = `${quote(value)} does not fit column ${quote(field.name)}, which is ${typeName(field.type)}.`;
  if (!better) {
    const aside = request.reject ? '' : ', or set deadLetter to keep such rows aside';
    return { code: 'SCHEMA_MISMATCH', reason: `${what} Correct the value${aside}.` };
  }

  const entry = `schema: ${quote({ [field.name]: typeName(better) })}`;
  const wayOut = request.stored?.has(field.name)
    ? `Correct the value. ${rewriteAdvice(entry)}`
    : `Correct the value, or declare ${entry}.`;
  return { code: 'SCHEMA_MISMATCH', reason: `${what} ${wayOut}` };
}

export function unknownColumn(request: ScanRequest, name: string, type: DataType): Problem {
  const reason = request.closed
    ? `column ${quote(name)} is not in the dataset's schema. Remove it, or set mergeSchema to add it.`
    : `column ${quote(name)} first appears after the types were inferred. ` +
      `Declare schema: ${quote({ [name]: typeName(type) })}.`;
  return { code: 'SCHEMA_MISMATCH', reason };
}

/** Any value as text for a dead letter: JSON where it has a JSON form. */
export function recordText(value: unknown): string {
  try {
    return JSON.stringify(value, keepWhatJsonDrops) ?? String(value);
  } catch {
    return inspect(value, { depth: 8 }).toWellFormed();
  }
}

function keepWhatJsonDrops(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set) return [...value];
  const hasNoJsonForm = typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
  return hasNoJsonForm ? String(value) : value;
}

/** How to change a dataset's types or layout without losing its rows. `setting` is what the new dataset is given. */
export function rewriteAdvice(setting: string): string {
  return (
    `To change the dataset and keep its rows, write its own read() back to it once, with ${setting} and mode ` +
    "'overwrite'. An overwrite from any other source deletes the rows that are there."
  );
}
