import { EventEmitter, once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { listen } from './listen.ts';

/**
 * A proxy on 127.0.0.1 before an emulator, for the length of the current test. It records each request in
 * `requests`, as `{ method, path, query, headers, body, reply }`, and asks `proxy.fault(request)` what to do:
 *
 * - nothing: pass it on
 * - `'busy'`: answer 503
 * - `'reset'`: close the connection, so that it has no effect
 * - `'hang'`: never answer
 * - `'drop-reply'`: let it take effect, and close the connection
 * - `'cut-body'`, `'stall-body'`: send half of the reply, then close or fall silent
 * - `{ status, headers, body }`: answer with that
 *
 * `reply` is set only if the client was sent the server's whole answer. `proxy.until(condition)` resolves once the
 * condition holds, and checks it again after each request.
 */
export async function startFaultProxy(target) {
  const proxy = { origin: '', requests: [], fault: (_request) => undefined, until };
  const events = new EventEmitter();

  async function until(condition) {
    for (;;) {
      const served = once(events, 'served');
      if (await condition()) return;
      await served;
    }
  }

  const server = createServer((incoming, response) => {
    serve(proxy, new URL(target), incoming, response)
      .catch(() => response.destroy())
      .then(() => events.emit('served'));
  });
  proxy.origin = await listen(server);
  onTestFinished(() => {
    server.close().closeAllConnections();
  });

  return proxy;
}

/** A fault for the first `count` requests that match. */
export function failFirst(count, matches, fault) {
  let left = count;
  return (request) => (matches(request) && left-- > 0 ? fault : undefined);
}

/** An error as S3 and Azure word it. */
export function refusal(status, code, message = code, headers = {}) {
  return {
    status,
    headers: { 'content-type': 'application/xml', 'x-ms-error-code': code, ...headers },
    body: `<?xml version="1.0" encoding="UTF-8"?><Error><Code>${code}</Code><Message>${message}</Message></Error>`,
  };
}

async function serve(proxy, target, incoming, response) {
  const { method, headers, url } = incoming;
  const [path, search] = url.split('?');
  const body = await buffer(incoming);
  const request = {
    method,
    path: decodeURIComponent(path),
    query: new URLSearchParams(search),
    headers,
    body,
  };
  proxy.requests.push(request);

  const fault = await proxy.fault(request);
  if (fault === 'hang') return;
  if (fault === 'reset') return response.destroy();
  if (fault === 'busy') return answer(response, refusal(503, 'ServerBusy'));
  if (typeof fault === 'object') return answer(response, fault);

  const reply = await forward(target, url, request);
  if (fault === 'drop-reply') return response.destroy();
  if (fault === 'cut-body' || fault === 'stall-body') {
    const half = reply.body.subarray(0, reply.body.length / 2);
    response
      .writeHead(reply.status, reply.headers)
      .write(half, () => fault === 'cut-body' && response.destroy());
    return;
  }
  if (!response.destroyed) request.reply = reply;
  answer(response, reply);
}

/** Keeps the Host header, which is signed. A connection for each request keeps the server's resets out of it. */
async function forward({ hostname, port }, path, { method, headers, body }) {
  const outgoing = httpRequest({ hostname, port, path, method, headers, agent: false }).end(body);
  const [reply] = await once(outgoing, 'response');
  // A server may refuse a request and hang up before all of its body is sent.
  outgoing.on('error', () => {});
  const { connection, ...replyHeaders } = reply.headers;
  return { status: reply.statusCode, headers: replyHeaders, body: await buffer(reply) };
}

function answer(response, { status, headers, body }) {
  response.writeHead(status, headers).end(body);
}
