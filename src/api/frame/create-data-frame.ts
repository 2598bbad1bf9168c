import { columnOf, conform, takeColumns, takeRows } from '../../batch/batch.ts';
import { nullInDeclared } from '../../batch/check-rows.ts';
import type { Column } from '../../batch/column.ts';
import { INPUT_NAME } from '../../batch/origins.ts';
import { checkRows, claimInput, RowCursor, type Rows } from '../../batch/row-cursor.ts';
import { UnusableRow } from '../../batch/row-loader.ts';
import { rowSource } from '../../batch/row-source.ts';
import { type BatchSource, rejectRow, type Scan, type ScanRequest } from '../../batch/source.ts';
import { toRows } from '../../batch/to-rows.ts';
import { ignore } from '../../core/async.ts';
import { quote } from '../../core/error.ts';
import { checkOptions, invalidOption, OBJECT, oneOf, type Rules, required } from '../../core/options.ts';
import { planOneFile } from '../../files/one-file.ts';
import { fileInMemory } from '../../files/open-file.ts';
import type { CsvOptions, FormatName, JsonOptions } from '../../formats/options.ts';
import { CSV_RULES, JSON_RULES } from '../../formats/options.ts';
import { openUserText } from '../../ingest/index.ts';
import type { TextFormat } from '../../ingest/text-source.ts';
import { scanOneFile } from '../../scan/plain-files.ts';
import { withDeclared } from '../../scan/source.ts';
import { type Row as AnyRow, isRecord } from '../../schema/datum.ts';
import { parseDeclared } from '../../schema/declared.ts';
import { meaningOf } from '../../schema/instances.ts';
import { sizeOfValue } from '../../schema/nested-values.ts';
import { quoteValue, recordText } from '../../schema/outline.ts';
import { type Schema, STRING } from '../../schema/types.ts';
import { DataFrame } from './data-frame.ts';
import { derivePlan, type FramePlan, mapBatches } from './plan.ts';
import { PARTITION_COUNT, partitionByIndex } from './transform.ts';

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
  /** How to read CSV. Settings that are left out are detected from the text. */
  csv?: CsvOptions;
  /** Where the rows are inside JSON documents. */
  json?: JsonOptions;
}

const FRAME_RULES: Rules<FrameOptions> = { parallelism: PARTITION_COUNT, schema: OBJECT };

const PARSE_RULES: Rules<ParseOptions> = {
  format: required(oneOf('csv', 'json', 'parquet')),
  csv: OBJECT,
  json: OBJECT,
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
/** A frame of row objects, for callers that pass `undefined` in place of the column names. */
export function createDataFrame<Row extends object>(
  rows: Items<Row | readonly Row[]>,
  columns: undefined,
  options?: FrameOptions,
): DataFrame<Row>;
export function createDataFrame(input: unknown, second?: object, third?: object): DataFrame<unknown> {
  if (Array.isArray(second) || second === undefined) return new DataFrame(planOf(input, second, third));
  if (third === undefined) return new DataFrame(planOf(input, undefined, second));
  throw invalidOption(`In createDataFrame(), the columns must be a list of names, not ${quote(second)}.`);
}

function planOf(
  input: unknown,
  names: string[] | undefined,
  options: Partial<FrameOptions & ParseOptions> = {},
): FramePlan {
  const parses = !names && (options?.format !== undefined || input instanceof Uint8Array);
  checkOptions('createDataFrame()', options, parses ? PARSE_RULES : FRAME_RULES);
  const { format, csv = {}, json = {}, parallelism, schema = {} } = options;
  checkOptions('csv', csv, CSV_RULES);
  checkOptions('json', json, JSON_RULES);

  const plan = format ? bytesPlan(input, format, csv, json) : rowsPlan(input, names, parallelism);
  const { types, notNull } = parseDeclared(schema);
  return derivePlan(plan, async (source, request) => {
    const scan = await source.scan(withDeclared(request, { types, csv }));
    return notNull?.size ? withoutNulls(scan, [...notNull], request) : scan;
  });
}

/** Rejects the rows that have no value in one of these columns. */
function withoutNulls(scan: Scan, names: readonly string[], request: ScanRequest): Scan {
  return mapBatches(scan, (batch) => {
    const columns: (Column | undefined)[] = names.map((name) => columnOf(batch, name));
    const problemOf = nullInDeclared(request, batch);
    const kept: number[] = [];
    for (let row = 0; row < batch.length; row++) {
      let index = 0;
      while (columns[index]?.nulls[row] === 0) index++;
      if (index === names.length) {
        kept.push(row);
      } else {
        const record = recordText(toRows(takeRows(batch, [row]), false)[0]);
        rejectRow(request, {
          ...problemOf(names[index]),
          position: batch.positionOf(row),
          record,
        });
      }
    }
    return takeRows(batch, kept);
  });
}

/** The plan for row objects, or for tuples if `names` is given. */
function rowsPlan(rows: unknown, names: readonly string[] | undefined, slices = 1): FramePlan {
  checkRows(rows);
  if (names) checkNames(names);
  const array = Array.isArray(rows) ? rows : undefined;
  if (slices > 1 && !array) {
    throw invalidOption(
      `parallelism slices an array, whose length is known. For other rows, use repartition(${slices}).`,
      { option: 'parallelism' },
    );
  }

  function open(): BatchSource {
    const source = rowSource(rows as Rows, { toRow: names && ((item) => tupleToRow(names, item)) });
    // The rows are counted now, because the array may have changed by the time that the source's copy is scanned.
    const length = array && slices > 1 ? (names ? array : array.flat()).length : undefined;

    async function scan(request: ScanRequest): Promise<Scan> {
      const unordered = await source.scan(request);
      const ordered = names ? orderColumns(names, unordered) : unordered;
      if (length === undefined) return ordered;

      // Spark gives slice i the rows from i * length / slices up to the next slice's, rounded down.
      return partitionByIndex(ordered, (index) => Math.floor(((index + 1) * slices - 1) / length));
    }
    return { scan, close: source.close };
  }

  return {
    open,
    partitionCount: async () => slices,
    size: async () => array?.reduce((bytes, row) => bytes + sizeOfValue(row), 0) ?? 0,
  };
}

function checkNames(names: readonly unknown[]): void {
  const areNames = names.every((name) => typeof name === 'string');
  if (areNames && names.length > 0 && new Set(names).size === names.length) return;
  throw invalidOption(
    `createDataFrame: the columns must be one or more different names, not ${quote(names)}.`,
  );
}

/** Makes a row from a tuple. From an object, it picks the properties with these names. */
function tupleToRow(names: readonly string[], given: unknown): unknown {
  const item = meaningOf(given);
  if (isRecord(item)) {
    return Object.fromEntries(
      names.map((name) => [name, Object.hasOwn(item, name) ? item[name] : undefined]),
    );
  }
  if (Array.isArray(item) && item.length === names.length) {
    return Object.fromEntries(names.map((name, index) => [name, item[index]]));
  }
  const reason = `${quoteValue(item)} is not a tuple of ${names.length} values, one for each column.`;
  return new UnusableRow(reason, item);
}

/** Makes `names` the columns, in order. Objects list keys such as `'2024'` first, and empty input has no keys. */
function orderColumns(names: readonly string[], scan: Scan): Scan {
  function order(schema: Schema): Schema {
    const byName = new Map(schema.map((field) => [field.name, field]));
    return names.map((name) => byName.get(name) ?? { name, type: STRING });
  }

  let given = scan.schema;
  let ordered = order(given);
  return mapBatches({ ...scan, schema: ordered }, (batch) => {
    if (batch.schema !== given) [given, ordered] = [batch.schema, order(batch.schema)];
    return batch.length > 0 ? takeColumns(batch, ordered) : conform(batch, ordered, ignore);
  });
}

function bytesPlan(input: unknown, name: FormatName, csv: CsvOptions, json: JsonOptions): FramePlan {
  const partitionCount = async (): Promise<number> => 1;
  if (input instanceof Uint8Array) {
    const file = fileInMemory(INPUT_NAME, input);
    const source: BatchSource = {
      scan: (request) => scanOneFile(planOneFile(file, { name, csv, json }), {}, request),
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
  return { open: () => streamSource(input, { name, csv, json }), partitionCount, size: async () => 0 };
}

function streamSource(chunks: AsyncIterable<Uint8Array>, format: TextFormat): BatchSource {
  let source: BatchSource | undefined;
  return {
    async scan(request) {
      claimInput(chunks, 'bytes');
      source = await openUserText({ url: INPUT_NAME, chunks }, format);
      return source.scan(request);
    },
    close: async () => (source ? source.close() : RowCursor.discard(chunks)),
  };
}

function isStream(input: unknown): input is AsyncIterable<Uint8Array> {
  return typeof input === 'object' && input !== null && Symbol.asyncIterator in input;
}
