// delta-rs, Trino and ClickHouse judge our deletion vectors and change files.
import { describe, expect, test } from 'vitest';
import { dataset } from '../../src/index.ts';
import { generate } from '../support/rows.ts';
import { sharedIsMissing } from '../support/shared.ts';
import { changeEveryWay, linesOf, schemaOf, writableTables } from '../table/delta/changing-model.ts';
import { copyOf } from '../table/delta/reading-support.ts';
import { setProperties } from '../table/delta/upkeep/support.ts';
import { FEED, newTable, VECTORS } from '../table/delta/writing-support.ts';
import { useClickHouse } from './delta/clickhouse.ts';
import { useDeltaRs } from './delta/delta-rs.ts';
import { useTrino } from './delta/trino.ts';

const deltaRs = useDeltaRs();
const trino = useTrino();
const clickHouse = useClickHouse();
const JUDGES = [deltaRs, trino, clickHouse];

/** The engines spell these types alike. */
const PLAIN_TYPE = /^(?:byte|short|integer|long|string|boolean|date|decimal.*)$/;

/** delta-rs is asked for every column, and the others for the plain ones. */
async function expectRows(judge, folder, rows) {
  const schema = await schemaOf(folder);
  if (judge !== deltaRs) schema.fields = schema.fields.filter(({ type }) => PLAIN_TYPE.test(type));

  const columns = schema.fields.map(({ name }, at) => `"${name}" AS c${at}`);
  const found = await judge.query(folder, `SELECT ${columns} FROM t`);
  const named = found.map((row) =>
    Object.fromEntries(schema.fields.map(({ name }, at) => [name, row[`c${at}`]])),
  );
  expect.soft(linesOf(named, schema), judge.name).toEqual(linesOf(rows, schema));
}

async function expectFeed(folder, feed) {
  const schema = await schemaOf(folder);
  const found = await deltaRs.run('changes', folder, Math.min(...feed.keys()));
  const versions = new Set([...feed.keys(), ...found.map((row) => row._commit_version)]);
  for (const version of versions) {
    const rows = found.filter((row) => row._commit_version === version);
    expect
      .soft(linesOf(rows, schema), `version ${version}`)
      .toEqual(linesOf(feed.get(version) ?? [], schema));
  }
}

describe.each(JUDGES)('$name reads', (judge) => {
  test('vectors with each form of container, also from our checkpoint, and finds the true minimum', async () => {
    const isGone = (id) => id < 2 || (id >= 70_000 && id < 140_000) || (id >= 200_000 && id % 3 === 0);
    const table = newTable({ properties: VECTORS, schema: { id: 'int', gone: 'boolean' } });
    await table.write(
      generate(280_000, (id) => ({ id, gone: isGone(id) })),
      { maxRecordsPerFile: 270_000 },
    );
    await table.delete({ id: 0 });
    setProperties(table.url, { 'delta.checkpointInterval': '1' });
    await table.delete({ gone: true });

    const kept = [...generate(280_000, (id) => id)].filter((id) => !isGone(id));
    const [found] = await judge.query(table.url, 'SELECT min(id) AS least, sum(id) AS total FROM t');
    expect([Number(found.least), Number(found.total)]).toEqual([2, kept.reduce((sum, id) => sum + id)]);
  });

  test.each(['v', 'the value'])('our own table with vectors, a feed and the column %j', async (column) => {
    const table = newTable({ properties: { ...VECTORS, ...FEED } });
    await table.write(generate(12, (id) => ({ id, [column]: `row ${id % 3}` })));
    const { rows } = await changeEveryWay(table);
    await expectRows(judge, table.url, rows);

    await table.restore(1);
    await table.vacuum({ olderThan: 0, force: true });
    await expectRows(judge, table.url, await table.read().collect());
  });

  test('a table whose protocol alter has raised step by step, with rows changed after each', async () => {
    const table = newTable({ comment: 'Orders' });
    await table.write(generate(24, (id) => ({ id, v: `row ${id % 3}` })));
    for (const properties of [FEED, { 'delta.columnMapping.mode': 'name' }, VECTORS]) {
      await table.alter({ properties: { ...properties, 'delta.checkpointInterval': '5' } });
      await expectRows(judge, table.url, (await changeEveryWay(table)).rows);
    }
  });
});

test.each([
  ['alone', FEED],
  ['beside vectors', { ...FEED, ...VECTORS }],
])('delta-rs reads our change feed %s, also that of a restore', async (_name, properties) => {
  const table = newTable({ properties, partitionBy: 'k' });
  await table.write(generate(12, (id) => ({ id, k: ['a b', '50%', null][id % 3], v: `row ${id}` })));
  const { rows, feed } = await changeEveryWay(table);

  const before = await table.version();
  const [gone] = rows;
  const added = { ...gone, id: 99 };
  feed.set((await table.update({ id: gone.id }, { id: 99 })).version, [
    { ...gone, _change_type: 'update_preimage' },
    { ...added, _change_type: 'update_postimage' },
  ]);
  feed.set((await table.restore(before)).version, [
    { ...added, _change_type: 'delete' },
    { ...gone, _change_type: 'insert' },
  ]);
  await expectFeed(table.url, feed);
});

describe.skipIf(sharedIsMissing).each([
  ['as it is', undefined],
  ['with vectors and a feed', { ...VECTORS, ...FEED }],
])("another engine's table %s", (_name, properties) => {
  test.each(writableTables)(
    '$name is read after an upsert, an update, a delete and a compaction',
    async (about) => {
      const table = dataset(copyOf(about.name));
      if (properties) await table.alter({ properties });
      const { rows, feed } = await changeEveryWay(table);

      const configuration = { ...about.configuration, ...properties };
      const isOn = (properties) => Object.keys(properties).every((name) => configuration[name] === 'true');
      // Trino 434 fails on any partitioned table with a vector, and delta-rs reads no feed under column mapping.
      const suitsTrino = about.trino434 === 'agrees' && !(isOn(VECTORS) && about.partitionColumns.length > 0);
      const isMapped = ['name', 'id'].includes(configuration['delta.columnMapping.mode']);

      await expectRows(clickHouse, table.url, rows);
      if (suitsTrino) await expectRows(trino, table.url, rows);
      if (about.deltaRs === 'reads') await expectRows(deltaRs, table.url, rows);
      if (isOn(FEED) && !isMapped) await expectFeed(table.url, feed);
    },
  );
});
