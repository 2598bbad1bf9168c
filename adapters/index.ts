export type { ByteRange, Entry, Permissions, StagedFile, Storage, TempFile } from '../src/core/storage.ts';
export type { AdlsAddress, AdlsOptions } from './adls/options.ts';
export { openAdls } from './adls/storage.ts';
export { type ConformanceCase, conformanceCases, type Subject } from './conformance/index.ts';
export { LocalStorage } from './local/storage.ts';
export { MemoryStorage } from './memory/storage.ts';
export type { S3Options } from './s3/options.ts';
export { openS3 } from './s3/storage.ts';
