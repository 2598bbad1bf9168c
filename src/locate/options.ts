import type { AdlsOptions } from '../../adapters/adls/options.ts';
import type { S3Options } from '../../adapters/s3/options.ts';
import { LakesinkError } from '../core/error.ts';
import { quote, quoteAll } from '../core/quote.ts';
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

const STORE_OPTIONS = ['s3', 'adls', 'storage'] as const;

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Refuses any option of `call` that is neither a store's nor in `ownNames`. */
export function checkOptionNames(call: string, options: unknown, ownNames: readonly string[] = []): void {
  if (!isObject(options)) {
    throw new LakesinkError('INVALID_OPTION', `The options of ${call} must be an object.`);
  }

  const known = [...ownNames, ...STORE_OPTIONS];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    const message = `Unknown option ${quote(unknown)} in ${call}. The options are ${quoteAll(known)}.`;
    throw new LakesinkError('INVALID_OPTION', message);
  }
}

/** Values are never shown: a string here is likely to be a key. */
export function checkStoreOptions(options: StoreOptions): void {
  for (const name of STORE_OPTIONS) {
    if (options[name] !== undefined && !isObject(options[name])) {
      throw new LakesinkError('INVALID_OPTION', `The option ${name} must be an object.`);
    }
  }
  if (options.storage !== undefined && typeof options.storage.stage !== 'function') {
    throw new LakesinkError(
      'INVALID_OPTION',
      "The option storage must be a Storage: see 'lakesink/storage'.",
    );
  }
}
