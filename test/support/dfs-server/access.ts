import { createHmac } from 'node:crypto';
import { header, Refusal, type Request } from './protocol.ts';

export const account = 'devstoreaccount1';
export const accountKey = Buffer.from('the key of the DFS test server').toString('base64');

/** The access token of an identity with the role Storage Blob Data Contributor. */
export const contributorToken = 'token-of-a-data-contributor';

/** A SAS that the server accepts, for the given permission letters. */
export function sasFor(permissions: string): string {
  return new URLSearchParams({
    sv: '2025-01-05',
    sr: 'c',
    sp: permissions,
    sig: sign(permissions),
  }).toString();
}

export function authorize(request: Request, encodedPath: string): void {
  if (request.query.has('sig')) {
    authorizeSas(request.query, permissionFor(request));
  } else if (request.headers.authorization === `Bearer ${contributorToken}`) {
    if (request.query.get('restype') === 'account') throw new Refusal(403, 'AuthorizationPermissionMismatch');
  } else if (request.headers.authorization === undefined) {
    throw new Refusal(401, 'NoAuthenticationInformation');
  } else if (
    request.headers.authorization !== `SharedKey ${account}:${sign(canonical(request, encodedPath))}`
  ) {
    throw new Refusal(403, 'AuthenticationFailed');
  }
}

function authorizeSas(query: URLSearchParams, needed: string): void {
  const granted = query.get('sp') ?? '';
  if (query.get('sig') !== sign(granted)) throw new Refusal(403, 'AuthenticationFailed');
  if (!granted.includes(needed)) throw new Refusal(403, 'AuthorizationPermissionMismatch');
}

function permissionFor(request: Request): string {
  if (request.query.get('restype') === 'account') return '';
  if (request.query.get('action') === 'getAccessControl') return 'e';
  if (request.query.get('comp') === 'list') return 'l';
  if (header(request, 'x-ms-rename-source')) return 'm';
  return { PUT: 'w', DELETE: 'd' }[request.method] ?? 'r';
}

const signedHeaders = [
  'content-encoding',
  'content-language',
  'content-length',
  'content-md5',
  'content-type',
  'date',
  'if-modified-since',
  'if-match',
  'if-none-match',
  'if-unmodified-since',
  'range',
];

/** The text that a shared key signs. */
function canonical(request: Request, encodedPath: string): string {
  const standard = signedHeaders.map((name) => header(request, name)?.replace(/^0$/, '') ?? '');
  const custom = Object.keys(request.headers)
    .filter((name) => name.startsWith('x-ms-'))
    .sort()
    .map((name) => `${name}:${header(request, name)}`);
  const parameters = [...request.query]
    .filter(([, value]) => value !== '')
    .map(([name, value]) => `${name.toLowerCase()}:${value}`)
    .sort();
  return [request.method, ...standard, ...custom, `/${account}${encodedPath}`, ...parameters].join('\n');
}

function sign(text: string): string {
  return createHmac('sha256', Buffer.from(accountKey, 'base64')).update(text).digest('base64');
}
