import type { RestError } from '@azure/storage-blob';
import { type ErrorCode, LakesinkError, quote } from '../../src/core/error.ts';
import { type Failure, RequestError } from '../remote/request-error.ts';
import { accountOf } from './account.ts';
import type { AdlsAddress } from './options.ts';

/** A 404 with any other code, or none, may be a wrong container or a proxy's, and never means "no such file". */
export const missingPath = ['BlobNotFound', 'PathNotFound'];

const missingContainer = ['ContainerNotFound', 'FilesystemNotFound'];

/** A failed `If-None-Match: *` is a 409 where it has been observed, and a 412 by the HTTP standard. */
export const alreadyThere = ['BlobAlreadyExists', 'PathAlreadyExists', 'ConditionNotMet'];

const clashes = [
  'InvalidDestinationPath',
  'InvalidSourceOrDestinationResourceType',
  'PathConflict',
  'RenameDestinationParentPathNotFound',
  ...missingPath,
];

const passing = ['SourcePathIsBeingDeleted', 'DestinationPathIsBeingDeleted'];

export function failedWith(error: unknown, codes: readonly string[]): error is RequestError {
  return error instanceof RequestError && codes.includes(error.code ?? '');
}

/** A rejection handler that turns these codes into `undefined`. */
export function ignore(codes: readonly string[]): (error: unknown) => undefined {
  return (error) => {
    if (!failedWith(error, codes)) throw error;
  };
}

/** Takes no message from the SDK: Azure's quote the signed request, and a credential's may quote anything. */
export function describeFailure(error: unknown): Failure {
  const { name, message, code, statusCode, response } = Object(error) as Partial<RestError>;
  if (/Credential|Authentication/.test(name ?? '')) {
    return { code: 'NoToken', detail: message?.match(/AADSTS\d+/)?.[0] ?? name };
  }

  if (statusCode !== undefined && statusCode >= 300) {
    // The reply to a HEAD has no body, so only the header always has the code.
    const code = response?.headers.get('x-ms-error-code');
    const requestId = response?.headers.get('x-ms-request-id');
    return { status: statusCode, code, requestId, transient: passing.includes(code ?? '') || undefined };
  }

  // These are the SDK's names for a reply that broke off, in a download and elsewhere.
  if (name === 'AbortError' || code === 'PARSE_ERROR') return { code: 'ECONNRESET' };
  return typeof code === 'string' ? { code } : { detail: `the Azure SDK or the credential threw ${name}` };
}

/** Turns a failed request into "Cannot <action>: <cause and way out>". Other errors pass unchanged. */
export function explain(error: unknown, action: string, address: AdlsAddress): unknown {
  if (!(error instanceof RequestError)) return error;
  const [code, advice] = diagnose(error, address);
  return new LakesinkError(code, `Cannot ${action} (${error.message}). ${advice}`.trim(), {
    retryable: error.transient,
    cause: error,
  });
}

function diagnose(error: RequestError, { host, container }: AdlsAddress): [ErrorCode, string] {
  const { status, code = '', transient } = error;
  const account = quote(accountOf(host));

  if (missingContainer.includes(code)) {
    return [
      'NOT_FOUND',
      `The container ${quote(container)} does not exist in the account ${account}. Check its name, or create it.`,
    ];
  }
  // Not NOT_FOUND, which callers take for a missing file: a DNS outage looks the same.
  if (code === 'ENOTFOUND') {
    return [
      'STORAGE',
      `The storage account ${account} was not found. Check its name, and that DNS knows its blob and dfs hosts.`,
    ];
  }
  if (code === 'NoToken' || status === 401 || status === 403)
    return ['ACCESS_DENIED', accessAdvice(code, account)];
  if (clashes.includes(code)) {
    return [
      'STORAGE',
      'A file stands where a folder should be, or the reverse. Move it, or choose another path.',
    ];
  }
  if (code === 'InvalidResourceName') {
    return ['STORAGE', `Azure does not allow this path, or the container name ${quote(container)}.`];
  }
  if (status === 404) return ['STORAGE', `Check the account ${account}, its endpoint and the credentials.`];
  if (!transient) return ['STORAGE', ''];

  const retry = 'Try again later, or raise adls.maxAttempts or adls.requestTimeout.';
  const reach = `Check that this machine can reach the blob and dfs endpoints of the account ${account}.`;
  return ['STORAGE', status === undefined ? `${reach} ${retry}` : retry];
}

function accessAdvice(code: string, account: string): string {
  switch (code) {
    case 'NoToken':
      return (
        `No Azure identity could sign in for the account ${account}. Run \`az login\`, assign a managed identity, ` +
        'set AZURE_STORAGE_CONNECTION_STRING to one for this account, or give the adls option.'
      );
    case 'AuthenticationFailed':
    case 'InvalidAuthenticationInfo':
    case 'NoAuthenticationInformation':
      return `The account ${account} refused the credentials. Check the key, the SAS's dates and scope, or the tenant.`;
    case 'AuthorizationFailure':
      return (
        `Access is denied. Check the credentials, and that the firewall of the account ${account} ` +
        'admits this machine at both its blob and dfs endpoints.'
      );
    default:
      return (
        'Permission is denied. Writing needs the role Storage Blob Data Contributor, or a SAS with the ' +
        'permissions racwdlm; reading needs Storage Blob Data Reader, or rl.'
      );
  }
}
