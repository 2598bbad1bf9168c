export type {
  ByteRange,
  Entry,
  ListOptions,
  OnEtag,
  Permissions,
  StagedFile,
  Storage,
  TempFile,
} from '../src/core/storage.ts';
export { openAdls } from './adls/open.ts';
export type { AdlsAddress, AdlsOptions } from './adls/options.ts';
export { type ConformanceCase, conformanceCases } from './conformance/index.ts';
export type { Subject } from './conformance/scratch.ts';
export { LocalStorage } from './local/storage.ts';
export { MemoryStorage } from './memory/storage.ts';
export { openS3 } from './s3/open.ts';
export type { S3Options } from './s3/options.ts';
