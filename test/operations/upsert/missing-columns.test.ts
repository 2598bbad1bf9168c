import { mkdirSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../../src/index.ts';
import { inEachFormat } from '../../support/changing.ts';
import { duckdb } from '../../support/duckdb.ts';
import { onOneProtocol } from '../../support/protocols.ts';
import { expectFailure, rowsById } from '../../support/rows.ts';
import { tempFolder } from '../../support/temp.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const WITH_DELETES = { ...UPSERT, deleteWhen: { op: 'd' } };
const STORED = [1, 2].map((id) => ({ id, qty: 1, note: 'kept' }));
const WHOLE = 'id,qty,note\n1,2,new\n';
const PARTIAL = 'id,qty\n2,2\n';

async function orders() {
  const data = dataset(tempFolder());
  await data.write(STORED);
  return data;
}

function inbox(...texts) {
  const url = tempFolder();
  for (const [at, text] of texts.entries()) writeFileSync(`${url}/${at}.csv`, text);
  return dataset(url, { files: '*.csv', csv: { header: true } });
}

test.each([
  ['first', [PARTIAL, WHOLE], UPSERT, '0.csv'],
  ['last', [WHOLE, PARTIAL], UPSERT, '1.csv'],
  ['first, with deleteWhen', [PARTIAL, WHOLE], WITH_DELETES, '0.csv'],
  ['alone, with deleteWhen', [PARTIAL], WITH_DELETES, '0.csv'],
  ['alone, with mergeSchema', [PARTIAL], { ...UPSERT, mergeSchema: true }, '0.csv'],
])('a file that lacks a stored column fails an upsert when it comes %s', async (_, texts, options, file) => {
  const data = await orders();
  await expectFailure(
    data.write(inbox(...texts).read(), options),
    'SCHEMA_MISMATCH',
    file,
    "no column 'note'",
  );
  expect(await rowsById(data)).toEqual(STORED);
});

test('a file of deletions needs only the key', async () => {
  const data = await orders();
  await data.write(inbox(WHOLE, 'id,op\n2,d\n').read(), WITH_DELETES);
  expect(await rowsById(data)).toEqual([{ id: 1, qty: 2, note: 'new' }]);
});

test('renaming a column that no row has does not erase the stored values', async () => {
  const data = await orders();
  const source = createDataFrame([{ id: 1, qty: 2 }]).rename({ comment: 'note' });
  await expectFailure(data.write(source, UPSERT), 'SCHEMA_MISMATCH', "no column 'note'");
  expect(await rowsById(data)).toEqual(STORED);
});

test('a validator that drops the column of deleteWhen fails the job', async () => {
  const data = await orders();
  const validate = { '~standard': { version: 1, validate: ({ op, ...value }) => ({ value }) } };
  const deleting = data.write([{ ...STORED[0], op: 'd' }], { ...WITH_DELETES, validate });
  await expectFailure(deleting, 'INVALID_OPTION', "validate drops column 'op'");
});

const validator = (change) => ({ '~standard': { version: 1, validate: (row) => ({ value: change(row) }) } });
const withDefault = (row) => ({ ...row, note: row.note ?? 'default' });

/** Ways to read several files under one schema, each with the options of its write. */
const TOGETHER = [
  ['mergeSchema', (files) => files.read(), { mergeSchema: true }],
  ['where', (files) => files.read({ where: { qty: 2 } })],
  ['columns', (files) => files.read({ columns: ['id', 'qty', 'note'] })],
  ['limit', (files) => files.read({ limit: 5 })],
  ['map', (files) => files.read().map((row) => ({ ...row }))],
  ['validate', (files) => files.read(), { validate: validator((row) => row) }],
  ['filter', (files) => files.read().filter(() => true)],
  ['select', (files) => files.read().select('id', 'qty', 'note'), { mergeSchema: true }],
  ['the URL of their folder', (files) => dataset(files.url, { csv: { header: true } }).read()],
];

describe.each(onOneProtocol)('files that are read under one schema, into $name', (table) => {
  async function filled() {
    const data = await table.fresh();
    await data.write(STORED);
    return data;
  }

  async function expectRefused(source, options = {}, file = '') {
    const data = await filled();
    await expectFailure(
      data.write(source, { ...UPSERT, ...options }),
      'SCHEMA_MISMATCH',
      file,
      "no column 'note'",
    );
    expect(await rowsById(data)).toEqual(STORED);
  }

  async function notesAfter(source, options = {}) {
    const data = await filled();
    await data.write(source, { ...UPSERT, ...options });
    return (await rowsById(data)).map(({ note }) => note);
  }

  test.each(TOGETHER)('are checked alone with %s', async (_, read, options = {}) => {
    await expectRefused(read(inbox(WHOLE, PARTIAL)), options, '1.csv');
    await expectRefused(read(inbox(PARTIAL, WHOLE)), options, '0.csv');
    expect(await notesAfter(read(inbox(WHOLE, 'id,qty,note\n2,2,\n')), options)).toEqual(['new', null]);
  });

  test.each(['json', 'parquet'])('are checked alone in %s', async (format) => {
    const url = tempFolder();
    const save = (name, columns) => duckdb(`COPY (SELECT ${columns}) TO '${url}/${name}.${format}'`);
    const read = () => dataset(url, { files: `*.${format}` }).read({ where: { qty: 2 } });
    await save(0, "1 AS id, 2 AS qty, 'new' AS note");
    await save(1, '2 AS id, 2 AS qty');
    await expectRefused(read(), {}, `1.${format}`);
    await save(1, '2 AS id, 2 AS qty, NULL::VARCHAR AS note');
    expect(await notesAfter(read())).toEqual(['new', null]);
  });

  test('are checked under a new name, and for a column that comes from a folder', async () => {
    const renamed = inbox('id,qty,comment\n1,2,new\n', PARTIAL)
      .read()
      .filter(() => true)
      .rename({ comment: 'note' });
    await expectRefused(renamed, {}, '1.csv');

    const { url } = inbox(PARTIAL);
    mkdirSync(`${url}/note=new`);
    writeFileSync(`${url}/note=new/1.csv`, 'id,qty\n1,2\n');
    const source = dataset(url, { files: '**/*.csv', csv: { header: true } }).read();
    await expectRefused(source, { mergeSchema: true }, '0.csv');
  });

  test('so is each side of a union', async () => {
    const union = () =>
      createDataFrame([{ id: 1, qty: 2, note: 'new' }]).union(createDataFrame([{ id: 2, qty: 2 }]));
    await expectRefused(union());
    await expectRefused(union().map((row) => row));
  });

  test('map and validate may supply the column, and deletions need none', async () => {
    const read = () => inbox(WHOLE, PARTIAL).read();
    expect(await notesAfter(read().map(withDefault))).toEqual(['new', 'default']);
    expect(await notesAfter(read(), { validate: validator(withDefault) })).toEqual(['new', 'default']);
    const withDeletion = inbox(WHOLE, 'id,op\n2,d\n')
      .read()
      .map((row) => row);
    expect(await notesAfter(withDeletion, WITH_DELETES)).toEqual(['new']);
  });

  test('the older files of a dataset hold nulls in a later column', async () => {
    const source = await table.fresh();
    await source.write([{ id: 2, qty: 2 }]);
    await source.write([{ id: 1, qty: 2, note: 'new' }], { mode: 'append', mergeSchema: true });
    expect(await notesAfter(source.read())).toEqual(['new', null]);
    expect(await notesAfter(source.read().map((row) => row))).toEqual(['new', null]);
  });
});

describe.each(inEachFormat)('a column that is added and filled while an upsert runs, in $name', (table) => {
  const FILLED = [
    { ...STORED[0], extra: null },
    { ...STORED[1], extra: 'filled' },
  ];

  async function race(changes, options = {}) {
    const data = await table.fresh();
    await data.write(STORED);
    async function* source() {
      await data.write([FILLED[1]], { ...UPSERT, mergeSchema: true });
      yield changes;
    }
    return { data, upsert: dataset(data.url).write(source(), { ...UPSERT, ...options }) };
  }

  test('fails an upsert that would erase a value', async () => {
    const { data, upsert } = await race([{ id: 2, qty: 2, note: 'new' }]);
    await expectFailure(upsert, 'SCHEMA_MISMATCH', "no column 'extra'");
    expect(await rowsById(data)).toEqual(FILLED);
  });

  test.each([
    ['is deleted', { id: 2, qty: 2, op: 'd' }, []],
    ['wins', { id: 2, qty: 0, note: 'old' }, [FILLED[1]]],
  ])('is no fault if the filled row %s', async (_, change, left) => {
    const first = { id: 1, qty: 2, note: 'new' };
    const { data, upsert } = await race([first, change], { ...WITH_DELETES, latestBy: 'qty' });
    await upsert;
    expect(await rowsById(data)).toEqual([{ ...first, extra: null }, ...left]);
  });

  test.each([
    ['keep', 'filled'],
    ['null', null],
  ])('follows missingColumns: %s', async (missingColumns, extra) => {
    const { data, upsert } = await race([{ id: 2, qty: 2, note: 'new' }], { missingColumns });
    await upsert;
    expect(await rowsById(data)).toEqual([FILLED[0], { id: 2, qty: 2, note: 'new', extra }]);
  });
});
