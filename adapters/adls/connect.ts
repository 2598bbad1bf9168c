import type { TokenCredential } from '@azure/identity';
import type { BlobServiceClient, ContainerClient, Pipeline } from '@azure/storage-blob';
import type { DataLakeFileSystemClient } from '@azure/storage-file-datalake';
import { messageOf, quote } from '../../src/core/error.ts';
import { invalidOption } from '../../src/core/options.ts';
import { accountInConnectionString, accountInUrl, accountOf, atEndpoint, isMicrosoftHost } from './names.ts';
import { type AdlsAddress, type AdlsOptions, SIGN_IN_OPTIONS } from './options.ts';

/** The clients for one container: `blobs` uses the account's Blob endpoint, and `paths` its DFS endpoint. */
export interface Clients {
  readonly blobs: ContainerClient;
  readonly paths: DataLakeFileSystemClient;
}

/** An account's URL, and the HTTP pipeline that signs and sends its requests. */
type Service = { readonly url: string; readonly pipeline: Pipeline };

/** `Requests` retries instead. The SDK's retries have no jitter, stop after 16 s, and skip 408, 429, 502 and 504. */
const NO_RETRIES = { retryOptions: { maxTries: 1 } };

/** Adds the environment's connection string, if it is for this account and the options hold no credentials. */
export function withEnvironment(host: string, options: AdlsOptions): AdlsOptions {
  if (options.credential ?? options.sas ?? options.connectionString ?? options.client) return options;

  const connectionString = process.env.AZURE_STORAGE_CONNECTION_STRING ?? '';
  const namesAccount = accountInConnectionString(connectionString) === accountOf(host);
  return namesAccount ? { ...options, connectionString } : options;
}

/** Loads the SDKs and makes their clients. It sends no request. */
export async function connect({ host, container }: AdlsAddress, options: AdlsOptions): Promise<Clients> {
  const { url, pipeline } = await serviceOf(host, options);
  const { BlobServiceClient } = await import('@azure/storage-blob');
  const { DataLakeServiceClient } = await import('@azure/storage-file-datalake');
  return {
    blobs: new BlobServiceClient(atEndpoint('blob', url), pipeline).getContainerClient(container),
    paths: new DataLakeServiceClient(atEndpoint('dfs', url), pipeline).getFileSystemClient(container),
  };
}

async function serviceOf(
  host: string,
  { client, connectionString, sas, credential }: AdlsOptions,
): Promise<Service> {
  if (client) {
    checkAccount('adls.client', accountInUrl(client.url), host);
    // The user's proxy and policies must apply at both endpoints, and neither SDK has a public way to share them.
    // biome-ignore lint/complexity/useLiteralKeys: the field is protected
    return { url: client.url, pipeline: (client as BlobServiceClient)['pipeline'] as Pipeline };
  }
  if (connectionString !== undefined) return fromConnectionString(connectionString, host);

  const { newPipeline } = await import('@azure/storage-blob');
  if (sas !== undefined) {
    // The Azure portal shows a SAS in three forms: bare, after a question mark, and at the end of a URL.
    const query = sas.slice(sas.indexOf('?') + 1).trim();
    return { url: `https://${host}?${query}`, pipeline: newPipeline(undefined, NO_RETRIES) };
  }
  const identity = credential ?? (await defaultCredential(host));
  return { url: `https://${host}`, pipeline: newPipeline(identity, NO_RETRIES) };
}

async function fromConnectionString(text: string, host: string): Promise<Service> {
  checkAccount('adls.connectionString', accountInConnectionString(text), host);

  const { BlobServiceClient, newPipeline } = await import('@azure/storage-blob');
  // Docker's env files and cmd's `set` keep the quotes around a value.
  const bare = text.trim().replace(/^["']|["']$/g, '');
  // The SDK requires these fields, which are optional in Azure's other tools. It uses the first of each name.
  const complete = `${bare};DefaultEndpointsProtocol=https;EndpointSuffix=core.windows.net`;
  try {
    // The SDK adds the connection string's proxy, if it names one, to these options.
    const options = { ...NO_RETRIES };
    const { url, credential } = BlobServiceClient.fromConnectionString(complete, options);
    return { url, pipeline: newPipeline(credential, options) };
  } catch (error) {
    // The SDK's message only names a field, but its error object may hold the key, so it is not kept as the cause.
    throw invalidOption(
      `The connection string for ${host} cannot be used (${messageOf(error)}). ` +
        'It needs AccountName and AccountKey, or BlobEndpoint and SharedAccessSignature.',
      { option: 'adls.connectionString' },
    );
  }
}

async function defaultCredential(host: string): Promise<TokenCredential> {
  if (!isMicrosoftHost(host)) {
    throw invalidOption(
      `${host} is not an Azure Storage or OneLake host, so this machine's Azure identity is not sent to it. ` +
        'Check the URL, or give adls.credential, adls.sas, adls.connectionString or adls.client.',
      { suggestions: SIGN_IN_OPTIONS.map((name) => ({ option: `adls.${name}` })) },
    );
  }
  const { DefaultAzureCredential } = await import('@azure/identity');
  return new DefaultAzureCredential();
}

/** Refuses credentials for another account, which would receive the files while messages named the URL's account. */
function checkAccount(option: string, account: string | undefined, host: string): void {
  if (account === undefined || account === accountOf(host)) return;
  const message = `${option} is for the account ${quote(account)}, but the URL names ${quote(accountOf(host))}.`;
  throw invalidOption(`${message} Change one of them.`, { option });
}
