import { quote } from '../../src/core/error.ts';
import { invalidOption } from '../../src/core/options.ts';
import type { AdlsAddress } from './options.ts';

const oneLakeDomain = 'fabric.microsoft.com';

const microsoftDomains = [
  'core.windows.net',
  'core.chinacloudapi.cn',
  'core.usgovcloudapi.net',
  'storage.azure.net',
  oneLakeDomain,
];

export function checkAddress({ host, container }: AdlsAddress): void {
  const form = 'The form is abfss://<container>@<account>.dfs.core.windows.net/<path>.';
  if (!/^[a-z0-9-]+(\.[a-z0-9-]+)+$/.test(host)) {
    throw invalidOption(`The URL's host is not that of a storage account. ${form}`);
  }
  if (/^\.{0,2}$|[/\\]/.test(container)) {
    throw invalidOption(`${quote(container)} is not the name of a container. ${form}`);
  }
}

/** The storage account that a host such as `account.dfs.core.windows.net` belongs to. */
export function accountOf(host: string): string {
  return host.replace(/\..*/, '');
}

export function isMicrosoftHost(host: string): boolean {
  return microsoftDomains.some(
    (domain) => host.endsWith(`.dfs.${domain}`) || host.endsWith(`.blob.${domain}`),
  );
}

export function isOneLake(host: string): boolean {
  return host.endsWith(`.${oneLakeDomain}`);
}

/**
 * A URL at one of an account's two endpoints; an emulator or a custom domain has one for both. The SDK can
 * swap them too, but knows nothing of OneLake.
 */
export function atEndpoint(endpoint: 'blob' | 'dfs', url: string): string {
  const swapped = new URL(url);
  if (isMicrosoftHost(swapped.hostname)) {
    swapped.hostname = swapped.hostname.replace(/\.(blob|dfs)\./, `.${endpoint}.`);
  }
  return swapped.href;
}

/** The account that a connection string names, if it does: one with a SAS may give only an endpoint. */
export function accountInConnectionString(text: string): string | undefined {
  if (text.includes('UseDevelopmentStorage=true')) return 'devstoreaccount1';

  // Messages show the name, so it ends at the first odd character, lest a key follow a mistyped separator.
  const name = text.match(/\bAccountName=([a-zA-Z0-9]+)/)?.[1];
  return name?.toLowerCase() ?? accountInUrl(text.match(/\bBlobEndpoint=([^;\s]+)/)?.[1] ?? '');
}

/** The account of a service's URL: in the host on Azure, and in the path on an emulator. */
export function accountInUrl(url: string): string | undefined {
  if (!URL.canParse(url)) return undefined;
  const { hostname, pathname } = new URL(url);
  return isMicrosoftHost(hostname) ? accountOf(hostname) : pathname.match(/^\/([a-z0-9]+)/)?.[1];
}
