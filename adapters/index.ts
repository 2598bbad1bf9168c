import type { Storage } from '../src/core/storage.ts';
import type { AdlsOptions } from './adls/options.ts';
import type { S3Options } from './s3/options.ts';

export type { ByteRange, Entry, StagedFile, Storage, TempFile } from '../src/core/storage.ts';
export { type ConformanceCase, conformanceCases, type Subject } from './conformance/index.ts';
export { LocalStorage } from './local/storage.ts';
export { MemoryStorage } from './memory/storage.ts';
export type { AdlsOptions, S3Options };

/** A bucket on S3, or on a service that speaks its protocol. The AWS SDK loads at the first call. */
export async function openS3(bucket: string, options?: S3Options): Promise<Storage> {
  const adapter = await import('./s3/storage.ts');
  return adapter.openS3(bucket, options);
}

/** A container in ADLS Gen2, Blob Storage or OneLake. The Azure SDK loads at the first call. */
export async function openAdls(
  address: { host: string; container: string },
  options?: AdlsOptions,
): Promise<Storage> {
  const adapter = await import('./adls/storage.ts');
  return adapter.openAdls(address, options);
}
