// Turns what a user gives to `write` into a job: of all its rows, of what has changed, or of its new files.

import { rowSource } from '../batch/row-source.ts';
import type { BatchSource } from '../batch/source.ts';
import { bestEffort } from '../core/async.ts';
import { checkOptions } from '../core/options.ts';
import { writeIncrement } from '../operations/incremental/incremental.ts';
import {
  checkIncremental,
  INCREMENTAL_RULES,
  type IncrementalOptions,
} from '../operations/incremental/options.ts';
import type { WriteResult } from '../operations/job.ts';
import { loadNewFiles, NEW_FILES_RULES, type NewFilesOptions } from '../operations/load/new-files.ts';
import { WRITE_RULES, type WriteOptions } from '../operations/options.ts';
import { writeRequest } from '../operations/request.ts';
import { mapFeed, type TableSource } from '../scan/source.ts';
import type { OpenRows } from '../streaming/offsets.ts';
import { write } from '../streaming/write.ts';
import type { TableRef } from '../table/open.ts';
import type { Source } from './call-types.ts';
import { DataFrame } from './frame/data-frame.ts';

export type AnyWriteOptions = WriteOptions & NewFilesOptions & IncrementalOptions;

/** Whatever happens, the source is closed. */
export async function writeSource(
  ref: TableRef,
  source: Source,
  options: AnyWriteOptions,
): Promise<WriteResult> {
  try {
    return await runJob(ref, source, options);
  } catch (error) {
    // A job closes the source that it has opened, but the call may have been refused before then.
    await bestEffort(rowsOf(source)().close());
    throw error;
  }
}

function runJob(ref: TableRef, source: Source, options: AnyWriteOptions): Promise<WriteResult> {
  checkOptions('write()', options, { ...WRITE_RULES, ...NEW_FILES_RULES, ...INCREMENTAL_RULES });
  const request = writeRequest(ref.url, options);
  const lineage = source instanceof DataFrame ? DataFrame.lineageOf(source) : undefined;
  if (options.incremental) checkIncremental(options.incremental, options, lineage?.source.read);

  if (options.incremental && lineage?.source.read) {
    const open = (rows: TableSource): BatchSource => DataFrame.open(lineage.over(rows), request.validate);
    return writeIncrement(ref, { read: lineage.source.read, open }, options.incremental, request);
  }

  if (options.newFilesOnly || options.changedFiles !== undefined) {
    const feed = lineage?.source.feed && mapFeed(lineage.source.feed, lineage.over);
    return loadNewFiles(ref, feed, request, options, (frame, watch, loading) =>
      write(ref, (...steps) => watch(rowsOf(frame)(...steps)), loading),
    );
  }

  return write(ref, rowsOf(source), request, Array.isArray(source));
}

/** Gives the function by which a job opens a source. */
export function rowsOf(source: Source): OpenRows {
  return (keep, validate) => {
    if (source instanceof DataFrame) return DataFrame.open(keep ? source.filter(keep) : source, validate);
    return rowSource(source, { keep, validate });
  };
}
