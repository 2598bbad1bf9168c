import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { recordText } from '../batch/source.ts';
import { toRows } from '../batch/to-rows.ts';
import { hasCode, LakesinkError, quote } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { formatByName } from '../formats/extensions.ts';
import type { Field } from '../schema/types.ts';
import type { Snapshot } from '../table/hive/snapshot.ts';
import type { Definition } from '../table/metadata.ts';
import { type Contents, describeIfSaved, describeSelection } from './contents.ts';
import { checkNumberedNames } from './repeated-folders.ts';
import { scanPartitions } from './scan-files.ts';
import { type Selection, selectFiles } from './select-files.ts';
import type { ReadTarget } from './target.ts';

export interface DatasetDescription {
  readonly snapshot: Snapshot;
  /** A missing or empty folder has none. */
  readonly definition: Definition | undefined;
  /** The partition columns that were numbered, as `m_2` is, because their folders repeat a name. */
  readonly numbered: readonly string[];
}

/** Describes a folder so that more files can join it, and refuses one that they cannot. */
export async function describeDataset(target: ReadTarget, signal?: AbortSignal): Promise<DatasetDescription> {
  const description = await describeFolder(target, signal);
  if (description.numbered.length === 0) return description;
  throw onlyReadable(
    description.snapshot.root,
    `its paths have one folder name twice, which is read as ${quote(description.numbered[0])} the second time`,
  );
}

/**
 * A dataset's stored definition, or else the one that another tool's files follow.
 * Spark keeps a table's bucket columns outside its folder, so they stay unknown.
 */
export async function describeFolder(target: ReadTarget, signal?: AbortSignal): Promise<DatasetDescription> {
  const selection = await selectFiles(await target.locate(), { ...target, signal });
  const { snapshot, stored, partitions, numbered, files } = selection;
  if (stored || files.length === 0) return { snapshot, definition: snapshot.definition, numbered };

  const { format, columns } = await describeStrictly(target, selection, signal);
  if (!formatByName(files[0].path)) {
    throw onlyReadable(snapshot.root, `the names of its files do not end in .${format.name}`);
  }
  checkNumberedNames(snapshot.root, numbered, columns);

  // Other engines take CSV columns by position, so files with and without a repeated one cannot be mixed.
  const repeated = columns.filter((column) => partitions.some(({ name }) => name === column.name));
  if (repeated.length > 0 && format.name === 'csv') {
    throw onlyReadable(
      snapshot.root,
      `column ${quote(repeated[0].name)} is both in its folder names and in its files`,
    );
  }

  const own = columns.filter((column) => !repeated.includes(column));
  const definition = { format, columns: own.map(asStored), partitions: partitions.map(asStored) };
  return { snapshot, definition, numbered };
}

/** A dataset's files are read strictly, so people's CSV can become one only if that changes no value. */
async function describeStrictly(
  target: ReadTarget,
  selection: Selection,
  signal: AbortSignal | undefined,
): Promise<Contents> {
  const request = { types: target.types, signal };
  const saved = await describeIfSaved(target, selection, request);
  if (!saved) return describeSelection(target, selection, request);

  const savedRows = await digestOfRows(selection, saved, signal);
  try {
    const strict = await describeSelection(target, selection, request);
    const hasSameColumns = isDeepStrictEqual(saved.columns.map(asStored), strict.columns.map(asStored));
    if (hasSameColumns && savedRows === (await digestOfRows(selection, strict, signal))) return strict;
  } catch (error) {
    if (!hasCode(error, 'INVALID_DATA') && !hasCode(error, 'SCHEMA_MISMATCH')) throw error;
  }
  throw onlyReadable(
    selection.snapshot.root,
    'its files are not plain CSV: they have titles, padding, local spellings or words for null',
  );
}

async function digestOfRows(
  { snapshot, files }: Selection,
  contents: Contents,
  signal: AbortSignal | undefined,
): Promise<string> {
  const hash = createHash('sha256');
  const demand = { columns: contents.columns, signal };
  for await (const batch of scanPartitions(snapshot.root, contents, [], files, demand)) {
    for (const row of toRows(batch, true)) hash.update(recordText(row));
  }
  return hash.digest('hex');
}

function asStored({ name, type }: Field): Field {
  return { name, type };
}

function onlyReadable({ url }: Location, reason: string): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `${url} can only be read, because ${reason}. Write what read() gives to a new dataset, and use that.`,
  );
}
