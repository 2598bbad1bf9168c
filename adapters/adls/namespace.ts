import type { BlobGetPropertiesResponse } from '@azure/storage-blob';
import { LakesinkError } from '../../src/core/error.ts';
import { parentOf } from '../../src/core/path.ts';
import type { StagedFile } from '../../src/core/storage.ts';
import type { Container } from './container.ts';
import { failedWith, missingPath } from './errors.ts';
import { checkWritable } from './names.ts';

/** What differs between an account with real directories and a flat one. */
export interface Namespace {
  /** Puts a temp file at its target. It fails with a 404 if the temp file or the target's folder is missing. */
  place(file: StagedFile): Promise<void>;
  /** Makes one folder, unless something has its name. */
  createFolder(path: string): Promise<void>;
  removeFolder(path: string): Promise<void>;
}

/** The metadata that holds a staged file's ticket: a random id, which a rename and a copy both carry along. */
export const ticketKey = 'lakesink_upload';

const missingParent = [...missingPath, 'ParentNotFound', 'RenameDestinationParentPathNotFound'];
const missingSource = [...missingPath, 'SourcePathNotFound', 'CannotVerifyCopySource'];

/** A rival that removes empty folders may undo ours, and Azure at times denies a folder that is there. */
const maxParentTries = 10;

/** Runs a write, making the path's folders only if it fails for want of them. */
export async function withParents<Result>(
  namespace: Namespace,
  path: string,
  write: () => Promise<Result>,
): Promise<Result> {
  const parent = parentOf(path);
  for (let tries = 1; ; tries++) {
    try {
      return await write();
    } catch (error) {
      if (!failedWith(error, missingParent) || parent === '' || tries === maxParentTries) throw error;
    }
    await withParents(namespace, parent, () => namespace.createFolder(parent));
  }
}

export function publish(container: Container, namespace: Namespace, file: StagedFile): Promise<void> {
  checkWritable(file.target);
  return withParents(namespace, file.target, async () => {
    try {
      await namespace.place(file);
    } catch (error) {
      if (!failedWith(error, missingSource) || error.status !== 404) throw error;
      // A rename that is repeated after a lost reply finds its source gone.
      if (holds(await container.head(file.target), file)) return;
      if (await container.head(file.temp)) throw error;
      throw new LakesinkError(
        'NOT_FOUND',
        `The temp file for ${container.url(file.target)} has been discarded.`,
      );
    }
  });
}

/** Whether a blob is this very upload, whole. */
export function holds(blob: BlobGetPropertiesResponse | undefined, { size, ticket }: StagedFile): boolean {
  const isWhole = blob?.contentLength === size && (blob.copyStatus ?? 'success') === 'success';
  return isWhole && blob.metadata?.[ticketKey] === ticket;
}
