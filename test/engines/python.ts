import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** Runs a Python script that answers each line of JSON with `{ rows }` or `{ error }`. Await each call before the next. */
export function startServer(python, script, { env = {}, advice = '' } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'lakesink-engines-'));
  const child = spawn(python, [fileURLToPath(script)], {
    cwd: folder,
    env: { ...process.env, LANG: 'C.UTF-8', TZ: 'UTC', ...env },
  });

  let log = '';
  const note = (text) => {
    log += text;
  };
  child.stderr.on('data', note);
  child.stdin.on('error', note);
  const closed = once(child, 'close').catch(note);
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();

  return {
    async ask(request) {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      const line = await Promise.race([replies.next(), closed]);
      if (!line?.value) throw new Error(`${python} stopped.\n${log.slice(-2000)}\n${advice}`);
      const { rows, error } = JSON.parse(line.value);
      if (error) throw new Error(error);
      return rows;
    },
    async stop() {
      child.stdin.end();
      await closed;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
