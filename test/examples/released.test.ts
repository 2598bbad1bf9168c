// The guides and programs that came with 0.2.0, taken from git and run against the built package. The quick run leaves
// out those that are the same today, since the tests of today's guides and examples run them.
import { execFile, spawn, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual, promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { judgeDelta } from '../support/delta-judge.ts';
import { duckdb } from '../support/duckdb.ts';
import { emulator, isMissing } from '../support/emulators.ts';
import { isFullRun } from '../support/full-run.ts';
import { blocksIn, blocksOf, followGuide, GUIDES, isRunnable, newProject } from '../support/guides.ts';
import { newSchema } from '../support/postgres.ts';
import { releasedPaths, releasedText } from '../support/release.ts';
import { tempFolder } from '../support/temp.ts';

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

/** Whether the quick run may leave out these examples. */
function areRunToday(...names) {
  const isSame = (path) => existsSync(path) && readFileSync(path, 'utf8') === releasedText(path);
  return !isFullRun && releasedPaths(...names.map((name) => `examples/${name}`)).every(isSame);
}

const guides = new Map(
  releasedPaths('docs/guides').map((path) => [basename(path), blocksOf(releasedText(path))]),
);

const guidesToRun = [...guides]
  .filter(([, blocks]) => isRunnable(blocks))
  .filter(
    ([name, blocks]) => isFullRun || !GUIDES.includes(name) || !isDeepStrictEqual(blocks, blocksIn(name)),
  );

test.for(guidesToRun)('%s prints what it says', ([, blocks], { skip }) =>
  followGuide(blocks, newProject([...guides.values()].flat()), skip),
);

test.skipIf(areRunToday('start.mjs'))(
  'start.mjs writes the athletes, and prints the folders and one partition',
  async () => {
    const cwd = tempFolder();
    const output = await node([example('start.mjs')], { cwd });

    expect(output).toContain('  Year=2012/Country=United States/\n');
    expect(output).toMatch(/\|\s*Chen Ruolin\|\s*Diving\|.*China\|/);
    expect(await duckdb(`SELECT count(*)::int AS n FROM '${cwd}/out/athletes/*/*/*.csv'`)).toEqual([
      { n: 9 },
    ]);
  },
);

test.skipIf(areRunToday('unit-test.mjs'))('unit-test.mjs passes', async () => {
  expect(await node(['--test-reporter=tap', example('unit-test.mjs')])).toMatch(/# pass 2\n# fail 0/);
});

test.skipIf(areRunToday('tutorials'))('the tutorials print their results', async () => {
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
  'postgres-daily.mjs keeps a table in step, with exact values',
  async () => {
    const { client, env } = await newSchema(
      readFileSync(example('postgres-orders.sql'), 'utf8'),
      'Pacific/Apia',
    );
    const out = `${tempFolder()}/orders`;
    const daily = (...args) => node([example('postgres-daily.mjs'), out, ...args], { env });

    async function expectSameRows() {
      const sql = 'SELECT id, ordered_on::text, due_on::text, total FROM orders ORDER BY id';
      const exported = (await judgeDelta(out)).sort((a, b) => (BigInt(a.id) < BigInt(b.id) ? -1 : 1));
      expect(exported).toMatchObject((await client.query(sql)).rows);
    }

    expect(await daily('load')).toBe('Version 0 has 5 rows.\n');
    await client.query(`ALTER TABLE orders ADD coupon text;
    UPDATE orders SET ordered_on = '2025-03-05', coupon = 'spring' WHERE id = 1;
    DELETE FROM orders WHERE id = 3`);
    expect(await daily('changes')).toBe('Version 1 has 4 rows.\n');
    await expectSameRows();
    if (!isFullRun) return;

    await client.query('UPDATE orders SET total = 7.77 WHERE id = 4');
    expect(await daily('backfill', '2025-03-02')).toBe('Version 2 has 4 rows.\n');
    await expectSameRows();

    expect(await daily('undo', '0')).toBe('Version 3 has 5 rows.\n');
    await daily('changes');
    await expectSameRows();

    await client.query("DELETE FROM orders WHERE customer_id = 42 OR ordered_on < '2025-03-02'");
    await daily('retain', '2025-03-02');
    await daily('erase', '42');
    await expectSameRows();
    expect(
      await duckdb(`FROM read_parquet('${out}/*/*.parquet', union_by_name = true) WHERE customer_id = 42`),
    ).toEqual([]);
  },
);

test.skipIf(isMissing('redis') || areRunToday('bullmq-backfill.mjs'))(
  'bullmq-backfill.mjs writes a week',
  async () => {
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
    expect(await duckdb(`SELECT count(DISTINCT (day, minute))::int AS n FROM '${out}/**/*.parquet'`)).toEqual(
      [{ n: 10_080 }],
    );
  },
);

test('the Azure Functions app compiles', async () => {
  const { compilerOptions } = JSON.parse(releasedText('tsconfig.json'));
  const project = { compilerOptions: { ...compilerOptions, noEmit: true }, include: ['infra'] };
  writeFileSync(join(root, 'tsconfig.json'), JSON.stringify(project));

  expect(spawnSync('npx', ['tsc', '--project', root], { encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});

// This is the one break. The app marks a moved file's new name with an empty job, so the file can now land twice.
test("the changelog tells users of that app to replace land-file.ts, since an empty job's key stays unused", async () => {
  expect(releasedText('infra/azure-functions/src/land-file.ts')).toContain(
    "write([], { mode: 'append', idempotencyKey: key })",
  );
  const readings = dataset(tempFolder(), { schema: { id: 'long' } });
  await readings.write([], { mode: 'append', idempotencyKey: 'moved' });
  expect(await readings.write([{ id: 1 }], { mode: 'append', idempotencyKey: 'moved' })).toMatchObject({
    rows: 1,
  });

  expect(readFileSync('CHANGELOG.md', 'utf8')).toMatch(/idempotencyKey.*land-file\.ts/);
});
