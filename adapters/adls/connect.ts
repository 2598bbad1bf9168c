import type { TokenCredential } from '@azure/identity';
import type { BlobServiceClient, ContainerClient } from '@azure/storage-blob';
import type { DataLakeFileSystemClient } from '@azure/storage-file-datalake';
import { messageOf, quote } from '../../src/core/error.ts';
import { invalidOption } from '../../src/core/options.ts';
import {
  accountInConnectionString,
  accountInUrl,
  accountOf,
  atEndpoint,
  isMicrosoftHost,
} from './account.ts';
import type { AdlsAddress, AdlsOptions } from './options.ts';

/** One container, through each of its account's two endpoints. */
export interface Clients {
  readonly blobs: ContainerClient;
  readonly paths: DataLakeFileSystemClient;
}

/** The SDK's retries have no jitter, wait 16 seconds in all, and leave out 408, 429, 502 and 504. */
const withoutRetries = { retryOptions: { maxTries: 1 } };

/** Adds the environment's connection string, if it names the account and the options give no other way in. */
export function withEnvironment(host: string, options: AdlsOptions): AdlsOptions {
  if (options.credential ?? options.sas ?? options.connectionString ?? options.client) return options;

  const connectionString = process.env.AZURE_STORAGE_CONNECTION_STRING ?? '';
  const namesAccount = accountInConnectionString(connectionString) === accountOf(host);
  return namesAccount ? { ...options, connectionString } : options;
}

/** Loads the SDKs and makes their clients. It sends no request. */
export async function connect({ host, container }: AdlsAddress, options: AdlsOptions): Promise<Clients> {
  const { client } = options;
  if (client) checkAccount('adls.client', accountInUrl(client.url), host);
  const service = client ?? (await serviceClient(host, options));

  const { BlobServiceClient } = await import('@azure/storage-blob');
  const { DataLakeServiceClient } = await import('@azure/storage-file-datalake');
  // biome-ignore lint/complexity/useLiteralKeys: protected, yet the only way to share a client's settings
  const pipeline = (service as BlobServiceClient)['pipeline'];
  return {
    blobs: new BlobServiceClient(atEndpoint('blob', service.url), pipeline).getContainerClient(container),
    paths: new DataLakeServiceClient(atEndpoint('dfs', service.url), pipeline).getFileSystemClient(container),
  };
}

async function serviceClient(host: string, options: AdlsOptions): Promise<BlobServiceClient> {
  const { connectionString, sas, credential } = options;
  if (connectionString !== undefined) return fromConnectionString(connectionString, host);

  const { BlobServiceClient } = await import('@azure/storage-blob');
  if (sas !== undefined) {
    // The portal offers a SAS bare, after a question mark, and at the end of a URL.
    const query = sas.slice(sas.indexOf('?') + 1).trim();
    return new BlobServiceClient(`https://${host}?${query}`, undefined, withoutRetries);
  }
  return new BlobServiceClient(
    `https://${host}`,
    credential ?? (await defaultCredential(host)),
    withoutRetries,
  );
}

async function fromConnectionString(text: string, host: string): Promise<BlobServiceClient> {
  checkAccount('adls.connectionString', accountInConnectionString(text), host);

  const { BlobServiceClient } = await import('@azure/storage-blob');
  // Docker's env files and cmd's `set` keep the quotes around a value.
  const bare = text.trim().replace(/^["']|["']$/g, '');
  // The SDK demands these fields, which Azure's other tools let one leave out. The first of each name counts.
  const complete = `${bare};DefaultEndpointsProtocol=https;EndpointSuffix=core.windows.net`;
  try {
    return BlobServiceClient.fromConnectionString(complete, { ...withoutRetries });
  } catch (error) {
    // The SDK's message only names a field, but its error may hold the text.
    throw invalidOption(
      `The connection string for ${host} cannot be used (${messageOf(error)}). ` +
        'It needs AccountName and AccountKey, or BlobEndpoint and SharedAccessSignature.',
    );
  }
}

async function defaultCredential(host: string): Promise<TokenCredential> {
  if (!isMicrosoftHost(host)) {
    throw invalidOption(
      `${host} is not an Azure Storage or OneLake host, so this machine's Azure identity is not sent to it. ` +
        'Check the URL, or give adls.credential, adls.sas, adls.connectionString or adls.client.',
    );
  }
  const { DefaultAzureCredential } = await import('@azure/identity');
  return new DefaultAzureCredential();
}

/** Otherwise the files would go to one account while every URL and message named another. */
function checkAccount(option: string, account: string | undefined, host: string): void {
  if (account === undefined || account === accountOf(host)) return;
  throw invalidOption(
    `${option} is for the account ${quote(account)}, but the URL names ${quote(accountOf(host))}. ` +
      'Change one of them.',
  );
}
