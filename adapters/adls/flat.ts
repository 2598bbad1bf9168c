import type { StagedFile } from '../../src/core/storage.ts';
import type { Container } from './container.ts';
import { copy } from './copy.ts';
import { ignore } from './errors.ts';
import { folderMetadata, isFolder } from './folder-marks.ts';
import { listPages } from './list.ts';
import type { Namespace } from './namespace.ts';

/**
 * Blob storage and Azurite, where a folder is a prefix or a marker and there is no rename. It uses only the
 * Blob endpoint, and so is also right for a hierarchical account that the probe was not allowed to recognise.
 */
export class FlatNamespace implements Namespace {
  readonly #container: Container;

  constructor(container: Container) {
    this.#container = container;
  }

  place(file: StagedFile): Promise<void> {
    return copy(this.#container, file);
  }

  async createFolder(path: string): Promise<void> {
    await this.#container.put(path, new Uint8Array(), { ifAbsent: true, metadata: folderMetadata });
  }

  async removeFolder(path: string): Promise<void> {
    const container = this.#container;
    if (!(await this.#isListed(path))) return;

    const slashMarker = `${path}/`;
    let hasSlashMarker = false;
    for await (const { blobItems } of listPages(container, slashMarker, { recursive: true, pageSize: 2 })) {
      if (blobItems.some(({ name }) => name !== slashMarker)) return;
      hasSlashMarker ||= blobItems.length > 0;
    }
    if (hasSlashMarker) await container.delete(slashMarker);

    const blob = await container.head(path);
    if (blob === undefined || !isFolder(blob)) return;
    await container.delete(path, blob.etag).catch(ignore(['DirectoryIsNotEmpty', 'DirectoryNotEmpty']));
  }

  /** Most folders go with their last file, and one request shows that. */
  async #isListed(folder: string): Promise<boolean> {
    for await (const { blobItems, blobPrefixes = [] } of listPages(this.#container, folder)) {
      const names = [...blobItems, ...blobPrefixes].map(({ name }) => name);
      if (names.includes(folder) || names.includes(`${folder}/`)) return true;
    }
    return false;
  }
}
