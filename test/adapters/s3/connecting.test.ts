import { writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { S3Client } from '@aws-sdk/client-s3';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { openS3 } from '../../../adapters/index.ts';
import { concatenate, listAll } from '../../../src/core/location.ts';
import { failFirst, refusal } from '../../support/fault-proxy.ts';
import { freshBehindProxy } from '../../support/proxied.ts';
import { storeNamed } from '../../support/stores.ts';
import { tempFolder } from '../../support/temp.ts';

const minio = storeNamed('minio');
const credentials = { accessKeyId: 'id', secretAccessKey: 'hunter2' };
const settings = { endpoint: 'http://127.0.0.1:9000', region: 'us-east-1', credentials };

afterEach(() => vi.unstubAllEnvs());

/** The error of each kind of call. */
function failures(storage, path = 'a') {
  const calls = [
    storage.stat(path),
    listAll({ storage, path }),
    concatenate(storage.read(path)),
    storage.put(path, Buffer.from('a')),
    storage.stage('_temp', path).close(),
    storage.remove([path, 'b']),
  ];
  return Promise.all(calls.map((call) => call.then(() => 'no error').catch((error) => error)));
}

function expectAll(errors, code, text) {
  for (const error of errors) {
    expect(error).toMatchObject({ code, retryable: false, message: expect.stringContaining(text) });
  }
}

describe('the options of openS3', () => {
  test('equal options give the same store, and any difference another', async () => {
    const store = await openS3('lake', settings);
    const reordered = { credentials: { ...credentials }, region: 'us-east-1', endpoint: settings.endpoint };

    expect(await openS3('lake', reordered)).toBe(store);
    expect(await openS3('pond', settings)).not.toBe(store);
    expect(await openS3('lake', { ...settings, credentials: { ...credentials, accessKeyId: 'b' } })).not.toBe(
      store,
    );
    expect(await openS3('lake', new S3Client(settings))).not.toBe(
      await openS3('lake', new S3Client(settings)),
    );
  });

  test.each([
    [{ acessKey: 'hunter2' }, "Unknown option 'acessKey'"],
    [{ maxAttempts: 0 }, 'maxAttempts must be a whole number'],
    [{ credentials: { secretAccessKey: 'hunter2' } }, 'credentials must be { accessKeyId, secretAccessKey }'],
    [{ client: {} }, 'must be an S3Client'],
    [{ client: new S3Client(settings) }, 'cannot go with s3.client'],
    [{ endpoint: 'localhost:9000' }, 'such as http://localhost:9000'],
    [{ endpoint: 'http://id:hunter2@127.0.0.1:9000' }, 'no user, password or query'],
  ])('wrong option %# is refused', async (wrong, text) => {
    const error = await openS3('lake', { ...settings, ...wrong }).catch((error) => error);

    expectAll([error], 'INVALID_OPTION', text);
    expect(inspect(error)).not.toContain('hunter2');
  });

  test.each(['localhost:9000', '127.0.0.1:9000', 'http://id:hunter2@127.0.0.1:9000'])(
    'the endpoint %s is refused in the environment too',
    async (endpoint) => {
      vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
      const error = await openS3('lake', { region: 'us-east-1', credentials }).catch((error) => error);

      expect(error).toMatchObject({ code: 'INVALID_OPTION', details: { option: 's3.endpoint' } });
      expect(inspect(error)).not.toContain('hunter2');
    },
  );
});

describe('a bucket on AWS', () => {
  /** Stands for the network: the bucket is in Ireland, and any other region says so. */
  async function inIreland(bucket, region) {
    vi.stubEnv('AWS_REGION', 'us-west-2');
    vi.stubEnv('AWS_IGNORE_CONFIGURED_ENDPOINT_URLS', 'true');
    const sent = [];
    async function handle({ hostname, path, headers }) {
      const signedFor = /\/([^/]+)\/s3\/aws4_request/.exec(headers.authorization)[1];
      sent.push(`${hostname}${path} ${signedFor}`);
      const statusCode = signedFor === 'eu-west-1' ? 200 : 301;
      return {
        response: { statusCode, headers: { 'x-amz-bucket-region': 'eu-west-1' }, body: Readable.from([]) },
      };
    }
    return { sent, storage: await openS3(bucket, { region, credentials, requestHandler: { handle } }) };
  }

  test("is followed to its own region, once, when only the environment's was known", async () => {
    const { sent, storage } = await inIreland('lake');
    await storage.put('k=a%2Fb/x', Buffer.from('a'));
    await storage.stat('y');

    expect(sent).toEqual([
      'lake.s3.us-west-2.amazonaws.com/k%3Da%252Fb/x us-west-2',
      'lake.s3.eu-west-1.amazonaws.com/k%3Da%252Fb/x eu-west-1',
      'lake.s3.eu-west-1.amazonaws.com/y eu-west-1',
    ]);
  });

  test('is found by requests that set out together, also with a dot in its name', async () => {
    const { sent, storage } = await inIreland('my.lake');
    await Promise.all([storage.stat('a'), storage.stat('b')]);
    expect(sent).toContain('s3.eu-west-1.amazonaws.com/my.lake/b eu-west-1');
  });

  test('is not followed out of a region that was given', async () => {
    const { storage } = await inIreland('lake', 'us-east-2');
    expectAll(await failures(storage), 'INVALID_OPTION', 'eu-west-1');
  });
});

describe.skipIf(minio.skip)('reaching a bucket', () => {
  test.each([
    ['AWS_ENDPOINT_URL', (endpoint) => vi.stubEnv('AWS_ENDPOINT_URL', endpoint)],
    ['AWS_ENDPOINT_URL_S3', (endpoint) => vi.stubEnv('AWS_ENDPOINT_URL_S3', endpoint)],
    [
      'the profile',
      (endpoint) => {
        const file = `${tempFolder()}/config`;
        writeFileSync(file, `[default]\nendpoint_url = ${endpoint}\n`);
        vi.stubEnv('AWS_CONFIG_FILE', file);
      },
    ],
  ])('an endpoint in %s gets path-style addresses and needs no region', async (_, configure) => {
    const { proxy, options, path } = await freshBehindProxy(minio);
    const endpoint = proxy.origin.replace('127.0.0.1', 'localhost');
    configure(endpoint);
    // Whatever address the SDK settles on, the connection stays on 127.0.0.1.
    const lookup = (_host, _options, done) => done(null, [{ address: '127.0.0.1', family: 4 }]);
    const requestHandler = { httpAgent: new http.Agent({ lookup }), httpsAgent: new https.Agent({ lookup }) };
    const storage = await openS3('lake', {
      credentials: options.s3.credentials,
      requestHandler,
      maxAttempts: 1,
    });
    await storage.put(path, Buffer.from('a'));

    expect(proxy.requests).toMatchObject([
      { path: `/lake/${path}`, headers: { host: new URL(endpoint).host } },
    ]);
  });

  test("the user's own client does the work, bare or with tunables", async () => {
    const { options, path } = await minio.fresh();
    const client = new S3Client({ ...options.s3, forcePathStyle: true });
    const [bare, tuned] = [await openS3('lake', client), await openS3('lake', { client, pageSize: 1 })];
    await bare.put(path, Buffer.from('abcdef'));

    expect(String(await concatenate(tuned.read(path, { start: 1, end: 3 })))).toBe('bc');
  });

  test('a missing bucket is named by every call', async () => {
    const { options } = await minio.fresh();
    expectAll(
      await failures(await openS3('no-such-lake', options.s3)),
      'NOT_FOUND',
      "no bucket 'no-such-lake'",
    );
  });

  test.each(['accessKeyId', 'secretAccessKey'])('a wrong %s is named by every call', async (field) => {
    const { s3 } = (await minio.fresh()).options;
    const storage = await openS3('lake', { ...s3, credentials: { ...s3.credentials, [field]: 'mistyped' } });
    expectAll(await failures(storage), 'ACCESS_DENIED', 'The credentials are wrong');
  });

  test.each([
    [
      refusal(301, 'PermanentRedirect', '', { 'x-amz-bucket-region': 'eu-west-1' }),
      'INVALID_OPTION',
      'eu-west-1',
    ],
    [refusal(400, 'AuthorizationHeaderMalformed'), 'INVALID_OPTION', 'AWS_REGION'],
    [refusal(400, 'ExpiredToken'), 'ACCESS_DENIED', 'expired'],
    [refusal(403, 'AccessDenied'), 'ACCESS_DENIED', 'The credentials need s3:'],
  ])('refusal %# is named by every call', async (answer, code, text) => {
    const { storage, proxy } = await freshBehindProxy(minio);
    proxy.fault = () => answer;
    expectAll(await failures(storage), code, text);
  });

  test('credentials that cannot be loaded are named, without the words of their provider', async () => {
    const { options } = await minio.fresh();
    const failure = Object.assign(new Error('printed hunter2'), { name: 'CredentialsProviderError' });
    const errors = await failures(
      await openS3('lake', { ...options.s3, credentials: () => Promise.reject(failure) }),
    );

    expectAll(errors, 'ACCESS_DENIED', 'No AWS credentials');
    expect(inspect(errors)).not.toContain('hunter2');
  });

  test('a name that is too long is refused before any byte is sent', async () => {
    const { storage, path } = await minio.fresh();
    const file = storage.stage(`${path}/_0.tmp`, `${path}/${'abcdefghi/'.repeat(110)}a`);
    await expect(file.close()).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });

  test("a request is signed again once the SDK has learnt the store's time", async () => {
    const { storage, proxy, path } = await freshBehindProxy(minio);
    const date = new Date(Date.now() + 10 * 60_000).toUTCString();
    proxy.fault = failFirst(1, () => true, refusal(403, 'RequestTimeTooSkewed', '', { date }));

    expect(await storage.put(path, Buffer.from('a'))).toBe(true);
  });
});
