import type { Location } from '../core/location.ts';
import { joinPath } from '../core/path.ts';
import { extensionOf } from '../formats/extensions.ts';
import type { FileWriter } from '../formats/format.ts';
import type { FileFormat } from '../formats/options.ts';

/** The folder inside a table that holds our own files, such as temp files and the journal. */
export const OWN_FOLDER = '_lakesink';

/** The name of a job's plan, which is the only file in the job's folder that is not a temp file. */
export const PLAN_NAME = '_plan';

export interface PartName {
  readonly task: number;
  readonly job: string;
  readonly bucket?: number;
  /** Counts the files of one task in one folder and bucket. */
  readonly sequence: number;
}

/**
 * A version 7 UUID, which starts with the time. So files sort in the order that their jobs began, and ours can
 * be told from Spark's, whose ids are version 4.
 */
export function newJobId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${crypto.randomUUID().slice(15)}`;
}

export function isJobId(text: string): boolean {
  return /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}$/.test(text);
}

/** When the job with this id began, in epoch milliseconds. */
export function startOfJob(jobId: string): number {
  return Number.parseInt(jobId.slice(0, 13).replace('-', ''), 16);
}

function padded(number: number, digits: number): string {
  return String(number).padStart(digits, '0');
}

export function partName({ task, job, bucket, sequence }: PartName, format: FileFormat): string {
  const bucketMark = bucket === undefined ? '' : `_${padded(bucket, 5)}`;
  return `part-${padded(task, 5)}-${job}${bucketMark}.c${padded(sequence, 3)}${extensionOf(format)}`;
}

const PART_NAME = /^part-(\d+)-([0-9a-f-]{36})(?:_(\d+))?[.-]c(\d+)\./;

/** The parts of a name that we or Spark gave to a file. */
export function parsePartName(name: string): PartName | undefined {
  const match = PART_NAME.exec(name);
  if (!match) return undefined;
  const [, task, job, bucket, sequence] = match;
  return {
    task: Number(task),
    job,
    bucket: bucket === undefined ? undefined : Number(bucket),
    sequence: Number(sequence),
  };
}

const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}';
const EXTENSIONS = String.raw`(?:\.[a-z][a-z0-9]*)*`;
const COUNTER = String.raw`(?:0|[1-9]\d{0,2})`;
const TRINO_QUERY = String.raw`\d{8}_\d{6}_\d{5}_[a-z0-9]{5}`;

/** Each matches a whole name. None matches a counter that could be a year or a date, since people name files by those. */
const ENGINE_NAMES = [
  // Spark and lakesink, and Databricks with its transaction id.
  String.raw`part-(?:r-)?\d{5,}-(?:tid-\d+-)?${UUID}(?:[-_.]c?\d+)*${EXTENSIONS}`,
  // Hadoop.
  String.raw`part-(?:[mr]-)?\d{5}${EXTENSIONS}`,
  // pyarrow's write_dataset, and Dask.
  `part[-.]${COUNTER}${EXTENSIONS}`,
  String.raw`part[-.]\d+(?:\.[a-z]+)?\.parquet`,
  String.raw`\d+\.part`,
  // pandas, through pyarrow's write_to_dataset.
  String.raw`[0-9a-f]{32}-\d+\.parquet`,
  // DuckDB.
  String.raw`data_(?:${COUNTER}|${UUID})\.(?:parquet|csv|json)${EXTENSIONS}`,
  // Hive.
  String.raw`0\d{5}_\d+(?:_copy_\d+)?(?:\.gz|\.parquet)?`,
  // Trino and Athena, with and without buckets.
  String.raw`${TRINO_QUERY}_(?:${UUID}|bucket-\d+)${EXTENSIONS}`,
  String.raw`0\d{5}_0_(?:${UUID}_)?${TRINO_QUERY}${EXTENSIONS}`,
  // polars, which counts in hexadecimal, and for a few releases did not pad the counter.
  String.raw`${COUNTER}\.parquet`,
  String.raw`0000[0-9a-f]{4}\.(?:parquet|csv|jsonl)`,
].map((pattern) => new RegExp(`^${pattern}$`));

/**
 * Whether a file has exactly the name that an engine gives by default. A UUID alone is not enough, since people use
 * them too.
 */
export function isNamedByEngine(name: string): boolean {
  return ENGINE_NAMES.some((pattern) => pattern.test(name));
}

/**
 * A Delta writer puts a UUID or a query's id in every name. Shorter names such as `part-0.parquet` are an engine's too,
 * but inside a Delta table they can only be someone's export.
 */
const DELTA_WRITER_NAMES = [
  // lakesink, Spark, Databricks and delta-rs, for data and for change data.
  String.raw`(?:part|cdc)-\d{5,}-(?:tid-\d+-)?${UUID}[\w.-]*\.parquet`,
  // delta-rs, through pyarrow.
  String.raw`\d+-${UUID}-\d+\.parquet`,
  // Trino.
  `${TRINO_QUERY}[_-]${UUID}${EXTENSIONS}`,
  String.raw`deletion_vector_${UUID}\.bin`,
].map((pattern) => new RegExp(`^${pattern}$`));

/** Whether a file in a Delta table may be one that a job wrote and did not commit. */
export function isNamedByDeltaWriter(name: string): boolean {
  return DELTA_WRITER_NAMES.some((pattern) => pattern.test(name));
}

/** The program that wrote a file, if its name shows that. Our job ids are UUIDs of version 7, and Spark's of version 4. */
export function writerByName(name: string): FileWriter | undefined {
  const uuidVersion = parsePartName(name)?.job[14];
  if (uuidVersion === '7') return 'lakesink';
  if (uuidVersion === '4') return 'spark';
  return isNamedByEngine(name) ? 'engine' : undefined;
}

/** Whether engines skip a file or folder of this name. To Spark, `_k=1` is a partition. */
export function isHidden(name: string): boolean {
  return (name.startsWith('_') && !name.includes('=')) || name.startsWith('.');
}

/**
 * Whether a file is one by which Hadoop records a folder on S3. Never ask this of a folder, since a partition's value
 * may end in the same way.
 */
export function isFolderMarker(file: string): boolean {
  return file.endsWith('_$folder$');
}

/** Whether those who read a folder list the file at this path below it. */
export function isVisibleFile(path: string): boolean {
  return !path.split('/').some(isHidden) && !isFolderMarker(path);
}

/** `_SUCCESS` tells other engines that the folder is one committed version. */
export function successPath(root: Location): string {
  return joinPath(root.path, '_SUCCESS');
}
