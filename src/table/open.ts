import { ignore, untilAborted } from '../core/async.ts';
import { type LakesinkError, quote } from '../core/error.ts';
import { folderOf, type Location, unlessDenied } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath } from '../core/path.ts';
import type { FileSelection } from '../files/find-files.ts';
import {
  findRoot,
  HIDDEN_LOGS,
  partitionParents,
  refuseIcebergData,
  refuseInsideDelta,
  refuseTables,
} from '../files/nesting.ts';
import { DELTA, FOREIGN, findTable, ICEBERG } from '../files/table-kind.ts';
import type { FormatName } from '../formats/options.ts';
import type { Identity } from '../locate/stores.ts';
import { inCallOrder, untilLaneIsEmpty, VERSION_LANE } from './commit/call-order.ts';
import { hiveTable } from './hive/hive-table.ts';
import { Journal } from './hive/journal.ts';
import { metadataFromJson, type TableMetadata, type TableSpec } from './metadata/metadata.ts';
import type { TableVersion } from './snapshot.ts';
import type { Table, TableCache } from './table.ts';

/** A table as the user named it. Making one does no I/O. */
export interface TableRef {
  /** As messages show it, with no secret. */
  readonly url: string;
  readonly spec: TableSpec;
  /** If this is set, the URL is no table, and these files below it can only be read. */
  readonly files?: readonly FileSelection[];
  /** Milliseconds after which others may roll back a commit of ours that shows no progress. */
  readonly takeoverAfter: number;
  readonly cache: TableCache;
  locate(): Promise<Location>;
  identify(): Identity;
}

/** A table's root as its store spells it, and the folder that `ref` names, with symbolic links resolved. */
export function urlsOf(ref: TableRef, root: Location): string[] {
  const { storage, name } = ref.identify();
  return [root.storage.url(root.path), ...(storage ? [] : [name])];
}

export function refuseIfPattern({ url, files }: TableRef): void {
  if (!files) return;
  throw invalidOption(
    `${url} was opened with files, which makes it read-only: only read() works. Leave files out for anything else.`,
    { option: 'files' },
  );
}

/** A folder is a Delta table if it has a log, or if the user asked for one. Any other is a Hive folder. */
async function chooseProtocol(ref: TableRef): Promise<Table> {
  refuseIfPattern(ref);
  const { spec, cache, takeoverAfter } = ref;
  const root = await ref.locate();
  const isKnown =
    cache.evidence && (await root.storage.stat(joinPath(root.path, DELTA.folder, cache.evidence)));
  const log = isKnown ? { showsVersion: true } : await findTable(root, [DELTA]);
  if (!log && spec.protocol !== 'delta') return hiveTable({ root, cache, takeoverAfter }, spec);

  if (!log) await checkMayBecomeDelta(root);
  else if (spec.format && spec.protocol !== 'delta') throw notThatFormat(root, spec.format);

  const [{ deltaTable }, { checkIsFree, deltaClaim }] = await Promise.all([
    import('./delta/delta-table.ts'),
    import('./convert/claim.ts'),
  ]);
  if (!log?.showsVersion) await checkIsFree(root);
  return deltaTable(root, spec, cache, deltaClaim(root, takeoverAfter));
}

/** Refuses `format: 'delta'` on a path with no log, if that is a file or part of another table. */
async function checkMayBecomeDelta(folder: Location): Promise<void> {
  await refuseTables([folder], [...FOREIGN, ICEBERG], 'INVALID_OPTION');
  await refuseTables(partitionParents(folder), HIDDEN_LOGS, 'INVALID_OPTION');
  await refuseIcebergData(folder, 'INVALID_OPTION');
  await refuseInsideDelta([folder]);
  if ((await folder.storage.stat(folder.path))?.isFolder !== false) return;
  throw invalidOption(`${folder.url} is a file, so it is not a Delta table. Leave format out.`, {
    option: 'format',
  });
}

function notThatFormat({ url }: Location, format: FormatName): LakesinkError {
  return invalidOption(
    `${url} holds ${DELTA.folder}, so it is a Delta table, and format is ${quote(format)}. Leave format out, or use another folder.`,
    { option: 'format', suggestions: [{ option: 'format', values: ['delta'] }] },
  );
}

/** The metadata of the Hive table that a file lies in. A Delta table's file is read alone as a plain one. */
export async function metadataAround(file: Location): Promise<TableMetadata | undefined> {
  const head = await unlessDenied(findRoot(folderOf(file)).then((root) => new Journal(root).head()));
  return metadataFromJson(head?.definition);
}

export async function openTable(ref: TableRef): Promise<Table> {
  await untilLaneIsEmpty(ref.identify(), VERSION_LANE);
  return chooseProtocol(ref);
}

/**
 * Reads the version at which a job begins. `writer()` returns before the store has answered, so `openTable` waits
 * for the answer: if a later read or commit of this process ran first, the job would seem to have begun after it.
 */
export function readBaseVersion(ref: TableRef, signal?: AbortSignal): Promise<TableVersion> {
  const state = chooseProtocol(ref).then((table) => table.state());
  // The look-up has begun already, so it waits for no other. Its place in the lane only makes later calls wait.
  state.catch(ignore);
  inCallOrder(ref.identify(), VERSION_LANE, undefined, () => untilAborted(state, signal)).catch(ignore);
  return untilAborted(state, signal).then(({ version, tableId }) => ({ version, tableId }));
}
