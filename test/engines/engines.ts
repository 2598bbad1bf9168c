import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

const HOW_TO_GET_ONE = `Set LAKESINK_PYTHON to a Python that has pyspark and pyarrow, with Java 17 or later on PATH:
  micromamba create -y -p /tmp/spark -c conda-forge pyspark pyarrow openjdk=17
  LAKESINK_PYTHON=/tmp/spark/bin/python micromamba run -p /tmp/spark npm run test:engines`;

/**
 * Spark and pyarrow, in one Python process for the test file that calls this. Await each call before the next.
 *
 * Rows come as JSON. Text stands for a long past 2^53, a decimal, a date, a timestamp (UTC, six digits of fraction),
 * binary (Base64), NaN and the infinities.
 */
export function useEngines() {
  let python: ReturnType<typeof startPython>;
  afterAll(() => python?.stop());

  function ask(request) {
    python ??= startPython();
    return python.ask(request);
  }

  return {
    /** Runs the statements in order, and gives the rows of the last. */
    spark: (...statements) => ask({ spark: statements }),
    /** Reads a Parquet file, or a folder of them with Hive partitions. */
    pyarrow: (path) => ask({ pyarrow: path }),
  };
}

function startPython() {
  const python = process.env.LAKESINK_PYTHON;
  if (!python) throw new Error(HOW_TO_GET_ONE);

  const folder = mkdtempSync(join(tmpdir(), 'lakesink-engines-'));
  const command = python.includes('/') ? resolve(python) : python;
  const child = spawn(command, [fileURLToPath(new URL('serve.py', import.meta.url))], {
    cwd: folder,
    env: { ...process.env, PYSPARK_PYTHON: command, SPARK_LOCAL_IP: '127.0.0.1', LANG: 'C.UTF-8', TZ: 'UTC' },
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
      if (!line?.value) throw new Error(`${python} stopped.\n${log.slice(-2000)}\n${HOW_TO_GET_ONE}`);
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
