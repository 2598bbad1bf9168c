import { LakesinkError } from '../core/error.ts';
import { checkOptionNames } from '../core/option-names.ts';
import { quote } from '../core/quote.ts';
import type { CsvOptions, FormatName } from '../layout/definition.ts';
import { withDeclared } from '../read/declared-types.ts';
import type { Row as AnyRow } from '../schema/datum.ts';
import { parseType } from '../schema/parse-type.ts';
import type { BatchSource } from '../schema/source.ts';
import type { DataType } from '../schema/types.ts';
import { bytesPlan } from './bytes-plan.ts';
import { type DataFrame, frameOfPlan } from './data-frame.ts';
import { type Plan, rescanned } from './plan.ts';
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
  const names = Array.isArray(second) ? second : undefined;
  const hasColumnsArgument = names !== undefined || second === undefined;
  if (!hasColumnsArgument && third !== undefined) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `createDataFrame: the columns must be a list of names, not ${quote(second)}.`,
    );
  }

  const options: FrameOptions & Partial<ParseOptions> = (hasColumnsArgument ? third : second) ?? {};
  const parses =
    !names && (options.format !== undefined || options.csv !== undefined || input instanceof Uint8Array);
  checkOptionNames(
    'createDataFrame',
    options,
    parses ? ['format', 'csv', 'schema'] : ['parallelism', 'schema'],
  );

  const plan = parses
    ? bytesPlan(input, options.format, options.csv)
    : rowsPlan(input, names, options.parallelism);
  return frameOfPlan(
    options.schema === undefined ? plan : withTypes(plan, parseSchema(options.schema)),
    false,
  );
}

function parseSchema(schema: Readonly<Record<string, string>>): Map<string, DataType> {
  return new Map(Object.entries(schema).map(([name, type]) => [name, parseType(type)]));
}

function withTypes(plan: Plan, declared: ReadonlyMap<string, DataType>): Plan {
  function open(): BatchSource {
    const source = plan.open();
    return rescanned(source, (request) => source.scan(withDeclared(request, declared)));
  }
  return { ...plan, open };
}
