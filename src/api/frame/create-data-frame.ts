import { Readable } from 'node:stream';
import { takeColumns } from '../../batch/batch.ts';
import { UnusableRow } from '../../batch/row-loader.ts';
import { checkRows, RowCursor, type Rows, rowSource } from '../../batch/row-source.ts';
import type { BatchSource, Scan } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { checkOptions, invalidOption, OBJECT, oneOf, type Rules, required } from '../../core/options.ts';
import type { CsvOptions, FormatName } from '../../formats/options.ts';
import { CSV_RULES } from '../../formats/options.ts';
import { openSavedText } from '../../ingest/index.ts';
import { declaredTypes, withDeclared } from '../../scan/declared-types.ts';
import { fileInMemory } from '../../scan/open-file.ts';
import { scanLoneFile } from '../../scan/single-file.ts';
import type { Row as AnyRow } from '../../schema/datum.ts';
import { isRecord } from '../../schema/datum.ts';
import { sizeOfValue } from '../../schema/nested.ts';
import { type Schema, STRING } from '../../schema/types.ts';
import { type DataFrame, frameOfPlan } from './data-frame.ts';
import { mapBatches, type Plan, rescanned } from './plan.ts';
import { PARTITION_COUNT, placeByIndex } from './transform.ts';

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

/** Objects, or with `names` tuples. */
export function rowsPlan(rows: unknown, names: readonly string[] | undefined, slices = 1): Plan {
  checkRows(rows);
  if (names) checkNames(names);
  const array = Array.isArray(rows) ? rows : undefined;
  if (slices > 1 && !array) {
    throw invalidOption(
      `parallelism slices an array, whose length is known. For other rows, use repartition(${slices}).`,
    );
  }

  function open(): BatchSource {
    const source = rowSource(rows as Rows, { toRow: names && ((item) => nameValues(names, item)) });
    return rescanned(source, async (request) => {
      const unordered = await source.scan(request);
      const scan = names ? inOrder(names, unordered) : unordered;
      if (!array || slices === 1) return scan;

      // Spark gives slice i the rows from i * length / slices up to the next slice's, rounded down.
      const { length } = names ? array : array.flat();
      return placeByIndex(scan, (index) => Math.floor(((index + 1) * slices - 1) / length));
    });
  }

  return {
    open,
    partitionCount: async () => slices,
    size: async () => array?.reduce((bytes, row) => bytes + sizeOfValue(row), 0) ?? 0,
  };
}

export function checkNames(names: readonly unknown[]): void {
  const areNames = names.every((name) => typeof name === 'string');
  if (areNames && names.length > 0 && new Set(names).size === names.length) return;
  throw invalidOption(
    `createDataFrame: the columns must be one or more different names, not ${quote(names)}.`,
  );
}

/** Names a tuple's values. Of an object it takes the properties with those names. */
export function nameValues(names: readonly string[], item: unknown): unknown {
  if (isRecord(item)) {
    return Object.fromEntries(names.map((name) => [name, Object.hasOwn(item, name) ? item[name] : null]));
  }
  if (Array.isArray(item) && item.length === names.length) {
    return Object.fromEntries(names.map((name, index) => [name, item[index]]));
  }
  return new UnusableRow(
    `${quote(item)} is not a tuple of ${names.length} values, one for each column.`,
    item,
  );
}

/** An object puts keys such as `'2024'` first, and no rows at all would give no columns. */
export function inOrder(names: readonly string[], scan: Scan): Scan {
  function order(schema: Schema): Schema {
    const byName = new Map(schema.map((field) => [field.name, field]));
    return names.map((name) => byName.get(name) ?? { name, type: STRING });
  }

  let given = scan.schema;
  let ordered = order(given);
  return mapBatches(
    scan,
    (batch) => {
      if (batch.schema !== given) [given, ordered] = [batch.schema, order(batch.schema)];
      return takeColumns(batch, ordered);
    },
    ordered,
  );
}

/** Stands for a URL in messages. */
const PLACE = 'the input';

/** A second pass over a stream would look like an empty source. */
const parsed = new WeakSet<object>();

export function bytesPlan(input: unknown, name: FormatName, csv: CsvOptions): Plan {
  const partitionCount = async (): Promise<number> => 1;
  if (input instanceof Uint8Array) {
    const file = fileInMemory(PLACE, input);
    const source: BatchSource = {
      scan: (request) => scanLoneFile(file, name, csv, {}, request),
      close: async () => {},
    };
    return { open: () => source, partitionCount, size: async () => file.size };
  }

  if (!isStream(input)) {
    throw invalidOption(
      'createDataFrame() parses a Uint8Array or a stream of them. For text, pass Buffer.from(text).',
    );
  }
  if (name === 'parquet') {
    throw invalidOption(
      'Parquet is read from its end, so not from a stream. Pass all its bytes, or read its URL.',
    );
  }
  checkRows(input);
  return { open: () => streamSource(input, name, csv), partitionCount, size: async () => 0 };
}

function streamSource(chunks: AsyncIterable<Uint8Array>, name: 'csv' | 'json', csv: CsvOptions): BatchSource {
  let source: BatchSource | undefined;
  return {
    async scan(request) {
      if (parsed.has(chunks) || (chunks instanceof Readable && chunks.readableEnded)) {
        throw invalidOption(
          'The source is a stream that was used before, and gives its bytes only once. Make a new one.',
        );
      }
      parsed.add(chunks);
      source = await openSavedText({ url: PLACE, chunks }, { name, csv });
      return source.scan(request);
    },
    close: async () => (parsed.has(chunks) ? source?.close() : RowCursor.discard(chunks)),
  };
}

function isStream(input: unknown): input is AsyncIterable<Uint8Array> {
  return typeof input === 'object' && input !== null && Symbol.asyncIterator in input;
}
