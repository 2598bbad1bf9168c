import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { emulator, isMissing } from '../support/emulators.ts';

async function exchange(url, bytes) {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  socket.write(bytes);
  const [reply] = await once(socket, 'data');
  socket.destroy();
  return String(reply);
}

test.skipIf(isMissing('redis'))('Redis starts once for the run, and answers', async () => {
  const [first, second] = await Promise.all([emulator('redis'), emulator('redis')]);

  expect(second).toEqual(first);
  expect(await exchange(first.REDIS_URL, 'PING\r\n')).toBe('+PONG\r\n');
});

test.skipIf(isMissing('postgres'))('PostgreSQL starts, also for root, and asks for a password', async () => {
  const { DATABASE_URL } = await emulator('postgres');
  const startupMessage = '\0\0\0\x17\0\x03\0\0user\0postgres\0\0';

  expect(await exchange(DATABASE_URL, startupMessage)).toContain('SCRAM-SHA-256');
});
