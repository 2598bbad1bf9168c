import type { Storage } from '../../src/core/storage.ts';
import { StoreCache } from '../remote/store-cache.ts';
import { Container } from './client.ts';
import { connect, withEnvironment } from './connect.ts';
import { checkAddress } from './names.ts';
import { type AdlsAddress, type AdlsOptions, checkAdlsOptions } from './options.ts';
import { AdlsStorage } from './storage.ts';

const stores = new StoreCache();

/**
 * Opens a container in ADLS Gen2, Blob storage or OneLake. The same address and options give the same object. This
 * loads the Azure SDKs, and sends no request.
 */
export async function openAdls(address: AdlsAddress, options: AdlsOptions = {}): Promise<Storage> {
  const canonical = { host: address.host.toLowerCase(), container: address.container };
  checkAddress(canonical);
  checkAdlsOptions(options);

  const settings = withEnvironment(canonical.host, options);
  return stores.get([canonical, settings], async () => {
    const clients = await connect(canonical, settings);
    return new AdlsStorage(new Container(canonical, clients, settings));
  });
}
