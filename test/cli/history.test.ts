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

test.each(['parquet', 'delta'])('history of %s shows a dead job first, and deleted rows', async (format) => {
  const data = dataset(tempFolder(), { format, schema: { id: 'int' } });
  await data.write([{ id: 1 }, { id: 2 }]);
  const job = await data.beginJob({ tasks: 1, mode: 'append' });
  await data.writeTask(job, 0, [{ id: 3 }]);
  await data.write([{ id: 4 }], { mode: 'overwrite' });

  const folder = `${data.url}/_lakesink/jobs/${job.id}`;
  const lastActive = new Date(Math.floor(Date.now() / 1000) * 1000 - 3 * 86_400_000);
  for (const name of readdirSync(folder)) utimesSync(`${folder}/${name}`, lastActive, lastActive);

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
