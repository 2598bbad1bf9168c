import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { openS3 } from '../../adapters/index.ts';
import { listen } from './listen.ts';

/** S3 always names its namespace, and older SDKs cannot parse an empty element without it. */
export const EMPTY_RESULT = '<Result xmlns="http://s3.amazonaws.com/doc/2006-03-01/"></Result>';

/**
 * A bucket on 127.0.0.1 that stores nothing, and gives every request the least answer that the adapter accepts.
 * `script(request, response)` may return `{ status, headers, body }` to answer otherwise, or write to `response`.
 */
export async function scriptedS3(
  settings = {},
  script = (_request, _response) => undefined,
  bucket = 'lake',
) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, headers, url } = incoming;
    const [path, search] = url.split('?');
    // At an IP address, the SDK puts two slashes after the name of a directory bucket.
    const key = decodeURIComponent(path).replace(/^\/[^/]+\/*/, '');
    const request = {
      method,
      key,
      headers,
      query: new URLSearchParams(search),
      body: await buffer(incoming),
    };
    requests.push(request);

    const answer = (await script(request, response)) ?? usualAnswer(request);
    if (!response.headersSent) response.writeHead(answer.status ?? 200, answer.headers).end(answer.body);
  });
  const endpoint = await listen(server);
  onTestFinished(() => {
    server.close().closeAllConnections();
  });

  const storage = await openS3(bucket, {
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'id', secretAccessKey: 'secret' },
    ...settings,
  });
  return { storage, requests };
}

function usualAnswer({ method, query }) {
  if (query.has('uploads')) return { body: '<Result><UploadId>1</UploadId></Result>' };
  if (query.has('list-type')) return { body: '<Result><IsTruncated>false</IsTruncated></Result>' };
  if (method === 'POST') return { body: EMPTY_RESULT };
  if (method === 'GET') return { status: 206, headers: { 'content-range': 'bytes 0-1/2' }, body: '{}' };
  return { headers: { etag: '"1"' } };
}
