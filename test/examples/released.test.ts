// The programs that came with 0.1.0, taken from git and run against the built package.
import { execFile, spawn, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { emulator, isMissing } from '../support/emulators.ts';
import { newSchema } from '../support/postgres.ts';
import { releasedPaths, releasedText } from '../support/release.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

let root: string;
const example = (name) => join(root, 'examples', name);

beforeAll(() => {
  // Inside the checkout, so that 'lakesink' and its peers resolve.
  mkdirSync('.cache', { recursive: true });
  root = mkdtempSync(resolve('.cache/released-'));
  for (const path of releasedPaths('examples', 'infra/azure-functions/src')) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), releasedText(path));
  }
});

afterAll(() => rmSync(root, { recursive: true, force: true }));

async function node(args, { cwd = tempFolder(), env = {} } = {}) {
  return (await promisify(execFile)(process.execPath, args, { cwd, env: { ...process.env, ...env } })).stdout;
}

test('start.mjs writes the athletes, and prints the folders and one partition', async () => {
  const cwd = tempFolder();
  const output = await node([example('start.mjs')], { cwd });

  expect(output).toContain('  Year=2012/Country=United States/\n');
  expect(output).toMatch(/\|\s*Chen Ruolin\|\s*Diving\|.*China\|/);
  expect(await duckdb(`SELECT count(*)::int AS n FROM '${cwd}/out/athletes/*/*/*.csv'`)).toEqual([{ n: 9 }]);
});

test('unit-test.mjs passes', async () => {
  expect(await node(['--test-reporter=tap', example('unit-test.mjs')])).toMatch(/# pass 2\n# fail 0/);
});

test('the tutorials print their results', async () => {
  const output = await node([example('tutorials/partitioned-output.mjs'), tempFolder()]);
  expect(output).toContain('dbfs:/mnt/lake/byYear/Year=2012/\ndbfs:/mnt/lake/byYear/_SUCCESS\n');
  expect(output).toContain('|Katie Ledecky|United States|Swimming|');
  expect(output).toMatch(/LIMIT_EXCEEDED: .*'Athlete'/);
  expect(output).toMatch(/bucketed\/part-00000-.*_0000\d\.c000\.snappy\.parquet/);

  expect(await node([example('tutorials/partitions-in-memory.mjs')])).toContain(
    "repartition(2, 'name'): 2 -> [Alex 20, Cathy 40, Alex 50] [Bob 30]\n",
  );
});

test.skipIf(isMissing('postgres'))(
  'postgres-daily.mjs exports exact values, and backfills one day',
  async () => {
    const sql = readFileSync(example('postgres-orders.sql'), 'utf8');
    const { client, env } = await newSchema(sql, 'Pacific/Apia');

    const out = `${tempFolder()}/orders`;
    const daily = (...args) => node([example('postgres-daily.mjs'), out, ...args], { env });
    const columns = "concat_ws(' ', id, ordered_on, due_on, paid_at, total) AS line";
    const exported = async () =>
      (await duckdb(`SELECT ${columns} FROM '${out}/**/*.parquet' ORDER BY id`)).map(({ line }) => line);
    const otherDays = () => filesBelow(out).filter((path) => /^ordered_on=2025-03-0[13]/.test(path));

    expect(await daily()).toBe('Rows: 5. Files written: 3. Files replaced: 0.\n');
    const lines = [
      '1 2025-03-01 2025-03-31 2025-03-01 23:30:00.000001+00 19.90',
      '3 2025-03-02 2011-12-30 2025-03-01 15:15:00+00 0.10',
      '4 2025-03-02 2025-04-01 5.00',
      '9007199254740993 2025-03-01 123456789012345678.91',
      '9223372036854775807 2025-03-03 2025-04-02 2025-03-03 12:00:00+00 -0.01',
    ];
    expect(await exported()).toEqual(lines);
    const untouched = otherDays();
    expect(untouched).toHaveLength(2);

    await client.query('DELETE FROM orders WHERE id = 3; UPDATE orders SET total = 7.77');
    expect(await daily('2025-03-02')).toBe('Rows: 1. Files written: 1. Files replaced: 1.\n');
    expect(await exported()).toEqual(lines.toSpliced(1, 2, '4 2025-03-02 2025-04-01 7.77'));
    expect(otherDays()).toEqual(untouched);
  },
);

test.skipIf(isMissing('redis'))('bullmq-backfill.mjs writes a week', async () => {
  // Today's example has a queue of the same name, in database 0.
  const env = { REDIS_URL: `${(await emulator('redis')).REDIS_URL}/1` };
  const out = `${tempFolder()}/readings`;
  const worker = spawn(process.execPath, [example('bullmq-backfill.mjs'), 'work', out], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  onTestFinished(() => {
    worker.kill('SIGKILL');
  });

  expect(await node([example('bullmq-backfill.mjs'), 'start', out], { env })).toBe(
    'Committed 10080 rows in 7 files.\n',
  );
  expect(await duckdb(`SELECT count(DISTINCT (day, minute))::int AS n FROM '${out}/**/*.parquet'`)).toEqual([
    { n: 10_080 },
  ]);
});

test('the Azure Functions app compiles', async () => {
  const { compilerOptions } = JSON.parse(releasedText('tsconfig.json'));
  const project = { compilerOptions: { ...compilerOptions, noEmit: true }, include: ['infra'] };
  writeFileSync(join(root, 'tsconfig.json'), JSON.stringify(project));

  expect(spawnSync('npx', ['tsc', '--project', root], { encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});
