import { describe, expect, test } from 'vitest';
import { APPEND, OVERWRITE, rows, scripted } from './script.ts';
import { DAY } from './world.ts';

const OLD = 'a/1 a/2 b/3';
const SCHEMA = { id: 'string', k: 'string' };

const write = (ids, options) => (lake) => lake.write(rows(ids), options);

async function writeOnManyMachines(lake) {
  const job = await lake.beginJob({ ...OVERWRITE, tasks: 2 });
  const results = [await lake.writeTask(job, 0, rows('a/4')), await lake.writeTask(job, 1, rows('c/5'))];
  await lake.commitJob(job, results);
}

// A rerun must end at `after`. Only a plain append that died past its commit point adds its rows `twice`.
const JOBS = {
  error: { before: '', run: write('a/4 c/5'), after: 'a/4 c/5', refusal: 'ALREADY_EXISTS' },
  ignore: { before: '', run: write('a/4 c/5', { mode: 'ignore' }), after: 'a/4 c/5' },
  append: {
    run: write('a/4 c/5', APPEND),
    after: 'a/1 a/2 a/4 b/3 c/5',
    twice: 'a/1 a/2 a/4 a/4 b/3 c/5 c/5',
  },
  idempotencyKey: { run: write('a/4 c/5', { ...APPEND, idempotencyKey: 'x' }), after: 'a/1 a/2 a/4 b/3 c/5' },
  offsets: {
    run: write('a/4 c/5', { ...APPEND, offsets: { stream: 's', of: ({ id }) => Number(id) } }),
    after: 'a/1 a/2 a/4 b/3 c/5',
  },
  overwrite: { run: write('a/4 c/5', OVERWRITE), after: 'a/4 c/5' },
  overwritePartitions: { run: write('a/4 c/5', { mode: 'overwritePartitions' }), after: 'a/4 b/3 c/5' },
  replaceWhere: { run: write('c/5', { replaceWhere: { k: ['b', 'c'] } }), after: 'a/1 a/2 c/5' },
  compact: { run: (lake) => lake.compact(), after: OLD },
  'many machines': { run: writeOnManyMachines, after: 'a/4 c/5' },
};

const orNothing = (error) => (error.code === 'NOT_FOUND' ? '' : Promise.reject(error));

/** Gives whether the job had committed when it died, or nothing if it ended before that request. */
function dieAt(kind, { before = OLD, run, after, twice = after, refusal }, index, when) {
  const place = `dying ${when} request ${index}`;

  return scripted(
    async ({ world, store, machine, healthy, folder, jobFiles }) => {
      if (before) await healthy.write(before, { maxRecordsPerFile: 1 });
      const { lastCommit } = store.head;

      const victim = machine();
      victim.on(() => victim.requests.length > index, { die: when });
      await Promise.race([run(victim.dataset({ schema: SCHEMA })), victim.death]);
      if (!victim.isDead) return undefined;
      await world.sleep(10);

      const hasCommitted = store.head.lastCommit !== lastCommit;
      const version = hasCommitted ? after : before;
      expect(await healthy.ids().catch(orNothing), place).toBe(version);
      if (store.isMarked) expect(folder(), place).toBe(version);

      const rerun = run(healthy.dataset({ schema: SCHEMA }));
      if (hasCommitted && refusal) await expect(rerun, place).rejects.toMatchObject({ code: refusal });
      else await rerun;

      const end = hasCommitted ? twice : after;
      expect(await healthy.ids(), place).toBe(end);
      expect([folder(), store.isMarked], place).toEqual([end, true]);

      await world.sleep(8 * DAY);
      await healthy.dataset().repair();
      expect([folder(), jobFiles()], place).toEqual([end, []]);
      return hasCommitted;
    },
    { kind },
  )();
}

describe.each(['disk', 's3', 'blob'])('on a store like %s', (kind) => {
  test.each(Object.keys(JOBS))('%s survives a death before and after every request', async (name) => {
    const fates = [];
    for (let index = 0; !fates.includes(undefined); index++) {
      for (const when of ['before', 'after']) fates.push(await dieAt(kind, JOBS[name], index, when));
    }
    expect(new Set(fates)).toEqual(new Set([false, true, undefined]));
  });
});
