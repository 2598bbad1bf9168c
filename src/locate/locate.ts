import { LakesinkError } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { joinPath } from '../core/path.ts';
import { type Address, addressInside, checkUrlText, parseAddress, storePath } from './address.ts';
import { allMounts, type MountPath, mountContaining, parseMountPath } from './mounts.ts';
import { type Identity, identityOf, openStore, type StoreOptions } from './stores.ts';

/** A URL after mounts are resolved. `unmounted` is set if it looks like a mount's path but nothing is mounted. */
interface Route {
  readonly url: string;
  readonly address?: Address;
  readonly options?: StoreOptions;
  readonly unmounted?: string;
}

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

  // An unmounted `/mnt/name` must exist as a local folder. Otherwise a forgotten mount would quietly fill the local disk.
  const folder = address.path.split('/', 2).join('/');
  if (unmounted !== undefined && !(await storage.stat(folder))) {
    throw notMounted(`/${folder} is neither mounted nor a local folder.`);
  }
  return { storage, path: address.path, url: address.url };
}

/** Identifies a URL's folder. It is synchronous, so that calls can queue in the order in which they were made. */
export function identify(url: string, options: StoreOptions = {}): Identity {
  const { address } = route(url, options);
  return address ? identityOf(address.store, address.path) : { name: url };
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
