import type { TokenCredential } from '@azure/identity';
import type { BlobServiceClient } from '@azure/storage-blob';
import type { DataLakeServiceClient } from '@azure/storage-file-datalake';
import { LakesinkError } from '../../src/core/error.ts';
import { checkOptions, type RemoteOptions } from '../remote/options.ts';

/** The two parts of `abfss://<container>@<host>`. */
export interface AdlsAddress {
  /** Such as `account.dfs.core.windows.net`, `account.blob.core.windows.net` or a OneLake host. */
  readonly host: string;
  /** In OneLake, the workspace. */
  readonly container: string;
}

/**
 * How to reach an Azure storage account. Give at most one of `credential`, `sas`, `connectionString` and
 * `client`. With none, `AZURE_STORAGE_CONNECTION_STRING` is used if it names the account, and otherwise
 * `DefaultAzureCredential`.
 */
export interface AdlsOptions extends RemoteOptions {
  /** A Microsoft Entra credential, such as a `ManagedIdentityCredential`. */
  readonly credential?: TokenCredential;
  /** A shared access signature: `sv=…&sig=…`. */
  readonly sas?: string;
  /** A connection string for the URL's account, with a key or a SAS. */
  readonly connectionString?: string;
  /** Your own client for the URL's account. Its endpoint, credential, proxy and policies are all used. */
  readonly client?: DataLakeServiceClient | BlobServiceClient;
}

const ways = {
  credential: { expected: 'a TokenCredential, as from @azure/identity', fits: has('getToken') },
  sas: { expected: 'a shared access signature, such as "sv=…&sig=…"', fits: matches(/(^|[?&])sig=./) },
  connectionString: { expected: 'a connection string', fits: matches(/=/) },
  client: {
    expected: 'a DataLakeServiceClient or a BlobServiceClient',
    fits: has('getFileSystemClient', 'getContainerClient'),
  },
};

/** No message shows the value of an option, which may be a secret. */
export function checkAdlsOptions(options: AdlsOptions): void {
  const names = Object.keys(ways) as (keyof typeof ways)[];
  checkOptions('adls', options, names);

  const given = names.filter((name) => options[name] !== undefined);
  if (given.length > 1) {
    throw new LakesinkError('INVALID_OPTION', `adls has ${given.join(' and ')}. Give only one of them.`);
  }
  for (const name of given) {
    const { expected, fits } = ways[name];
    if (!fits(options[name])) throw new LakesinkError('INVALID_OPTION', `adls.${name} must be ${expected}.`);
  }
}

function has(...methods: string[]): (value: unknown) => boolean {
  return (value) => methods.some((method) => method in Object(value));
}

function matches(pattern: RegExp): (value: unknown) => boolean {
  return (value) => typeof value === 'string' && pattern.test(value);
}
