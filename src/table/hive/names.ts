import { type ErrorCode, LakesinkError } from '../../core/error.ts';
import { joinPath, nameOf, parentOf } from '../../core/path.ts';

/** Folders whose presence means that a log, not a listing, says which files are rows. */
export const TABLE_LOGS = new Map([
  ['_delta_log', 'a Delta table'],
  ['_spark_metadata', 'the output of a Spark stream'],
]);

export function tableLogError(code: ErrorCode, url: string, log: string): LakesinkError {
  return new LakesinkError(
    code,
    `${url} holds ${log}, so it is ${TABLE_LOGS.get(log)}, whose files are not simply its rows. ` +
      'Use an engine that follows that log, or another folder.',
  );
}

/** To Spark, `_k=1` is a partition. `_$folder$` is how Hadoop marks a folder on S3. */
export function isHidden(name: string): boolean {
  return (name.startsWith('_') && !name.includes('=')) || name.startsWith('.') || name.endsWith('_$folder$');
}

/** Where Hadoop keeps a local file's checksum. */
export function checksumOf(path: string): string {
  return joinPath(parentOf(path), `.${nameOf(path)}.crc`);
}
