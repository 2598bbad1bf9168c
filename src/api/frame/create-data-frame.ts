import type { BatchSource } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { checkOptions, invalidOption, OBJECT, oneOf, type Rules, required } from '../../core/options.ts';
import type { CsvOptions, FormatName } from '../../formats/options.ts';
import { CSV_RULES } from '../../formats/options.ts';
import { declaredTypes, withDeclared } from '../../scan/declared-types.ts';
import type { Row as AnyRow } from '../../schema/datum.ts';
import { bytesPlan } from './bytes-plan.ts';
import { type DataFrame, frameOfPlan } from './data-frame.ts';
import { type Plan, rescanned } from './plan.ts';
import { PARTITION_COUNT } from './repartition.ts';
import { rowsPlan } from './rows-plan.ts';

/** Options for a frame of objects or tuples. */
export interface FrameOptions {
  /** How many partitions to slice an array into, as Spark's `parallelize` does. Default 1. */
  parallelism?: number;
  /** Types for some or all columns, such as `{ due: 'date' }`. The rest are inferred. */
  schema?: Readonly<Record<string, string>>;
}

/** Options for a frame that is parsed from bytes. */
export interface ParseOptions extends Pick<FrameOptions, 'schema'> {
  /** What the bytes hold. Text may be gzipped. Parquet cannot come as a stream. */
  format: FormatName;
  /** What is left out is worked out from the text. */
  csv?: CsvOptions;
}

const FRAME_RULES: Rules<FrameOptions> = { parallelism: PARTITION_COUNT, schema: OBJECT };

const PARSE_RULES: Rules<ParseOptions> = {
  format: required(oneOf('csv', 'json', 'parquet')),
  csv: OBJECT,
  schema: OBJECT,
};

type Items<Item> = Iterable<Item> | AsyncIterable<Item>;

/** Parses a file's contents, given whole or as a stream. A stream can be used once. */
export function createDataFrame<Row = AnyRow>(
  bytes: Uint8Array | AsyncIterable<Uint8Array>,
  options: ParseOptions,
): DataFrame<Row>;
/**
 * A frame of tuples, whose values `columns` names.
 *
 * @example createDataFrame([['Alex', 20], ['Bob', 30]], ['name', 'age'])
 */
export function createDataFrame<const Name extends string>(
  rows: Items<readonly unknown[] | object>,
  columns: readonly Name[],
  options?: FrameOptions,
): DataFrame<Record<Name, unknown>>;
/** A frame of row objects. A generator or stream can be used once. */
export function createDataFrame<Row extends object>(
  rows: Items<Row | readonly Row[]>,
  options?: FrameOptions,
): DataFrame<Row>;
/** A frame of row objects, with the options in the place where they follow column names. */
export function createDataFrame<Row extends object>(
  rows: Items<Row | readonly Row[]>,
  columns: undefined,
  options?: FrameOptions,
): DataFrame<Row>;
export function createDataFrame(input: unknown, second?: object, third?: object): DataFrame<unknown> {
  if (Array.isArray(second) || second === undefined) return frameOfPlan(planOf(input, second, third), false);
  if (third === undefined) return frameOfPlan(planOf(input, undefined, second), false);
  throw invalidOption(`In createDataFrame(), the columns must be a list of names, not ${quote(second)}.`);
}

function planOf(
  input: unknown,
  names: string[] | undefined,
  options: Partial<FrameOptions & ParseOptions> = {},
): Plan {
  const parses = !names && (options?.format !== undefined || input instanceof Uint8Array);
  checkOptions('createDataFrame()', options, parses ? PARSE_RULES : FRAME_RULES);
  const { format, csv = {}, parallelism, schema = {} } = options;
  checkOptions('csv', csv, CSV_RULES);

  const plan = format ? bytesPlan(input, format, csv) : rowsPlan(input, names, parallelism);
  const types = declaredTypes(schema);

  function open(): BatchSource {
    const source = plan.open();
    return rescanned(source, (request) => source.scan(withDeclared(request, { types, csv })));
  }
  return { ...plan, open };
}
