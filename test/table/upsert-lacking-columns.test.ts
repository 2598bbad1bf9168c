import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createDataFrame, dataset } from '../../src/index.ts';
import { expectFailure, rowsById } from '../support/rows.ts';
import { tempFolder } from '../support/temp.ts';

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
  return dataset(url, { files: '*.csv' });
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
    `${file} has no column 'note'`,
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
