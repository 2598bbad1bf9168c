// Reads checkpoints of every form: classic, in several parts, and V2 as JSON or Parquet, with or without sidecars.

import { messageOf } from '../../core/error.ts';
import { concatenate, type Location } from '../../core/location.ts';
import { nameOf } from '../../core/path.ts';
import type { InputFile } from '../../formats/format.ts';
import { loadFormat } from '../../formats/index.ts';
import type { Datum } from '../../schema/datum.ts';
import type { DataType, Field, Schema } from '../../schema/types.ts';
import { toValue } from '../../schema/value.ts';
import { fileInMemory, openLoggedFile } from '../open-file.ts';
import { type Action, checkedAction, type Sidecar } from './actions.ts';
import { ACTION_TYPES, type ActionKind } from './checkpoint-schema.ts';
import { openLogFile, readActions } from './commits.ts';
import { damaged } from './errors.ts';
import { type Checkpoint, inLog } from './listing.ts';
import { pathKey } from './paths.ts';
import { statsJson } from './statistics.ts';

/** Up to this size a file is fetched once, and not once for its schema and again for its rows. */
const SMALL_FILE_BYTES = 1024 * 1024;

/**
 * The checkpoint's actions of these kinds, in groups. Of a Parquet file only their columns are fetched, and sidecars
 * are opened only for `add` and `remove`.
 */
export async function* readCheckpoint(
  root: Location,
  { parts }: Checkpoint,
  kinds: readonly ActionKind[],
  signal?: AbortSignal,
): AsyncGenerator<Action[]> {
  const fileKinds = kinds.filter((kind) => kind === 'add' || kind === 'remove');
  const columns = new Set<ActionKind>(fileKinds.length > 0 ? [...kinds, 'sidecar'] : kinds);
  const sidecars: Sidecar[] = [];

  for (const part of parts) {
    const file = openLogFile(root, part);
    const groups = part.name.endsWith('.json')
      ? readActions(file, signal)
      : readParquet(file, [...columns], signal);
    for await (const actions of groups) {
      for (const { sidecar } of actions) if (sidecar) sidecars.push(sidecar);
      yield actions.filter((action) => kinds.some((kind) => action[kind]));
    }
  }

  for (const sidecar of fileKinds.length > 0 ? sidecars : []) {
    yield* readParquet(
      openLoggedFile(sidecarLocation(root, sidecar), sidecar.sizeInBytes),
      fileKinds,
      signal,
    );
  }
}

/** A sidecar is always in the table's own `_sidecars`, whatever else its path says. */
export function sidecarLocation(root: Location, { path }: Sidecar): Location {
  return inLog(root, `_sidecars/${nameOf(pathKey(root, path).replaceAll('\\', '/'))}`);
}

async function* readParquet(
  stored: InputFile,
  kinds: readonly ActionKind[],
  signal?: AbortSignal,
): AsyncGenerator<Action[]> {
  const parquet = await loadFormat('parquet');
  const file =
    stored.size > SMALL_FILE_BYTES ? stored : fileInMemory(stored.url, await concatenate(stored.read()));
  const described = await parquet.describe?.([file], {}, { signal });
  const columns = kinds.flatMap((kind) => columnOf(kind, described?.schema ?? []));
  if (columns.length === 0) return;

  for await (const batch of parquet.decode(file, { csv: {}, schema: columns, columns, signal })) {
    const actions: Action[] = [];
    for (const [index, { name, type }] of columns.entries()) {
      const column = batch.columns[index];
      for (let row = 0; row < batch.length; row++) {
        if (column.nulls[row] === 0) actions.push(...actionOf(file.url, name, type, column.get(row)));
      }
    }
    yield actions;
  }
}

/** The fields that we know of an action, in the types that this file has them in. */
function columnOf(kind: ActionKind, inFile: Schema): Field[] {
  const type = inFile.find(({ name }) => name === kind)?.type;
  if (type?.kind !== 'struct') return [];

  const known = new Set([...ACTION_TYPES[kind].fields.map(({ name }) => name), 'stats_parsed']);
  const fields = type.fields.filter(({ name }) => known.has(name));
  return [{ name: kind, type: { kind: 'struct', fields } }];
}

function actionOf(url: string, kind: string, type: DataType, datum: Datum): Action[] {
  const values = datum as Datum[];
  const fields: Record<string, unknown> = {};

  for (const [index, field] of (type as { fields: Schema }).fields.entries()) {
    const value = values[index];
    if (value === null) continue;
    if (field.name === 'stats_parsed') fields.stats ??= statsJson(field.type, value);
    else fields[field.name] = toValue(field.type, value);
  }
  // Some writers fill a row's other columns with structs of nulls.
  if (Object.keys(fields).length === 0) return [];

  try {
    return [checkedAction({ [kind]: fields })];
  } catch (error) {
    throw damaged(url, `in one row, ${messageOf(error)}`, error);
  }
}
