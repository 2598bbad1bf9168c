// Copies data files, byte for byte, to portable paths. A copy keeps its original's statistics, deletion vector and row ids.

import { bestEffort, ignore, mapInParallel } from '../../../core/async.ts';
import { childOf, type Location } from '../../../core/location.ts';
import { joinPath } from '../../../core/path.ts';
import type { Storage, TempFile } from '../../../core/storage.ts';
import { newJobId, partName, startOfJob } from '../../../files/names.ts';
import { openLoggedFile } from '../../../files/open-file.ts';
import type { DataFile } from '../../../files/scan-plan.ts';
import { removeDataFiles } from '../../commit/remove-files.ts';
import { jobFolder } from '../../commit/staging.ts';
import { WriteConflict } from '../../errors.ts';
import type { Add } from '../log/actions.ts';
import { pathToLog, storedPath } from '../log/file-paths.ts';
import { MAX_JOB_AGE } from '../log/properties.ts';
import { isPortable, needsMoving, portableFolderOf, uniqueName } from './portable-paths.ts';

const UPLOAD_MEMORY = 64 * 1024 * 1024;
const MAX_FILES_AT_ONCE = 8;

type Original = Pick<DataFile, 'path' | 'size'>;

/** The copies for one commit. A file is copied once, however many attempts the commit takes. */
export class PortableCopies {
  readonly #root: Location;
  readonly #jobId: string;
  readonly #signal: AbortSignal | undefined;
  /** Names the folder of the temp files, which no other call shares. */
  readonly #attempt = newJobId();
  /** The path of each copy, by that of its original. */
  readonly #targets = new Map<string, string>();
  readonly #published = new Set<string>();

  /** The copies have `jobId` in their names. */
  constructor(root: Location, jobId: string, signal?: AbortSignal) {
    this.#root = root;
    this.#jobId = jobId;
    this.#signal = signal;
  }

  /** Gives the files, with a copy in the place of each one whose path is not portable. */
  async ofFiles<File extends Original>(files: readonly File[]): Promise<File[]> {
    await this.#copyAll(files.filter(({ path }) => !isPortable(path)));
    return files.map((file) => (isPortable(file.path) ? file : { ...file, path: this.targetOf(file.path) }));
  }

  /** Gives the `add` actions, with that of a copy in the place of each one whose file needs moving. */
  async ofAdds(adds: readonly Add[]): Promise<Add[]> {
    const root = this.#root;
    const moving = adds.filter((add) => needsMoving(root, add));
    const copies = await this.ofFiles(moving.map((add) => ({ ...add, path: storedPath(root, add.path) })));
    return [
      ...adds.filter((add) => !needsMoving(root, add)),
      ...copies.map((add) => ({ ...add, path: pathToLog(add.path), modificationTime: Date.now() })),
    ];
  }

  /** Where the copy of a file is, or would be. */
  targetOf(path: string): string {
    const target = this.#targets.get(path) ?? this.#newTarget(path);
    this.#targets.set(path, target);
    return target;
  }

  /** Deletes the copies. Call it only if they are certainly not committed. `vacuum` deletes any that this misses. */
  async discard(): Promise<void> {
    await bestEffort(removeDataFiles({ root: this.#root }, [...this.#targets.values()]));
  }

  #newTarget(path: string): string {
    const { storage, path: table } = this.#root;
    const part = { task: 0, job: this.#jobId, sequence: this.#targets.size };
    const name = uniqueName(partName(part, { name: 'parquet', compression: 'none', csv: {} }));
    const target = joinPath(portableFolderOf(path), name);
    // Escaping may have made the folders too long for the store.
    return storage.pathProblem?.(joinPath(table, target)) ? name : target;
  }

  async #copyAll(files: readonly Original[]): Promise<void> {
    const root = this.#root;
    const missing = files.filter(({ path }) => !this.#published.has(path));
    const fitting = Math.floor(UPLOAD_MEMORY / Math.max(1, root.storage.uploadBuffer));
    try {
      await mapInParallel(missing, Math.min(MAX_FILES_AT_ONCE, fitting || 1), (file) => this.#copy(file));
    } finally {
      if (missing.length > 0) await bestEffort(root.storage.removeFolder(jobFolder(root, this.#attempt)));
    }

    if (files.length > 0 && Date.now() - startOfJob(this.#attempt) > MAX_JOB_AGE)
      throw new WriteConflict(
        `Files in ${root.url} were copied over 6 days ago, so vacuum may have deleted the copies.`,
      );
  }

  async #copy({ path, size }: Original): Promise<void> {
    const root = this.#root;
    const { storage } = root;
    const temp = joinPath(jobFolder(root, this.#attempt), `_copy-${crypto.randomUUID()}.tmp`);
    await putStaged(storage, temp, joinPath(root.path, this.targetOf(path)), async (file) => {
      for await (const chunk of openLoggedFile(childOf(root, path), size).read()) {
        this.#signal?.throwIfAborted();
        await file.write(chunk);
      }
    });
    this.#published.add(path);
    await bestEffort(storage.remove([temp]));
  }
}

/** Stages the file that `fill` writes and publishes it, so that it appears whole or not at all. */
export async function putStaged<Result>(
  storage: Storage,
  temp: string,
  target: string,
  fill: (file: TempFile) => Promise<Result>,
): Promise<Result> {
  const file = storage.stage(temp, target);
  try {
    const result = await fill(file);
    await storage.publish([await file.close()]);
    return result;
  } catch (error) {
    await file.abort().catch(ignore);
    throw error;
  }
}
