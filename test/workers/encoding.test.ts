import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { isFullRun } from '../support/full-run.ts';
import { tempFolder } from '../support/temp.ts';

const ROWS = 150_000;

/** Runs on the built package, where the thread's file exists. Returns how many tasks the thread completed. */
async function writeLarge(url, format, onAnswer = '', nodeOptions = '') {
  const program = `
    import { once } from 'node:events';
    import { dataset } from 'lakesink';
    let answers = 0;
    let loading;
    process.on('worker', (worker) => {
      loading = once(worker, 'message').then(() => worker.on('message', (message) => {
        if (!message?.result) return;
        answers++;
        ${onAnswer}
      }));
    });

    async function* rows() {
      for (let id = 0; id < ${ROWS}; id++) {
        await loading;
        yield { id, k: id % 200, text: String(id).padStart(200, 'x'), tags: [id], gap: id % 3 ? id : null };
      }
    }
    const alive = setInterval(() => {}, 1000);
    await dataset(process.argv[1], { partitionBy: 'k', format: '${format}' })
      .write(rows())
      .finally(() => clearInterval(alive));
    console.log(answers);`;
  // Node 20 may abort if a thread is killed while V8 compiles for it in the background.
  const flags = onAnswer ? ['--no-concurrent-recompilation'] : [];
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [...flags, '--input-type=module', '-e', program, url],
    { env: { ...process.env, NODE_OPTIONS: nodeOptions }, timeout: 100_000 },
  );
  return Number(stdout);
}

/** The NODE_OPTIONS that run this code in every thread, as monitoring agents are run. */
function preloading(code) {
  const file = join(tempFolder(), 'agent.cjs');
  writeFileSync(file, code);
  return `--require ${JSON.stringify(file)}`;
}

async function expectEveryRowInOrder(url, format) {
  const rows = `SELECT *, row_number() OVER (PARTITION BY k ORDER BY place) AS nth
                FROM (SELECT *, row_number() OVER () AS place FROM '${url}/*/*.${format}')`;
  const sql = `SELECT count(*)::INT AS n FROM (${rows})
               WHERE id = (nth - 1) * 200 + k AND text = lpad(id::VARCHAR, 200, 'x') AND tags::BIGINT[] = [id]
                 AND gap IS NOT DISTINCT FROM if(id % 3 = 0, NULL, id)`;
  expect(await duckdb(sql)).toEqual([{ n: ROWS }]);
}

describe.runIf(availableParallelism() > 1)('a large job', () => {
  test.each(['parquet', 'csv', 'json'])('in %s shares its encoding with a second thread', async (format) => {
    const url = tempFolder();
    expect(await writeLarge(url, format)).toBeGreaterThan(0);
    await expectEveryRowInOrder(url, format);
  });

  test('encodes the row groups of a thread that dies by itself', async () => {
    const url = tempFolder();
    expect(await writeLarge(url, 'parquet', 'worker.terminate();')).toBeGreaterThan(0);
    await expectEveryRowInOrder(url, 'parquet');
  });

  test('encodes the row groups that its thread fails at, though a preloaded module hides errors', async () => {
    const url = tempFolder();
    const spoilingOne = `
      if (answers === 1) worker.postMessage = (question) => {
        delete worker.postMessage;
        worker.postMessage(new Map([...question.keys()].map((name) => [name, {}])));
      };`;
    const hidingErrors = preloading("process.on('uncaughtException', () => {});");
    expect(await writeLarge(url, 'parquet', spoilingOne, hidingErrors)).toBeGreaterThan(0);
    await expectEveryRowInOrder(url, 'parquet');
  });

  test.each(isFullRun ? ['parquet', 'csv'] : ['parquet'])(
    'in %s takes no message of a preloaded module for an answer',
    async (format) => {
      const url = tempFolder();
      const chatter = preloading(`
      const { parentPort } = require('node:worker_threads');
      parentPort?.on('message', () => [null, { busy: true }].forEach((note) => parentPort.postMessage(note)));`);
      expect(await writeLarge(url, format, '', chatter)).toBeGreaterThan(0);
      await expectEveryRowInOrder(url, format);
    },
  );

  test('fails whole if a thread dies with its rows', async () => {
    const url = join(tempFolder(), 'data');
    const swallowingQuestions = 'worker.postMessage = () => void worker.terminate();';
    await expect(writeLarge(url, 'csv', swallowingQuestions)).rejects.toThrow(
      /thread that was encoding rows died/,
    );
    expect(existsSync(url)).toBe(false);
  });
});
