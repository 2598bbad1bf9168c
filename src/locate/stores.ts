// The kinds of store: how a URL names each, its options, and how it is opened.

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, parse, relative, sep } from 'node:path';
import type { AdlsOptions } from '../../adapters/adls/options.ts';
import { LocalStorage } from '../../adapters/local/storage.ts';
import { MemoryStorage } from '../../adapters/memory/storage.ts';
import type { S3Options } from '../../adapters/s3/options.ts';
import { type LakesinkError, quote } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { invalidOption, isObject, OBJECT, type Rules, secret } from '../core/options.ts';
import type { Storage } from '../core/storage.ts';

/** How to reach a store. Left out, credentials come from the environment. */
export interface StoreOptions {
  /** For `s3://` URLs: the SDK's client, or its settings and credentials. */
  readonly s3?: S3Options;
  /** For `abfss://` URLs: the SDK's client, or a credential, SAS or connection string. */
  readonly adls?: AdlsOptions;
  /** Any `Storage`. The URL is then a path inside it. */
  readonly storage?: Storage;
}

// Values are never shown: a string here is likely to be a key.
export const STORE_RULES: Rules<StoreOptions> = {
  s3: secret(OBJECT),
  adls: secret(OBJECT),
  storage: secret({
    expected: "a Storage, as in 'lakesink/storage'",
    accepts: (value) => isObject(value) && 'stage' in value,
  }),
};

export type Store =
  | { readonly kind: 'disk'; readonly root: string }
  | { readonly kind: 'memory'; readonly name: string }
  | { readonly kind: 's3'; readonly bucket: string }
  | { readonly kind: 'adls'; readonly host: string; readonly container: string }
  | { readonly kind: 'given'; readonly storage: Storage };

export const URL_FORMS =
  'Use a local path, s3://bucket/path, abfss://container@account.dfs.core.windows.net/path, ' +
  'memory://name/path or a mount.';

export const CREDENTIALS_ADVICE = 'Credentials go in the `s3` or `adls` option, or in the environment.';

export function storeAt(scheme: string, authority: string): Store {
  // The authority is never shown: it is where a password would be.
  const malformed = (form: string): LakesinkError =>
    invalidOption(`The URL is not of the form ${scheme}://${form}/path. ${CREDENTIALS_ADVICE}`);
  const isName = /^\w[\w.-]*$/.test(authority);

  switch (scheme) {
    case 'memory':
      if (!isName) throw invalidOption('The URL is not of the form memory://name/path.');
      return { kind: 'memory', name: authority };

    case 's3':
    case 's3a':
      if (!isName) throw malformed('bucket');
      return { kind: 's3', bucket: authority };

    case 'abfs':
    case 'abfss':
    case 'wasb':
    case 'wasbs': {
      const match = /^([\p{L}\d$][\p{L}\d ._-]*)@([a-z\d-]+(?:\.[a-z\d-]+)+)$/iu.exec(authority);
      if (!match)
        throw malformed(`container@account.${scheme.startsWith('w') ? 'blob' : 'dfs'}.core.windows.net`);
      return { kind: 'adls', container: match[1], host: match[2].toLowerCase() };
    }

    default:
      throw invalidOption(`The scheme ${quote(scheme)} is unknown. ${URL_FORMS}`);
  }
}

// Writers in one process queue by `Storage` object, so each disk and each memory store must have only one.
const disks = new Map<string, Storage>();
const memories = new Map<string, Storage>();

/** A cloud's adapter is loaded only when a URL needs it. */
export async function openStore(store: Store, options: StoreOptions): Promise<Storage> {
  switch (store.kind) {
    case 'given':
      return store.storage;
    case 'disk':
      return cached(disks, store.root, LocalStorage);
    case 'memory':
      return cached(memories, store.name, MemoryStorage);
    case 's3': {
      const { openS3 } = await import('../../adapters/s3/open.ts');
      return openS3(store.bucket, options.s3);
    }
    case 'adls': {
      const { openAdls } = await import('../../adapters/adls/open.ts');
      return openAdls(store, options.adls);
    }
  }
}

function cached(known: Map<string, Storage>, key: string, Adapter: new (key: string) => Storage): Storage {
  const storage = known.get(key) ?? new Adapter(key);
  known.set(key, storage);
  return storage;
}

/** Equal for all the URLs, mounts and symbolic links that lead to one folder. */
export interface Identity {
  /** The `storage` option, if it was given. `name` is then unique only within that store. */
  readonly storage?: Storage;
  readonly name: string;
}

const BY_URL = {};

/** The object under which to keep what belongs to a folder's store. All folders that a URL alone names share one. */
export function storeKeyOf({ storage }: Identity): object {
  return storage ?? BY_URL;
}

export function identityOf(store: Store, path: string): Identity {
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

/** The folder to which symbolic links lead. Only a disk has those. */
export function withoutLinks(folder: Location): Location {
  if (!(folder.storage instanceof LocalStorage)) return folder;
  const real = realPath(folder.storage.url(folder.path));
  const storage = new LocalStorage(parse(real).root);
  const path = relative(parse(real).root, real).replaceAll(sep, '/');
  return { storage, path, url: storage.url(path) };
}

/** Resolves the links in as much of a path as exists. */
function realPath(path: string): string {
  if (existsSync(path)) return realpathSync.native(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}
