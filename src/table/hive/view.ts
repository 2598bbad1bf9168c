import { ignore, mapInParallel, sleep } from '../../core/async.ts';
import { hasCode, LakesinkError } from '../../core/error.ts';
import { childOf, isFolder, type Location } from '../../core/location.ts';
import { nameOf, parentOf, relativeTo } from '../../core/path.ts';
import { OWN_FOLDER, parsePartName } from '../../files/names.ts';
import {
  findRoot,
  HIDDEN_LOGS,
  partitionParents,
  refuseIcebergData,
  refuseIfJournalIsDenied,
  refuseTables,
} from '../../files/nesting.ts';
import type { DataFile } from '../../files/scan-plan.ts';
import { parseFolders } from '../../partition/hive-names.ts';
import { restartIfChanged } from '../commit/retry.ts';
import { HOUR } from '../commit/store.ts';
import { metadataFromJson, type TableMetadata } from '../metadata/metadata.ts';
import type { Snapshot } from '../snapshot.ts';
import type { ChangeKind } from '../transaction.ts';
import { type FolderQuery, findChange } from './changes.ts';
import { explainingLog, type Head, isClosed, Journal, refuseIfClaimed } from './journal.ts';
import {
  type BranchFilter,
  FOLDERS_AT_ONCE,
  findDataFile,
  type ListedFile,
  type Listing,
  type ListOptions,
  listDataFiles,
} from './listing.ts';
import { readPlan } from './plan.ts';

const CATCH_UP_EVERY = 1000;

/**
 * Tells which listed files belong to the version that one head stands for. A listing is no snapshot, so it may also
 * show the files of later jobs, of jobs that were rolled back, and those that a committed job has yet to delete.
 */
export class VersionView {
  readonly #journal: Journal;
  readonly #first: Head;
  readonly #selects: FolderQuery['selects'];
  readonly #hiddenJobs: Set<string>;
  #replaced = new Set<string>();
  #last: Head;

  /** `selects` names the folders that will be listed. Later commits in any others do not make a listing start again. */
  constructor(journal: Journal, head: Head, selects: FolderQuery['selects'] = () => true) {
    this.#selects = selects;
    this.#journal = journal;
    this.#first = head;
    this.#last = head;

    const rolledBack = [...head.aborted, ...head.recent.filter(({ outcome }) => outcome === 'aborted')];
    this.#hiddenJobs = new Set(rolledBack.map(({ job }) => job));
    if (head.pending && head.pending.phase !== 'committed') this.#hiddenJobs.add(head.pending.job);
    this.#hideCopies(head);
  }

  /** The answer is final for a listing that `watch` ran, or while the caller holds the commit lease. */
  readonly isVisible = ({ path }: DataFile): boolean => {
    const job = parsePartName(nameOf(path))?.job;
    return !this.#replaced.has(path) && !(job !== undefined && this.#hiddenJobs.has(job));
  };

  /** Runs a listing and learns what other jobs did meanwhile. `DATASET_CHANGED` means: start again. */
  async watch<Result>(list: () => Promise<Result>): Promise<Result> {
    await this.#hideReplaced();

    const listed = new AbortController();
    const [listing, following] = await Promise.allSettled([
      list().finally(() => listed.abort()),
      this.#follow(listed.signal),
    ]);
    if (listing.status === 'rejected') {
      // A file may be missing because a later job replaced it. The caller must then start again from that job's head.
      if (hasCode(listing.reason, 'CONFLICT')) await this.#catchUp();
      throw listing.reason;
    }
    if (following.status === 'rejected') throw following.reason;

    await this.#catchUp();
    return listing.value;
  }

  async hasData(): Promise<boolean> {
    const file = await this.watch(() => findDataFile(this.#journal.root, this.isVisible));
    if (file && !this.isVisible(file)) throw this.#changed();
    return file !== undefined;
  }

  async #hideReplaced(): Promise<void> {
    const { pending } = this.#first;
    if (!pending?.removed || !(await this.#mayHaveChanged(this.#first, this.#first.version - 1, ['removed'])))
      return;

    const plan = await readPlan(this.#journal.root, pending.job);
    if (!plan) throw this.#changed();
    this.#replaced = new Set(plan.removes.map(({ path }) => path));
  }

  /** Reads the head now and then during a long listing, since a head remembers only the last 100 jobs. */
  async #follow(listed: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(CATCH_UP_EVERY, listed).catch(ignore);
      if (listed.aborted) return;
      await this.#catchUp();
    }
  }

  async #catchUp(): Promise<void> {
    const last = this.#last;
    const head = await this.#journal.head(last);
    if (last.number > 0 && head.dataset !== last.dataset) throw this.#changed();
    // The listing may have shown the files of a Delta table's jobs.
    refuseIfClaimed(this.#journal.root, head);

    // If more jobs have ended than the head remembers, their files cannot be hidden by name. They must then all
    // lie elsewhere, or belong to the rolled-back jobs that the head lists for an hour or more.
    const ended = head.ended - last.ended;
    const hasMissedJobs = ended > head.recent.length;
    if (hasMissedJobs && head.writtenAt - last.writtenAt >= HOUR) throw this.#changed();

    const later = [
      ...head.recent.slice(Math.max(0, head.recent.length - ended)),
      ...(head.pending ? [head.pending] : []),
    ].filter(({ job }) => job !== this.#first.lastCommit);

    if (hasMissedJobs || later.some(({ removed }) => removed)) {
      const kinds: ChangeKind[] = hasMissedJobs ? ['appended', 'changed', 'removed'] : ['removed'];
      if (await this.#mayHaveChanged(head, last.version, kinds)) throw this.#changed();
    }
    for (const { job } of [...later, ...head.aborted]) this.#hiddenJobs.add(job);
    this.#hideCopies(head);
    this.#last = head;
  }

  /** Once a conversion has closed the journal, it copies some files, under names that hold the journal's id. */
  #hideCopies(head: Head): void {
    if (isClosed(head)) this.#hiddenJobs.add(head.dataset);
  }

  async #mayHaveChanged({ changes }: Head, after: number, kinds: readonly ChangeKind[]): Promise<boolean> {
    return (
      (await findChange(this.#journal.root, changes, { after, kinds, selects: this.#selects })) !== undefined
    );
  }

  #changed(): LakesinkError {
    return datasetChanged(this.#journal.root.url);
  }
}

function datasetChanged(url: string): LakesinkError {
  return new LakesinkError('DATASET_CHANGED', `${url} kept changing while it was being listed. Try again.`, {
    retryable: true,
  });
}

/** The files of one committed version, before their paths are checked against the partition columns. */
export interface ListedVersion
  extends Pick<Snapshot, 'version' | 'tableId' | 'root' | 'exists' | 'metadata'> {
  /** How many partition folders lie between the root and the folder that was listed. */
  readonly partitionDepth: number;
  readonly files: ListedFile[];
}

/** Lists a table, or one of its partition folders. `chooseFilter` is asked again if the listing starts again. */
export function listVersion(
  folder: Location,
  signal: AbortSignal | undefined,
  chooseFilter: (metadata: TableMetadata | undefined) => BranchFilter | undefined,
): Promise<ListedVersion> {
  return restartIfChanged(signal, async () => {
    signal?.throwIfAborted();
    await refuseTables(partitionParents(folder), HIDDEN_LOGS, 'INVALID_OPTION');
    const root = await findRoot(folder);
    const from = root === folder ? '' : relativeTo(root.path, folder.path);

    const journal = new Journal(root);
    const head = await journal.head();
    refuseIfClaimed(root, head);
    if (head.number === 0) await refuseIcebergData(folder, 'INVALID_OPTION');
    const metadata = metadataFromJson(head.definition);
    const filter = chooseFilter(metadata);

    // With no stored columns a filter only guesses at the partitions' types, so it cannot rule out any change.
    const matches = (changed: string): boolean =>
      !filter || !metadata?.columns.length || filter(parseFolders(changed));
    const view = new VersionView(journal, head, (changed) => overlap(changed, from) && matches(changed));
    const listing = await view.watch(() =>
      explainingLog(root, listDataFiles(root, { from, filter, signal })),
    );
    const visible = { ...listing, files: listing.files.filter(view.isVisible) };
    const files =
      head.number === 0 ? await filesWithoutJournal(root, visible, { filter, signal }) : visible.files;

    // The first job of a dataset above this folder may have begun meanwhile.
    if (head.number === 0 && (await findRoot(folder)).path !== root.path) throw datasetChanged(folder.url);

    const exists = files.length > 0 || (await existsWithoutFiles(folder, journal, head));
    return {
      version: head.version,
      tableId: head.dataset,
      root,
      partitionDepth: parseFolders(from).length,
      metadata,
      files,
      exists,
    };
  });
}

/**
 * The files of a folder that has no journal of its own. Each dataset inside it is listed again, through that dataset's
 * journal, so that none is seen with half of a job.
 */
async function filesWithoutJournal(
  root: Location,
  listing: Listing,
  options: ListOptions,
): Promise<ListedFile[]> {
  const ownFolders = [...listing.hidden].filter((path) => nameOf(path) === OWN_FOLDER);
  const datasets = new Set(ownFolders.map(parentOf));
  function datasetOf({ path }: ListedFile): string {
    let folder = parentOf(path);
    while (folder !== '' && !datasets.has(folder)) folder = parentOf(folder);
    return folder;
  }

  async function listDataset(from: string): Promise<ListedFile[]> {
    const journal = new Journal(childOf(root, from));
    const view = new VersionView(journal, await journal.head());
    const { files } = await view.watch(() => listDataFiles(root, { ...options, from }));
    return files.filter(
      (file) => datasetOf(file) === from && view.isVisible({ ...file, path: relativeTo(from, file.path) }),
    );
  }

  const loose = listing.files.filter((file) => datasetOf(file) === '');
  if (loose.some(({ writer }) => writer === 'lakesink')) await refuseIfJournalIsDenied(root);

  datasets.delete('');
  const inDatasets = await mapInParallel([...datasets], FOLDERS_AT_ONCE, listDataset);
  return [loose, ...inDatasets].flat().sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** Whether one of two folders is the other, or lies in it. */
function overlap(a: string, b: string): boolean {
  return a === '' || b === '' || `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);
}

async function existsWithoutFiles(folder: Location, journal: Journal, head: Head): Promise<boolean> {
  if (head.definition && folder.path === journal.root.path) return true;
  if (head.number > 0 && !head.definition && !(await new VersionView(journal, head).hasData())) return false;
  return isFolder(folder);
}
