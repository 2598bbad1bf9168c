// Writes a classic checkpoint: one Parquet file with a row for each action of a version.

import { batchCapacity } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { ignore } from '../../../core/async.ts';
import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { messageOf } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { joinPath } from '../../../core/path.ts';
import type { TempFile } from '../../../core/storage.ts';
import { newJobId } from '../../../files/names.ts';
import { loadFormat } from '../../../formats/index.ts';
import { jobFolder } from '../../commit/staging.ts';
import { type Action, withLongVersion } from '../log/actions.ts';
import type { DeltaLog, LogState } from '../log/log.ts';
import { inLog, LAST_CHECKPOINT, lastCheckpointHint, versionPrefix } from '../log/log-files.ts';
import { PREFIXES, txnsOfCheckpoint } from '../log/markers.ts';
import { fileRetention } from '../log/properties.ts';
import { replayFiles } from '../log/replay.ts';
import { checkpointSchema, datumOf } from './checkpoint-rows.ts';
import { putStaged } from './copies.ts';
import { MoveReminder } from './portable-paths.ts';
import { checkKnownFeatures } from './writable.ts';

const DEFAULT_INTERVAL = 100;

/**
 * A table that records loaded files gets checkpoints more often. Each run of a scheduled load opens it afresh, which
 * takes one request for each commit since the last checkpoint.
 */
const LOADING_INTERVAL = 25;

/** A row group ends at this many bytes of encoded rows, which bounds the memory. */
const ROW_GROUP_BYTES = 4 * 1024 * 1024;

/** What `_last_checkpoint` holds. `size` counts the checkpoint's actions. */
export interface CheckpointSummary {
  readonly version: number;
  readonly size: number;
  readonly parts?: number;
}

/**
 * Writes a checkpoint if one is due at the version that has just been committed, with these actions, after `previous`.
 * It never rejects, since the commit stands whatever happens here: a failure is given as a warning.
 */
export async function checkpointIfDue(
  log: DeltaLog,
  previous: LogState | undefined,
  actions: readonly Action[],
): Promise<string[]> {
  if (!previous) return [];
  const version = previous.version + 1;
  const { configuration } = actions.find((action) => action.metaData)?.metaData ?? previous.metaData;
  const interval = Number(configuration['delta.checkpointInterval']);
  const isValid = Number.isSafeInteger(interval) && interval > 0;
  const usual = previous.txns.groups.includes(PREFIXES.file) ? LOADING_INTERVAL : DEFAULT_INTERVAL;
  if (version % (isValid ? interval : usual) !== 0) return [];

  try {
    const latest = await log.latest();
    return await writeCheckpoint(log.root, latest?.version === version ? latest : await log.at(version));
  } catch (error) {
    return [
      `Version ${version} of ${log.root.url} is committed, but its checkpoint failed, so the table opens more ` +
        `slowly until the next one. The cause: ${messageOf(error)}`,
    ];
  }
}

/**
 * Writes the checkpoint of `state`, and gives any warnings. The file is staged, so it appears whole or not at all, and
 * `vacuum` sweeps what a killed process leaves. Tombstones may be left out once their files have been deleted.
 */
export async function writeCheckpoint(
  root: Location,
  state: LogState,
  { tombstones = true } = {},
): Promise<string[]> {
  checkKnownFeatures(root.url, state);
  const { storage } = root;
  const { version } = state;
  const folder = jobFolder(root, newJobId());
  const temp = joinPath(folder, '_checkpoint.tmp');
  const target = inLog(root, `${versionPrefix(version)}.checkpoint.parquet`).path;
  const reminder = new MoveReminder(root);

  try {
    const actions = actionsOf(root, state, tombstones);
    const size = await putStaged(storage, temp, target, (file) =>
      encodeActions(root, state, actions, file, reminder),
    );
    await pointToCheckpoint(root, { version, size });
    return reminder.warnings;
  } finally {
    await storage.discard([temp]).catch(ignore);
    await storage.removeFolder(folder).catch(ignore);
  }
}

/** Updates `_last_checkpoint`, unless it names a later one. */
export async function pointToCheckpoint(root: Location, summary: CheckpointSummary): Promise<void> {
  if (((await lastCheckpointHint(root)) ?? -1) > summary.version) return;
  await root.storage.put(inLog(root, LAST_CHECKPOINT).path, Buffer.from(`${JSON.stringify(summary)}\n`));
}

/** Writes the actions to the file as Parquet, and gives their number. */
async function encodeActions(
  root: Location,
  state: LogState,
  groups: AsyncIterable<Action[]>,
  file: TempFile,
  reminder: MoveReminder,
): Promise<number> {
  const schema = checkpointSchema(state);
  const { partitions, format } = state.metadata;
  const encoder = (await loadFormat('parquet')).encoder(schema, format);
  const parquet = encoder.startFile();
  const capacity = batchCapacity(schema);
  const ends = new Uint32Array(capacity);
  const group = new ByteBuffer();
  let total = 0;
  let written = 0;

  async function endRowGroup(): Promise<void> {
    for (const chunk of await parquet.write(group.contents(), total - written)) await file.write(chunk);
    group.length = 0;
    written = total;
  }

  for await (const actions of groups) {
    reminder.note(actions.flatMap(({ add }) => add ?? []));
    for (let start = 0; start < actions.length; start += capacity) {
      const batch = actions.slice(start, start + capacity);
      const columns = schema.map((field) => {
        const column = new Column(field.type, batch.length);
        for (const [row, action] of batch.entries())
          column.set(row, datumOf(root.url, partitions, field, action));
        return column;
      });
      encoder.encodeRows({ columns, length: batch.length }, group, ends);
      total += batch.length;
      if (group.length >= ROW_GROUP_BYTES) await endRowGroup();
    }
  }

  await endRowGroup();
  for (const chunk of await parquet.end()) await file.write(chunk);
  return total;
}

async function* actionsOf(root: Location, state: LogState, tombstones: boolean): AsyncGenerator<Action[]> {
  const { protocol, metaData, txns, domains, commits } = state;
  const expiry = (commits.at(-1)?.modifiedAt || Date.now()) - fileRetention(root.url, metaData);

  yield [
    { protocol },
    { metaData: { ...metaData, format: { provider: 'parquet', options: metaData.format?.options ?? {} } } },
  ];
  yield txnsOfCheckpoint(txns).map((txn) => ({ txn: withLongVersion(txn) }));
  yield Array.from(domains.values(), (domainMetadata) => ({ domainMetadata }));

  for await (const { adds, removes } of replayFiles(root, state, { tombstones })) {
    const unexpired = removes.filter(({ deletionTimestamp = 0 }) => deletionTimestamp > expiry);
    yield [
      ...adds.map((add) => ({ add: { ...add, dataChange: false } })),
      ...unexpired.map((remove) => ({ remove: { ...remove, dataChange: false } })),
    ];
  }
}
