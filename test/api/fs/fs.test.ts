import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { dataset, fs } from '../../../src/index.ts';
import { everyStore, quickStores } from '../../support/stores.ts';
import { code, contentsOf, DATASET, putAll } from './support.ts';

async function mounted(url, point, options) {
  await fs.mount(url, point, options);
  onTestFinished(() => fs.unmount(point));
  return point;
}

for (const store of everyStore) {
  describe.skipIf(store.skip)(store.name, () => {
    /** For a test that asks no more of a store than the others here and the conformance suite do. */
    const further = test.runIf(quickStores.includes(store));

    test('ls gives folders and then files, by name, and hides only _lakesink/', async () => {
      const { url, options } = await store.fresh();
      await putAll(url, { ...DATASET, 'b.txt': 'é', '.crc': '', 'k=a b/x': '', 'Z.txt': '' }, options);

      const listed = await fs.ls(`${url}//`, options);
      const names = ['k=9%3A30 é%2F50%25/', 'k=a/', 'k=a b/', '.crc', 'Z.txt', '_SUCCESS', 'b.txt'];
      expect(listed.map(({ name }) => name)).toEqual(names);
      expect(listed.map(({ path }) => path)).toEqual(names.map((name) => `${url}/${name}`));
      expect(listed[0]).toMatchObject({ size: 0, isDir: true });
      expect(listed.at(-1)).toMatchObject({ size: 2, isDir: false });
      expect(listed.at(-1).modificationTime).toBeGreaterThan(Date.UTC(2020, 0));

      expect((await fs.ls(url, { ...options, all: true }))[0].name).toBe('_lakesink/');
      expect(await fs.ls(`${url}/_lakesink`, options)).toMatchObject([{ name: 'journal/' }]);
      expect(await fs.ls(listed[0].path, options)).toMatchObject([{ name: 'part-0.csv' }]);
    });

    further('ls goes down in tree order', async () => {
      const { url, options } = await store.fresh();
      await putAll(url, { 'a/b/1': '', 'a/2': '', 'a-b/_lakesink/x': '', '0': '' }, options);
      await fs.mkdirs(`${url}/empty`, options);

      const listed = await fs.ls(url, { ...options, recursive: true });
      expect(listed.map(({ path }) => path.slice(url.length + 1))).toEqual([
        'a/',
        'a/b/',
        'a/b/1',
        'a/2',
        'a-b/',
        'empty/',
        '0',
      ]);
    });

    test('ls tells a file, an empty folder and a missing path apart', async () => {
      const { url, options } = await store.fresh();
      await expect(fs.ls(url, options)).rejects.toMatchObject(code('NOT_FOUND'));

      expect(await fs.mkdirs(`${url}/a/b`, options)).toBe(true);
      expect(await fs.ls(`${url}/a/b`, options)).toEqual([]);

      await fs.put(`${url}/file`, 'text', options);
      expect(await fs.ls(`${url}/file`, options)).toMatchObject([{ path: `${url}/file`, size: 4 }]);
      await expect(fs.mkdirs(`${url}/file`, options)).rejects.toMatchObject(code('ALREADY_EXISTS'));
    });

    test('put replaces a file only when told to, and never a folder', async () => {
      const { url, options } = await store.fresh();
      const file = `${url}/a?b#c`;
      expect(await fs.put(file, 'first', options)).toBe(true);

      for (const text of ['first', 'second']) {
        await expect(fs.put(file, text, options)).rejects.toMatchObject(code('ALREADY_EXISTS'));
      }
      await fs.put(file, 'third', true, options);
      expect(await fs.head(file, options)).toBe('third');
      await fs.put(file, Buffer.from('fourth'), { ...options, overwrite: true });
      await expect(fs.put(url, 'x', true, options)).rejects.toMatchObject(code('ALREADY_EXISTS'));
      expect(await contentsOf(url, options)).toEqual({ 'a?b#c': 'fourth' });
    });

    further('head stops at maxBytes, on a whole character', async () => {
      const { url, options } = await store.fresh();
      await fs.put(`${url}/file`, `aé${'x'.repeat(70_000)}`, options);

      expect(await fs.head(`${url}/file`, 2, options)).toBe('a');
      expect(await fs.head(`${url}/file`, { ...options, maxBytes: 3 })).toBe('aé');
      expect(await fs.head(`${url}/file`, 0, options)).toBe('');
      expect(Buffer.byteLength(await fs.head(`${url}/file`, options))).toBe(65_536);
      await expect(fs.head(`${url}/missing`, options)).rejects.toMatchObject(code('NOT_FOUND'));
    });

    further('a large file goes to the store and back, and open streams it', async () => {
      const { url, options } = await store.fresh();
      const memory = `memory://large-${store.name}`;
      const bytes = randomBytes(9 * 1024 * 1024);
      await fs.put(`${memory}/out`, bytes);

      await fs.mv(`${memory}/out`, `${url}/file`, options);
      await fs.cp(`${url}/file`, `${memory}/back`, options);

      expect((await buffer(fs.open(`${url}/file`, options))).equals(bytes)).toBe(true);
      expect((await buffer(fs.open(`${memory}/back`))).equals(bytes)).toBe(true);
      expect(await fs.ls(memory)).toMatchObject([{ name: 'back' }]);
      expect(await fs.ls(url, options)).toMatchObject([{ name: 'file' }]);
      await expect(buffer(fs.open(`${url}/missing`, options))).rejects.toMatchObject(code('NOT_FOUND'));
    });

    further('a file is copied over a file, or into a folder', async () => {
      const { url, options } = await store.fresh();
      await putAll(url, { a: 'new', b: 'old', 'folder/a': 'old' }, options);

      expect(await fs.cp(`${url}/a`, `${url}/b`, options)).toBe(true);
      expect(await fs.mv(`${url}/a`, `${url}/folder`, options)).toBe(true);
      await fs.cp(`${url}/b`, `${url}/new/`, options);
      expect(await contentsOf(url, options)).toEqual({ b: 'new', 'folder/a': 'new', 'new/b': 'new' });
    });

    test('a dataset is copied and moved whole, with its journal and empty folders', async () => {
      const { url, options } = await store.fresh();
      const memory = `memory://whole-${store.name}/data`;
      await putAll(memory, DATASET);
      await fs.mkdirs(`${memory}/empty/too`);

      await expect(fs.cp(memory, `${url}/a`, options)).rejects.toThrow(/recurse: true/);
      await fs.cp(memory, `${url}/a`, true, options);
      await fs.mv(`${url}/a`, `${url}/b`, { ...options, recurse: true });

      expect(await contentsOf(`${url}/b`, options)).toEqual(DATASET);
      expect(await fs.ls(`${url}/b/empty/too`, options)).toEqual([]);
      expect(await fs.ls(url, options)).toMatchObject([{ name: 'b/' }]);
      expect((await fs.ls(`${url}/b`, options)).map(({ name }) => name)).toEqual(
        (await fs.ls(memory)).map(({ name }) => name),
      );
    });

    further('a copied dataset keeps its types and its idempotency keys', async () => {
      const { url, options } = await store.fresh();
      const original = dataset(`memory://typed-${store.name}/data`, { format: 'csv', partitionBy: 'code' });
      const rows = [{ price: '1.10', code: '007' }];
      await original.write(rows, { idempotencyKey: 'first' });
      await fs.cp(original.url, url, true, options);

      const copy = dataset(url, options);
      expect((await copy.write(rows, { mode: 'append', idempotencyKey: 'first' })).status).toBe('skipped');
      expect(await copy.read().collect()).toEqual(rows);
    });

    test('an empty folder can be moved', async () => {
      const { url, options } = await store.fresh();
      await fs.mkdirs(`${url}/a`, options);
      await fs.mv(`${url}/a`, `${url}/b`, true, options);
      expect(await fs.ls(url, { ...options, recursive: true })).toMatchObject([{ name: 'b/' }]);
    });

    test('cp and mv refuse to go onto or into their source, under any name', async () => {
      const { url, options, storage, path } = await store.fresh();
      const files = { 'a/x': '1', 'a/b/y': '2', 'a/b/b/y': '3' };
      await putAll(url, files, options);

      // A wrapper is another Storage object, so nothing but a probe can tell that it is the same store.
      const wrapper = new Proxy(storage, {
        get: (_, name) => storage[name]?.bind?.(storage) ?? storage[name],
      });
      const aliases = [
        url.replace(/^s3:/, 's3a:').replace(/^abfss:(.*)\.dfs\./, 'wasbs:$1.blob.'),
        await mounted(path, '/mnt/wrapped', { storage: wrapper }),
      ];
      for (const alias of aliases) {
        for (const [from, to] of [
          ['a', 'a'],
          ['a', 'a/new'],
          ['a/x', 'a/x'],
          ['a/x', 'a'],
          ['a/b', 'a'],
        ]) {
          const moving = fs.mv(`${url}/${from}`, `${alias}/${to}`, true, options);
          await expect(moving, `${from} to ${to}`).rejects.toThrow(/onto or into itself/);
        }
      }
      await expect(fs.cp(url, `${url}/a`, true, options)).rejects.toMatchObject(code('INVALID_OPTION'));
      expect(await contentsOf(url, options)).toEqual(files);
      expect(await fs.ls(`${url}/a`, options)).toMatchObject([{ name: 'b/' }, { name: 'x' }]);
    });

    further('a folder can be moved up into its parent, or beside a name that it begins', async () => {
      const { url, options } = await store.fresh();
      await putAll(url, { 'a/b/x': '1', 'a/y': '2' }, options);

      await fs.mv(`${url}/a/b`, `${url}/a`, true, options);
      await fs.mv(`${url}/a`, `${url}/ab`, true, options);
      expect(await contentsOf(url, options)).toEqual({ 'ab/x': '1', 'ab/y': '2' });
    });

    test('rm takes a full folder only with recurse, and spares its siblings', async () => {
      const { url, options } = await store.fresh();
      await putAll(url, { 'a/b/x': '', 'a/_lakesink/y': '', 'ab/z': '', file: '' }, options);
      await fs.mkdirs(`${url}/a/b/empty`, options);
      await fs.mkdirs(`${url}/empty`, options);

      await expect(fs.rm(`${url}/a`, options)).rejects.toThrow(/not empty/);
      expect(await fs.rm(`${url}/a`, true, options)).toBe(true);
      expect(await fs.rm(`${url}/a`, { ...options, recursive: true })).toBe(false);
      expect(await fs.rm(`${url}/file`, options)).toBe(true);
      expect(await fs.rm(`${url}/empty`, options)).toBe(true);

      const left = await fs.ls(url, { ...options, recursive: true, all: true });
      expect(left.map(({ name }) => name)).toEqual(['ab/', 'z']);
    });

    test("cp leaves a job's temp files out, and rm discards them", async () => {
      const { url, options, storage, path } = await store.fresh();
      await putAll(`${url}/a`, DATASET, options);
      const file = storage.stage(`${path}/a/_lakesink/jobs/1/_a-0.tmp`, `${path}/a/k=a/part-1.csv`);
      await file.write(Buffer.from('v\n3\n'));
      const staged = await file.close();

      await fs.cp(`${url}/a`, `${url}/b`, true, options);
      expect(await contentsOf(`${url}/b`, options)).toEqual(DATASET);

      await fs.rm(`${url}/a`, true, options);
      await expect(storage.publish([staged])).rejects.toMatchObject(code('NOT_FOUND'));
    });

    test('a mount carries its credentials, and takes every spelling', async () => {
      const { url, options } = await store.fresh();
      await mounted(url, '/mnt/lake', options);
      await fs.put('/mnt/lake/byYear/Year=2008/part', 'rows');

      expect(await fs.ls('/dbfs/mnt/lake//byYear/')).toMatchObject([
        { path: 'dbfs:/mnt/lake/byYear/Year=2008/' },
      ]);
      expect(await fs.head('dbfs:/mnt/lake/byYear/Year=2008/part')).toBe('rows');
      expect(await contentsOf(url, options)).toEqual({ 'byYear/Year=2008/part': 'rows' });
      expect(fs.mounts()).toEqual([{ mountPoint: '/mnt/lake', source: url }]);
    });
  });
}
