import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { concatenate, listAll } from '../../../src/core/location.ts';
import { refusal } from '../../support/fault-proxy.ts';
import { EMPTY_RESULT, scriptedS3 } from '../../support/scripted-s3.ts';

const put = (storage) => storage.put('a', Buffer.from('a'));

/** Sends each kind of request that the adapter has. */
async function useFully(storage) {
  await put(storage);
  await storage.stat('a');
  await listAll({ storage, path: 'a' });
  await concatenate(storage.read('a'));
  await storage.publish([await storage.stage('_a', 'a').close()]);
  const abandoned = storage.stage('_b', 'b');
  await abandoned.close();
  await abandoned.abort();
  await storage.remove(['a', 'b']);
}

describe('the settings that a bucket may demand', () => {
  test('go with exactly the requests that take them', async () => {
    const acl = 'bucket-owner-full-control';
    const settings = { kmsKeyId: 'key', storageClass: 'STANDARD_IA', acl, requesterPays: true };
    const { storage, requests } = await scriptedS3(settings);
    await useFully(storage);

    expect(requests).toHaveLength(14);
    for (const { method, query, headers } of requests) {
      const creates = query.has('uploads') || (method === 'PUT' && !query.has('partNumber'));
      expect(headers['x-amz-request-payer']).toBe('requester');
      expect(headers['x-amz-server-side-encryption']).toBe(creates ? 'aws:kms' : undefined);
      expect(headers['x-amz-server-side-encryption-aws-kms-key-id']).toBe(creates ? 'key' : undefined);
      expect(headers['x-amz-acl']).toBe(creates ? acl : undefined);
      expect(headers['x-amz-storage-class']).toBe(query.has('uploads') ? 'STANDARD_IA' : undefined);
    }
  });

  test('go with a data file that is uploaded in one request', async () => {
    const { storage, requests } = await scriptedS3({ kmsKeyId: 'key', storageClass: 'STANDARD_IA' });
    await storage.putDataFile('a', new Uint8Array(1));

    expect(requests.map(({ headers }) => headers)).toMatchObject([
      { 'x-amz-storage-class': 'STANDARD_IA', 'x-amz-server-side-encryption-aws-kms-key-id': 'key' },
    ]);
  });

  test('are not sent by default', async () => {
    const { storage, requests } = await scriptedS3();
    await useFully(storage);
    const names = requests.flatMap(({ headers }) => Object.keys(headers));

    expect(names.join()).not.toMatch(/payer|encryption|acl|storage-class/);
  });

  test('are named when a policy refuses a write, and then satisfy it', async () => {
    const policy = ({ headers }) =>
      headers['x-amz-server-side-encryption'] === 'AES256' ? undefined : refusal(403, 'AccessDenied');

    await expect(put((await scriptedS3({}, policy)).storage)).rejects.toMatchObject({
      code: 'ACCESS_DENIED',
      message: expect.stringMatching(/kms:GenerateDataKey.*policy may also demand s3.serverSideEncryption/),
    });
    expect(await put((await scriptedS3({ serverSideEncryption: 'AES256' }, policy)).storage)).toBe(true);
  });

  test.each([
    ['KMS.DisabledException', 's3.kmsKeyId'],
    ['AccessControlListNotSupported', 's3.acl'],
    ['InvalidStorageClass', 's3.storageClass'],
  ])('%s names %s', async (code, option) => {
    const { storage } = await scriptedS3({}, () => refusal(400, code));
    await expect(put(storage)).rejects.toThrow(option);
  });

  test.each([{ storageClass: 'DEEP_ARCHIVE' }, { kmsKeyId: 'key', serverSideEncryption: 'AES256' }])(
    '%o is refused',
    async (settings) => {
      await expect(scriptedS3(settings)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    },
  );
});

describe('completing an upload', () => {
  // The timeout runs on a clock that only the test moves, so a slow machine cannot trip it.
  async function publishWith(complete) {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const { storage } = await scriptedS3({ requestTimeout: 1000, maxAttempts: 1 }, (_request, response) => {
      response.writeHead(200).write('<?xml version="1.0" encoding="UTF-8"?>');
      return complete(response);
    });
    const ticket = JSON.stringify({ id: '1', mark: 'mark', etags: ['"1"'] });
    return storage.publish([{ temp: '_a', target: 'a', size: 1, ticket }]);
  }

  /** Lets the client read what was sent, and then moves the clock. */
  async function pass(ms) {
    await setImmediate();
    vi.advanceTimersByTime(ms);
  }

  test('may outlast the timeout while white space comes', async () => {
    const published = publishWith(async (response) => {
      for (let count = 0; count < 30; count++) {
        response.write(' ');
        await pass(50);
      }
      response.end(EMPTY_RESULT);
    });
    await expect(published).resolves.toBeUndefined();
  });

  test('times out on silence', async () => {
    await expect(publishWith(() => pass(1000))).rejects.toMatchObject({ cause: { code: 'ETIMEDOUT' } });
  });

  test('fails on an error that follows the white space', async () => {
    const published = publishWith((response) => response.end('  <Error><Code>InternalError</Code></Error>'));
    await expect(published).rejects.toMatchObject({ retryable: true, cause: { code: 'InternalError' } });
  });
});

describe('an S3-compatible store', () => {
  test('gets a signed SHA-256 and no CRC-32, unless that is asked for', async () => {
    const plain = await scriptedS3();
    const asked = await scriptedS3({ requestChecksumCalculation: 'WHEN_SUPPORTED' });
    await Promise.all([put(plain.storage), put(asked.storage)]);

    const [{ headers }] = plain.requests;
    expect(headers['x-amz-content-sha256']).toBe(createHash('sha256').update('a').digest('hex'));
    expect(headers).not.toHaveProperty('x-amz-checksum-crc32');
    expect(asked.requests[0].headers).toHaveProperty('x-amz-checksum-crc32');
  });

  test("may answer a range with the whole object's checksum", async () => {
    const headers = { 'content-range': 'bytes 0-1/3', 'x-amz-checksum-crc32': 'NSRBwg==' };
    const { storage } = await scriptedS3({}, () => ({ status: 206, headers, body: 'ab' }));

    expect(String(await concatenate(storage.read('abc', { start: 0, end: 2 })))).toBe('ab');
  });

  test('may answer 404 to deleting a missing key', async () => {
    const { storage, requests } = await scriptedS3({}, () => refusal(404, 'NoSuchKey'));
    await storage.remove(['a', 'b']);

    expect(requests.map(({ method }) => method)).toEqual(['POST', 'DELETE', 'DELETE']);
  });
});
