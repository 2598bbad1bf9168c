import { describe, expect, test } from 'vitest';
import { dataset } from '../../../src/index.ts';
import { beforeCommits, inEachFormat } from '../../support/changing.ts';
import { onDisk } from '../../support/protocols.ts';
import { expectFailure, idsOf, rowsById } from '../../support/rows.ts';
import { filesBelow, tempFolder } from '../../support/temp.ts';

const UPSERT = { mode: 'upsert', key: 'id' };
const SKIP = { ...UPSERT, existingRows: 'skip' };
const MIRROR = { ...UPSERT, missingRows: 'delete' };
const row = (id, k = 'a', v = 'old') => ({ id, v, k });
const STORED = [row(1), row(2), row(3, 'b'), row(4, 'c')];

async function filled(table) {
  const data = await table.fresh({ partitionBy: 'k' });
  await data.write(STORED);
  return data;
}

describe.each(inEachFormat)('in $name', (table) => {
  test("existingRows: 'skip' keeps each key's first row, and rewrites no file", async () => {
    const data = await filled(table);
    const result = await data.write([{ id: 1 }, row(5, 'a', 'first'), row(5, 'b', 'second')], SKIP);
    expect(result).toMatchObject({ inserted: 1, updated: 0, deleted: 0, unchanged: 1, replaced: [] });
    expect(await rowsById(data)).toEqual([...STORED, row(5, 'a', 'first')]);
    expect(await table.judge(data.url)).toHaveLength(5);
  });

  test("missingRows: 'delete' makes the table equal the source, and leaves equal rows alone", async () => {
    const data = await filled(table);
    const source = [row(1, 'a', 'new'), row(3, 'b'), row(5, 'd')];
    const result = await data.write(source, MIRROR);
    expect(result).toMatchObject({ inserted: 1, updated: 1, deleted: 2, unchanged: 1 });
    expect(result.replaced.map(({ path }) => path.split('/')[0]).sort()).toEqual(['k=a', 'k=c']);
    expect(await rowsById(data)).toEqual(source);
    expect(await table.judge(data.url)).toHaveLength(3);

    expect(await data.write(source, MIRROR)).toMatchObject({ unchanged: 3, files: [], replaced: [] });
  });
});

describe.each(onDisk)('on $name', (table) => {
  test.each([
    [{ k: ['a', 'b'] }, [1, 4]],
    [{ id: { lt: 3 } }, [1, 3, 4]],
  ])('missingRows deletes only within %o', async (within, ids) => {
    const data = await filled(table);
    await data.write([row(1)], { ...MIRROR, within });
    expect(await idsOf(data)).toEqual(ids);
  });

  test('missingRows sees a change in any value, and none in a column that is kept', async () => {
    const stored = { at: '2024-03-01T12:00:00.123456Z', n: 0.5, text: '', to: { lines: [1, 2] } };
    const edits = [
      { at: '2024-03-01T12:00:00.123457Z' },
      { n: Number.NaN },
      { text: null },
      { to: { lines: [2, 1] } },
      { text: undefined },
      {},
    ];
    const data = await table.fresh({ schema: { at: 'timestamp' } });
    await data.write(edits.map((_, id) => ({ id, ...stored })));

    const source = edits.map((edit, id) => ({ id, ...stored, ...edit }));
    const options = { ...MIRROR, missingColumns: 'keep' };
    expect(await data.write(source, options)).toMatchObject({ updated: 4, unchanged: 2 });
    expect(await data.write(source, options)).toMatchObject({ updated: 0, unchanged: 6 });
    await expectFailure(data.write(source, MIRROR), 'SCHEMA_MISMATCH', "no column 'text'");
    expect(await data.write(source, { ...MIRROR, missingColumns: 'null' })).toMatchObject({ updated: 1 });
  });

  test('missingRows leaves one row of a key that had two, and none of a null key', async () => {
    const data = await filled(table);
    await data.write([row(1), row(null)], { mode: 'append' });
    expect(await data.write(STORED, MIRROR)).toMatchObject({ deleted: 2 });
    expect(await rowsById(data)).toEqual(STORED);
  });

  test('an empty source deletes rows only with allowEmpty', async () => {
    const data = await filled(table);
    await expectFailure(data.write([], MIRROR), 'UNSAFE_OVERWRITE', 'allowEmpty');
    expect(await data.write([], { ...MIRROR, within: { k: 'none' } })).toMatchObject({ deleted: 0 });
    expect(await rowsById(data)).toEqual(STORED);

    expect(await data.write([], { ...MIRROR, allowEmpty: true })).toMatchObject({ deleted: 4 });
    expect(await data.read().count()).toBe(0);
  });

  test('like an overwrite, missingRows fails if a row arrives in its scope meanwhile', async () => {
    async function race(arriving) {
      const other = await filled(table);
      const { data } = beforeCommits(
        other,
        (file) => file === 1 && other.write([arriving], { mode: 'append' }),
      );
      await data.write([row(1, 'a', 'new')], { ...MIRROR, within: { k: ['a', 'z'] } });
      return idsOf(other);
    }
    await expectFailure(race(row(9, 'z')), 'CONFLICT');
    expect(await race(row(9, 'b'))).toEqual([1, 3, 4, 9]);
  });

  test('options that contradict either are refused by name', async () => {
    const data = await filled(table);
    const before = filesBelow(data.url);
    const cases = [
      [SKIP, { latestBy: 'id' }],
      [SKIP, { deleteWhen: { op: 'd' } }],
      [SKIP, { missingRows: 'delete' }],
      [MIRROR, { latestBy: 'id' }],
      [MIRROR, { deadLetter: { to: dataset(tempFolder()), maxRows: 1 } }],
      [MIRROR, { offsets: { stream: 's', of: ({ id }) => id } }],
      [MIRROR, { newFilesOnly: true }],
    ];
    for (const [options, other] of cases) {
      const refused = data.write([row(1)], { ...options, ...other });
      await expectFailure(refused, 'INVALID_OPTION', `cannot go with ${Object.keys(other)[0]}`);
    }
    expect(filesBelow(data.url)).toEqual(before);
  });
});
