import { execFileSync } from 'node:child_process';
import { resolve } from 'node:path';
import { afterAll } from 'vitest';
import { startServer } from '../python.ts';

const HOME = resolve('.cache/delta-rs');

/** delta-rs, in one process for the test file that calls this. It is installed and started on first use. */
export function useDeltaRs() {
  let python: ReturnType<typeof startServer>;
  afterAll(() => python?.stop());

  function ask(request) {
    python ??= start();
    return python.ask(request);
  }

  return {
    name: 'delta-rs',
    /** The table is `t` in the SQL. Values come in the form that `spelt` takes. */
    query: (folder, sql = 'SELECT * FROM t', version = undefined) =>
      ask({ action: 'query', folder, version, args: [sql] }),
    /** Runs one of the `ACTIONS` of serve.py. */
    run: (action, folder, ...args) => ask({ action, folder, args }),
  };
}

function start() {
  execFileSync('bash', [resolve('test/engines/delta/setup-delta-rs.sh'), HOME]);
  return startServer(`${HOME}/deltapy`, new URL('serve.py', import.meta.url));
}
