// A write with `newFilesOnly`: it reads the files that the table has not loaded, and commits their markers with their rows.

import type { BatchSource } from '../../batch/source.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { BOOLEAN, invalidOption, oneOf, type Rules } from '../../core/options.ts';
import { phase } from '../../core/telemetry.ts';
import type { SelectedFile } from '../../files/selection.ts';
import type { FileFeed, Reading } from '../../scan/source.ts';
import { type Schema, typeName, unixUnitOf } from '../../schema/types.ts';
import { restartIfChanged, retryAfter } from '../../table/commit/retry.ts';
import { ReadConflict } from '../../table/errors.ts';
import { allColumns, type TableMetadata } from '../../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import type { TableState } from '../../table/snapshot.ts';
import { Job, type JobRequest, type WriteResult } from '../job.ts';
import type { FileLoad, WriteRequest } from '../request.ts';
import { FileTally } from './file-tally.ts';
import {
  fileId,
  isRejected,
  isSameFingerprint,
  loadedFingerprint,
  rejectedFingerprint,
} from './fingerprint.ts';
import { findChanged, findUnfinished } from './unfinished-files.ts';

/** The options of `write` for a source that is the `read()` of files. */
export interface NewFilesOptions {
  /** Load only the files that this dataset has never loaded. For the modes `'append'` and `'upsert'`. */
  newFilesOnly?: boolean;
  /** What to do about a loaded file whose size or time has changed. Default `'error'`. `'reload'` is for an upsert. */
  changedFiles?: 'error' | 'skip' | 'reload';
}

/** Writes these rows as one job. It passes each source that it opens through `watch`. */
export type WriteRows<Rows> = (
  rows: Rows,
  watch: (source: BatchSource) => BatchSource,
  request: WriteRequest,
) => Promise<WriteResult>;

export const CHANGED_FILES = ['error', 'skip', 'reload'] as const;

export const NEW_FILES_RULES: Rules<NewFilesOptions> = {
  newFilesOnly: BOOLEAN,
  changedFiles: oneOf(...CHANGED_FILES),
};

const WHEN_TRIED_AGAIN =
  "Such a file is tried again when it, the options by which it is read or the dataset's schema change, or once " +
  'under mergeSchema.';

/** What follows a file's name in the warning that it was left out. */
const WHY_LEFT_OUT = {
  passedOver:
    ', of which an earlier run rejected every row. Its dead letters say why. ' +
    `${WHEN_TRIED_AGAIN} To give it up, move it away.`,
  changing: ', which changed while it was read. A later run loads it.',
  unfinished:
    ', which may still be being written: it changed in the last minute, and its last line has no end. ' +
    'A later run loads it.',
  behind: ' too, since an upsert applies files in the order of their paths.',
};

/** `feed` is missing if the source is not read from files. */
export async function loadNewFiles<Rows>(
  ref: TableRef,
  feed: FileFeed<Rows> | undefined,
  request: WriteRequest,
  options: NewFilesOptions,
  writeRows: WriteRows<Rows>,
): Promise<WriteResult> {
  checkNewFilesOptions(request.job, options);
  if (!feed) {
    throw invalidOption(
      'newFilesOnly needs to know the files, so the source must be their read(), or a map or filter of it. ' +
        'For other rows, use idempotencyKey or offsets.',
      { option: 'newFilesOnly', suggestions: [{ option: 'idempotencyKey' }] },
    );
  }

  const startedAt = performance.now();
  const changing = new Set<string>();
  const result = await retryAfter(['file', 'input'], request.job.signal, (changed) => {
    if (changed?.what === 'input') for (const url of changed.names) changing.add(url);
    return loadOnce(ref, feed, request, options, writeRows, changing);
  });
  return { ...result, durationMs: Math.round(performance.now() - startedAt) };
}

function checkNewFilesOptions({ mode }: JobRequest, options: NewFilesOptions): void {
  if (!options.newFilesOnly) {
    throw invalidOption('changedFiles is for a job with newFilesOnly. Set that, or leave changedFiles out.', {
      option: 'changedFiles',
      suggestions: [{ option: 'newFilesOnly' }],
    });
  }
  if (mode !== 'append' && mode !== 'upsert') {
    throw invalidOption("newFilesOnly adds to the rows of earlier files. Set mode to 'append' or 'upsert'.", {
      option: 'mode',
      suggestions: [{ option: 'mode', values: ['append', 'upsert'] }],
    });
  }
  if (options.changedFiles === 'reload' && mode !== 'upsert') {
    throw invalidOption(
      "changedFiles: 'reload' would append a file's rows a second time. Use the mode 'upsert', or 'skip'.",
      { option: 'changedFiles' },
    );
  }
}

/** `changing` has the URLs of the files that changed while an earlier attempt read them. */
async function loadOnce<Rows>(
  ref: TableRef,
  feed: FileFeed<Rows>,
  request: WriteRequest,
  options: NewFilesOptions,
  writeRows: WriteRows<Rows>,
  changing: ReadonlySet<string>,
): Promise<WriteResult> {
  const { mergeSchema, signal } = request.job;
  const { seen, listing } = await phase('plan', async () => {
    const listing = await feed(signal);
    return { listing, seen: await readSeen(ref, listing.files, signal) };
  });
  const reading = readingText(listing.reading, ref);
  const choosing = { ...options, mergeSchema };
  const { files: chosen, passedOver } = chooseFiles(ref, listing.files, seen, reading, choosing);
  const quiet = chosen.filter(({ url }) => !changing.has(url));
  const unfinished = await findUnfinished(listing.root, quiet, listing.reading);
  const { files, behind } = withoutWaiting(chosen, new Set([...changing, ...unfinished]), request.job);
  const leftOut = [
    ...leftOutWarning(passedOver, WHY_LEFT_OUT.passedOver),
    ...leftOutWarning([...changing], WHY_LEFT_OUT.changing),
    ...leftOutWarning(unfinished, WHY_LEFT_OUT.unfinished),
    ...leftOutWarning(behind, WHY_LEFT_OUT.behind),
  ];

  if (files.length === 0) {
    const warnings = [...listing.warnings, ...leftOut];
    return { ...(await Job.skip(ref, request.job, { warnings })), loaded: [] };
  }

  let isChecked = false;
  async function checkUnchanged(): Promise<void> {
    isChecked = true;
    const names = await findChanged(listing.root, files);
    if (names.length === 0) return;
    const message = `${andOthers(names)} changed while it was read. Nothing was written. Run the job again.`;
    throw new ReadConflict({ what: 'input', names }, message);
  }

  const tally = new FileTally();
  const load: FileLoad = {
    checkUnchanged,
    markers(metadata) {
      const schema = schemaOf(ref, metadata);
      const fingerprintOf = (file: SelectedFile): bigint =>
        tally.isAllRejected(file.url)
          ? rejectedFingerprint(file, schema, reading, mergeSchema)
          : loadedFingerprint(file);
      return files.map((file) => ({
        kind: 'file',
        name: fileId(file.fullUrl),
        expected: seen.fingerprints.get(file),
        next: fingerprintOf(file),
      }));
    },
  };
  const deadLetters = request.deadLetters && {
    ...request.deadLetters,
    open: tally.watchDeadLetters(request.deadLetters.open),
  };
  const loading = { ...request, deadLetters, files: load };

  const watch = (source: BatchSource): BatchSource => (deadLetters ? tally.watchSource(source) : source);
  const result = await writeRows(listing.rowsOf(files), watch, loading).catch(async (error: unknown) => {
    // A file that changes can also make its reading fail, in many ways.
    if (!isChecked && error instanceof LakesinkError && error.details.file !== undefined)
      await checkUnchanged();
    throw error;
  });
  const urls = result.skipped ? [] : files.map(({ url }) => url);
  const rejected = urls.filter((url) => tally.isAllRejected(url));
  return {
    ...result,
    loaded: urls.filter((url) => !tally.isAllRejected(url)),
    warnings: [...result.warnings, ...rejectedWarnings(rejected), ...leftOut],
  };
}

/** What the table remembers of some files, and its metadata at that version. */
interface Seen extends Pick<TableState, 'metadata'> {
  readonly fingerprints: ReadonlyMap<SelectedFile, bigint | undefined>;
}

async function readSeen(ref: TableRef, files: readonly SelectedFile[], signal?: AbortSignal): Promise<Seen> {
  const table = await openTable(ref);
  const ids = files.map(({ fullUrl }) => fileId(fullUrl));
  return restartIfChanged(signal, async () => {
    const { metadata, markers } = await table.state();
    const values = await markers.get('file', ids);
    return { metadata, fingerprints: new Map(files.map((file, index) => [file, values[index]])) };
  });
}

/** Spells the options that decide whether a file's rows fit, whatever the order in which they were given. */
function readingText(source: Reading, { spec }: TableRef): string {
  const given = (options: object = {}): string[] =>
    Object.entries(options)
      .filter(([, value]) => value !== undefined)
      .map((entry) => JSON.stringify(entry))
      .sort();
  const unixTimes = (types: typeof spec.types): string[] =>
    given(Object.fromEntries(Array.from(types, ([name, type]) => [name, unixUnitOf(type)])));
  const types = Array.from(source.types, ([name, type]) => JSON.stringify([name, typeName(type)]));

  return JSON.stringify([
    given({ format: source.format, columns: source.columns, fileColumn: source.fileColumn }),
    given(source.csv),
    given(source.json),
    // With no header, the order of the declared names says which column is which.
    source.csv.header === false ? types : types.sort(),
    ...[source, spec].map((side) => [unixTimes(side.types), [...(side.notNull ?? [])].sort()]),
  ]);
}

/** `passedOver` has the URLs of the files that were wholly rejected, and would be again. */
function chooseFiles(
  ref: TableRef,
  files: readonly SelectedFile[],
  { metadata, fingerprints }: Seen,
  reading: string,
  { changedFiles = 'error', mergeSchema }: NewFilesOptions & Pick<JobRequest, 'mergeSchema'>,
): { files: SelectedFile[]; passedOver: string[] } {
  const schema = schemaOf(ref, metadata);
  const changed: SelectedFile[] = [];
  const passedOver: string[] = [];
  const chosen = files.filter((file) => {
    const stored = fingerprints.get(file);
    if (stored === undefined) return true;
    if (isRejected(stored)) {
      // What was rejected under `mergeSchema` would be rejected without it too.
      const wasTried = (merging?: boolean): boolean =>
        isSameFingerprint(stored, rejectedFingerprint(file, schema, reading, merging));
      if (!wasTried(true) && !wasTried(mergeSchema)) return true;
      passedOver.push(file.url);
      return false;
    }
    if (isSameFingerprint(stored, loadedFingerprint(file))) return false;
    changed.push(file);
    return changedFiles === 'reload';
  });
  if (changed.length > 0 && changedFiles === 'error') throw changedFilesError(ref, changed);
  return { files: chosen.filter(({ size }) => size > 0), passedOver };
}

/**
 * Leaves out the files that wait for a later run. In an upsert, the rows of such a file would then replace those of the
 * files after it, so these wait too. `behind` has their URLs.
 */
function withoutWaiting(
  chosen: readonly SelectedFile[],
  waiting: ReadonlySet<string>,
  { mode }: JobRequest,
): { files: SelectedFile[]; behind: string[] } {
  const ready = chosen.filter(({ url }) => !waiting.has(url));
  const first = chosen.findIndex(({ url }) => waiting.has(url));
  if (mode !== 'upsert' || first < 0) return { files: ready, behind: [] };
  return { files: ready.slice(0, first), behind: ready.slice(first).map(({ url }) => url) };
}

/** The columns that decide whether a row fits. Until the table has any, they are the declared ones. */
function schemaOf({ spec }: TableRef, metadata: TableMetadata | undefined): Schema {
  if (metadata?.columns.length) return allColumns(metadata);
  return Array.from(spec.types, ([name, type]) => ({ name, type }));
}

function andOthers(urls: readonly string[]): string {
  return urls.length === 1 ? urls[0] : `${urls[0]} (and ${urls.length - 1} more)`;
}

function rejectedWarnings(urls: readonly string[]): string[] {
  if (urls.length === 0) return [];
  return [`Every row of ${andOthers(urls)} was rejected. ${WHEN_TRIED_AGAIN}`];
}

function leftOutWarning(urls: readonly string[], why: string): string[] {
  return urls.length === 0 ? [] : [`Left out ${andOthers(urls)}${why}`];
}

function changedFilesError({ url }: TableRef, files: readonly SelectedFile[]): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `The size or time of ${andOthers(files.map((file) => file.url))} has changed since it was loaded into ${url}. ` +
      `Nothing was written. Set changedFiles to ${quote('skip')} to leave such files out, or for an upsert to ` +
      `${quote('reload')}.`,
    {
      file: files[0].url,
      option: 'changedFiles',
      suggestions: [{ option: 'changedFiles', values: ['skip', 'reload'] }],
    },
  );
}
