import { expect, test } from 'vitest';
import { runScript, startScript } from '../support/connectors.ts';
import { duckdb } from '../support/duckdb.ts';
import { emulator, isMissing } from '../support/emulators.ts';
import { tempFolder } from '../support/temp.ts';

test('unit-test.mjs passes', async () => {
  expect(await runScript(['--test-reporter=tap', 'examples/unit-test.mjs'])).toMatch(/# pass 2\n# fail 0/);
});

test.skipIf(isMissing('redis'))('bullmq-backfill.mjs writes a week', async () => {
  const env = await emulator('redis');
  const out = `${tempFolder()}/readings`;
  startScript(['examples/bullmq-backfill.mjs', 'work', out], env);

  expect(await runScript(['examples/bullmq-backfill.mjs', 'start', out], env)).toBe(
    'Committed 10080 rows in 7 files.\n',
  );
  expect(await duckdb(`SELECT count(DISTINCT (day, minute))::int AS n FROM '${out}/**/*.parquet'`)).toEqual([
    { n: 10_080 },
  ]);
});
