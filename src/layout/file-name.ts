import type { FileFormat } from './definition.ts';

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

const CODEC_MARKS = { none: '', gzip: '.gz', snappy: '.snappy', zstd: '.zstd' };

/** Spark names the codec before `.parquet`, and after a text format's extension. */
export function extensionOf({ name, compression }: FileFormat): string {
  const codec = CODEC_MARKS[compression];
  return name === 'parquet' ? `${codec}.parquet` : `.${name}${codec}`;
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

/** Whether a job of ours named this file, by the version of its UUID. */
export function isNamedByUs(name: string): boolean {
  return parsePartName(name)?.job[14] === '7';
}

/** Whether an engine gave this name: Spark, pyarrow or Dask, DuckDB, Hive or polars, or any that uses a UUID. */
export function isNamedByEngine(name: string): boolean {
  return /^(?:part[-.]\d|data_0\.|0{6})|[0-9a-f]{8}(?:-?[0-9a-f]{4}){4}[0-9a-f]{8}/.test(name);
}

export function isNamedBySpark(name: string): boolean {
  return parsePartName(name)?.job[14] === '4';
}
