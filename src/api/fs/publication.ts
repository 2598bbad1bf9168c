// Publishes a folder's copy in a safe order. At every moment, a Delta table at the target either cannot be read, or reads
// as a real version of its source that is no older than the version that was there before. So does a plain dataset,
// for our own readers.

import { mapInParallel } from '../../core/async.ts';
import { LakesinkError } from '../../core/error.ts';
import { childOf, concatenate, type Location } from '../../core/location.ts';
import { nameOf, relativeTo } from '../../core/path.ts';
import type { StagedFile } from '../../core/storage.ts';
import { OWN_FOLDER } from '../../files/names.ts';
import { DELTA, isOfVersion, isPointer, JOURNAL, type Log, logsIn } from '../../files/table-kind.ts';
import { copyPlaceholder, isPlaceholder } from './placeholder.ts';
import { CONCURRENCY, type FolderCopy, pathsAt, putOnce } from './tree.ts';

export class Publication {
  readonly #copy: FolderCopy;
  /** The logs, other than journals, of which the target has no commit. Their commits are staged like other files. */
  readonly #newLogs: Log[] = [];
  /**
   * The logs that a writer at the target may commit to meanwhile, each with only the commits that the target lacks.
   * Those are put if absent, one by one, so that the copy never replaces a commit of that writer.
   */
  readonly #liveLogs: Log[] = [];
  /** The journals that have no other log beside them, and so describe a Hive folder. */
  readonly #plainDatasets: readonly Log[];
  readonly #present: ReadonlySet<string>;
  readonly #notStaged: ReadonlySet<string>;

  /** `present` holds the commits that the target has already. */
  constructor(copy: FolderCopy, present: ReadonlySet<string>) {
    this.#copy = copy;
    this.#present = present;
    const logs = logsIn(pathsAt(copy.to, copy.tree));
    const logged = new Set(logs.filter(({ kind }) => kind !== JOURNAL).map(({ root }) => root));
    this.#plainDatasets = logs.filter(({ root, commits }) => !logged.has(root) && commits.length > 0);

    for (const log of logs) {
      const missing = log.commits.filter((path) => !present.has(path));
      // A journal's newest record is its whole state, and an older one may show a job as still pending.
      if (log.kind === JOURNAL) this.#liveLogs.push({ ...log, commits: missing.toReversed() });
      else if (missing.length < log.commits.length) this.#liveLogs.push({ ...log, commits: missing });
      else if (missing.length > 0) this.#newLogs.push(log);
    }
    this.#notStaged = new Set([...present, ...this.#liveLogs.flatMap(({ commits }) => commits)]);
  }

  /** Whether `run` needs a staged file for this path of the target. */
  needsStaged(path: string): boolean {
    return !this.#notStaged.has(path);
  }

  async run(staged: readonly StagedFile[]): Promise<void> {
    const { from, to } = this.#copy;
    const { storage } = to;
    const left = new Map(staged.map((file) => [file.target, file]));
    async function publish(matches: (path: string) => boolean): Promise<void> {
      const files = [...left.values()].filter(({ target }) => matches(target) && left.delete(target));
      if (files.length > 0) await storage.publish(files);
    }

    const newTables = this.#newLogs.filter(({ kind }) => kind === DELTA);
    const reserved = [...newTables, ...this.#plainDatasets];
    const placeholders = new Set(reserved.map((log) => copyPlaceholder(log, from).path));
    const newest = new Set(this.#newLogs.map(({ commits }) => commits.at(-1)));
    const copiedJournals = await mapInParallel(reserved, CONCURRENCY, (log) => this.#reserve(log));
    const liveLogs = this.#liveLogs.filter((log) => !copiedJournals.includes(log));

    // `_SUCCESS` tells other engines that a folder is complete, so it must be absent while the folder changes.
    await storage.remove([...left.keys()].filter((path) => nameOf(path) === '_SUCCESS'));

    // Data goes before `_lakesink/`, whose markers would otherwise say that rows are written which have not arrived.
    await publish((path) => !isOfVersion(path) && !isPointer(path) && !path.split('/').includes(OWN_FOLDER));
    await publish((path) => !isOfVersion(path) && !isPointer(path));
    await mapInParallel(liveLogs, CONCURRENCY, (log) => this.#putCommits(log));

    // The newest commit goes first. An incomplete log then has a gap, so no reader mistakes it for an older version.
    await publish((path) => newest.has(path) && !placeholders.has(path));
    await publish((path) => isOfVersion(path) && !placeholders.has(path));
    await storage.remove([...placeholders].filter((path) => !left.has(path)));
    await publish(isOfVersion);
    await publish(isPointer);
  }

  /**
   * Reserves a table's folder with a placeholder, before any of its files is published. For a Delta table it also copies
   * the journal at once, so that no Hive job can start in the folder. Returns the journal that it copied, if any.
   */
  async #reserve(log: Log): Promise<Log | undefined> {
    const { from, to } = this.#copy;
    const { storage } = to;
    // An earlier copy of a plain dataset is reserved at its next record. If it is up to date, it gains no rows.
    const lastPresent = log.commits.findLastIndex((commit) => this.#present.has(commit));
    if (lastPresent === log.commits.length - 1) return undefined;
    const { path, bytes } = copyPlaceholder(
      log,
      from,
      lastPresent < 0 ? undefined : log.commits[lastPresent + 1],
    );
    if (!(await putOnce({ storage, path }, bytes))) throw committedMeanwhile(to, path);
    if (log.kind !== DELTA) return undefined;

    const journal = this.#liveLogs.find(({ kind, root }) => kind === JOURNAL && root === log.root);
    const written = [path];
    for (const record of journal?.commits ?? []) {
      if (!(await this.#putCommit(record))) {
        await storage.remove(written);
        throw committedMeanwhile(to, record);
      }
      written.push(record);
    }
    return journal;
  }

  async #putCommits({ commits }: Log): Promise<void> {
    for (const path of commits) {
      if (!(await this.#putCommit(path))) throw committedMeanwhile(this.#copy.to, path);
    }
  }

  async #putCommit(path: string): Promise<boolean> {
    const { from, to, tree } = this.#copy;
    const name = relativeTo(to.path, path);
    const bytes = await concatenate(from.storage.read(childOf(from, name).path));
    const permissions = { mode: tree.get(name)?.mode };
    if (await putOnce({ storage: to.storage, path }, bytes, permissions)) return true;

    const isReserved = await isPlaceholder(to.storage, path);
    return isReserved && to.storage.put(path, bytes, permissions);
  }
}

function committedMeanwhile(to: Location, path: string): LakesinkError {
  const { url } = childOf(to, relativeTo(to.path, path));
  return new LakesinkError(
    'CONFLICT',
    `Another job wrote ${url} during the copy to ${to.url}, so the copy has stopped. Copy to a new folder.`,
    { file: url },
  );
}
