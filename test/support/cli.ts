import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

/** Starts the built command. `done` gives its exit status and output. */
export function startCli(args, { env = {}, shell = undefined } = {}) {
  const command = [process.execPath, MAIN, ...args];
  const [file, ...rest] = shell ? ['bash', '-o', 'pipefail', '-c', shell, 'bash', ...command] : command;
  const child = spawn(file, rest, { env: { ...process.env, ...env } });
  const status = new Promise((resolve) => child.on('close', resolve));
  const done = Promise.all([status, text(child.stdout), text(child.stderr)]);
  return { child, done: done.then(([status, stdout, stderr]) => ({ status, stdout, stderr })) };
}

/** Runs the built command. In `shell`, `"$@"` stands for it. */
export function cli(args, { input = '', ...options } = {}) {
  const { child, done } = startCli(args, options);
  child.stdin.end(input);
  return done;
}
