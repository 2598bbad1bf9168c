import { quote } from '../../src/core/error.ts';
import { invalidOption } from '../../src/core/options.ts';
import type { AdlsAddress } from './options.ts';

const ONELAKE_DOMAIN = 'fabric.microsoft.com';

const MICROSOFT_DOMAINS = [
  'core.windows.net',
  'core.chinacloudapi.cn',
  'core.usgovcloudapi.net',
  'storage.azure.net',
  ONELAKE_DOMAIN,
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
  return MICROSOFT_DOMAINS.some(
    (domain) => host.endsWith(`.dfs.${domain}`) || host.endsWith(`.blob.${domain}`),
  );
}

export function isOneLake(host: string): boolean {
  return host.endsWith(`.${ONELAKE_DOMAIN}`);
}

/**
 * Points a URL at the account's Blob or DFS endpoint. An emulator or a custom domain serves both at one host. The SDK
 * makes the same swap, but not for OneLake hosts.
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

  // Messages show the name, so match only letters and digits: a key may follow a mistyped separator.
  const name = text.match(/\bAccountName=([a-zA-Z0-9]+)/)?.[1];
  return name?.toLowerCase() ?? accountInUrl(text.match(/\bBlobEndpoint=([^;\s]+)/)?.[1] ?? '');
}

/** The account of a service's URL: in the host on Azure, and in the path on an emulator. */
export function accountInUrl(url: string): string | undefined {
  if (!URL.canParse(url)) return undefined;
  const { hostname, pathname } = new URL(url);
  return isMicrosoftHost(hostname) ? accountOf(hostname) : pathname.match(/^\/([a-z0-9]+)/)?.[1];
}

/**
 * Azure takes the characters that RFC 3987 allows in a path. That leaves out controls, private use, noncharacters,
 * the specials such as U+FFFD, and the start of plane 14.
 */
const REFUSED_CHARACTER = /[\p{Cc}\p{Co}\p{Noncharacter_Code_Point}\ufff0-\uffff\u{e0000}-\u{e0fff}]/u;

/** A hierarchical namespace allows 63, and counts the account and the container. */
const MAX_SEGMENTS = 61;

/** Refuses a path that Azure would resolve to a different blob. */
export function checkReachable(path: string): void {
  refuse(path, whyUnreachable(path));
}

/** Also refuses what Azure might reject or store under another name. Blobs that have such names can still be read. */
export function checkWritable(path: string): void {
  refuse(path, whyUnwritable(path));
}

/** Why a file could not be published at this path on either kind of account, if there is a reason. */
export function pathProblem(path: string): string | undefined {
  if (path.split('/').length > MAX_SEGMENTS) return `ADLS Gen2 allows at most ${MAX_SEGMENTS} levels`;
  return whyUnwritable(path);
}

function whyUnwritable(path: string): string | undefined {
  const unreachable = whyUnreachable(path);
  if (unreachable) return unreachable;
  if (/\.(\/|$)/.test(path)) return 'Azure does not allow a name to end in a dot';
  if (path.length > 1024) return 'Azure allows at most 1,024 characters';

  const code = REFUSED_CHARACTER.exec(path)?.[0].codePointAt(0);
  if (code === undefined) return undefined;
  return `Azure does not allow the character U+${code.toString(16).toUpperCase().padStart(4, '0')}`;
}

function whyUnreachable(path: string): string | undefined {
  if (path.includes('\\')) return 'Azure takes a backslash for a slash';
  if (/(^|\/)\.\.?(\/|$)/.test(path)) return 'a name cannot be "." or ".."';
  if (!path.isWellFormed()) return 'it is not valid Unicode';
  return undefined;
}

function refuse(path: string, reason: string | undefined): void {
  if (reason) throw invalidOption(`Cannot use the path ${quote(path)}: ${reason}. Choose another name.`);
}
