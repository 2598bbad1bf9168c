import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { dataset } from 'lakesink';
import { describe, expect, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { seeded } from '../support/seeded.ts';
import { tempFolder } from '../support/temp.ts';

const ROWS = 12_000;

// The last two have lines that look like records, so that a cut is guessed wrong.
const NOTES = [
  'ok',
  null,
  'a, b',
  'größe',
  'say "hi"',
  'two\nlines',
  'cr\r\nlf',
  '\n1,2,3\n',
  '"\n4,"5",6\n7,8\n',
];

/** What can happen in one row, late in a file. */
const SURPRISES = {
  widening: (row) => ({ ...row, amount: 0.5 }),
  text: (row) => ({ ...row, amount: 'many' }),
  firstValue: (row) => ({ ...row, blank: 7 }),
  lateColumn: (row) => ({ ...row, late: true }),
  lateNull: (row) => ({ ...row, later: null }),
  longPartition: (row) => ({ ...row, k: 'k'.repeat(2000) }),
  newPartition: (row) => ({ ...row, k: `new-${row.id}` }),
  noId: (row) => ({ ...row, id: null }),
  malformed: () => '{"unclosed",1',
};

function csvLine(row) {
  const cell = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return Object.values(row)
    .map((value) => cell(String(value ?? '')))
    .join(',');
}

function textFile(seed, format, surprises) {
  const random = seeded(seed);
  const rows = Array.from({ length: ROWS }, (_, id) => ({
    id,
    k: `k${random(5)}`,
    at: new Date(Date.UTC(2025, 0, 1 + random(2), random(24))).toISOString(),
    amount: random(1000),
    blank: null,
    note: NOTES[random(NOTES.length)],
    pad: 'filler'.repeat(20 + random(10)),
  }));
  const header = format === 'csv' ? [Object.keys(rows[0]).join(',')] : [];
  for (const name of surprises) {
    const at = ROWS - 1 - random(ROWS / 2);
    rows[at] = SURPRISES[name](rows[at]);
  }

  const toLine = format === 'csv' ? csvLine : JSON.stringify;
  const lines = [...header, ...rows.map((row) => (typeof row === 'string' ? row : toLine(row)))];
  const lineEnd = random(2) ? '\r\n' : '\n';
  const path = join(tempFolder(), `${seed}.${format}`);
  writeFileSync(path, lines.join(lineEnd) + lineEnd.repeat(random(3)));
  return path;
}

/** Each folder's rows, in order. */
async function contentsOf(url) {
  const paths = existsSync(url) ? readdirSync(url, { recursive: true }) : [];
  const contents = {};
  for (const path of paths.filter((name) => /(^|\/)part-[^/]*$/.test(name)).sort()) {
    const file = join(url, path);
    const sql = `SELECT md5(string_agg(to_json(t), '' ORDER BY file_row_number)) AS rows, any_value(typeof(t)) AS types
                 FROM read_parquet('${file}', file_row_number = true) AS t`;
    contents[dirname(path)] ??= [];
    contents[dirname(path)].push(
      extname(path) === '.parquet' ? JSON.stringify(await duckdb(sql)) : readFileSync(file, 'latin1'),
    );
  }
  return contents;
}

async function deadLettersOf(url) {
  if (!existsSync(url)) return [];
  return duckdb(`SELECT position::INT, reason, record FROM '${url}/**/*.parquet'`);
}

async function run(cores, jobs, fault) {
  const folder = tempFolder();
  const placed = jobs.map((job, index) => ({
    ...job,
    url: join(folder, `${index}`),
  }));
  // Node 20 may abort if a thread is killed while V8 compiles for it in the background.
  const flags = fault === 'die' ? ['--no-concurrent-recompilation'] : [];
  const { stdout } = await promisify(execFile)(process.execPath, [
    ...flags,
    join(import.meta.dirname, 'program.mjs'),
    JSON.stringify({ cores, jobs: placed, fault }),
  ]);

  const results = [];
  for (const [index, { outcome, ...work }] of JSON.parse(stdout).entries()) {
    const { url } = placed[index];
    const written = { outcome, files: await contentsOf(url), bad: await deadLettersOf(`${url}-bad`) };
    results.push({ ...work, written });
  }
  return results;
}

async function expectSameAsOneThread(jobs, fault) {
  const [alone, together] = await Promise.all([run(1, jobs), run(4, jobs, fault)]);
  for (const [index, job] of jobs.entries()) {
    const label = JSON.stringify(job);
    expect(alone[index].threads).toBe(0);
    expect(together[index].workerRows, label).toBeGreaterThan(0);
    expect(together[index].written.outcome, label).toEqual(alone[index].written.outcome);
    expect(together[index].written.bad, label).toEqual(alone[index].written.bad);
    expect(JSON.stringify(together[index].written) === JSON.stringify(alone[index].written), label).toBe(
      true,
    );
  }
  return alone.map(({ written }) => written.outcome);
}

const LAYOUTS = [{ partitionBy: 'k' }, { partitionBy: 'k', bucketBy: { columns: ['id'], count: 2 } }, {}];

describe('a source that threads share', { timeout: 120_000 }, () => {
  test.each(['csv', 'jsonl'])(
    'in %s gives the rows, types, errors and dead letters of one thread',
    async (format) => {
      const names = Object.keys(SURPRISES);
      const jobs = names.map((name, seed) => {
        const random = seeded(seed + 100);
        const keepsBadRows = seed % 3 !== 2;
        const others = keepsBadRows ? names.filter(() => random(3) === 0) : [];
        const schema = [undefined, { amount: 'long', id: 'long not null' }][random(2)];
        return {
          input: textFile(seed, format, [name, ...others.filter((other) => other !== 'malformed')]),
          table: { ...LAYOUTS[random(3)], format: ['parquet', 'csv', 'json'][random(3)], schema },
          keepsBadRows,
        };
      });
      const outcomes = await expectSameAsOneThread(jobs);
      expect(outcomes.some(({ rejected }) => rejected > 0)).toBe(true);
      expect(outcomes.some(({ message }) => /line \d{4}/.test(message))).toBe(true);
    },
  );

  test('names the same line for too many partitions, a total at the end, and a gzip file cut short', async () => {
    const withTotal = textFile(1, 'csv', []);
    writeFileSync(withTotal, '\nTotal,,,123,,,\n', { flag: 'a' });
    const cutShort = `${textFile(2, 'csv', [])}.gz`;
    writeFileSync(cutShort, gzipSync(readFileSync(cutShort.slice(0, -3))).subarray(0, -2000));

    const outcomes = await expectSameAsOneThread([
      {
        input: textFile(3, 'csv', ['newPartition']),
        table: { partitionBy: 'k' },
        write: { maxPartitions: 5 },
      },
      { input: withTotal },
      { input: cutShort },
    ]);
    expect(outcomes.map(({ message }) => message)).toEqual([
      expect.stringMatching(/By line \d+ .* more than 5 partitions/),
      expect.stringMatching(/looks like a total/),
      expect.stringMatching(/cut short/),
    ]);
  });

  test('notices a second table of only text, and leaves out blank rows of any width', async () => {
    const row = `${'x'.repeat(200)},Berlin\n`;
    const jobs = ['\nname,city\n', ',\n,,,\n \n'].map((gap) => {
      const input = join(tempFolder(), 'input.csv');
      writeFileSync(input, `name,city\n${row.repeat(11_000)}${gap}${row.repeat(3000)}`);
      return { input };
    });
    expect(await expectSameAsOneThread(jobs)).toMatchObject([
      { message: expect.stringMatching(/line 11003 .*second table/is) },
      { rows: 14_000 },
    ]);
  });

  test.each(['parquet', 'csv', 'json'])(
    'in many %s files gives the same, also if one is damaged',
    async (format) => {
      const rows = Array.from({ length: 3000 }, (_, id) => ({
        id,
        day: id % 30,
        k: `k${id % 7}`,
        tags: [id],
      }));
      const [whole, damaged] = [tempFolder(), tempFolder()];
      await dataset(whole, { format, partitionBy: 'day' }).write(rows);
      const { files } = await dataset(damaged, { format, partitionBy: 'day' }).write(rows);
      const last = join(damaged, files.at(-1).path);
      writeFileSync(last, readFileSync(last).fill('}', 200, 260));

      const outcomes = await expectSameAsOneThread([
        { input: whole, table: { partitionBy: 'k' } },
        { input: damaged, table: { partitionBy: 'day', format: 'csv' }, keepsBadRows: true },
      ]);
      expect(outcomes[0]).toEqual({ rows: 3000, rejected: 0 });
      expect(outcomes[1]).toMatchObject({ code: 'CORRUPT' });
    },
  );

  test('in row groups gives the same, from a file or a folder, and names the same bad row', async () => {
    const folder = tempFolder();
    const input = join(folder, 'groups.parquet');
    await duckdb(`COPY (SELECT nullif(range, 50000) AS id, range % 3 AS k, md5(range::VARCHAR) || sha256(range::VARCHAR) AS text
                  FROM range(60000)) TO '${input}' (ROW_GROUP_SIZE 4096, COMPRESSION uncompressed)`);

    const outcomes = await expectSameAsOneThread([
      { input, table: { partitionBy: 'k' } },
      { input: folder },
      { input, table: { schema: { id: 'long not null' } } },
    ]);
    expect(outcomes.map(({ rows }) => rows)).toEqual([60_000, 60_000, undefined]);
    expect(outcomes[2].message).toMatch(/row 50001 of/);
  });

  test('loses no row when its threads die', async () => {
    const job = { input: textFile(4, 'csv', []), table: { partitionBy: 'k' } };
    expect(await expectSameAsOneThread([job], 'die')).toEqual([{ rows: ROWS, rejected: 0 }]);
  });

  test.each(['csv', 'jsonl'])('in %s has the rows that the threads encoded in its files', async (format) => {
    const [{ written }] = await run(
      4,
      [{ input: textFile(5, format, []), table: { format: 'json' } }],
      'tamper',
    );
    expect(written.files['.'][0].includes('WORKER')).toBe(true);
  });
});
