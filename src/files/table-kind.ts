// What kind of table a folder holds. Each kind has a log, which is known by the names of its files alone.

import { mapInParallel } from '../core/async.ts';
import { type Location, unlessDenied } from '../core/location.ts';
import { joinPath, nameOf, parentOf } from '../core/path.ts';
import { OWN_FOLDER } from './names.ts';

const FOLDERS_AT_ONCE = 8;

export interface TableKind {
  /** What a message calls such a table. */
  readonly table: string;
  /** The log's folder, from the table's root. */
  readonly folder: string;
  /** Matches a commit's path in that folder, and captures its version. A commit never changes. */
  readonly commit: RegExp;
  /** For a folder whose name is a common one: matches the files that show it to be a log. */
  readonly sign?: RegExp;
}

export const DELTA: TableKind = { table: 'Delta table', folder: '_delta_log', commit: /^(\d{20})\.json$/ };

/** With this log, every visible file in the folder is rows. With any other, only the files that the log names are. */
export const JOURNAL: TableKind = {
  table: 'dataset',
  folder: `${OWN_FOLDER}/journal`,
  // Records start at 1. Number 0 is the placeholder of a copy.
  commit: /^_(?!0{20})(\d{20})\.state$/,
};

const HUDI: TableKind = {
  table: 'Hudi table',
  folder: '.hoodie',
  commit: /^(?:timeline\/)?(?:\d+_)?(\d+)\.(?:delta|replace)?commit$/,
};

/** Its files are in the folder `data`, beside its log. Neither name is hidden. */
export const ICEBERG: TableKind = {
  table: 'Iceberg table',
  folder: 'metadata',
  commit: /^v?(\d+)[^/]*\.metadata\.json(?:\.gz)?$/,
  sign: /^(?:(?:v\d+|\d+-[\da-f-]+)(?:\.gz)?\.metadata\.json(?:\.gz)?|snap-\d[^/]*\.avro|[^/]+-m\d+\.avro)$/,
};

const SPARK_STREAM: TableKind = {
  table: 'Spark stream output',
  folder: '_spark_metadata',
  commit: /^(\d+)(?:\.compact)?$/,
};

/** The kinds whose log is a hidden folder that we do not follow. */
export const FOREIGN: readonly TableKind[] = [HUDI, SPARK_STREAM];

/**
 * If a folder has several logs, the first in this list decides. A Delta table may also have a journal, or Iceberg
 * metadata.
 */
const KINDS: readonly TableKind[] = [DELTA, HUDI, ICEBERG, SPARK_STREAM, JOURNAL];

export interface FoundTable {
  readonly kind: TableKind;
  readonly root: Location;
  /** Whether the log's first entries include a commit or a checkpoint. */
  readonly showsVersion: boolean;
}

/** The table that has this folder as its root, if it is of one of these kinds. It costs one request for each. */
export async function findTable(root: Location, kinds = KINDS): Promise<FoundTable | undefined> {
  const found = await mapInParallel(kinds, kinds.length, async (kind) => {
    for await (const page of root.storage.list(joinPath(root.path, kind.folder))) {
      if (page.length === 0) continue;
      const isLog = page.some(({ path }) => kind.sign?.test(nameOf(path)) ?? true);
      return isLog ? { kind, root, showsVersion: page.some(({ path }) => isOfVersion(path)) } : undefined;
    }
    return undefined;
  });
  return found.find(Boolean);
}

/**
 * The tables at these folders. They lie around the one that the user named, so a folder that may not be listed is
 * skipped.
 */
export async function findTables(roots: readonly Location[], kinds = KINDS): Promise<FoundTable[]> {
  const found = await mapInParallel(roots, FOLDERS_AT_ONCE, (root) => unlessDenied(findTable(root, kinds)));
  return found.filter((table) => table !== undefined);
}

/** Whether a folder of this name may be a log, or hold one. */
export function mayHoldLog(name: string): boolean {
  return KINDS.some(({ folder }) => folder.split('/')[0] === name);
}

/** Files that tell readers that a table is complete, or where in its log to start. */
const POINTER =
  /(?:^|\/)(?:_SUCCESS|_delta_log\/_last_checkpoint|metadata\/version-hint\.text|\.hoodie\/hoodie\.properties)$/;

export function isPointer(path: string): boolean {
  return POINTER.test(path);
}

export interface Log {
  readonly kind: TableKind;
  /** The path of the table. */
  readonly root: string;
  /** The paths of the commits, oldest first. */
  readonly commits: readonly string[];
}

interface LogEntry {
  readonly kind: TableKind;
  readonly root: string;
  /** The path in the log's folder. */
  readonly name: string;
  /** Only a commit has one. */
  readonly version: bigint | undefined;
}

function logEntryAt(path: string): LogEntry | undefined {
  for (const kind of KINDS) {
    const start = `/${path}`.lastIndexOf(`/${kind.folder}/`);
    if (start < 0) continue;
    const name = path.slice(start + kind.folder.length + 1);
    if (kind.sign && !kind.sign.test(name)) continue;

    const digits = kind.commit.exec(name)?.[1];
    const root = path.slice(0, Math.max(0, start - 1));
    return { kind, root, name, version: digits === undefined ? undefined : BigInt(digits) };
  }
  return undefined;
}

export function isInLog(path: string): boolean {
  return logEntryAt(path) !== undefined;
}

export function isCommit(path: string): boolean {
  return logEntryAt(path)?.version !== undefined;
}

/** A commit, or another file of a log that is named for a version, such as a checkpoint. */
export function isOfVersion(path: string): boolean {
  const entry = logEntryAt(path);
  if (!entry) return false;
  return entry.version !== undefined || (entry.kind === DELTA && /^\d{20}\./.test(entry.name));
}

/** The logs that these paths lie in. A folder's path ends in `/`. */
export function logsIn(paths: Iterable<string>): Log[] {
  const logs = new Map<string, { kind: TableKind; root: string; commits: [bigint, string][] }>();
  for (const path of paths) {
    const entry = logEntryAt(path);
    if (!entry) continue;
    const { kind, root, version } = entry;
    const folder = joinPath(root, kind.folder);
    const log = logs.get(folder) ?? { kind, root, commits: [] };
    logs.set(folder, log);
    if (version !== undefined) log.commits.push([version, path]);
  }

  return Array.from(logs.values(), ({ kind, root, commits }) => ({
    kind,
    root,
    commits: commits.sort(([a], [b]) => Number(a - b)).map(([, path]) => path),
  }));
}

/** Gives a test of whether a path lies in one of the tables that have these logs. */
export function inTablesOf(logs: readonly Log[]): (path: string) => boolean {
  const roots = new Set(logs.map(({ root }) => root));
  return (path) => {
    let folder = parentOf(path);
    while (folder !== '' && !roots.has(folder)) folder = parentOf(folder);
    return roots.has(folder);
  };
}
