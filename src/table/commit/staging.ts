import type { Problem } from '../../batch/source.ts';
import { hasCode, LakesinkError, quote } from '../../core/error.ts';
import type { Location } from '../../core/location.ts';
import { joinPath, nameOf, parentOf, relativeTo } from '../../core/path.ts';
import type { StagedFile, Storage, TempFile } from '../../core/storage.ts';
import { OWN_FOLDER, parsePartName, partName } from '../../files/names.ts';
import type { PartitionFolder } from '../../partition/hive-names.ts';
import {
  foldersOfValues,
  MAX_FOLDER_BYTES,
  parseFolders,
  valuesOfFolders,
} from '../../partition/hive-names.ts';
import type { PartitionValues } from '../../partition/values.ts';
import type { TableMetadata } from '../metadata/metadata.ts';
import type { FilePlacement, Intent, JobMode, PendingFile, StagedDataFile, Staging } from '../transaction.ts';
import { JOB_MODES } from '../transaction.ts';

/** Stands for a data file's name. The longest, with a bucket and `.snappy.parquet`, has a few characters fewer. */
const LONGEST_FILE_NAME = 'x'.repeat(80);

export function jobsFolder(root: Location): string {
  return joinPath(root.path, OWN_FOLDER, 'jobs');
}

export function jobFolder(root: Location, job: string): string {
  return joinPath(jobsFolder(root), job);
}

/** Rethrows the failure of a step on a job's temp files, as a conflict if they are gone. */
export function conflictIfSwept(root: Location, job: string): (cause: unknown) => never {
  return (cause) => {
    if (!hasCode(cause, 'NOT_FOUND')) throw cause;
    throw new LakesinkError(
      'CONFLICT',
      `The temp files of job ${job} in ${root.url} are gone: it was aborted, swept by repair, or taken over after ` +
        'a stall. None of its rows were committed. Write them again, as a new job.',
      { retryable: true, cause },
    );
  };
}

/** A temp file's name begins with its job's mode, so that `history` can show that without a record of the job. */
export function modeOfTemp(path: string): JobMode | undefined {
  return JOB_MODES.find((mode) => nameOf(path).startsWith(`_${mode}-`));
}

/** A staged file as its store knows it. */
export function inStore(root: Location, { temp, path, size, ticket }: StagedDataFile): StagedFile {
  return { temp: joinPath(root.path, temp), target: joinPath(root.path, path), size, ticket };
}

/** What holds a job's files until they are published. By default it is the store itself. */
export type TempStore = Pick<Storage, 'stage' | 'publish' | 'discard'>;

type StagingIntent = Pick<Intent, 'jobId' | 'dryRun'> & { readonly mode: JobMode | 'restore' };

/** Stages files in the job's own folder, bound for `name=value` folders. */
export abstract class FolderStaging implements Staging {
  readonly uploadBuffer: number;
  protected abstract readonly folderName: (folder: PartitionFolder) => string;
  protected abstract readonly recordsStatistics: boolean;
  readonly #root: Location;
  readonly #intent: StagingIntent;
  readonly #temps: TempStore;
  /** Several attempts at one task may stage files at the same time. */
  readonly #attempt = crypto.randomUUID().slice(-12);
  #fileCount = 0;

  constructor(root: Location, intent: StagingIntent, temps: TempStore = root.storage) {
    this.uploadBuffer = root.storage.uploadBuffer;
    this.#root = root;
    this.#intent = intent;
    this.#temps = temps;
  }

  checkPartition({ partitions }: TableMetadata, partition: PartitionValues): Problem | undefined {
    let path = this.#root.path;
    for (const folder of foldersOfValues(partitions, partition)) {
      const name = this.folderName(folder);
      const what = `${quote(folder.value)} in column ${quote(folder.name)}`;
      if (Buffer.byteLength(name) > MAX_FOLDER_BYTES) {
        const reason = `${what} makes a folder name of more than ${MAX_FOLDER_BYTES} bytes. Shorten it, or partition by another column.`;
        return { code: 'LIMIT_EXCEEDED', reason, column: folder.name };
      }

      path = joinPath(path, name);
      const problem = this.#root.storage.pathProblem?.(joinPath(path, LONGEST_FILE_NAME));
      if (problem) {
        const reason = `${what} makes a path that the store cannot hold: ${problem}. Change the value, or partition by another column.`;
        return { code: 'INVALID_DATA', reason, column: folder.name };
      }
    }
    return undefined;
  }

  createFile(metadata: TableMetadata, slot: FilePlacement): PendingFile {
    const root = this.#root;
    const { jobId, mode, dryRun } = this.#intent;
    const { partition, bucket } = slot;
    const path = this.pathOf(metadata, slot, partName({ ...slot, job: jobId }, metadata.format));
    const temp = joinPath(jobFolder(root, jobId), `_${mode}-${this.#attempt}-${this.#fileCount++}.tmp`);
    const file = dryRun ? countingFile() : this.#temps.stage(temp, joinPath(root.path, path));

    const explain = conflictIfSwept(root, jobId);

    return {
      write: (chunk) => file.write(chunk).catch(explain),
      abort: () => file.abort(),
      close: async (rows, statistics) => {
        const { size, ticket } = await file.close().catch(explain);
        const stats = this.recordsStatistics && !slot.isChangeFile ? statistics() : undefined;
        return { path, size, partition, bucket, rows, stats, temp: relativeTo(root.path, temp), ticket };
      },
    };
  }

  /** The folder of a partition, relative to the table's root. */
  protected folderOf({ partitions }: TableMetadata, partition: PartitionValues): string {
    return joinPath(...foldersOfValues(partitions, partition).map((folder) => this.folderName(folder)));
  }

  /** Where a new file goes, to which Spark would give this name. */
  protected abstract pathOf(metadata: TableMetadata, slot: FilePlacement, name: string): string;

  async discard(files: readonly StagedDataFile[]): Promise<void> {
    if (this.#intent.dryRun || files.length === 0) return;
    await this.#temps.discard(files.map((file) => inStore(this.#root, file).temp));
  }

  /** A file's report passes through a queue, so its paths are checked before anything is renamed by them. */
  accept(file: StagedDataFile): StagedDataFile | undefined {
    const { jobId } = this.#intent;
    const folders = parseFolders(parentOf(file.path));
    const name = parsePartName(nameOf(file.path));
    const isInJobFolder = parentOf(inStore(this.#root, file).temp) === jobFolder(this.#root, jobId);
    if (!isInJobFolder || name?.job !== jobId || file.path.split('/').length !== folders.length + 1)
      return undefined;
    return { ...file, partition: valuesOfFolders(folders), bucket: name.bucket };
  }
}

/** For a dry run: it counts the bytes, and stores nothing. */
function countingFile(): TempFile {
  let size = 0;
  return {
    async write(chunk) {
      size += chunk.length;
    },
    close: async () => ({ temp: '', target: '', size }),
    abort: async () => undefined,
  };
}
