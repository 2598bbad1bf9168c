import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import type { Emulator, RunningEmulator } from './emulator.ts';

const START_TIMEOUT = 100_000;

/** The first program of this name on PATH, or else in `otherFolders`. */
export function findProgram(name: string, otherFolders: readonly string[] = []): string | undefined {
  const file = process.platform === 'win32' ? `${name}.exe` : name;
  return [...(process.env.PATH ?? '').split(delimiter), ...otherFolders]
    .map((folder) => join(folder, file))
    .find((path) => existsSync(path));
}

/** Runs a server on a free port of 127.0.0.1, with its data in a folder that goes when it stops. */
export async function startProcess(emulator: Emulator): Promise<RunningEmulator> {
  const folder = await mkdtemp(join(tmpdir(), 'lakesink-emulator-'));
  let kill = async (): Promise<void> => {};
  const stop = async (): Promise<void> => {
    await kill();
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  };

  try {
    const port = await freePort();
    const { program, args, env, uid } = await emulator.command(port, folder);
    const child = spawn(program, args, { cwd: folder, env: { ...process.env, ...env }, uid });
    kill = killerOf(child);
    const { groups } = await untilReady(child, emulator);
    return { env: await emulator.connect('127.0.0.1', Number(groups?.port ?? port)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Interrupts the child when called, or when this process exits, and kills one that lingers. */
function killerOf(child: ChildProcessWithoutNullStreams): () => Promise<void> {
  const closed = new Promise((resolve) => child.on('close', resolve));
  const interrupt = (): boolean => child.kill('SIGINT');
  process.once('exit', interrupt);

  return async () => {
    process.off('exit', interrupt);
    interrupt();
    const timer = setTimeout(() => child.kill('SIGKILL'), 2000);
    await closed;
    clearTimeout(timer);
  };
}

function untilReady(
  child: ChildProcessWithoutNullStreams,
  { title, ready }: Emulator,
): Promise<RegExpExecArray> {
  return new Promise((resolve, reject) => {
    let output = '';
    const fail = (what: string): void => reject(new Error(`${title} ${what}. It printed:\n${output}`));
    const watch = (chunk: Buffer): void => {
      output = (output + chunk).slice(-10_000);
      const match = ready.exec(output);
      if (match) resolve(match);
    };

    child.stdout.on('data', watch);
    child.stderr.on('data', watch);
    child.on('error', reject);
    child.on('close', (code) => fail(`ended with code ${code}`));
    setTimeout(() => fail(`was not ready after ${START_TIMEOUT / 1000} s`), START_TIMEOUT).unref();
  });
}
