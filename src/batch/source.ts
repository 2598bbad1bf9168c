import type { DataType, Field, Schema } from '../schema/types.ts';
import type { Batch } from './batch.ts';
import type { Rejection } from './rejection.ts';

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
