import { checkOptions, invalidOption, type Rules, secret } from '../../src/core/options.ts';
import { REMOTE_RULES, type RemoteOptions } from '../remote/requests.ts';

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
  readonly client?: ServiceClient;
}

/** The `TokenCredential` of `@azure/identity`. It is typed by shape, because that package's types need the DOM's. */
interface TokenCredential {
  getToken(
    scopes: string | string[],
    options?: object,
  ): Promise<{ token: string; expiresOnTimestamp: number } | null>;
}

/**
 * A `DataLakeServiceClient` or a `BlobServiceClient`. It is typed by shape, because those classes have private
 * fields, so TypeScript would refuse a client from another version of the SDK.
 */
type ServiceClient =
  | { readonly url: string; getFileSystemClient(name: string): unknown }
  | { readonly url: string; getContainerClient(name: string): unknown };

const SIGN_IN_RULES: Rules<Omit<AdlsOptions, keyof RemoteOptions>> = {
  credential: secret({ expected: 'a TokenCredential, as from @azure/identity', accepts: has('getToken') }),
  sas: secret({
    expected: 'a shared access signature, such as "sv=…&sig=…"',
    accepts: matches(/(^|[?&])sig=./),
  }),
  connectionString: secret({ expected: 'a connection string', accepts: matches(/=/) }),
  client: secret({
    expected: 'a DataLakeServiceClient or a BlobServiceClient',
    accepts: has('getFileSystemClient', 'getContainerClient'),
  }),
};

export const SIGN_IN_OPTIONS: readonly string[] = Object.keys(SIGN_IN_RULES);

export function checkAdlsOptions(options: AdlsOptions): void {
  checkOptions('adls', options, { ...SIGN_IN_RULES, ...REMOTE_RULES });

  const given = SIGN_IN_OPTIONS.filter((name) => Reflect.get(options, name) !== undefined);
  if (given.length <= 1) return;
  throw invalidOption(`adls has ${given.join(' and ')}. Give only one of them.`, { option: 'adls' });
}

function has(...methods: string[]): (value: unknown) => boolean {
  return (value) => methods.some((method) => method in Object(value));
}

function matches(pattern: RegExp): (value: unknown) => boolean {
  return (value) => typeof value === 'string' && pattern.test(value);
}
