import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';

const usedPorts = new Set<number>();

/**
 * Starts a server on 127.0.0.1, and gives its origin, which no earlier server of this process had. The adapters cache a
 * store by its address, so a reused port would bring back what they had learnt about another test's server.
 */
export async function listen(server: Server): Promise<string> {
  // Closing an idle connection would reset the request of a client that is just taking it up again.
  server.keepAliveTimeout = 0;

  for (;;) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    if (!usedPorts.has(port)) {
      usedPorts.add(port);
      return `http://127.0.0.1:${port}`;
    }
    await once(server.close(), 'close');
  }
}
