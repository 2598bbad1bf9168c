import { resolve } from 'node:path';
import { afterAll } from 'vitest';
import { startServer } from './python.ts';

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

  const command = python.includes('/') ? resolve(python) : python;
  return startServer(command, new URL('serve.py', import.meta.url), {
    env: { PYSPARK_PYTHON: command, SPARK_LOCAL_IP: '127.0.0.1' },
    advice: HOW_TO_GET_ONE,
  });
}
