import { readdirSync, utimesSync } from 'node:fs';
import { expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { cli } from '../support/cli.ts';
import { tempFolder } from '../support/temp.ts';

function rowsOf(table) {
  const lines = table.split('\n').filter((line) => line.startsWith('|'));
  const [names, ...rows] = lines.map((line) => line.split('|').map((cell) => cell.trim()));
  return rows.map((cells) => Object.fromEntries(names.map((name, index) => [name, cells[index]])));
}

/** Stages a job that last wrote this many days ago. */
async function idleJob(data, days) {
  const job = await data.beginJob({ tasks: 1, mode: 'append' });
  await data.writeTask(job, 0, [{ id: 3 }]);

  const folder = `${data.url}/_lakesink/jobs/${job.id}`;
  const lastActive = new Date(Math.floor(Date.now() / 1000) * 1000 - days * 86_400_000);
  for (const name of ['.', ...readdirSync(folder)]) utimesSync(`${folder}/${name}`, lastActive, lastActive);
  return [job, lastActive];
}

test.each(['parquet', 'delta'])('history of %s shows a dead job first, and deleted rows', async (format) => {
  const data = dataset(tempFolder(), { format, schema: { id: 'int' } });
  await data.write([{ id: 1 }, { id: 2 }]);
  const [job, lastActive] = await idleJob(data, 3);
  await data.write([{ id: 4 }], { mode: 'overwrite' });

  expect(rowsOf((await cli(['history', data.url])).stdout)).toMatchObject([
    { job: job.id, 'last active': '3 days ago, staging', rows: '', files: '1', deleted: '' },
    { rows: '1', rejected: '0', deleted: '2' },
    { rows: '2', deleted: '0' },
  ]);
  expect(JSON.parse((await cli(['history', data.url, '--json'])).stdout)).toMatchObject([
    { deleted: 2 },
    { job: job.id, outcome: 'running', lastActive: lastActive.toISOString() },
    { deleted: 0 },
  ]);
});

test('history of a Delta table tells an overwrite from an append, and names each job', async () => {
  const data = dataset(tempFolder(), { format: 'delta' });
  await data.write([{ id: 1 }]);
  const append = await data.write([{ id: 2 }], { mode: 'append' });
  const overwrite = await data.write([{ id: 3 }], { mode: 'overwrite' });

  expect(rowsOf((await cli(['history', data.url])).stdout).slice(0, 2)).toMatchObject([
    { operation: 'WRITE', mode: 'overwrite', job: overwrite.jobId },
    { operation: 'WRITE', mode: 'append', job: append.jobId },
  ]);
});

test.each(['parquet', 'delta'])('repair of %s names the staging jobs that it leaves', async (format) => {
  const data = dataset(tempFolder(), { format, schema: { id: 'int' } });
  await data.write([{ id: 1 }]);
  const [older] = await idleJob(data, 3);
  const [newer] = await idleJob(data, 1);
  const repair = async (...flags) => (await cli(['repair', data.url, ...flags])).stderr;

  const both = await repair();
  expect(both).toMatch(/^Left 2 jobs that are still staging/);
  expect(both).toContain(`${older.id}, idle for 3 days\n`);
  expect(both).toContain(`${newer.id}, idle for 1 day\n`);
  expect(both).toMatch(/--older-than.*really running then fails, and commits nothing/);

  const { stdout, stderr } = await cli(['repair', data.url, '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ sweptJobs: [] });
  expect(stderr).toBe(both);

  expect(await repair('--older-than', '2d')).toMatch(/^Swept .* 1 job\.\nLeft 1 job that is still staging/);
  expect(await repair('--older-than', '1h')).toBe('Swept the temp files of 1 job.\n');
  expect(await repair()).toBe('Nothing needed repair.\n');
});

test.each(['parquet', 'delta'])(
  'repair of %s can sweep a first job, which leaves no dataset',
  async (format) => {
    const data = dataset(tempFolder(), { format, schema: { id: 'int' } });
    await idleJob(data, 8);
    expect(await cli(['repair', data.url])).toMatchObject({
      status: 0,
      stderr: 'Swept the temp files of 1 job.\n',
    });
  },
);

test('commands store --user-metadata, and history prints it as plain text', async () => {
  const url = tempFolder();
  const note = (text) => ['--user-metadata', text];
  const write = ['write', '-', url, '--format', 'delta', '--input-format', 'csv'];
  await cli([...write, ...note('load\u001b[2J')], { input: 'id\n1\n2\n' });
  await cli(['delete', url, '--where', 'id=1', ...note('ticket 7')]);
  await cli(['restore', url, '0', ...note('undo')]);

  const shown = rowsOf((await cli(['history', url])).stdout).map((row) => row['user metadata']);
  expect(shown).toEqual(['undo', 'ticket 7', 'load\\u001b[2J']);
});
