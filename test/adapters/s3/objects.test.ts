import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { concatenate, listAll } from '../../../src/core/location.ts';
import { failFirst, refusal } from '../../support/fault-proxy.ts';
import { freshBehindProxy } from '../../support/proxied.ts';
import { EMPTY_RESULT } from '../../support/scripted-s3.ts';
import { storeNamed } from '../../support/stores.ts';

const minio = storeNamed('minio');
const bytes = Buffer.from('some bytes');

const always = () => true;
const isBatchDelete = ({ query }) => query.has('delete');
const listing = (xml) => ({ status: 200, body: `<ListBucketResult>${xml}</ListBucketResult>` });

async function withFiles(names, tunables) {
  const bucket = await freshBehindProxy(minio, tunables);
  const paths = names.map((name) => `${bucket.path}/${name}`);
  await Promise.all(paths.map((path) => bucket.direct.storage.put(path, bytes)));
  const listed = async () => (await listAll(bucket)).map(({ path }) => path).sort();
  return { ...bucket, paths, listed };
}

describe.skipIf(minio.skip)('put if absent on S3', () => {
  test('a conflicting write in flight is tried again', async () => {
    const { storage, proxy, path } = await withFiles([]);
    proxy.fault = failFirst(1, always, refusal(409, 'ConditionalRequestConflict'));

    expect(await storage.put(`${path}/a`, bytes, { ifAbsent: true })).toBe(true);
    expect(proxy.requests.map(({ headers }) => headers['if-none-match'])).toEqual(['*', '*']);
  });

  test("after a lost reply, the caller's own write is there and gives false", async () => {
    const { storage, proxy, path } = await withFiles([]);
    proxy.fault = failFirst(1, always, 'drop-reply');

    expect(await storage.put(`${path}/a`, bytes, { ifAbsent: true })).toBe(false);
    expect(await concatenate(storage.read(`${path}/a`))).toEqual(bytes);
  });

  test('the socket that MinIO closes after a 412 does not fail the next request', async () => {
    const { direct, paths } = await withFiles(['a']);
    for (let round = 0; round < 3; round++) {
      expect(await direct.storage.put(paths[0], bytes, { ifAbsent: true })).toBe(false);
      expect(await direct.storage.stat(paths[0])).toMatchObject({ size: bytes.length });
    }
  });
});

describe.skipIf(minio.skip)('deleting on S3', () => {
  test('2,001 keys go as 1,000, 1,000 and 1', async () => {
    const { storage, proxy, path } = await withFiles([]);
    proxy.fault = () => ({ status: 200, body: EMPTY_RESULT });
    await storage.remove(Array.from({ length: 2001 }, (_, index) => `${path}/${index}`));

    const sizes = proxy.requests.filter(isBatchDelete).map(({ body }) => String(body).match(/<Key>/g).length);
    expect(sizes).toEqual([1000, 1000]);
    expect(proxy.requests.at(-1)).toMatchObject({ method: 'DELETE', path: `/lake/${path}/2000` });
  });

  test('a key that fails inside a 200 is tried by itself, and named if it fails again', async () => {
    const { storage, proxy, paths } = await withFiles(['a', 'b']);
    const body = `<DeleteResult><Error><Key>${paths[1]}</Key><Code>AccessDenied</Code></Error></DeleteResult>`;
    proxy.fault = (request) =>
      isBatchDelete(request) ? { status: 200, body } : refusal(403, 'AccessDenied');

    await expect(storage.remove(paths)).rejects.toMatchObject({
      code: 'ACCESS_DENIED',
      message: expect.stringMatching(/\/data\/b .*s3:DeleteObject/),
    });
  });

  test('a store that refuses the batch gets one request for each key', async () => {
    const { storage, proxy, paths, listed } = await withFiles(['a', 'b', 'c']);
    proxy.fault = failFirst(1, isBatchDelete, refusal(400, 'MissingContentMD5'));
    await storage.remove(paths);

    expect(await listed()).toEqual([]);
  });

  test('keys that XML must escape, or cannot hold, are listed and deleted', async () => {
    const { storage, paths, listed } = await withFiles(['a&<b>', 'a b+c ', 'new\nline', 'bell\x07']);
    expect(await listed()).toEqual(paths.toSorted());

    await storage.remove(paths.slice(0, 3));
    expect(await listed()).toEqual([paths[3]]);
    await storage.remove(paths);
    expect(await listed()).toEqual([]);
  });
});

describe.skipIf(minio.skip)('listing on S3', () => {
  test('an empty page with a token is not the end, for a listing or for a folder', async () => {
    const { storage, proxy, path, listed } = await withFiles([]);
    proxy.fault = ({ method, query }) => {
      if (method !== 'GET') return undefined;
      return query.has('continuation-token')
        ? listing(`<IsTruncated>false</IsTruncated><Contents><Key>${path}/a+b%20c</Key></Contents>`)
        : listing('<IsTruncated>true</IsTruncated><NextContinuationToken>2</NextContinuationToken>');
    };

    // This store ignores the request to encode keys, so they are not decoded.
    expect(await listed()).toEqual([`${path}/a+b%20c`]);
    expect(await storage.stat(path)).toMatchObject({ isFolder: true });
  });

  test.each([
    ['a web page', { status: 200, body: '<html><body>Welcome</body></html>' }],
    ['an empty answer', { status: 200 }],
    ['a cut listing with no token', listing('<IsTruncated>true</IsTruncated>')],
    ["a web server's 404", { status: 404, body: 'Not found' }],
  ])('%s is not an empty folder', async (_, answer) => {
    const { proxy, listed } = await withFiles([]);
    proxy.fault = () => answer;

    await expect(listed()).rejects.toMatchObject({
      code: 'STORAGE',
      message: expect.stringContaining('endpoint'),
    });
  });

  test('a key that is no path is named, not skipped', async () => {
    const { proxy, path, listed } = await withFiles([]);
    proxy.fault = () =>
      listing(`<IsTruncated>false</IsTruncated><CommonPrefixes><Prefix>${path}//</Prefix></CommonPrefixes>`);

    await expect(listed()).rejects.toThrow(`${path}//`);
  });
});

describe.skipIf(minio.skip)('reading on S3', () => {
  test.each(['cut-body', 'stall-body', 'hang', 'busy'])('%s costs one piece, not the file', async (fault) => {
    const { storage, proxy, direct, path } = await withFiles([], { requestTimeout: 2000 });
    const content = randomBytes(4 * 2 ** 20 + 100);
    await direct.storage.put(path, content);
    const isFirstPiece = ({ headers }) => headers.range.startsWith('bytes=0-');
    proxy.fault = failFirst(1, (request) => !isFirstPiece(request), fault);

    expect((await concatenate(storage.read(path))).equals(content)).toBe(true);
    expect(proxy.requests.filter((request) => !isFirstPiece(request)).length).toBeGreaterThan(1);
    expect(proxy.requests.at(-1).headers.range).toMatch(/^bytes=4194304-/);
  });

  test('a file that is replaced in mid-read is an error, not a mix', async () => {
    const { storage, proxy, direct, path } = await withFiles([]);
    await direct.storage.put(path, Buffer.alloc(4 * 2 ** 20 + 1, 'a'));
    proxy.fault = async () => {
      if (proxy.requests.length === 2) await direct.storage.put(path, Buffer.alloc(4 * 2 ** 20 + 1, 'b'));
    };

    await expect(concatenate(storage.read(path))).rejects.toThrow('was replaced while it was being read');
  });
});
