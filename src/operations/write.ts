// The steps of writing a source's rows, which `write`, a sink and a distributed job put together in their own ways.

import type { BatchSource } from '../batch/source.ts';
import { ignore } from '../core/async.ts';
import { type ErrorCode, LakesinkError, quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { Operation, waiting } from '../core/telemetry.ts';
import { wherePartitions } from '../filter/replace-where.ts';
import { sameType, typeName, typesByName } from '../schema/types.ts';
import { type Marker, type Markers, type Offsets, offsetsAsValues } from '../table/markers.ts';
import { type Evolution, evolveMetadata, policyOf } from '../table/metadata/evolve.ts';
import { allColumns, hasSameMetadata, type TableMetadata } from '../table/metadata/metadata.ts';
import type { TableRef } from '../table/open.ts';
import type { TableState } from '../table/snapshot.ts';
import type { Change } from '../table/transaction.ts';
import { DeadLetters, withDeadLetterColumns } from '../writer/dead-letters.ts';
import { Task } from '../writer/task.ts';
import { adoptFolder } from './adopt.ts';
import { Job, type WriteResult } from './job.ts';
import type { Progress } from './options.ts';
import type { WriteRequest } from './request.ts';
import { recordResult } from './trace-job.ts';
import { ChangeSet } from './upsert/change-set.ts';
import { commitUpsert } from './upsert/upsert.ts';

/** A source that drops the rows which their streams have committed before. */
export interface StreamSource extends BatchSource {
  readonly duplicates: number;
  /** Where each stream that it has met stands after the rows that it has given. */
  readonly offsets: Offsets;
  /** The markers that move the streams there. There are none if no row was new. */
  readonly markers: readonly Marker[];
  /** Finds where the streams stand. It is called before the scan. `pending` is what an earlier job will leave. */
  start(stored: Markers, pending?: Offsets): Promise<void>;
}

/** What a job will change, for a later job that begins before that one has committed. */
export interface ExpectedState {
  /** Absent if the job leaves the table's as it is. */
  readonly metadata?: TableMetadata;
  readonly offsets?: Offsets;
}

/** A job that has read all of its source, or was skipped. */
export interface PreparedWrite {
  /** The table's metadata that the rows were checked against. */
  readonly found: TableMetadata | undefined;
  readonly expected: ExpectedState;
  commit(): Promise<WriteResult>;
  abort(): Promise<void>;
}

export interface TracedWrite extends PreparedWrite {
  /** Waits for the commit of the job before. It rejects if that does. */
  waitFor(earlierCommit: Promise<void>): Promise<void>;
}

/** The errors that came from checking and encoding a source's rows. Those steps read no stored file. */
const metInRows = new WeakSet<Error>();

const DATA_ERRORS: readonly ErrorCode[] = ['INVALID_DATA', 'SCHEMA_MISMATCH', 'LIMIT_EXCEEDED'];

function noteFaultOfRows(error: unknown): never {
  if (error instanceof LakesinkError && DATA_ERRORS.includes(error.code)) metInRows.add(error);
  throw error;
}

/** Whether a job failed because of its own rows. The code cannot tell, since a stored file may not fit either. */
export function isFaultOfRows(error: unknown): error is LakesinkError {
  return error instanceof LakesinkError && metInRows.has(error);
}

/** Begins a job in this process and, unless it is to be skipped, reads all of its source. */
export async function prepareWrite(
  ref: TableRef,
  source: StreamSource,
  request: WriteRequest,
  earlier?: ExpectedState,
): Promise<PreparedWrite> {
  const { job, skipped, state } = await Job.begin(ref, request.job);
  const abort = (): Promise<void> => job.abort();
  if (skipped) {
    const commit = async (): Promise<WriteResult> => job.skipped(skipped, state.version);
    return { found: state.metadata, expected: {}, commit, abort };
  }

  const current = earlier?.metadata?.columns.length ? earlier.metadata : state.metadata;
  const evolution = await planEvolution(job, { ...state, metadata: current }, request);
  await source.start(state.markers, earlier?.offsets);
  const changes = request.upsert && job.track(new ChangeSet(source, evolution, request.upsert, request));

  const report = progressReporter(request);
  return job.run(async () => {
    const task = await loadTask(job, evolution, changes ?? source, request, report).catch(noteFaultOfRows);
    await request.files?.checkUnchanged();

    const { leftOut = { duplicates: 0, rejected: 0 } } = request;
    const duplicates = source.duplicates + leftOut.duplicates;
    const isAllDuplicates = duplicates > 0 && source.markers.length === 0;
    const { offsets } = source;

    async function commitRows(): Promise<WriteResult> {
      await job.run(async () => {
        // An upsert has no files yet, and commits its dead letters once it is known not to fail on its rows.
        if (!changes) await task.finish().catch(noteFaultOfRows);
        report('committing', task);
      });
      const metadata = changes?.metadata ?? task.metadata;
      const markers = [
        ...source.markers,
        ...(request.files?.markers(metadata) ?? []),
        ...(request.markers?.() ?? []),
      ];
      const change = { ...changeFor(job, metadata, task.files, request), markers };
      const warnings = [...task.warnings, ...typeChanges(evolution, task.metadata)];
      const jobReport = { duplicates, rejected: task.rejected + leftOut.rejected, warnings };
      return changes
        ? commitUpsert(job, state, changes, task, change, jobReport)
        : job.commit(change, jobReport);
    }

    async function skipDuplicates(): Promise<WriteResult> {
      await job.abort();
      const { version } = await job.table.state();
      const warnings = [onlyDuplicates(evolution.url, offsets)];
      return job.nothingToDo(version, { duplicates, rejected: leftOut.rejected, warnings });
    }

    async function commit(): Promise<WriteResult> {
      // The markers of loaded files must commit, or each run would read those files again.
      const result = await (isAllDuplicates && !request.files ? skipDuplicates() : commitRows());
      const isKnown = request.stream && result.skipped !== 'key';
      return isKnown ? { ...result, offsets: offsetsAsValues(offsets) } : result;
    }

    const found = evolution.current;
    const written = changes?.metadata ?? task.metadata;
    const metadata = found && hasSameMetadata(found, written) ? undefined : written;
    return { found, expected: { metadata, offsets }, commit, abort };
  });
}

/** A stream that was made anew, and whose offsets have started again, looks the same as a redelivery. */
function onlyDuplicates(url: string, offsets: Offsets): string {
  const [[stream, offset]] = offsets;
  return (
    `Every row was a duplicate, so nothing was written to ${url}: stream ${quote(stream)} stands at ${offset}. ` +
    'If the source was made anew and its offsets have started again, give the stream a new name.'
  );
}

/** Gives the job that `prepare` begins a span of its own, which lasts until it is committed or aborted. */
export async function prepareTraced(
  ref: TableRef,
  request: WriteRequest,
  prepare: () => Promise<PreparedWrite>,
): Promise<TracedWrite> {
  const operation = new Operation(request.operation, ref.url);
  const { found, expected, commit, abort } = await operation.run(prepare);
  return {
    found,
    expected,
    async waitFor(earlierCommit) {
      await operation.run(() => waiting('queue', () => earlierCommit.catch(ignore)));
      return earlierCommit;
    },
    commit: () =>
      operation.run(async () => recordResult(operation, await commit())).finally(() => operation.end()),
    abort: () => operation.run(abort).finally(() => operation.abandon('aborted')),
  };
}

/** An overwrite that infers its types afresh may change one by accident, and other engines' queries with it. */
function typeChanges({ current, spec, policy }: Evolution, written: TableMetadata): string[] {
  if (policy !== 'replace' || !current?.columns.length || written.columns.length === 0) return [];
  const before = typesByName(allColumns(current));
  return allColumns(written).flatMap(({ name, type }) => {
    const old = before.get(name);
    if (!old || spec.types.has(name) || sameType(old, type)) return [];
    return `Column ${quote(name)} was ${typeName(old)} and is now ${typeName(type)}. To keep its type, declare it in schema.`;
  });
}

/** Works out how the job may change the table, and refuses options that do not suit it before any row is read. */
export async function planEvolution(
  job: Job,
  state: TableState,
  { operation, replaceWhere }: WriteRequest,
): Promise<Evolution> {
  const current = state.metadata ?? ((await state.hasRows()) ? await adoptFolder(job) : undefined);
  const evolution = {
    url: job.transaction.root.url,
    current,
    spec: job.ref.spec,
    policy: policyOf(job.intent),
    rules: job.transaction.rules,
  };

  const metadata = evolveMetadata(evolution);
  if (metadata.partitions.length === 0 && (replaceWhere || job.intent.mode === 'overwritePartitions')) {
    const what = replaceWhere ? 'replaceWhere' : "The mode 'overwritePartitions'";
    throw invalidOption(
      `${what} needs a partitioned dataset. Set partitionBy, or use the mode 'overwrite', which deletes all the old rows.`,
      { suggestions: [{ option: 'partitionBy' }] },
    );
  }

  if (replaceWhere) evolution.rules.replacedBy(replaceWhere, metadata);
  return operation === 'write_dead_letters' ? withDeadLetterColumns(evolution) : evolution;
}

type Reporter = (phase: Progress['phase'], task: Task) => void;

/** `onProgress` is not awaited. If it rejects, the next report throws the error, as if `onProgress` had. */
export function progressReporter({ onProgress }: WriteRequest): Reporter {
  let failure: { readonly error: unknown } | undefined;
  return (phase, { rows, files, bytes }) => {
    if (failure) throw failure.error;
    Promise.resolve(onProgress?.({ phase, rows, files: files.length, bytes })).catch((error) => {
      failure = { error };
    });
  };
}

/** Reads a source into a task of the job. `index` is the task's number in a distributed job. */
export async function loadTask(
  job: Job,
  evolution: Evolution,
  source: BatchSource,
  { deadLetters, replaceWhere, limits }: WriteRequest,
  report: Reporter,
  index?: number,
): Promise<Task> {
  const { jobId, dryRun, signal, isEndless } = job.intent;
  const inherited = { dryRun, signal, isEndless };
  const openDeadLetters =
    deadLetters &&
    (() => new DeadLetters(evolution.url, jobId, () => deadLetters.open(inherited), deadLetters.maxRows));

  const onProgress: Reporter = (...progress) => {
    job.noteProgress();
    report(...progress);
  };

  const { staging } = job.transaction;
  const settings = {
    ...limits,
    readsToEnd: isEndless,
    evolution,
    staging,
    replaceWhere,
    task: index,
    signal,
  };
  const holder = source instanceof ChangeSet ? source : undefined;
  return job.track(await Task.load(source, { ...settings, holder, openDeadLetters, onProgress }));
}

/** The change that adds these files, and removes what the job's mode replaces. */
export function changeFor(
  job: Job,
  metadata: TableMetadata,
  add: Change['add'],
  { replaceWhere }: WriteRequest,
): Change {
  const { mode } = job.intent;
  if (mode === 'overwrite') return { add, metadata, remove: { all: true } };
  if (replaceWhere) return { add, metadata, remove: { where: wherePartitions(replaceWhere, metadata) } };
  if (mode !== 'overwritePartitions' || add.length === 0) return { add, metadata };
  return { add, metadata, remove: { partitions: add.map(({ partition }) => partition) } };
}
