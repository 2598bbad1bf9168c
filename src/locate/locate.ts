import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { LocalStorage } from '../../adapters/local/storage.ts';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import { LakesinkError } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { joinPath } from '../core/path.ts';
import type { Storage } from '../core/storage.ts';
import { type Address, addressInside, checkUrlText, parseAddress, type Store, storePath } from './address.ts';
import { allMounts, type MountPath, mountContaining, parseMountPath } from './mounts.ts';
import type { StoreOptions } from './options.ts';

/** A URL after mounts are resolved. `unmounted` is set if it looks like a mount's path but nothing is mounted. */
interface Route {
  readonly url: string;
  readonly address?: Address;
  readonly options?: StoreOptions;
  readonly unmounted?: string;
}

// Writers in one process queue by `Storage` object, so each disk and each memory store must have only one.
const disks = new Map<string, Storage>();
const memories = new Map<string, Storage>();

/** Refuses a malformed URL, without I/O, and returns the normalized URL that messages show. */
export function checkUrl(url: string, options: StoreOptions = {}): string {
  return route(url, options).url;
}

/** Finds the store and the path that a URL names. */
export async function locate(url: string, options: StoreOptions = {}): Promise<Location> {
  const { address, unmounted, options: mountOptions } = route(url, options);
  if (!address) throw notMounted(`Nothing is mounted at dbfs:${unmounted}.`);

  const storage = await openStore(address.store, {
    s3: mountOptions?.s3 ?? options.s3,
    adls: mountOptions?.adls ?? options.adls,
  });

  // Otherwise a forgotten mount would quietly fill the local disk.
  const folder = address.path.split('/', 2).join('/');
  if (unmounted !== undefined && !(await storage.stat(folder))) {
    throw notMounted(`/${folder} is neither mounted nor a local folder.`);
  }
  return { storage, path: address.path, url: address.url };
}

/** Equal for all the URLs, mounts and symbolic links that lead to one folder. */
export interface Identity {
  /** The `storage` option, if it was given. `name` is then unique only within that store. */
  readonly storage?: Storage;
  readonly name: string;
}

/** Identifies a URL's folder. It is synchronous, so that calls can queue in the order in which they were made. */
export function identify(url: string, options: StoreOptions = {}): Identity {
  const { address } = route(url, options);
  if (!address) return { name: url };

  const { store, path } = address;
  switch (store.kind) {
    case 'given':
      return { storage: store.storage, name: path };
    case 'disk':
      return { name: realPath(join(store.root, path)) };
    case 'memory':
      return { name: `memory://${store.name}/${path}` };
    case 's3':
      return { name: `s3://${store.bucket}/${path}` };
    case 'adls':
      return { name: `abfss://${store.container}@${store.host.replace('.blob.', '.dfs.')}/${path}` };
  }
}

/** Resolves the links in as much of a path as exists. */
function realPath(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}

function route(url: string, options: StoreOptions): Route {
  checkUrlText(url);

  const mountPath = options.storage ? undefined : parseMountPath(url);
  if (mountPath) return routeThroughMounts(mountPath);

  const address = options.storage
    ? addressInside(options.storage, url)
    : escapeMountLookalike(parseAddress(url));
  return { url: address.url, address };
}

function routeThroughMounts({ path, mayBeLocal }: MountPath): Route {
  const mount = mountContaining(path);
  if (mount) {
    const url = `dbfs:${path}`;
    const inside = joinPath(mount.source.path, storePath(path.slice(mount.point.length)));
    return { url, address: { store: mount.source.store, path: inside, url }, options: mount.options };
  }
  if (!mayBeLocal) return { url: `dbfs:${path}`, unmounted: path };

  const address = escapeMountLookalike(parseAddress(path));
  return { url: address.url, address, unmounted: path };
}

/** Puts `/.` before a disk path such as `/dbfs/x`, so that its URL is not taken for a mount when passed back. */
function escapeMountLookalike(address: Address): Address {
  const lookalike = parseMountPath(address.url);
  const isShadowed = lookalike && (!lookalike.mayBeLocal || mountContaining(lookalike.path));
  return isShadowed ? { ...address, url: `/.${address.url}` } : address;
}

function notMounted(problem: string): LakesinkError {
  const points = allMounts().map(({ point }) => point);
  const mounted = points.length > 0 ? ` The mounts are ${points.join(', ')}.` : '';
  return new LakesinkError('NOT_FOUND', `${problem} Mount it with fs.mount or LAKESINK_MOUNTS.${mounted}`);
}

async function openStore(store: Store, options: StoreOptions): Promise<Storage> {
  switch (store.kind) {
    case 'given':
      return store.storage;
    case 'disk':
      return cachedStore(disks, store.root, LocalStorage);
    case 'memory':
      return cachedStore(memories, store.name, MemoryStorage);
    case 's3': {
      const { openS3 } = await import('../../adapters/s3/open.ts');
      return openS3(store.bucket, options.s3);
    }
    case 'adls': {
      const { openAdls } = await import('../../adapters/adls/open.ts');
      return openAdls({ host: store.host, container: store.container }, options.adls);
    }
  }
}

function cachedStore(
  known: Map<string, Storage>,
  key: string,
  Adapter: new (key: string) => Storage,
): Storage {
  const storage = known.get(key) ?? new Adapter(key);
  known.set(key, storage);
  return storage;
}
