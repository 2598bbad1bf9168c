import type { Location } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { checkFormat } from '../../files/inference.ts';
import { findRoot } from '../../files/nesting.ts';
import { listedTasks } from '../../files/open-file.ts';
import { PlainFolder } from '../../files/plain-folder.ts';
import { compileWhere, type Where, whereEntries } from '../../filter/where.ts';
import { valuesOfFolders } from '../../partition/hive-names.ts';
import { needsDelta, requireFolder } from '../errors.ts';
import { type TableMetadata, type TableSpec, withDeclaredTypes } from '../metadata/metadata.ts';
import { optionOf, type Settings } from '../metadata/settings.ts';
import { emptyPlan, NO_EDIT_FEATURES, type Snapshot, type SnapshotQuery } from '../snapshot.ts';
import type { Table } from '../table.ts';
import type { Folder } from './folder.ts';
import { readHistory } from './history.ts';
import { Journal } from './journal.ts';
import { type BranchFilter, checkFolders, type ListedFile } from './listing.ts';
import { beginMaintenance } from './maintenance.ts';
import { repair } from './repair.ts';
import { folderHead } from './table-head.ts';
import { begin, hiveTransaction } from './transaction.ts';
import { listVersion } from './view.ts';

/** A plain folder of `name=value` folders, whose commits a journal keeps atomic. */
export function hiveTable(folder: Folder, spec: TableSpec): Table {
  const location = folder.root;

  async function refuse(what: string, option?: string): Promise<never> {
    await requireFolder(location);
    throw needsDelta(location.url, what, option);
  }

  async function refuseSettings(settings: Settings): Promise<never> {
    const option = optionOf(settings);
    throw invalidOption(
      `${option} needs a Delta table, and ${location.url} is not one. Set format to 'delta' for a new table, call ` +
        `convertToDelta on a folder of Parquet files, or leave ${option} out.`,
      { option, suggestions: [{ option: 'format', values: ['delta'] }] },
    );
  }

  return {
    protocol: 'hive',
    location,

    async state() {
      const root = await findRoot(location);
      return folderHead({ ...folder, root }, await new Journal(root).head());
    },

    async begin(intent) {
      if (spec.settings) return refuseSettings(spec.settings);
      // A compaction may be asked of one partition folder. Any other job there is refused.
      const root = intent.mode === 'compact' ? await findRoot(location) : location;
      return begin({ ...intent, ...folder, root });
    },

    snapshot: (query = {}) =>
      query.asOf === undefined ? takeSnapshot(location, spec, query) : refuse('asOf', 'asOf'),
    changes: () => refuse('Reading only what changed'),
    resume: async (intent) => hiveTransaction({ ...intent, ...folder }),
    effectOf: refuseSettings,
    history: (limit) => readHistory(folder, limit),
    inspect: async () => ({ properties: {}, advice: [] }),
    beginMaintenance: (request) => beginMaintenance(location, request),
    repair: (options) => repair(location, folder.takeoverAfter, options),
    // With no log, any path will do.
    moveFiles: async () => undefined,
    vacuum: () => refuse('vacuum'),
    restore: () => refuse('restore'),
  };
}

/** Lists only the branches that `where` allows. */
export async function takeSnapshot(
  folder: Location,
  spec: TableSpec,
  query: SnapshotQuery,
): Promise<Snapshot> {
  const { where = {}, inferenceTypes, signal } = query;
  const isFiltered = whereEntries(where, 'where').length > 0;
  const plain = new PlainFolder(spec, where, inferenceTypes);

  const version = await listVersion(folder, signal, (metadata) => {
    if (!isFiltered) return undefined;
    const declared = withDeclaredTypes(metadata, spec.types);
    return declared ? branchFilter(where, declared) : plain.branchFilter();
  });

  const listed = { ...version, features: NO_EDIT_FEATURES };
  const { root, partitionDepth, files } = listed;
  const declared = withDeclaredTypes(listed.metadata, spec.types);
  if (declared) {
    checkFolders(root, files, declared.partitions, 'CORRUPT');
    checkFormat(root, files, declared.format.name, 'CORRUPT');
    const partitions = declared.partitions.slice(partitionDepth);
    return { ...listed, ...listedTasks(root), partitions, describe: async () => declared };
  }

  const found = files.length === 0 && plain.hasMetBranches ? await findAnyFiles(folder, signal) : files;
  if (found.length === 0) return { ...listed, ...emptyPlan(root) };

  const deepest = found.reduce((most, file) => (file.folders.length > most.folders.length ? file : most));
  checkFolders(root, found, deepest.folders, 'INVALID_DATA');
  const plan = await plain.plan(root, partitionDepth, found);
  return { ...listed, ...plan, root, files: found === files ? plan.files : [] };
}

/** A filter that matches nothing still needs a schema. The first branch shows it, unless that branch is empty. */
async function findAnyFiles(folder: Location, signal: AbortSignal | undefined): Promise<ListedFile[]> {
  const firstValues: (string | null)[] = [];
  const isFirst: BranchFilter = (folders) =>
    folders.every(({ value }, depth) => {
      if (depth === firstValues.length) firstValues.push(value);
      return firstValues[depth] === value;
    });

  const { files } = await listVersion(folder, signal, () => isFirst);
  return files.length > 0 ? files : (await listVersion(folder, signal, () => undefined)).files;
}

/** With no filter the whole tree is listed at once, which takes fewer requests than a walk that prunes nothing. */
function branchFilter(where: Where, { columns, partitions }: TableMetadata): BranchFilter | undefined {
  const { matchesPartition } = compileWhere(where, columns, partitions, 'where');
  const prunes = partitions.some(
    ({ name, rule }) => Object.hasOwn(where, name) || (rule && Object.hasOwn(where, rule.source)),
  );
  return prunes ? (folders) => matchesPartition(valuesOfFolders(folders)) : undefined;
}
