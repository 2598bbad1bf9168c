// Seeded histories of a source, which incremental copies follow while runs are killed or race each other.
import { describe, expect, test } from 'vitest';
import { MemoryStorage } from '../../../adapters/memory/storage.ts';
import { dataset } from '../../../src/index.ts';
import { isFullRun } from '../../support/full-run.ts';
import { interceptedStore } from '../../support/intercepted-store.ts';
import { seeded } from '../../support/seeded.ts';

const SEEDS = Array.from({ length: isFullRun ? 40 : 1 }, (_, index) => index + 1);
const STEPS = 14;

const VECTORS = { 'delta.enableDeletionVectors': 'true' };
const FEED = { 'delta.enableChangeDataFeed': 'true' };
const SOURCES = { plain: {}, vectors: VECTORS, feed: FEED, both: { ...VECTORS, ...FEED } };
const TARGETS = ['parquet', 'delta'];
const SHOPS = ['a', 'b', null];

/** A column that is null counts as absent, since a copy gains a column only with its first value. */
function linesOf(rows) {
  const lineOf = (row) =>
    Object.entries(row)
      .filter(([, value]) => value !== null)
      .sort()
      .join(' ');
  return rows.map(lineOf).sort();
}

const steps = (frame) =>
  frame
    .filter(({ total }) => total % 4 !== 0)
    .map(({ id, total, ...rest }) => ({ key: id, cents: total * 100, ...rest }));

/** A source, and each thing that can happen to it. With `hasKey`, no two of its rows have the same id. */
async function newSource(storage, below, properties, hasKey) {
  const layout = below(2) === 0 ? { partitionBy: 'shop' } : {};
  const schema = { id: 'long', total: 'long', shop: 'string' };
  const table = dataset('source', { storage, format: 'delta', properties, schema, ...layout });
  let nextId = 0;
  let addedColumns = 0;

  const some = (make) => Array.from({ length: 1 + below(6) }, make);
  const rowOf = (id) => ({ id, total: below(hasKey ? 12 : 3), shop: SHOPS[below(3)] });
  const newRows = () => some(() => rowOf(hasKey ? nextId++ : below(2)));
  const where = () =>
    [{ id: some(() => below(nextId + 2)) }, { shop: SHOPS[below(3)] }, { total: below(12) }][below(3)];

  async function append(rows = newRows()) {
    await table.write(rows, { mode: 'append', mergeSchema: true });
    return rows;
  }

  const events = {
    append: () => append(),
    delete: () => table.delete(where()),
    compact: () => table.compact(),
    addColumn: () => {
      const name = `extra${addedColumns++}`;
      return append(newRows().map((row) => ({ ...row, [name]: `x${below(3)}` })));
    },
    upsert: () =>
      table.write([...some(() => rowOf(below(nextId + 1))), ...newRows()], {
        mode: 'upsert',
        key: 'id',
        missingColumns: 'keep',
      }),
    update: () =>
      table.update(
        where(),
        below(2) === 0 ? { shop: SHOPS[below(3)] } : ({ total }) => ({ total: total + 1 }),
      ),
    async overwrite() {
      const kept = (await table.read().collect()).filter(() => below(3) > 0);
      const types = Object.fromEntries((await table.read().schema()).map(({ name, type }) => [name, type]));
      await dataset('source', { storage, schema: types }).write([...kept, ...newRows()], {
        mode: 'overwrite',
      });
    },
    restore: async () => table.restore(below((await table.version()) + 1)),
  };
  return { table, events, first: await append([...newRows(), ...newRows()]) };
}

/** The store as a process sees it that dies just before or after one of its requests. */
function dyingStore(storage, requests, takesEffect) {
  let left = requests;
  return interceptedStore(storage, async (effect) => {
    if (left-- > 0) return effect();
    if (left === -1 && takesEffect) await effect();
    throw new Error('killed');
  });
}

/** The store as another process sees it, whose requests take turns with those of the others. */
function rivalStore(storage, below) {
  return interceptedStore(storage, async (effect) => {
    for (let pauses = below(4); pauses > 0; pauses--) await new Promise(setImmediate);
    return effect();
  });
}

/** Brings a copy up to date: by one run, by two at once, or by one that is killed and then another. */
async function catchUp(storage, below, format, source, options) {
  const run = (store, settings = {}) =>
    dataset(format, {
      storage: store,
      format,
      schema: { key: 'long', cents: 'long', shop: 'string' },
      ...settings,
    }).write(steps(source.read()), { ...options, mergeSchema: true });

  const way = below(3);
  if (way === 1) {
    const pauses = seeded(1 + below(1000));
    const results = await Promise.all([run(rivalStore(storage, pauses)), run(rivalStore(storage, pauses))]);
    expect(results.filter(({ status }) => status === 'committed').length).toBeLessThan(2);
    return;
  }
  if (way === 2) {
    await run(dyingStore(storage, below(45), below(2) === 0), { takeoverAfter: 1 }).catch((error) =>
      expect(error.message).toContain('killed'),
    );
  }
  await run(storage);
}

const rowsIn = async (storage, path) => linesOf(await dataset(path, { storage }).read().collect());

// Change files are read in the same way with and without vectors.
describe.each(Object.keys(SOURCES).filter((kind) => isFullRun || kind !== 'feed'))(
  'a source with %s',
  (kind) => {
    const properties = SOURCES[kind];

    function start(seed) {
      const below = seeded(seed * 4 + Object.keys(SOURCES).indexOf(kind));
      return {
        storage: new MemoryStorage(`incremental-${kind}-${seed}`),
        below,
        pick: (items) => items[below(items.length)],
      };
    }

    test.each(SEEDS)('an upsert that applies deletes equals a full copy, seed %i', async (seed) => {
      const { storage, below, pick } = start(seed);
      const { table, events } = await newSource(storage, below, properties, true);
      const options = { mode: 'upsert', key: 'key', incremental: { name: 'copy', deletes: 'apply' } };
      const history = [];

      for (let step = 1; step <= STEPS; step++) {
        history.push(pick(Object.keys(events)));
        await events[history.at(-1)]();
        for (const format of TARGETS) {
          if (step < STEPS && below(2) === 0) continue;
          await catchUp(storage, below, format, table, options);
          const full = linesOf(await steps(table.read()).collect());
          expect(await rowsIn(storage, format), `${format} after ${history}`).toEqual(full);
        }
      }
    });

    test.each(SEEDS)('an append that skips deletes has each added row once, seed %i', async (seed) => {
      const { storage, below, pick } = start(seed);
      const { table, events, first } = await newSource(storage, below, properties, false);
      const options = { mode: 'append', incremental: { name: 'copy', deletes: 'skip' } };
      const added = [...first];

      for (let step = 0; step <= STEPS; step++) {
        const event = step === 0 ? 'compact' : pick(['append', 'append', 'addColumn', 'delete', 'compact']);
        const result = await events[event]();
        if (Array.isArray(result)) added.push(...result);
        for (const format of TARGETS) {
          if (step % STEPS > 0 && below(3) > 0) continue;
          await catchUp(storage, below, format, table, options);
          expect(await rowsIn(storage, format), `${format} at step ${step}`).toEqual(linesOf(steps(added)));
        }
      }
    });

    test.each(SEEDS)(
      'changes() leads from each version to the next, with repeated rows, seed %i',
      async (seed) => {
        const { storage, below, pick } = start(seed);
        const { table, events } = await newSource(storage, below, properties, false);
        const columns = ['id', 'total', 'shop'];
        const lines = [];

        for (let step = 0, after = -1; step < STEPS; step++) {
          await events[pick(Object.keys(events))]();
          for await (const { _change_type, _commit_version, _commit_timestamp, ...row } of table.changes({
            after,
            columns,
          })) {
            const [line] = linesOf([row]);
            if (/insert|postimage/.test(_change_type)) lines.push(line);
            else expect(lines.splice(lines.indexOf(line), 1)).toEqual([line]);
          }
          after = await table.version();
          expect(lines.sort()).toEqual(linesOf(await table.read({ columns }).collect()));
        }
      },
    );
  },
);
