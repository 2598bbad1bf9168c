import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { account, accountKey, authorize } from './dfs-server/access.ts';
import { serveBlob } from './dfs-server/blob-api.ts';
import { serveDfs } from './dfs-server/dfs-api.ts';
import { FileSystem } from './dfs-server/file-system.ts';
import {
  type Quirks,
  Refusal,
  type Reply,
  type Request,
  splitPath,
  usualQuirks,
} from './dfs-server/protocol.ts';
import { listen } from './listen.ts';

export { contributorToken, sasFor } from './dfs-server/access.ts';
export type { Quirks, Request };

/** An error in place of the request; no answer at all; or the request carried out and its reply spoilt. */
export type Fault = { status: number; code: string } | 'hang' | 'lose-reply' | 'cut-body' | 'stall-body';

export interface DfsServer {
  readonly account: string;
  readonly accountKey: string;
  /** The host to name in an `abfss://` URL. */
  readonly host: string;
  /** `http://127.0.0.1:<port>/<account>` */
  readonly endpoint: string;
  readonly connectionString: string;
  /** Read afresh for each request. */
  readonly quirks: Quirks;
  /** Every request so far. */
  readonly requests: Omit<Request, 'body'>[];
  /** Asked about each request before it is served. */
  intercept?: (request: Request) => Fault | undefined | Promise<Fault | undefined>;
  /** The SDKs can create a container too. */
  createContainer(name: string): FileSystem;
  close(): Promise<void>;
}

/**
 * An ADLS Gen2 account with a hierarchical namespace, in memory on 127.0.0.1, for the real SDKs to talk to.
 * It serves the calls that lakesink makes, and answers 501 to the rest.
 */
export async function startDfsServer(quirks: Partial<Quirks> = {}): Promise<DfsServer> {
  const containers = new Map<string, FileSystem>();
  const http = createServer((incoming, response) =>
    handle(incoming, response).catch(() => response.destroy()),
  );
  const endpoint = `${await listen(http)}/${account}`;

  const server: DfsServer = {
    account,
    accountKey,
    host: `${account}.dfs.core.windows.net`,
    endpoint,
    connectionString: `DefaultEndpointsProtocol=http;AccountName=${account};AccountKey=${accountKey};BlobEndpoint=${endpoint};`,
    quirks: { ...usualQuirks, ...quirks },
    requests: [],
    createContainer(name) {
      const files = new FileSystem(server.quirks);
      containers.set(name, files);
      return files;
    },
    async close() {
      http.close().closeAllConnections();
      await once(http, 'close');
    },
  };

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url ?? '', endpoint);
    const head = parse(incoming, url);
    const request = { ...head, body: await buffer(incoming) };
    server.requests.push(head);

    const fault = await server.intercept?.(request);
    if (fault === 'hang') return;
    try {
      if (typeof fault === 'object') throw new Refusal(fault.status, fault.code);
      authorize(request, url.pathname);
      send(response, serve(request), fault);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      send(response, error.toReply(request.api), fault);
    }
  }

  function serve(request: Request): Reply {
    const files = containers.get(request.container);
    if (request.method === 'PUT' && request.query.get('restype') === 'container') {
      if (files) throw new Refusal(409, 'ContainerAlreadyExists');
      server.createContainer(request.container);
      return { status: 201 };
    }
    if (!files) throw new Refusal(404, request.api === 'dfs' ? 'FilesystemNotFound' : 'ContainerNotFound');

    const resolved = { ...request, path: files.resolve(request.path) };
    return request.api === 'dfs' ? serveDfs(files, resolved) : serveBlob(files, resolved);
  }

  return server;
}

function parse({ method = '', headers }: IncomingMessage, url: URL): Omit<Request, 'body'> {
  const query = url.searchParams;
  const isDfs = ['resource', 'action', 'mode', 'recursive'].some((name) => query.has(name));
  return { method, api: isDfs ? 'dfs' : 'blob', ...splitPath(account, url.pathname), query, headers };
}

function send(response: ServerResponse, reply: Reply, fault: Fault | undefined): void {
  if (fault === 'lose-reply') {
    response.destroy();
    return;
  }

  const body = Buffer.from(reply.body ?? '');
  response.writeHead(reply.status, { ...reply.headers, 'content-length': body.length });
  if (fault === 'cut-body' || fault === 'stall-body') {
    response.write(body.subarray(0, body.length >> 1), () => fault === 'cut-body' && response.destroy());
  } else {
    response.end(body);
  }
}
