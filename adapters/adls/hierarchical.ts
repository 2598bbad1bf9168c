import type { StagedFile } from '../../src/core/storage.ts';
import { isOneLake } from './account.ts';
import type { Container } from './container.ts';
import { alreadyThere, ignore, missingPath } from './errors.ts';
import { isFolder } from './folder-marks.ts';
import type { Namespace } from './namespace.ts';

/** ADLS Gen2 and OneLake, where directories are real and a rename is atomic. */
export class HierarchicalNamespace implements Namespace {
  readonly #container: Container;

  constructor(container: Container) {
    this.#container = container;
  }

  async place({ temp, target }: StagedFile): Promise<void> {
    const container = this.#container;
    // `move` escapes its source but not its destination, which replaces the URL's whole path, so that an
    // emulator's account would be lost too.
    const fileSystem = new URL(container.paths.url).pathname.slice(1);
    const destination = target.split('/').map(encodeURIComponent).join('/');
    await container.send((options) => container.dfs(temp).move(fileSystem, destination, options));
  }

  async createFolder(path: string): Promise<void> {
    const container = this.#container;
    await container
      .send((options) =>
        container.dfs(path).create('directory', { ...options, conditions: { ifNoneMatch: '*' } }),
      )
      .catch(ignore(alreadyThere));
  }

  async removeFolder(path: string): Promise<void> {
    const container = this.#container;
    // An item and its first level, such as `sales.Lakehouse/Files`, are Fabric's own.
    if (isOneLake(container.address.host) && path.split('/').length <= 2) return;

    // The same request would delete a file of this name.
    const blob = await container.head(path);
    if (blob === undefined || !isFolder(blob)) return;
    await container
      .send((options) => container.dfs(path).delete(false, options))
      .catch(ignore([...missingPath, 'DirectoryNotEmpty']));
  }
}
