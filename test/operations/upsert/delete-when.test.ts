import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../../src/index.ts';
import { onOneProtocol } from '../../support/protocols.ts';
import { expectFailure, generate, idsOf, rowsById } from '../../support/rows.ts';
import { tempFolder } from '../../support/temp.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const CLEARING = { ...UPSERT, missingColumns: 'null' };
const PEOPLE = [1, 2, 3, 4].map((id) => ({ id, email: `${id}@example.com` }));
const AS_GIVEN = { '~standard': { version: 1, vendor: 'test', validate: (value) => ({ value }) } };

const jsonLines = (rows) => Buffer.from(rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
const jsonFrame = (rows) => createDataFrame(jsonLines(rows), { format: 'json' });

/** A folder with one file for each row, which has only that row's columns. */
async function fileForEach(rows, format) {
  const folder = tempFolder();
  for (const row of JSON.parse(JSON.stringify(rows))) {
    const path = `${folder}/${row.id}.${format}`;
    if (format === 'json') writeFileSync(path, jsonLines([row]));
    if (format === 'csv') writeFileSync(path, `${Object.keys(row)}\n${Object.values(row)}\n`);
    if (format !== 'parquet') continue;
    const alone = dataset(tempFolder());
    const { files } = await alone.write([row]);
    copyFileSync(`${alone.url}/${files[0].path}`, path);
  }
  return folder;
}

const SOURCES = {
  'an array': (rows) => rows,
  'a stream': (rows) => Readable.from(rows),
  'named properties': (rows) => createDataFrame(rows, Object.keys(rows[0])),
  'JSON Lines': jsonFrame,
  'a stream of JSON Lines': (rows) => createDataFrame(Readable.from([jsonLines(rows)]), { format: 'json' }),
  filter: (rows) => jsonFrame([{ id: 0 }, ...rows]).filter(({ id }) => id > 0),
  map: (rows) => jsonFrame(rows).map((row) => ({ ...row })),
  rename: (rows) => jsonFrame(rows).rename({ email: 'mail' }).rename({ mail: 'email' }),
  union: (rows) => createDataFrame(rows.slice(0, 2)).union(createDataFrame(rows.slice(2))),
  ...Object.fromEntries(
    ['csv', 'json', 'parquet'].flatMap((format) => [
      [`a folder of ${format}`, async (rows) => dataset(await fileForEach(rows, format)).read()],
      [
        `a pattern of ${format}`,
        async (rows) => dataset(await fileForEach(rows, format), { files: '*' }).read(),
      ],
    ]),
  ),
};

describe.each(onOneProtocol)('on $name', (table) => {
  async function people(settings = {}) {
    const data = await table.fresh(settings);
    await data.write(PEOPLE);
    return data;
  }
  const judgedIds = async ({ url }) => (await table.judge(url)).map(({ id }) => Number(id)).sort();

  test.each([null, [null, 'x'], new Set([null]), 'x'])(
    'a misspelt column deletes nothing, and warns: %o',
    async (value) => {
      const data = await people();
      const { deleted, warnings } = await data.write(PEOPLE, { ...UPSERT, deleteWhen: { emial: value } });
      expect(deleted).toBe(0);
      expect(warnings).toEqual([expect.stringMatching(/no column 'emial'.*spelling/)]);
      expect(await judgedIds(data)).toEqual([1, 2, 3, 4]);
    },
  );

  test.each(Object.keys(SOURCES))('only a null that a row has matches, in %s', async (name) => {
    const data = await people({ schema: { email: 'string' } });
    const changes = [PEOPLE[0], { id: 2, email: null }, { id: 3 }, { id: 4, email: undefined }];
    await data.write(await SOURCES[name](changes), { ...CLEARING, deleteWhen: { email: null } });
    expect(await judgedIds(data)).toEqual([1, 3, 4]);
  });

  test.each([
    ['rows', (rows) => rows],
    ['JSON Lines', jsonFrame],
  ])('so it is for a column that is not stored, in validated %s', async (_, sourceOf) => {
    const data = await people();
    const changes = [{ ...PEOPLE[0], live: 1 }, { id: 2, live: null }, PEOPLE[2]];
    await data.write(sourceOf(changes), { ...UPSERT, deleteWhen: { live: null }, validate: AS_GIVEN });
    expect(await rowsById(data)).toEqual([PEOPLE[0], PEOPLE[2], PEOPLE[3]]);
  });

  test.each(['a stream', 'a stream of JSON Lines', 'JSON Lines', 'map'])(
    'a null matches if its column first shows past the sample, in %s',
    async (name) => {
      const data = await people();
      const changes = [
        ...generate(10_500, () => PEOPLE[0]),
        { id: 2, live: null },
        PEOPLE[2],
        { id: 4, live: null },
      ];
      await data.write(SOURCES[name](changes), { ...UPSERT, deleteWhen: { live: null } });
      expect(await idsOf(data)).toEqual([1, 3]);
    },
  );

  test('a rejected row leaves no null to the next', async () => {
    const data = await people();
    const changes = [{ email: null, id: 'x' }, { id: 2 }, PEOPLE[0]];
    const deadLetter = { to: dataset(tempFolder()) };
    for (const source of [changes, jsonFrame(changes)]) {
      const result = await data.write(source, { ...CLEARING, deleteWhen: { email: null }, deadLetter });
      expect(result).toMatchObject({ rejected: 1, deleted: 0 });
    }
  });

  test('a sink tells a null from a missing column', async () => {
    const data = await people();
    const sink = data.sink({ ...UPSERT, deleteWhen: { live: null }, commitEvery: { rows: 1 } });
    await pipeline(
      Readable.from([PEOPLE[0], { id: 2, live: null }, { ...PEOPLE[2], live: undefined }]),
      sink,
    );
    expect(await idsOf(data)).toEqual([1, 3, 4]);
  });

  test('a null that map computes matches', async () => {
    const data = await people();
    const changes = jsonFrame([PEOPLE[0], { id: 2 }]).map((row) => ({ ...row, live: row.email && true }));
    await data.write(changes, { ...UPSERT, deleteWhen: { live: null } });
    expect(await idsOf(data)).toEqual([1, 3, 4]);
  });

  test('a file outside the folders of a column lacks it', async () => {
    const data = await people();
    const inbox = tempFolder();
    mkdirSync(`${inbox}/live=__HIVE_DEFAULT_PARTITION__`);
    writeFileSync(`${inbox}/live=__HIVE_DEFAULT_PARTITION__/a.json`, jsonLines([PEOPLE[0]]));
    writeFileSync(`${inbox}/b.json`, jsonLines([PEOPLE[1]]));
    const changes = dataset(inbox, { files: '**/*.json' }).read().filter(Boolean);
    await data.write(changes, { ...UPSERT, deleteWhen: { live: null } });
    expect(await idsOf(data)).toEqual([2, 3, 4]);
  });

  test.each(['json', 'csv', 'parquet', 'delta'])(
    'each row of a %s dataset has all its columns',
    async (format) => {
      const data = await people();
      const source = dataset(tempFolder(), { format });
      await source.write([{ id: 1 }]);
      await source.write([{ id: 2, email: null }, PEOPLE[2]], { mode: 'append', mergeSchema: true });
      await data.write(source.read(), { ...UPSERT, deleteWhen: { email: null } });
      expect(await idsOf(data)).toEqual([3, 4]);
    },
  );

  test('a stale change does not delete a row that was stored without the column', async () => {
    const data = await table.fresh({ schema: { email: 'string' } });
    const options = { ...UPSERT, latestBy: 'rev', deleteWhen: { email: null } };
    await data.write([{ id: 1, rev: 2 }], options);
    await data.write([{ id: 1, rev: 1, email: 'old' }], options);
    expect(await rowsById(data)).toEqual([{ id: 1, rev: 2, email: null }]);
  });

  test('mergeSchema adds the column once a kept row has a value in it', async () => {
    const data = await people();
    const options = { ...UPSERT, deleteWhen: { status: 'cancelled' }, mergeSchema: true };
    await data.write(
      [
        { ...PEOPLE[0], status: null },
        { id: 4, status: 'cancelled' },
      ],
      options,
    );
    expect(await rowsById(data)).toEqual(PEOPLE.slice(0, 3));

    await data.write(
      [
        { ...PEOPLE[0], status: 'open' },
        { id: 3, status: 'cancelled' },
      ],
      options,
    );
    expect(await rowsById(data)).toEqual([
      { ...PEOPLE[0], status: 'open' },
      { ...PEOPLE[1], status: null },
    ]);
    expect(await judgedIds(data)).toEqual([1, 2]);
  });

  describe('an upsert that creates its table', () => {
    const CANCEL = { ...UPSERT, deleteWhen: { status: 'cancelled' } };
    const orders = [
      { id: 1, status: 'open', n: 1 },
      { id: 2, status: 'cancelled', n: 2 },
    ];

    test.each([{}, { mergeSchema: true }])(
      'stores the column if a kept row has a value: %o',
      async (more) => {
        const data = await table.fresh();
        await data.write(orders, { ...CANCEL, ...more });
        expect((await data.read().schema()).map(({ name }) => name)).toEqual(['id', 'status', 'n']);
        expect(await table.judge(data.url)).toMatchObject([{ status: 'open' }]);
      },
    );

    test.each([
      ['only deletions', [orders[1]]],
      ['no rows', []],
    ])('also after a job of %s that declares the other columns', async (_, first) => {
      const data = await table.fresh({ schema: { id: 'int', n: 'int' } });
      await data.write(first, CANCEL);
      await data.write([orders[0]], CANCEL);
      expect(await table.judge(data.url)).toMatchObject([{ status: 'open' }]);
    });

    test('also if that row comes late', async () => {
      const data = await table.fresh();
      await data.write(
        generate(11_000, (id) => ({ id, status: id === 10_999 ? 'open' : null })),
        CANCEL,
      );
      expect(await rowsById(data, { where: { id: [0, 10_999] } })).toEqual([
        { id: 0, status: null },
        { id: 10_999, status: 'open' },
      ]);
    });

    test('does not store one that only deletions fill', async () => {
      const data = await table.fresh();
      await data.write([{ id: 1, status: null, n: 1 }, orders[1]], CANCEL);
      expect(await rowsById(data)).toEqual([{ id: 1, n: 1 }]);
    });

    test('takes a later batch without the column, unless that would erase a value', async () => {
      const data = await table.fresh();
      await data.write(orders, CANCEL);
      await data.write([{ id: 3, n: 3 }], CANCEL);
      const error = await expectFailure(
        data.write([{ id: 1, n: 5 }], CANCEL),
        'SCHEMA_MISMATCH',
        "no column 'status'",
      );
      expect(error.message).not.toContain('Another job');
      expect(await rowsById(data)).toEqual([orders[0], { id: 3, status: null, n: 3 }]);
    });
  });
});
