import { mapInParallel } from '../../core/async.ts';
import { LakesinkError, quote, quoteAll } from '../../core/error.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { nameOf, parentOf, relativeTo } from '../../core/path.ts';
import { parseFolderName } from '../../partition/hive-names.ts';
import { isNamedByEngine } from '../file-names.ts';
import type { StoredDefinition } from '../metadata.ts';
import { type DataFile, type Listing, listDataFiles, partitionFolders } from './data-files.ts';
import type { Job, Proposal } from './job.ts';
import { checksumOf } from './names.ts';
import { OWN_FOLDER } from './paths.ts';
import type { Plan } from './plan.ts';
import type { View } from './view.ts';

const FOLDERS_AT_ONCE = 32;

const DATA_EXTENSION = /\.(parquet|csv|tsv|json|jsonl|ndjson)(\.gz)?$/i;

/** The files that stand where a job replaces data, committed or not. */
export async function listReplaced(
  { root, signal }: Job,
  { replaces }: Proposal,
  { partitions }: StoredDefinition,
  onPage?: () => void,
): Promise<Listing> {
  switch (replaces.kind) {
    case 'nothing':
      return { files: [], hidden: new Set(), links: [] };
    case 'everything':
      return listDataFiles(root, { signal, onPage });
    case 'files':
      return listExactly(root, replaces.paths, onPage);
    case 'branches': {
      const listing = await listDataFiles(root, { filter: replaces.filter, signal, onPage });
      // A filter also accepts the folders on the way to a partition, but the files in those are no part of it.
      const isInPartition = ({ folders }: DataFile): boolean =>
        partitions.every(({ name }, depth) => folders.at(depth)?.name === name);
      return { ...listing, files: listing.files.filter(isInPartition) };
    }
  }
}

/** Throws if the job must not replace what was listed. */
export function draftPlan(job: Job, proposal: Proposal, listing: Listing, view: View): Plan {
  const { root } = job;
  const others = listing.files.filter(({ path }) => !nameOf(path).includes(job.id));
  const replaced = others.filter(view.shows);

  if (proposal.replaces.kind !== 'files') {
    refuseStrangers(root, { ...listing, files: replaced });
    if (proposal.rows === 0 && replaced.length > 0 && !job.allowEmpty) throw wouldEmpty(root, replaced);
  }

  return {
    adds: proposal.files.map(({ target }) => relativeTo(root.path, target)),
    removes: replaced.map(({ path, size }) => ({ path, bytes: size })),
    litter: [
      ...others.filter((file) => !view.shows(file)).map(({ path }) => path),
      ...replaced.map(({ path }) => checksumOf(path)).filter((path) => listing.hidden.has(path)),
    ],
  };
}

/** An overwrite aimed at the wrong folder must not delete what it finds there. */
export function refuseStrangers(root: Location, { files, hidden, links }: Listing): void {
  const nested = [...hidden].filter((path) => nameOf(path) === OWN_FOLDER && path !== OWN_FOLDER);
  const strangers = new Set([
    ...nested.map((path) => `${path}/`),
    ...links.map((path) => `${path} (a link)`),
    ...files.flatMap(strangeness),
  ]);
  if (strangers.size === 0) return;

  throw new LakesinkError(
    'UNSAFE_OVERWRITE',
    `${root.url} holds more than a dataset's files: ${quoteAll([...strangers])}. Nothing was changed. ` +
      'Check the path, or move these away first.',
  );
}

/** The first folder or file on a path that no job would have made. */
function strangeness({ path, folders }: DataFile): string[] {
  const names = path.split('/').slice(0, -1);
  const depth = names.findIndex((name) => !parseFolderName(name));
  if (depth >= 0) return [`${names.slice(0, depth + 1).join('/')}/`];

  const name = nameOf(path);
  const isData = isNamedByEngine(name) || (folders.length > 0 && DATA_EXTENSION.test(name));
  return isData ? [] : [path];
}

function wouldEmpty(root: Location, replaced: readonly DataFile[]): LakesinkError {
  return new LakesinkError(
    'UNSAFE_OVERWRITE',
    `This job has no rows, and would delete data in ${root.url}, such as ${quote(replaced[0].path)} ` +
      `(${replaced.length} in all). Nothing was changed. If that is meant, set allowEmpty.`,
  );
}

async function listExactly(root: Location, paths: readonly string[], onPage?: () => void): Promise<Listing> {
  const sizes = new Map<string, number>();
  await mapInParallel(new Set(paths.map(parentOf)), FOLDERS_AT_ONCE, async (folder) => {
    for (const { path, size } of await listAll(childOf(root, folder)))
      sizes.set(relativeTo(root.path, path), size);
    onPage?.();
  });

  const files = paths.map((path) => {
    const size = sizes.get(path);
    if (size !== undefined) return { path, size, folders: partitionFolders(parentOf(path)) };
    throw new LakesinkError(
      'CONFLICT',
      `Another job replaced ${childOf(root, path).url} while it was being compacted. Nothing was changed. Try again.`,
      { retryable: true },
    );
  });
  return { files, hidden: new Set(paths.map(checksumOf).filter((path) => sizes.has(path))), links: [] };
}
