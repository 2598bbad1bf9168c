// The plain files that `files` selects, or that `newFilesOnly` chooses from.

import type { ScanRequest } from '../batch/source.ts';
import { childOf, folderOf, type Location } from '../core/location.ts';
import { nameOf } from '../core/path.ts';
import type { Identity } from '../locate/stores.ts';
import type { FileSelection } from './find-files.ts';
import { inferDecoding, type PlainFiles, type ReadSpec } from './inference.ts';
import { writerByName } from './names.ts';
import { listedTasks } from './open-file.ts';
import { folderColumns, folderValues } from './path-columns.ts';
import type { DataFile, ScanPlan } from './scan-plan.ts';

/** A file of a selection. Its `partition` has a null for each column that only the folders of other files give. */
export interface SelectedFile extends DataFile {
  readonly modifiedAt: number;
  /** As messages show it. */
  readonly url: string;
  /** The same through every mount and every spelling of its folder's URL. */
  readonly fullUrl: string;
}

export interface Selection {
  readonly root: Location;
  /** Sorted by path. */
  readonly files: readonly SelectedFile[];
}

export type SelectionPlan = Selection & PlainFiles & ScanPlan;

/** Lists the selected files. Without `selections`, that is the one file at `place`, or all the files below it. */
export async function listSelection(
  place: Location,
  { storage, name }: Identity,
  selections: readonly FileSelection[] | undefined,
  signal?: AbortSignal,
): Promise<Selection> {
  const isFile = !selections && (await place.storage.stat(place.path))?.isFolder === false;
  const root = isFile ? folderOf(place) : place;
  const { findFiles } = await import('./find-files.ts');
  const entries = await findFiles(root, selections ?? [{ path: isFile ? nameOf(place.path) : '' }], signal);

  const values = entries.map(({ path }) => folderValues(path));
  const nulls = Object.fromEntries(values.flatMap(Object.keys).map((column) => [column, null]));
  const fullPlace = { ...place, url: storage ? storage.url(name) : name };
  const files = entries.map(({ path, size, modifiedAt }, index) => ({
    path,
    size,
    modifiedAt,
    url: childOf(root, path).url,
    fullUrl: isFile ? fullPlace.url : childOf(fullPlace, path).url,
    partition: { ...nulls, ...values[index] },
    writer: writerByName(nameOf(path)),
  }));
  return { root, files };
}

/** The plan opens no file but the chosen ones, unless all are empty: then another one shows the columns. */
export async function planSelection(
  spec: ReadSpec,
  { root, files: all }: Selection,
  files: readonly SelectedFile[],
  types: ScanRequest['types'],
): Promise<SelectionPlan> {
  const values = all.map(({ partition }) => partition);
  const partitions = await folderColumns(Object.keys(values[0] ?? {}), values, types);

  const hasBytes = ({ size }: DataFile): boolean => size > 0;
  const samples = files.some(hasBytes) ? files.filter(hasBytes) : all.filter(hasBytes).slice(0, 1);
  const plain = { ...listedTasks(root), partitions, files: files.filter(hasBytes), samples };
  return {
    ...plain,
    files,
    describe: async (request) => ({ ...(await inferDecoding(spec, plain, request)), ownerOf: () => 'none' }),
  };
}
