import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { concatenate } from '../../../src/core/location.ts';
import { failFirst, refusal } from '../../support/fault-proxy.ts';
import { freshBehindProxy, openUploads } from '../../support/proxied.ts';
import { storeNamed } from '../../support/stores.ts';

const minio = storeNamed('minio');
const MiB = 2 ** 20;

const isPart = ({ query }) => query.has('partNumber');
const isComplete = ({ method, query }) => method === 'POST' && query.has('uploadId');
const isAbort = ({ method, query }) => method === 'DELETE' && query.has('uploadId');

async function setUp(tunables) {
  const bucket = await freshBehindProxy(minio, tunables);
  const { storage, path } = bucket;
  const [temp, target] = [`${path}/_0.tmp`, `${path}/k=a/part.csv`];
  const stage = async (bytes = Buffer.from('new')) => {
    const file = storage.stage(temp, target);
    await file.write(bytes);
    return file.close();
  };
  const text = async () => String(await concatenate(storage.read(target)));
  return { ...bucket, temp, target, stage, text };
}

describe.skipIf(minio.skip)('temp files on S3', () => {
  test('a small file takes four requests, and its bytes are sent once', async () => {
    const { storage, proxy, direct, stage } = await setUp();
    const staged = await stage();
    expect(await openUploads(direct)).toHaveLength(1);
    await storage.publish([staged]);

    expect(proxy.requests.map(({ method }) => method)).toEqual(['POST', 'PUT', 'PUT', 'POST']);
    expect(proxy.requests.filter(isPart).map(({ body }) => String(body))).toEqual(['new']);
    expect(await openUploads(direct)).toEqual([]);
  });

  test('a large file goes in equal parts, and one that fails is sent again', async () => {
    const { storage, proxy, target, stage } = await setUp();
    const bytes = randomBytes(16 * MiB + 3);
    proxy.fault = failFirst(1, isPart, 'reset');
    await storage.publish([await stage(bytes)]);

    expect(proxy.requests.filter(isPart).map(({ body }) => body.length)).toEqual([
      8 * MiB,
      8 * MiB,
      8 * MiB,
      3,
    ]);
    expect((await concatenate(storage.read(target))).equals(bytes)).toBe(true);
  });

  test.each([
    ['a lost reply', 'drop-reply'],
    ['a reply that breaks off', 'cut-body'],
    ['an error in the body of a 200', refusal(200, 'InternalError')],
    ['a 200 with no body', { status: 200 }],
    ['a conflicting operation', refusal(409, 'OperationAborted')],
  ])('publishing survives %s', async (_, fault) => {
    const { storage, proxy, stage, text } = await setUp();
    const staged = await stage();
    proxy.fault = failFirst(1, isComplete, fault);
    await storage.publish([staged]);

    expect(proxy.requests.filter(isComplete)).toHaveLength(2);
    expect(await text()).toBe('new');
  });

  test('another file of the same size at the target is not taken for a discarded upload', async () => {
    const { storage, temp, target, stage, text } = await setUp();
    await storage.put(target, Buffer.from('old'));
    const staged = await stage();
    await storage.discard([temp]);

    await expect(storage.publish([staged])).rejects.toMatchObject({
      code: 'NOT_FOUND',
      message: expect.stringContaining('discarded, or the bucket let it expire'),
    });
    expect(await text()).toBe('old');
  });

  test('the receipt stays until its upload has been aborted', async () => {
    const { storage, proxy, direct, temp, stage } = await setUp();
    await stage();
    proxy.fault = failFirst(1, isAbort, refusal(403, 'AccessDenied'));

    await expect(storage.discard([temp])).rejects.toThrow('s3:AbortMultipartUpload');
    expect(await storage.stat(temp)).toBeDefined();

    await storage.discard([temp]);
    expect(await storage.stat(temp)).toBeUndefined();
    expect(await openUploads(direct)).toEqual([]);
  });

  test("discarding takes AWS's 404 for an upload that has ended", async () => {
    const { storage, proxy, temp, stage } = await setUp();
    await storage.publish([await stage()]);
    proxy.fault = failFirst(1, isAbort, refusal(404, 'NoSuchUpload'));
    await storage.discard([temp]);

    expect(await storage.stat(temp)).toBeUndefined();
  });

  test('abort ends an upload whose receipt could not be written', async () => {
    const { storage, proxy, direct, temp, target } = await setUp({ maxAttempts: 1 });
    proxy.fault = ({ method }) => (method === 'PUT' ? 'busy' : undefined);
    const file = storage.stage(temp, target);

    await expect(file.close()).rejects.toMatchObject({ code: 'STORAGE', retryable: true });
    expect(await openUploads(direct)).toHaveLength(1);
    await file.abort();
    expect(await openUploads(direct)).toEqual([]);
  });

  test("discarding a copy of a receipt, or another store's temp file, spares the upload", async () => {
    const { storage, path, temp, stage, text } = await setUp();
    const staged = await stage();
    const copies = [`${path}/copy/_0.tmp`, `${path}/copy/_1.tmp`];
    await storage.put(copies[0], await concatenate(storage.read(temp)));
    await storage.put(copies[1], Buffer.from('id,name\n1,Ann\n'));
    await storage.discard(copies);
    await storage.publish([staged]);

    expect(await storage.stat(`${path}/copy`)).toBeUndefined();
    expect(await text()).toBe('new');
  });
});
