import { expect, test } from 'vitest';
import { APPEND, gate, OVERWRITE, record, request, scripted } from '../../simulation/script.ts';
import { DAY, HOUR, SECOND } from '../../simulation/world.ts';

const NOTHING = { settled: [], restoredMarker: false, sweptJobs: [], expiredKeys: 0, expiredDeletes: 0 };
const keyed = { ...APPEND, idempotencyKey: 'x' };

test(
  'repair leaves a sound dataset as it is, and refuses a missing one',
  scripted(async ({ healthy, store }) => {
    await expect(healthy.dataset().repair()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await healthy.write('a/1');
    const before = [...store.files];
    expect(await healthy.dataset().repair()).toEqual(NOTHING);
    expect([...store.files]).toEqual(before);
  }),
);

test.each([
  ['aborted', record('committed'), 'a/1'],
  ['committed', request('remove', 'k=a'), 'b/2'],
])('repair settles a dead job as %s', (outcome, death, version) =>
  scripted(async ({ healthy, killedWrite, folder, store }) => {
    await healthy.write('a/1');
    await killedWrite(death, 'b/2', OVERWRITE);
    const { job } = store.head.pending;

    expect(await healthy.dataset().repair()).toEqual({ ...NOTHING, settled: [{ job, outcome }] });
    expect([folder(), store.isMarked]).toEqual([version, true]);
  })(),
);

test(
  'repair writes a missing _SUCCESS, but not over a job that is publishing',
  scripted(async ({ machine, healthy, store, world, folder }) => {
    await healthy.write('a/1');
    store.remove('lake/_SUCCESS');
    const repairer = machine();
    const { reached, release } = repairer.hold(request('put', '_SUCCESS'));
    const repairing = repairer.dataset().repair();
    await reached;

    const writing = healthy.write('b/2');
    await world.sleep(5 * SECOND);
    expect(folder()).toBe('a/1');
    release();
    expect(await repairing).toEqual({ ...NOTHING, restoredMarker: true });
    await writing;
    expect(await healthy.dataset().history()).toHaveLength(2);
  }),
);

test(
  'repair deletes a rename that landed late, and keeps the plan for two weeks',
  scripted(
    async ({ machine, healthy, folder, world, jobFiles }) => {
      await healthy.write('a/1');
      const writer = machine();
      const late = gate();
      writer.on(request('publish'), { fail: 'before', landsAfter: late.promise });
      await expect(writer.write('b/2')).rejects.toMatchObject({ code: 'STORAGE' });

      await healthy.dataset().repair({ olderThan: 0 });
      late.release();
      await world.sleep(10);
      await healthy.dataset().repair({ olderThan: 0 });
      expect([folder(), jobFiles()]).toEqual(['a/1', ['_plan']]);

      await world.sleep(HOUR);
      await healthy.dataset().repair();
      expect(jobFiles()).toEqual(['_plan']);

      await world.sleep(14 * DAY);
      await healthy.dataset().repair();
      expect(jobFiles()).toEqual([]);
    },
    { kind: 'blob' },
  ),
);

test.each([
  ['repair', (machine) => machine.dataset().repair()],
  ['the first write of a day', (machine) => machine.write('z/0')],
])("%s sweeps temp files after 7 days and keeps keys, by the store's clock", (_, sweep) =>
  scripted(async ({ machine, healthy, killedWrite, world, jobFiles }) => {
    await healthy.write('a/1', keyed);
    await killedWrite(record('publishing'), 'b/2');
    const sweeper = machine({ skew: 100 * DAY });

    await world.sleep(6 * DAY);
    await sweep(sweeper);
    expect(jobFiles()).toHaveLength(1);

    await world.sleep(2 * DAY);
    await sweep(sweeper);
    expect(jobFiles()).toEqual([]);
    expect(await healthy.write('a/1', keyed)).toMatchObject({ status: 'skipped' });

    await world.sleep(300 * DAY);
    await sweep(sweeper);
    expect(await healthy.write('a/1', keyed)).toMatchObject({ status: 'skipped', skipped: 'key' });
  })(),
);

test(
  'repair forgets only the keys that are older than it is told',
  scripted(async ({ healthy, world }) => {
    const newer = { ...keyed, idempotencyKey: 'newer' };
    await healthy.write('a/1', keyed);
    await world.sleep(10 * DAY);
    await healthy.write('a/2', newer);

    expect(await healthy.dataset().repair({ forgetKeysOlderThan: 5 * DAY })).toMatchObject({
      expiredKeys: 1,
    });
    expect(await healthy.write('a/1', keyed)).toMatchObject({ status: 'committed' });
    expect(await healthy.write('a/2', newer)).toMatchObject({ status: 'skipped' });
  }),
);

test(
  'a sweep spares the plan of a job that became pending meanwhile',
  scripted(async ({ machine, healthy, killedWrite, world }) => {
    await healthy.write('a/1');
    const repairer = machine();
    const { reached, release } = repairer.hold(request('list', '/jobs'));
    const repairing = repairer.dataset().repair({ olderThan: 0 });
    await reached;

    // The job's files are older than the repair by the store's clock, which has stepped back.
    world.now -= SECOND;
    await killedWrite(request('remove', 'k=a'), 'b/2', OVERWRITE);
    release();
    expect(await repairing).toEqual(NOTHING);
    expect(await healthy.ids()).toBe('b/2');
  }),
);

test(
  'a running job whose temp files were swept fails whole',
  scripted(async ({ machine, healthy, folder }) => {
    await healthy.write('a/1');
    const writer = machine();
    const { reached, release } = writer.hold(record('publishing'));
    const writing = writer.write('b/2', OVERWRITE);
    await reached;

    expect((await healthy.dataset().repair({ olderThan: 0 })).sweptJobs).toHaveLength(1);
    release();
    await expect(writing).rejects.toThrow(/temp files .* are gone/);
    expect(folder()).toBe('a/1');
  }),
);
