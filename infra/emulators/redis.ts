import type { Emulator } from './emulator.ts';
import { findProgram } from './process.ts';

export const redis: Emulator = {
  title: 'Redis',
  ready: /Ready to accept connections/,
  container: { image: 'redis:7.4-alpine', port: 6379 },

  lacks: () => (findProgram('redis-server') ? undefined : 'redis-server'),

  async command(port) {
    return { program: 'redis-server', args: ['--bind', '127.0.0.1', '--port', String(port), '--save', ''] };
  },

  async connect(host, port) {
    return { REDIS_URL: `redis://${host}:${port}` };
  },
};
