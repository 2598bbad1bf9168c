import { beforeAll, describe, expect, test } from 'vitest';
import { dataset, fs } from '../../../src/index.ts';
import { scripted } from '../../simulation/script.ts';
import { isFullRun } from '../../support/full-run.ts';

const NEW = { mode: 'append', newFilesOnly: true };

/**
 * Gives whether the job had committed when it died, or nothing if it ended before that request. Many deaths leave the
 * same store, so `checked` holds the states that have been recovered from.
 */
function dieAt(kind, format, index, when, checked) {
  const place = `dying ${when} request ${index}`;

  return scripted(
    async ({ world, store, machine, healthy }) => {
      const drop = (id) => healthy.put(`in/${id}.json`, Buffer.from(`{"id":"${id}","k":"a"}`));
      const load = (on) =>
        on.dataset({ format }).write(dataset('in', { storage: on, files: '*.json' }).read(), NEW);
      // This store keeps files as text, which Parquet does not survive, so a Delta table's rows are counted by its log.
      const rowCount = async () =>
        format === 'delta'
          ? healthy.dataset({ format }).read().count()
          : (await healthy.ids()).split(' ').length;
      await drop(1);
      await load(healthy);
      await drop(2);
      await drop(3);

      const victim = machine();
      victim.on(() => victim.requests.length > index, { die: when });
      await Promise.race([load(victim), victim.death]);
      if (!victim.isDead) return undefined;
      await world.sleep(10);

      const found = await healthy.dataset({ format }).read().count();
      expect([1, 3], place).toContain(found);
      const hasCommitted = found === 3;
      const state = await store.contents();
      if (checked.has(state)) return hasCommitted;
      checked.add(state);

      expect((await load(healthy)).loaded, place).toHaveLength(hasCommitted ? 0 : 2);
      expect(await rowCount(), place).toBe(3);
      expect(store.isMarked, place).toBe(format !== 'delta');

      await drop(4);
      await load(healthy);
      expect(await rowCount(), place).toBe(4);
      expect(
        store.paths((path) => path.includes('/loaded/')),
        place,
      ).toHaveLength(format === 'delta' ? 0 : 2);
      return hasCommitted;
    },
    { kind },
  )();
}

// Loading a module takes real time, which the simulated clock does not wait for.
beforeAll(async () => {
  await fs.put('memory://landing-deaths/in/1.json', '{"id":"1"}');
  const rows = dataset('memory://landing-deaths/in', { files: '*' }).read();
  for (const format of ['json', 'delta'])
    await dataset(`memory://landing-deaths/${format}`, { format }).write(rows, NEW);
});

describe.each(isFullRun ? ['disk', 's3', 'blob'] : ['blob'])('on a store like %s', (kind) => {
  test.each(['json', 'delta'])('a load with format %s survives a death at every request', async (format) => {
    const fates = [];
    const checked = new Set();
    for (let index = 0; !fates.includes(undefined); index++) {
      for (const when of ['before', 'after']) fates.push(await dieAt(kind, format, index, when, checked));
    }
    expect(new Set(fates)).toEqual(new Set([false, true, undefined]));
  });
});
