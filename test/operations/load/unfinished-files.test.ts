import { appendFileSync, utimesSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { dataset, fs } from '../../../src/index.ts';
import { everywhere, inMemory } from '../../support/protocols.ts';
import { tempFolder } from '../../support/temp.ts';

const NEW = { mode: 'append', newFilesOnly: true };
const schema = { id: 'int', total: 'int' };
const namesOf = ({ loaded }) => loaded.map((url) => url.split('/').at(-1));
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

function landing(files) {
  const url = tempFolder();
  for (const [name, bytes] of Object.entries(files)) writeFileSync(`${url}/${name}`, bytes);
  return { url, read: () => dataset(url, { files: '*' }).read() };
}

for (const place of everywhere) {
  test.skipIf(place.skip)(`a file with no final line end waits, in ${place.name}`, async () => {
    const { url, storeOptions } = await place.place();
    const table = await place.fresh({ schema });
    const load = () => table.write(dataset(url, { ...storeOptions, files: '*' }).read(), NEW);
    await fs.put(`${url}/a.csv`, 'id,total\n1,45', storeOptions);
    await fs.put(`${url}/b.csv`, 'id,total\n2,7\n', storeOptions);
    expect(await load()).toMatchObject({
      loaded: [`${url}/b.csv`],
      warnings: [expect.stringMatching(/a\.csv, which may still be being written/)],
    });

    await fs.put(`${url}/a.csv`, 'id,total\n1,4500\n', { ...storeOptions, overwrite: true });
    expect(await load()).toMatchObject({ loaded: [`${url}/a.csv`], warnings: [] });
    expect(await table.read({ where: { id: 1 } }).collect()).toEqual([{ id: 1, total: 4500 }]);
  });
}

describe.each(inMemory)('into $name', (place) => {
  test.each([
    ['a.csv', 'id,total\n1,45'],
    ['a.tsv', 'id\ttotal\n1\t45'],
    ['a.csv', utf16('id,total\r\n1,45')],
    ['a.jsonl', '{"id":1,"total":45}'],
    ['a.json', '{"id":0}\n{"id":1,"total":45}'],
  ])('%s waits only for a minute', async (name, bytes) => {
    const { url, read } = landing({ [name]: bytes });
    const table = await place.fresh({ schema });
    expect(await table.write(read(), NEW)).toMatchObject({
      skipped: 'nothing-to-do',
      warnings: [expect.stringContaining(name)],
    });

    const earlier = new Date(Date.now() - 61_000);
    utimesSync(`${url}/${name}`, earlier, earlier);
    await table.write(read(), NEW);
    expect(await table.read().collect()).toContainEqual({ id: 1, total: 45 });
  });

  test.each([
    ['a.csv', 'id,total\r1,45\r'],
    ['a.csv', utf16('id,total\r\n1,45\r\n')],
    ['a.csv', utf16('id,total\r\n1,45\r\n').swap16()],
    ['a.json', '{\n  "id": 1,\n  "total": 45\n}'],
    ['a.csv.gz', gzipSync('id,total\n1,45')],
    ['a.json', '\ufeff [{"id":1,"total":45}]'],
  ])('%s that shows its end does not wait', async (name, bytes) => {
    const table = await place.fresh({ schema });
    expect(await table.write(landing({ [name]: bytes }).read(), NEW)).toMatchObject({
      rows: 1,
      warnings: [],
    });
  });

  test.each([
    ['grows after it was read', 2, (path) => appendFileSync(path, '3,30\n')],
    ['grows before its turn', 0, (path) => appendFileSync(path, '3,30\n')],
    ['is cut before its turn', 0, (path) => writeFileSync(path, 'id,total\n')],
    ['is written again at the same size', 2, (path) => writeFileSync(path, 'id,total\nx,10\n2,99\n')],
  ])('a file that %s is left out, with its dead letters', async (_, atId, change) => {
    const { url, read } = landing({ 'a.csv': 'id,total\n0,0\n', 'b.csv': 'id,total\nx,10\n2,20\n' });
    utimesSync(`${url}/b.csv`, 1e9, 1e9);
    const table = await place.fresh({ schema });
    const dead = dataset(`${tempFolder()}/dead`);
    let hasChanged = false;
    const frame = read().filter(({ id }) => {
      if (Number(id) === atId && !hasChanged) change(`${url}/b.csv`);
      hasChanged ||= Number(id) === atId;
      return true;
    });
    const load = () => table.write(frame, { ...NEW, deadLetter: { to: dead } });

    const result = await load();
    expect(namesOf(result)).toEqual(['a.csv']);
    expect(result.warnings).toEqual([expect.stringMatching(/b\.csv, which changed while it was read/)]);
    expect(await table.read().collect()).toEqual([{ id: 0, total: 0 }]);
    await expect(dead.read().count()).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(namesOf(await load())).toEqual(['b.csv']);
  });

  test.each(['has no final line end', 'changes while it is read'])(
    'an upsert keeps the order of its files when one %s',
    async (cause) => {
      const isCut = cause === 'has no final line end';
      const { url, read } = landing({
        'a.csv': 'id,total\n1,10\n',
        'b.csv': isCut ? 'id,total\n1,20' : 'id,total\n1,20\n',
        'c.csv': 'id,total\n1,30\n',
      });
      const table = await place.fresh({ schema });
      const load = (frame) => table.write(frame, { ...NEW, mode: 'upsert', key: 'id' });
      const touchB = () => utimesSync(`${url}/b.csv`, 1e9, 1e9);

      const first = await load(isCut ? read() : read().filter(() => touchB() ?? true));
      expect(namesOf(first)).toEqual(['a.csv']);
      expect(first.warnings).toEqual([expect.stringContaining('b.csv'), expect.stringContaining('c.csv')]);

      touchB();
      expect(namesOf(await load(read()))).toEqual(['b.csv', 'c.csv']);
      expect(await table.read().collect()).toEqual([{ id: 1, total: 30 }]);
    },
  );

  test('a large file that grows in the middle of its read is left out', async () => {
    const { url, read } = landing({ 'a.csv': `id,total\n${`1,${' '.repeat(1000)}4500\n`.repeat(4000)}` });
    const table = await place.fresh({ schema });
    let rows = 0;
    const frame = read().filter(() => rows++ === 0 && appendFileSync(`${url}/a.csv`, '2,45\n'));
    expect(await table.write(frame, NEW)).toMatchObject({
      skipped: 'nothing-to-do',
      warnings: [expect.stringContaining('changed while it was read')],
    });
  });
});
