import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from 'vitest';

const HEADERS = {
  'X-Trino-User': 'test',
  'X-Trino-Catalog': 'delta',
  'X-Trino-Time-Zone': 'UTC',
  'X-Trino-Client-Capabilities': 'PARAMETRIC_DATETIME',
};

/** Trino, in one process for the test file that calls this. It is installed and started on first use. */
export function useTrino() {
  let starting: ReturnType<typeof start>;
  const schemas = new Map();
  afterAll(async () => (await starting)?.stop());

  return {
    name: 'Trino',
    /** The table is `t` in the SQL. Values come in the form that `spelt` takes, and names in lower case. */
    async query(folder, sql = 'SELECT * FROM t') {
      starting ??= start();
      const { port } = await starting;
      if (!schemas.has(folder)) {
        const schema = `s${schemas.size}`;
        schemas.set(folder, schema);
        await execute(port, `CREATE SCHEMA ${schema}`);
        await execute(port, `CALL system.register_table('${schema}', 't', 'file://${folder}')`);
      }
      return execute(port, sql, schemas.get(folder));
    },
  };
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function start() {
  const folder = mkdtempSync(join(tmpdir(), 'lakesink-trino-'));
  const port = await freePort();
  const child = spawn('bash', ['test/engines/delta/trino.sh', '.cache/trino', folder, `${port}`]);
  const closed = once(child, 'close').then(() => rmSync(folder, { recursive: true, force: true }));

  await new Promise((resolve, reject) => {
    let log = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        log = log.slice(-2000) + text;
        if (log.includes('SERVER STARTED')) resolve();
      });
    }
    closed.then(() => reject(new Error(`Trino stopped. It needs micromamba and Java 17 on PATH.\n${log}`)));
  });

  return {
    port,
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}

async function execute(port, sql, schema = 'default') {
  const headers = { ...HEADERS, 'X-Trino-Schema': schema };
  const rows = [];
  let response = await fetch(`http://127.0.0.1:${port}/v1/statement`, { method: 'POST', body: sql, headers });

  for (;;) {
    const { error, columns, data = [], nextUri } = parseExactly(await response.text());
    // Just after it starts, the server has not yet found itself as a worker.
    if (error?.errorName === 'NO_NODES_AVAILABLE') return sleep(1000).then(() => execute(port, sql, schema));
    if (error) throw new Error(`Trino: ${error.message}`);

    for (const row of data) {
      const entries = columns.map(({ name, typeSignature }, at) => [name, plain(row[at], typeSignature)]);
      rows.push(Object.fromEntries(entries));
    }
    if (!nextUri) return rows;
    response = await fetch(nextUri, { headers });
  }
}

/** Whole numbers of 16 digits or more become text, since `JSON.parse` would round them. */
function parseExactly(json) {
  const stringsAndNumbers = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
  return JSON.parse(json.replace(stringsAndNumbers, (token) => token.replace(/^-?\d{16,}$/, '"$&"')));
}

function plain(value, { rawType, arguments: parameters }) {
  if (value === null) return null;
  const inner = parameters.map((parameter) => parameter.value);

  switch (rawType) {
    case 'row':
      return Object.fromEntries(
        inner.map(({ fieldName, typeSignature }, at) => [fieldName.name, plain(value[at], typeSignature)]),
      );
    case 'array':
      return value.map((item) => plain(item, inner[0]));
    case 'map':
      return Object.entries(value).map(([key, item]) => [key, plain(item, inner[1])]);
    case 'real':
      return Math.fround(Number(value));
    case 'timestamp':
      return value.replace(' ', 'T');
    case 'timestamp with time zone':
      return value.replace(' ', 'T').replace(' UTC', '000Z');
    default:
      return value;
  }
}
