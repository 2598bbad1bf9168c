// Version 0 of a table whose data files are already in place.

import { type Location, listAll } from '../../../core/location.ts';
import { nameOf } from '../../../core/path.ts';
import { newJobId } from '../../../files/names.ts';
import { MARKER_KINDS, type MarkerKind, type Markers } from '../../markers.ts';
import type { TableMetadata } from '../../metadata/metadata.ts';
import type { Action, Add } from '../log/actions.ts';
import { DeltaLog } from '../log/log.ts';
import { inLog } from '../log/log-files.ts';
import { markerAction } from '../log/markers.ts';
import { addActions, type CountedFile } from './add-files.ts';
import { fieldNeedingMapping, mappedInPlace, wantsMapping, withMappings } from './column-mapping.ts';
import { PortableCopies } from './copies.ts';
import { definitionActions } from './definition.ts';
import { commitToLog, type Draft } from './log-writer.ts';
import { isPortable } from './portable-paths.ts';
import { tombstoneOf } from './removal.ts';
import { checkProtocolAllows, checkSettingsFit, checkSparkAccepts } from './schema-checks.ts';

interface ExistingTable {
  readonly metadata: TableMetadata;
  readonly files: readonly CountedFile[];
  /** The value of a key is when it was used. */
  readonly markers: Markers;
}

/**
 * Gives `false` if the log has a first version already. Files whose paths are not portable are copied first, under names
 * that hold `copyJob`, which a listing of the Hive folder must hide.
 */
export async function commitFirstVersion(
  root: Location,
  table: ExistingTable,
  copyJob: string,
  userMetadata: string | undefined,
): Promise<boolean> {
  const copies = new PortableCopies(root, copyJob);
  const draft = async (state: unknown): Promise<Draft | undefined> =>
    state ? undefined : firstVersion(root, table, await copies.ofFiles(table.files));
  const request = { txnId: newJobId(), userMetadata, draft, discard: () => copies.discard() };
  return (await commitToLog(new DeltaLog(root), request)).isCommitted;
}

async function firstVersion(
  root: Location,
  table: ExistingTable,
  files: readonly CountedFile[],
): Promise<Draft> {
  const metadata = firstMetadata(table.metadata);
  const { partitions } = metadata;
  const originals = table.files.filter(({ path }) => !isPortable(path));

  const actions: Action[] = [
    ...definitionActions(root.url, undefined, metadata),
    ...(await markerActions(table.markers)),
    ...addActions(undefined, metadata, files, { dataChange: true }),
    // With a tombstone, the original of a copy stays for reads that are under way, and a vacuum then deletes it.
    ...addActions(undefined, metadata, originals, { dataChange: false }).map(({ add }) => ({
      remove: tombstoneOf(add as Add, false),
    })),
  ];

  return {
    operation: 'CONVERT',
    parameters: {
      numFiles: String(table.files.length),
      partitionedBy: JSON.stringify(partitions.map(({ name }) => name)),
      collectStats: 'true',
      sourceFormat: 'parquet',
    },
    metrics: { numConvertedFiles: table.files.length },
    actions,
  };
}

/** A key keeps its age, by which `repair` forgets it. */
async function markerActions(markers: Markers): Promise<Action[]> {
  const actions: Action[] = [];
  for (const kind of Object.keys(MARKER_KINDS) as MarkerKind[]) {
    for (const [name, value] of await markers.all(kind)) {
      const [next, lastUpdated] = kind === 'key' ? [0n, Number(value) || undefined] : [value];
      actions.push(markerAction({ kind, name, next }, lastUpdated));
    }
  }
  return actions;
}

/** Maps the columns afresh or not at all, since any field ids in a plain folder's files mean nothing to Delta. */
function firstMetadata(metadata: TableMetadata): TableMetadata {
  const needsMapping = wantsMapping(undefined, metadata) || fieldNeedingMapping(metadata);
  return needsMapping ? mappedInPlace(metadata) : withMappings(metadata, () => ({}));
}

/** Throws if a new table should not have this metadata. */
export function checkFirstVersion(url: string, metadata: TableMetadata): void {
  checkProtocolAllows(url, undefined, metadata);
  checkSparkAccepts(url, undefined, metadata);
  checkSettingsFit(url, metadata);
}

/**
 * On a disk, a put that was killed leaves the log's folder, perhaps with a temp file in it, and no listing of a Hive
 * folder goes past that. If the put is in fact still under way, it fails and commits nothing.
 */
export async function removeUnfinishedLog(root: Location): Promise<void> {
  const log = inLog(root);
  const entries = await listAll(log);
  if (entries.some(({ path }) => /^\d/.test(nameOf(path)))) return;
  await root.storage.remove(entries.filter(({ isFolder }) => !isFolder).map(({ path }) => path));
  await root.storage.removeFolder(log.path);
}
