// A write's options are checked once, and turned into a request. Nothing below this file sees the user's own object, so
// a sink, a connector or `newFilesOnly` can add to a request what users cannot give.

import { fileOf } from '../batch/origins.ts';
import { type Validator, validatorOf } from '../batch/validate.ts';
import { MIB } from '../core/units.ts';
import type { Where } from '../filter/where.ts';
import type { Marker, Offsets } from '../table/markers.ts';
import type { TableMetadata } from '../table/metadata/metadata.ts';
import type { OpenDeadLetters } from '../writer/dead-letters.ts';
import { type PlaceOf, withLetterIds } from '../writer/letter-ids.ts';
import { DEFAULT_MAX_MEMORY, type MemoryLimit } from '../writer/memory.ts';
import type { JobRequest, WriteResult } from './job.ts';
import type { LimitOptions, OffsetOptions, TaskOptions, UpsertOptions, WriteOptions } from './options.ts';
import { checkCombination, replacesData } from './options.ts';

export type Limits = Required<LimitOptions & MemoryLimit>;

export interface StreamRequest extends OffsetOptions {
  /** The job fails if one of these streams stands before this offset, since the rows in between would be skipped. */
  readonly reached?: Offsets;
  /** Counts a row whose offset its stream has skipped as a duplicate. Otherwise such a row fails the job. */
  readonly dropsLateRows?: boolean;
  /** The time to store with a stream's new offset, in milliseconds since 1970. */
  timeAt?(offset: bigint, stream: string): number | undefined;
}

export interface UpsertRequest extends Omit<UpsertOptions, 'key' | 'latestBy'> {
  readonly key: readonly string[];
  /** Empty if the last row wins. */
  readonly latestBy: readonly string[];
  /** Whether `missingRows` may delete rows although the source has none. */
  readonly allowEmpty?: boolean;
  /** Set if the source has the rows that another table has removed. See `upsert/removal-check.ts`. */
  readonly removals?: 'apply' | 'refuse';
}

/** The files that a job with `newFilesOnly` reads. */
export interface FileLoad {
  /** Throws if one has changed. It is called when all have been read, before any dead letter is committed. */
  checkUnchanged(): Promise<void>;
  /** `metadata` is that of the job's change. */
  markers(metadata: TableMetadata): Marker[];
}

export interface WriteRequest {
  /** The name of its span. */
  readonly operation: 'write' | 'upsert' | 'write_dead_letters';
  readonly job: JobRequest;
  readonly limits: Limits;
  readonly replaceWhere?: Where;
  readonly upsert?: UpsertRequest;
  readonly stream?: StreamRequest;
  readonly files?: FileLoad;
  /** Further markers to commit. It is called when the source has been read. */
  readonly markers?: () => readonly Marker[];
  readonly validate?: Validator;
  readonly deadLetters?: { readonly open: OpenDeadLetters; readonly maxRows?: number };
  readonly onProgress?: TaskOptions['onProgress'];
  /** The rows that an earlier attempt took out of the source, which the result counts too. */
  readonly leftOut?: Pick<WriteResult, 'duplicates' | 'rejected'>;
}

/** `url` is that of the dataset. The caller has checked that each option is of the right kind. */
export function writeRequest(url: string, options: WriteOptions): WriteRequest {
  checkCombination(url, options);
  const { mode = 'error', replaceWhere, offsets, deadLetter } = options;
  const { ifUnchangedSince, mergeSchema, allowEmpty, idempotencyKey, userMetadata, dryRun, signal } = options;

  const request: WriteRequest = {
    operation: mode === 'upsert' ? mode : 'write',
    job: {
      mode: replaceWhere ? 'replaceWhere' : mode,
      replaces: replacesData(options) || ifUnchangedSince !== undefined ? { ifUnchangedSince } : undefined,
      allowEmpty: allowEmpty || mode === 'upsert',
      mergeSchema,
      idempotencyKey,
      userMetadata,
      dryRun,
      signal,
    },
    limits: limitsOf(options),
    replaceWhere,
    upsert: mode === 'upsert' ? upsertRequest(options) : undefined,
    stream: offsets && streamRequest(offsets),
    validate: validatorOf(options),
    deadLetters: deadLetter && {
      open: (job) => deadLetter.to.deadLetterWriter(job),
      maxRows: deadLetter.maxRows,
    },
    onProgress: options.onProgress,
  };
  return idempotencyKey === undefined ? request : placingLetters(request, inInput('key', idempotencyKey));
}

/** The same request, whose dead letters have ids. Of several calls, the last one decides their places. */
export function placingLetters(request: WriteRequest, placeOf: PlaceOf): WriteRequest {
  const { deadLetters } = request;
  return {
    ...request,
    deadLetters: deadLetters && { ...deadLetters, open: withLetterIds(deadLetters.open, placeOf) },
  };
}

/** Places the rows of an input that has this name, and is the same in each run. */
export function inInput(...source: unknown[]): PlaceOf {
  return (position) => ({ source, offset: position.number, row: fileOf(position) });
}

/** The functions may be methods, which need their object. */
function streamRequest(offsets: OffsetOptions): StreamRequest {
  const { stream, of } = offsets;
  return { stream: typeof stream === 'string' ? stream : stream.bind(offsets), of: of.bind(offsets) };
}

function upsertRequest(options: WriteOptions): UpsertRequest {
  const { key = [], latestBy = [], deleteWhen, within, missingColumns, existingRows, missingRows } = options;
  const columns = { key: [...new Set([key].flat())], latestBy: [...new Set([latestBy].flat())] };
  return {
    ...columns,
    deleteWhen,
    within,
    missingColumns,
    existingRows,
    missingRows,
    allowEmpty: options.allowEmpty,
  };
}

export function limitsOf(options: LimitOptions): Limits {
  return {
    maxRecordsPerFile: options.maxRecordsPerFile ?? Number.MAX_SAFE_INTEGER,
    maxFileSize: options.maxFileSize ?? 256 * MIB,
    maxMemory: options.maxMemory ?? DEFAULT_MAX_MEMORY,
    sharesMemory: options.maxMemory === undefined,
    maxPartitions: options.maxPartitions ?? 10_000,
  };
}

/** The same request, cancelled by another signal. */
export function withSignal(request: WriteRequest, signal: AbortSignal): WriteRequest {
  return { ...request, job: { ...request.job, signal } };
}
