import type { Storage } from '../../src/core/storage.ts';
import { StoreCache } from '../remote/store-cache.ts';
import { type S3Options, toSettings } from './options.ts';

const stores = new StoreCache();

/**
 * Opens a bucket on S3, MinIO or another S3-compatible store. The same bucket, options and `AWS_` variables give the
 * same object. The first call loads the SDK. No call sends a request to the bucket.
 */
export async function openS3(bucket: string, options: S3Options = {}): Promise<Storage> {
  const settings = toSettings(options);
  const environment = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));

  return stores.get([bucket, settings, Object.fromEntries(environment)], async () => {
    const { createS3Storage } = await import('./storage.ts');
    return createS3Storage(bucket, settings);
  });
}
