// Random jobs on a table, and the same on a `Map`. Another kind of job is one more entry in `STEPS`.
import { describe, expect, test } from 'vitest';
import { inEachFormat } from '../../support/changing.ts';
import { isFullRun } from '../../support/full-run.ts';
import { generate, rowsById } from '../../support/rows.ts';
import { seeded } from '../../support/seeded.ts';

const SCHEMA = { id: 'long', at: 'long', v: 'string', k: 'string' };
const SEEDS = [1, 2, 3];
const PARTITIONS = ['a', 'a b', 'c%'];

const rowFor = (id, random) => ({ id, at: random(5), v: `v${random(1000)}`, k: PARTITIONS[random(3)] });

async function upsert({ data, model, deletedAt, random }) {
  const latestBy = random(2) === 0 ? 'at' : undefined;
  const changes = [...generate(random(15), () => ({ ...rowFor(random(40), random), op: 'uuud'[random(4)] }))];

  const winners = new Map();
  for (const change of changes) {
    const rival = winners.get(change.id) ?? model.get(change.id);
    const rivalAt = rival?.at ?? deletedAt.get(change.id) ?? 0;
    if (!latestBy || change.at >= rivalAt) winners.set(change.id, change);
  }
  const counts = { inserted: 0, updated: 0, deleted: 0 };
  for (const { op, ...row } of winners.values()) {
    if (op === 'd') {
      counts.deleted += Number(model.delete(row.id));
      if (latestBy) deletedAt.set(row.id, Math.max(row.at, deletedAt.get(row.id) ?? 0));
    } else {
      counts[model.has(row.id) ? 'updated' : 'inserted']++;
      model.set(row.id, row);
    }
  }
  expect(
    await data.write(changes, { mode: 'upsert', key: 'id', latestBy, deleteWhen: { op: 'd' } }),
  ).toMatchObject(counts);
}

async function append({ data, model, random }) {
  const ids = new Set(generate(6, () => random(40)));
  const rows = [...ids].filter((id) => !model.has(id)).map((id) => rowFor(id, random));
  for (const row of rows) model.set(row.id, row);
  await data.write(rows, { mode: 'append' });
}

async function deleteSome({ data, model, random }) {
  const [column, value] = random(4) === 0 ? ['k', PARTITIONS[random(3)]] : ['at', random(5)];
  const matching = [...model.values()].filter((row) => row[column] === value);
  for (const { id } of matching) model.delete(id);
  expect((await data.delete({ [column]: value })).deleted).toBe(matching.length);
}

/** Passes `at` and `v` through other names and types, and ends with the schema that the other steps write. */
async function alter({ table, data, model, random }) {
  const type = ['string', 'double', 'decimal(5,1)', 'int'][random(4)];
  const dropsValues = random(3) === 0;
  await table.alter(data, { rename: { at: 'v', v: 'at' }, types: { at: type } });
  await table.alter(data, { rename: { v: 'at', at: 'old' }, types: { v: 'int' } });
  await table.alter(data, {
    types: { at: 'long' },
    ...(dropsValues ? { drop: ['old'], add: { v: 'string' } } : { rename: { old: 'v' } }),
  });
  if (dropsValues) for (const row of model.values()) row.v = null;
}

const STEPS = [upsert, upsert, upsert, append, deleteSome, alter, ({ data }) => data.compact()];

describe.each(inEachFormat)('in $name', (table) => {
  const seeds = isFullRun ? SEEDS : [SEEDS[inEachFormat.indexOf(table) % SEEDS.length]];

  test.each(seeds)('random jobs with seed %i leave the rows of the model', async (seed) => {
    const world = {
      table,
      data: await table.fresh({ partitionBy: 'k', schema: SCHEMA }),
      model: new Map(),
      deletedAt: new Map(),
      random: seeded(seed),
    };
    const byId = (rows) => [...rows].sort((a, b) => a.id - b.id);
    await append(world);
    for (let step = 0; step < 25; step++) {
      await STEPS[world.random(STEPS.length)](world);
      expect(await rowsById(world.data), `step ${step}`).toEqual(byId(world.model.values()));
    }

    await append(world);
    const judged = (await table.judge(world.data.url)).map((row) => ({
      ...row,
      id: Number(row.id),
      at: Number(row.at),
    }));
    expect(byId(judged)).toEqual(byId(world.model.values()));
  });
});
