// Reads checkpoints of every form: classic, in several parts, and V2 as JSON or Parquet, with or without sidecars.

import { unescape as decodePercents } from 'node:querystring';
import { type ErrorCode, hasCode, LakesinkError, quote } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { openLoggedFile } from '../../../files/open-file.ts';
import type { Action, ActionKind, Sidecar } from './actions.ts';
import { readParquetActions } from './checkpoint-parquet.ts';
import { damaged } from './damage.ts';
import type { Checkpoint, LogFile, LogListing, Segment } from './log-files.ts';
import { compareCheckpoints, inLog, listLog, readLastCheckpoint, segmentOf } from './log-files.ts';
import { openLogFile, readActions } from './read-commits.ts';

/** Every read looks for these, since a checkpoint that lacks them has lost its files too, perhaps with no other sign. */
const ALWAYS_THERE: readonly ActionKind[] = ['protocol', 'metaData'];

/** A name that every store can hold, and that is neither `.` nor `..`. */
const SIDECAR_NAME = /^(?!\.+$)\P{Cc}{1,255}$/u;

/**
 * The checkpoint's actions of these kinds, in groups. Of a Parquet file only their columns are fetched, and sidecars
 * are opened only for `add` and `remove`. Each read gives the same actions in the same order.
 */
export async function* readCheckpoint(
  root: Location,
  { parts }: Checkpoint,
  kinds: readonly ActionKind[],
  signal?: AbortSignal,
): AsyncGenerator<Action[]> {
  const fileKinds = kinds.filter((kind) => kind === 'add' || kind === 'remove');
  const columns = new Set([...ALWAYS_THERE, ...kinds]);
  if (fileKinds.length > 0) columns.add('sidecar');
  const sidecars: Sidecar[] = [];
  let lacking = ALWAYS_THERE;
  const { url } = inLog(root, parts[0].name);

  for (const part of parts) {
    const groups = part.name.endsWith('.json')
      ? readJsonActions(root, part, signal)
      : readParquetActions(openLogFile(root, part), [...columns], signal);
    for await (const actions of groups) {
      for (const { sidecar } of actions) if (sidecar) sidecars.push(sidecar);
      lacking = lacking.filter((kind) => !actions.some((action) => action[kind]));
      yield actions.filter((action) => kinds.some((kind) => action[kind]));
    }
  }

  if (lacking.length > 0) throw damaged(url, `it has no ${lacking[0]}`);

  const opened = new Set<string>();
  for (const sidecar of fileKinds.length > 0 ? sidecars : []) {
    const location = sidecarLocation(root, sidecar);
    if (opened.has(location.path)) throw damaged(url, `it names ${location.url} twice`);
    opened.add(location.path);
    yield* readParquetActions(openLoggedFile(location, sidecar.sizeInBytes), fileKinds, signal);
  }
}

/** JSON that is cut at the end of a line looks whole, so its size is compared with the one in `_last_checkpoint`. */
async function* readJsonActions(
  root: Location,
  part: LogFile,
  signal?: AbortSignal,
): AsyncGenerator<Action[]> {
  const file = openLogFile(root, part);
  const { path, sizeInBytes } = (await readLastCheckpoint(root))?.v2Checkpoint ?? {};
  if (path === part.name && typeof sizeInBytes === 'number' && part.size < sizeInBytes)
    throw damaged(file.url, `it has only ${part.size} of its ${sizeInBytes} bytes`);
  yield* readActions(file, signal);
}

/** A sidecar is always in the table's own `_sidecars`, whatever else its path says. */
export function sidecarLocation(root: Location, { path }: Sidecar): Location {
  const decoded = decodePercents(path);
  const name = decoded.slice(Math.max(decoded.lastIndexOf('/'), decoded.lastIndexOf('\\')) + 1);
  if (!SIDECAR_NAME.test(name)) throw damaged(inLog(root).url, `${quote(path)} is not the path of a sidecar`);
  return inLog(root, `_sidecars/${name}`);
}

/** The errors of a checkpoint that cannot be read. `NOT_FOUND` means that a sidecar is missing. */
const UNREADABLE: readonly ErrorCode[] = ['CORRUPT', 'UNSUPPORTED', 'LIMIT_EXCEEDED', 'NOT_FOUND'];

/** Whether `readCheckpoint` failed for what the checkpoint holds, and not for the store or the signal. */
function isUnreadable(error: unknown): boolean {
  return UNREADABLE.some((code) => hasCode(error, code));
}

/** Gives nothing in place of an error about what a log's file holds. */
export function unlessUnreadable<Result>(reading: Promise<Result>): Promise<Result | undefined> {
  return reading.catch((error: unknown) => {
    if (isUnreadable(error)) return undefined;
    throw error;
  });
}

/**
 * A checkpoint only saves reading commits, so an older checkpoint and the commits after it can replace one that is
 * unreadable. The finder gives those, or throws the error of the read if the log no longer has them. It lists the log once.
 */
export function fallbackFinder(
  root: Location,
  signal?: AbortSignal,
): (checkpoint: Checkpoint, error: unknown) => Promise<Segment> {
  let listing: LogListing | undefined;

  return async (checkpoint, error) => {
    if (!isUnreadable(error)) throw error;
    listing ??= await listLog(root, 0, signal);
    checkNotReplaced(root, checkpoint, listing);
    const checkpoints = listing.checkpoints.filter((other) => compareCheckpoints(other, checkpoint) < 0);
    const segment = segmentOf({ ...listing, checkpoints }, checkpoint.version);

    // Before the log's start, a commit may be one that a stalled writer put after the real one was deleted.
    if (!segment || (segment.checkpoint?.version ?? 0) < listing.start) throw error;
    return segment;
  };
}

/** A clean-up may write a checkpoint again, and its old size then makes it look damaged. */
function checkNotReplaced(root: Location, checkpoint: Checkpoint, { checkpoints }: LogListing): void {
  const [{ name, size }] = checkpoint.parts;
  if (!checkpoints.some(({ parts: [part] }) => part.name === name && part.size !== size)) return;
  const { url } = inLog(root, name);
  throw new LakesinkError('DATASET_CHANGED', `${url} was rewritten while it was being read. Try again.`, {
    retryable: true,
    file: url,
  });
}
