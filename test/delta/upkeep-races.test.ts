// Restores, vacuums and clean-ups of the log beside other jobs, each placed by hand on the simulation's store.
import { expect, test } from 'vitest';
import { idsOf } from '../simulation/oracle.ts';
import { APPEND, rows, scripted } from '../simulation/script.ts';

const DELTA = { format: 'delta', schema: { id: 'string', k: 'string' } };

const read = async (lake, options = {}) => idsOf(await lake.read(options).collect());

test(
  'a commitJob that is delivered again after a restore does not bring its rows back',
  scripted(async ({ healthy }) => {
    const lake = healthy.dataset(DELTA);
    await lake.write(rows('a/1'));
    const job = await lake.beginJob({ ...APPEND, tasks: 1, idempotencyKey: 'load' });
    const results = [await lake.writeTask(job, 0, rows('a/bad'))];
    await lake.commitJob(job, results);
    await lake.restore(0);

    expect(await lake.commitJob(job, results)).toMatchObject({ status: 'committed', version: 1 });
    await lake.write(rows('a/good'), { ...APPEND, idempotencyKey: 'load' });
    expect(await read(lake)).toBe('a/1 a/good');
  }),
);
