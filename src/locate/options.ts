import type { AdlsOptions } from '../../adapters/adls/options.ts';
import type { S3Options } from '../../adapters/s3/options.ts';
import { isObject, OBJECT, type Rules, secret } from '../core/options.ts';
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
