import { RequestError } from '../remote/request-error.ts';
import { isOneLake } from './account.ts';
import type { Container } from './container.ts';
import { FlatNamespace } from './flat.ts';
import { HierarchicalNamespace } from './hierarchical.ts';
import type { Namespace } from './namespace.ts';

/** Finds out which kind of account a container is in. */
export async function probe(container: Container): Promise<Namespace> {
  const isHierarchical =
    isOneLake(container.address.host) || ((await askRootAcl(container)) ?? (await askAccount(container)));
  return isHierarchical ? new HierarchicalNamespace(container) : new FlatNamespace(container);
}

/** Only a hierarchical account has ACLs. Every Storage Blob Data role may ask, but a SAS needs the letter `e`. */
async function askRootAcl(container: Container): Promise<boolean | undefined> {
  try {
    await container.send((options) => container.dfs('').getAccessControl(options));
    return true;
  } catch (error) {
    // A flat account answers 409 in place of 400 if it has soft delete or blob events.
    if (hasStatus(error, 400) || hasStatus(error, 409)) return false;
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

/** Any SAS may ask this, but the Storage Blob Data roles may not. */
async function askAccount(container: Container): Promise<boolean | undefined> {
  try {
    const { _response } = await container.send((options) => container.blobs.getAccountInfo(options));
    // The SDK reads this header only for its service client, which a container's SAS cannot use.
    return _response.headers.get('x-ms-is-hns-enabled') === 'true';
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

function hasStatus(error: unknown, status: number): boolean {
  return error instanceof RequestError && error.status === status;
}
