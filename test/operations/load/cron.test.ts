// A cron loop as users run it: real processes, two at once, killed at seeded steps, with compaction in between.
import { describe, expect, test } from 'vitest';
import { dataset, fs } from '../../../src/index.ts';
import { startCli } from '../../support/cli.ts';
import { isFullRun } from '../../support/full-run.ts';
import { seeded } from '../../support/seeded.ts';
import { stores } from '../../support/stores.ts';

const DIE_AT_CHANGE = new URL('./die-at-change.mjs', import.meta.url);

/** A load makes at least this many changes to any store. */
const CHANGES = { parquet: 10, delta: 5 };

for (const store of stores.filter(({ name }) => name === 'local' || name === 'minio')) {
  const isLocal = store.name === 'local';

  describe.skipIf(store.skip)(`a cron loop on ${store.name}`, () => {
    test.for(['parquet', 'delta'])(
      "leaves every file's rows once in %s",
      { timeout: 120_000 },
      async (format) => {
        const { url, options, env } = await store.fresh();
        const table = dataset(`${url}/out`, { ...options, takeoverAfter: 300 });
        const random = seeded(format.length * 7_654_321 + store.name.charCodeAt(0));
        const flags = ['--format', format, '--mode', 'append', '--new-files-only', '--file-column', 'source'];
        const args = ['write', `${url}/in/**/*.csv`, table.url, ...flags, '--takeover-after', '300ms'];
        const run = (more = {}) => startCli(args, { env: { ...env, ...more } }).done;
        const runAndDie = () =>
          run({
            NODE_OPTIONS: `--import=${DIE_AT_CHANGE}`,
            DIE_AT_CHANGE: 1 + random(CHANGES[format]),
          });

        const expected = [];
        async function grow(round) {
          for (const name of [`${round}/a.csv`, `${round}/b.csv`]) {
            await fs.put(`${url}/in/${name}`, 'id,note\n1,x\n2,y\n', options);
            expected.push(`${name} 1`, `${name} 2`);
          }
        }

        // A loader that stalls on a busy machine is taken over, and says so. The next run loads its files.
        const expectSound = ({ status, stderr }) => status && expect(stderr).toMatch(/rolled back|are gone/);
        await grow('first');
        expect((await run()).status).toBe(0);

        let kills = 0;
        for (let round = 0; round < (isLocal && isFullRun ? 4 : 2); round++) {
          await grow(round);
          const ends = await Promise.all([runAndDie(), round % 2 === 0 ? runAndDie() : run()]);
          kills += ends.filter(({ status }) => status === null).length;
          ends.forEach(expectSound);
          await table.compact();
        }
        expect(await run()).toMatchObject({ status: 0 });

        const rows = await table.read().collect();
        expect(rows.map(({ source, id }) => `${source} ${id}`).sort()).toEqual(expected.sort());
        expect(kills).toBeGreaterThan(0);
      },
    );
  });
}
