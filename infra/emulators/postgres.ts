import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { chown, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Emulator } from './emulator.ts';
import { findProgram } from './process.ts';

const password = 'postgres-emulator-secret';

/** PostgreSQL refuses to run as root, so there it runs as `nobody`. */
const uid = process.getuid?.() === 0 ? 65534 : undefined;

/** Tests that run side by side each need replication slots, and wait for the WAL writer when they catch up. */
const SETTINGS = [
  'wal_level=logical',
  'max_replication_slots=40',
  'max_wal_senders=40',
  'wal_writer_delay=10ms',
  'fsync=off',
].flatMap((setting) => ['-c', setting]);

export const postgres: Emulator = {
  title: 'PostgreSQL',
  ready: /ready to accept connections/,
  container: {
    image: 'postgres:17-alpine',
    port: 5432,
    command: ['postgres', ...SETTINGS],
    env: { POSTGRES_PASSWORD: password },
    // The image starts the server once to set it up, and then for good.
    readyCount: 2,
  },

  lacks: () => (findProgram('initdb', debianFolders()) ? undefined : 'postgresql'),

  async command(port, folder) {
    const program = (name: string): string => findProgram(name, debianFolders()) ?? name;
    await writeFile(join(folder, 'password'), password);
    if (uid !== undefined) await chown(folder, uid, uid);

    const login = ['--username=postgres', '--pwfile=password', '--auth=scram-sha-256'];
    const setUp = ['--pgdata=data', '--encoding=UTF8', '--no-locale', '--no-sync', ...login];
    await promisify(execFile)(program('initdb'), setUp, { cwd: folder, uid });

    const args = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', '', ...SETTINGS];
    return { program: program('postgres'), args, uid };
  },

  async connect(host, port) {
    return { DATABASE_URL: `postgres://postgres:${password}@${host}:${port}/postgres` };
  },
};

/** Debian and Ubuntu keep the server's programs off PATH. */
function debianFolders(): string[] {
  const root = '/usr/lib/postgresql';
  return existsSync(root) ? readdirSync(root).map((version) => join(root, version, 'bin')) : [];
}
