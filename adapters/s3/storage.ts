import type { Storage } from '../../src/core/storage.ts';
import { StoreCache } from '../remote/store-cache.ts';
import { type S3Options, toSettings } from './options.ts';

const stores = new StoreCache();

/**
 * A bucket on S3, MinIO or a store like them. The same bucket, options and `AWS_` variables give the same
 * object. The first call loads the SDK; none sends a request to the bucket.
 */
export async function openS3(bucket: string, options: S3Options = {}): Promise<Storage> {
  const settings = toSettings(options);
  const environment = Object.entries(process.env).filter(([name]) => name.startsWith('AWS_'));

  return stores.get([bucket, settings, Object.fromEntries(environment)], async () => {
    const { S3Storage } = await import('./s3-storage.ts');
    return S3Storage.open(bucket, settings);
  });
}
