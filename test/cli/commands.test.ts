import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli, startCli } from '../support/cli.ts';
import { duckdb } from '../support/duckdb.ts';
import { generate, idsOf } from '../support/rows.ts';
import { sharedFile, sharedIsMissing } from '../support/shared.ts';
import { eachAdapter } from '../support/stores.ts';
import { filesBelow, tempFolder } from '../support/temp.ts';

const ORDERS =
  'id,zip,total,at\n1,00501,1.10,2024-03-01T23:30:00Z\n2,10001,20.00,2024-03-02T08:00:00Z\n3,,5.00,\n';

const lines = (text) => text.trimEnd().split('\n');

function place(contents = ORDERS, name = 'in.csv') {
  const folder = tempFolder();
  writeFileSync(join(folder, name), contents);
  return { input: join(folder, name), out: join(folder, 'out') };
}

async function ok(args, options) {
  const result = await cli(args, options);
  expect(result.status, result.stderr).toBe(0);
  return result;
}

describe.skipIf(sharedIsMissing)('birdstrikes.csv', () => {
  const input = sharedFile('data/birdstrikes.csv');

  test('by state and year gives the figures that DuckDB finds in the original', async () => {
    const out = join(tempFolder(), 'out');
    const { stdout, stderr } = await ok([
      'write',
      input,
      out,
      '--format',
      'csv',
      '--partition-by',
      'Origin State,year=year(Flight Date)',
    ]);
    expect(stdout).toBe('');
    expect(stderr).toMatch(/^Wrote 10,000 rows to .*: 371 files in 371 folders/);
    expect(lines((await ok(['read', out, '--where', 'Origin State=Texas'])).stdout).at(-1)).toBe(
      '1,495 rows',
    );

    const figures = `count(*)::INT AS n, count(DISTINCT "Origin State")::INT AS states, count(DISTINCT "Airport Name")::INT AS airports,
      sum("Cost Total $")::INT AS cost, (count(*) - count("Speed IAS in knots"))::INT AS "noSpeed"`;
    expect(await duckdb(`SELECT ${figures} FROM (${(await ok(['sql', out])).stdout})`)).toEqual([
      { n: 10_000, states: 29, airports: 50, cost: 40_545_276, noSpeed: 2836 },
    ]);
  });

  describe.each(eachAdapter.filter(({ name }) => name === 'minio' || name === 'azurite'))(
    'on $name',
    (store) => {
      test.skipIf(store.skip)('goes there and back', async () => {
        const { url, env } = await store.fresh();
        const back = join(tempFolder(), 'back');
        await ok(['write', input, url, '--partition-by', 'Time of day'], { env });
        await ok(['write', url, back, '--format', 'csv'], { env });

        const original = `SELECT * FROM '${input}'`;
        const copy = `SELECT * FROM (${original} LIMIT 0) UNION ALL BY NAME SELECT * FROM '${back}/*.csv'`;
        expect(await duckdb(`SELECT count(*)::INT AS n FROM (${copy})`)).toEqual([{ n: 10_000 }]);
        expect(await duckdb(`${original} EXCEPT ALL (${copy})`)).toEqual([]);
      });
    },
  );
});

test('write takes types and time rules, and read prints exact values', async () => {
  const { input, out } = place();
  const flags = [
    '--schema',
    'total:decimal(6,2)',
    '--partition-by',
    'dt=day(at, Europe/Berlin)',
    '--max-memory',
    '16MiB',
  ];
  const { stdout } = await ok(['write', input, out, ...flags, '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ status: 'committed', rows: 3 });

  expect(
    (await ok(['read', out, '--where', 'dt=2024-03-02', '--where', 'total<20', '--output', 'csv'])).stdout,
  ).toBe('id,zip,total,at,dt\n1,00501,1.10,2024-03-01T23:30:00.000Z,2024-03-02\n');
  expect((await ok(['read', out, '--where', 'dt=', '--columns', 'id,zip', '--json'])).stdout).toBe(
    '{"id":3,"zip":null}\n',
  );
  expect((await ok(['read', out, '--where', 'id=1', '--where', 'id=2', '--columns', 'id'])).stdout).toBe(
    '+---+\n| id|\n+---+\n|  1|\n|  2|\n+---+\n\n2 rows\n',
  );
});

test('the other commands look after a dataset', async () => {
  const { input, out } = place();
  for (const _ of [1, 2]) await ok(['write', input, out, '--mode', 'append', '--partition-by', 'zip']);
  const json = async (...args) => JSON.parse((await ok([...args, out, '--json'])).stdout);

  expect((await json('ls')).map(({ name }) => name)).toEqual([
    'zip=00501/',
    'zip=10001/',
    'zip=__HIVE_DEFAULT_PARTITION__/',
    '_SUCCESS',
  ]);
  expect(lines((await ok(['ls', out, '-R'])).stdout)).toHaveLength(10);
  expect((await ok(['schema', out])).stdout).toContain(' |-- zip: string (nullable = true)');
  expect((await ok(['compact', out, '--where', 'zip=00501'])).stderr).toMatch(/^Merged 2 rows into 1 file/);
  expect((await json('partitions')).map(({ files }) => files)).toEqual([2, 1, 2]);
  expect((await ok(['history', out])).stdout).toMatch(/committed\|compact.*\n.*committed\|append/);
  expect((await ok(['repair', out, '--older-than', '30s'])).stderr).toBe('Nothing needed repair.\n');
});

test.each(['json', 'csv'])('json columns keep their values from read --output %s to write', async (form) => {
  const { out } = place();
  const table = dataset(out, { format: 'json', schema: { id: 'long', doc: 'json', docs: 'array<json>' } });
  const rows = [{ a: 1 }, '{"a":1}', 'x', '', 2n ** 63n, [true], null].map((doc, id) => ({
    id,
    doc,
    docs: [doc],
  }));
  await table.write(rows);

  const { stdout } = await ok(['read', out, '--output', form]);
  await ok(['write', '-', out, '--mode', 'append', '--input-format', form], { input: stdout });
  expect(await table.read().collect()).toEqual([...rows, ...rows]);
});

test('read --output json prints a json value inline and on one line, which a JSON dataset stores quoted', async () => {
  const { input, out } = place('doc\n"{\n""a"":1}"\n');
  await dataset(out, { format: 'json', schema: { doc: 'json' } }).write(
    dataset(input, { schema: { doc: 'json' } }).read(),
  );

  expect((await ok(['read', out, '--json'])).stdout).toBe('{"doc":{ "a":1}}\n');
  expect(await duckdb(`SELECT doc FROM read_json('${out}/*.json*')`)).toEqual([{ doc: '{\n"a":1}' }]);
});

test('a write to a dataset that has rows suggests --mode append', async () => {
  const { input, out } = place();
  await dataset(out).write([{ id: 1 }]);
  expect((await cli(['write', input, out])).stderr).toContain('--mode append');
});

test('standard input and pipes are read, by the input flags', async () => {
  const { out } = place();
  await ok(['write', '-', out, '--input-date-format', 'dd/MM/yyyy', '--input-delimiter', 'tab'], {
    input: 'id\tdue\n1\t03/04/2024\n',
  });
  await ok(['write', '--mode', 'append', '--input-format', 'json'], {
    shell: `"$@" <(echo '{"id":2}') '${out}'`,
  });

  expect(await idsOf(dataset(out))).toEqual([1, 2]);
  expect(
    await dataset(out)
      .read({ where: { id: 1 } })
      .collect(),
  ).toEqual([{ id: 1, due: '2024-04-03' }]);
});

test('a malformed line fails the job, unless there are dead letters', async () => {
  const { input, out } = place('id,v\n1,a\n2,b,c\n3,d\n');
  expect(await cli(['write', input, out])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`line 3 of ${input}`),
  });
  expect(existsSync(out)).toBe(false);

  expect((await ok(['write', input, out, '--dead-letter', `${out}-bad`])).stderr).toContain(
    'Sent 1 row to the dead letters.',
  );
  expect(await dataset(`${out}-bad`).read().collect()).toMatchObject([{ position: 3, record: '2,b,c' }]);
});

test.each([
  [['frobnicate'], 2, 'unknown command'],
  [['write', 'IN'], 2, 'missing required argument'],
  [['write', 'IN', 'OUT', '--partiton-by', 'zip'], 2, '--partition-by'],
  [['write', 'IN', 'OUT', '--max-file-size', 'large'], 2, '128MB'],
  [['write', 'IN', 'OUT', '--partition-by', 'Zip'], 2, "'zip'"],
  [['write', 'IN', 'OUT', '--partition-by', 'id', '--max-partitions', '2'], 1, '--max-partitions'],
  [['read', 'IN', '--where', 'id'], 2, 'Year=2012'],
  [['read', 'OUT'], 1, 'out'],
])('%j exits with %i and no stack trace', async (args, status, part) => {
  const { input, out } = place();
  const result = await cli(args.map((arg) => ({ IN: input, OUT: out })[arg] ?? arg));
  expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringContaining(part) });
  expect(result.stderr).not.toMatch(/\n\s+at /);
});

test('Ctrl-C leaves the dataset as it was', async () => {
  const { input, out } = place();
  await ok(['write', input, out, '--format', 'csv']);
  const before = filesBelow(out);

  const { child, done } = startCli(['write', '-', out, '--mode', 'overwrite', '--max-memory', '100KB']);
  child.stdin.on('error', () => {});
  child.stdin.write(`id\n${[...generate(400_000, String)].join('\n')}\n`);
  await vi.waitFor(() => expect(filesBelow(out)).not.toEqual(before), { timeout: 60_000 });
  child.kill('SIGINT');

  expect(await done).toMatchObject({ status: 1, stderr: expect.stringContaining('Interrupted') });
  expect(filesBelow(out)).toEqual(before);
});

test('a disk that takes no more leaves the dataset as it was', async () => {
  const { input, out } = place(`id\n${[...generate(100_000, String)].join('\n')}\n`);
  await dataset(out, { format: 'csv' }).write([{ id: 1 }]);
  const before = filesBelow(out);

  const result = await cli(['write', input, out, '--mode', 'overwrite'], {
    shell: 'trap "" XFSZ; ulimit -f 100; "$@"',
  });
  expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining(out) });
  expect(filesBelow(out)).toEqual(before);
});

test('a reader that stops early is no failure', async () => {
  const { input } = place(`id\n${[...generate(100_000, String)].join('\n')}\n`);
  expect(await cli(['read', input, '--json'], { shell: '"$@" | head -1' })).toEqual({
    status: 0,
    stdout: '{"id":0}\n',
    stderr: '',
  });
});

describe.runIf(process.platform === 'linux')('on a terminal', () => {
  const shell = 'script -qec "$(printf "%q " "$@")" /dev/null';

  test('write shows a progress bar', async () => {
    const { input, out } = place();
    expect((await ok(['write', input, out], { shell })).stdout).toMatch(/% reading, 3 rows.*Wrote 3 rows/s);
  });

  test("a value's escape codes are shown, not obeyed", async () => {
    const { input } = place('id,v\n1,\x1b[2J\n');
    expect((await ok(['read', input, '--output', 'csv'], { shell })).stdout).toContain('\\u001b[2J');
  });
});
