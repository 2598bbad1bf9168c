import { expect, test, vi } from 'vitest';
import { checkUrl, locate } from '../../src/locate/locate.ts';
import { storeNamed } from '../support/stores.ts';

const loaded = vi.hoisted(() => []);

vi.mock('@aws-sdk/client-s3', (original) => {
  loaded.push('aws');
  return original();
});
vi.mock('@azure/storage-blob', (original) => {
  loaded.push('azure');
  return original();
});

const minio = storeNamed('minio');

test.skipIf(minio.skip)('a cloud SDK loads only when its store is opened', async () => {
  await import('../../adapters/index.ts');
  checkUrl('s3://bucket/x');
  await locate('memory://name/x');
  expect(loaded).toEqual([]);

  await minio.fresh();
  expect(loaded).toEqual(['aws']);
});
