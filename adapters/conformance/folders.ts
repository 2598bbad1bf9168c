import assert from 'node:assert/strict';
import { mapInParallel } from '../../src/core/async.ts';
import { type Cases, numbers } from './scratch.ts';

export const folderCases: Cases = {
  async 'list gives one level, and nothing of a sibling with a longer name'(scratch) {
    for (const path of ['a/1', 'a/b/2', 'a/b/c/3', 'a.txt', 'ab/4']) await scratch.put(path);
    assert.deepEqual(await scratch.list(), ['a.txt', 'a/', 'ab/']);
    assert.deepEqual(await scratch.list('a'), ['a/1', 'a/b/']);
  },

  async 'a recursive listing gives every file below, and each entry once'(scratch) {
    await scratch.storage.makeFolder(scratch.at('a/b'));
    for (const path of ['a/1', 'a/b/2', 'a/b/c/3', 'ab/4']) await scratch.put(path);
    assert.deepEqual(await scratch.files('a'), ['a/1', 'a/b/2', 'a/b/c/3']);

    const all = await scratch.list('a', { recursive: true });
    assert.deepEqual(all, [...new Set(all)]);
    assert.ok(!all.includes('a/'), 'a folder is not its own entry');
    assert.deepEqual(await scratch.list('a'), ['a/1', 'a/b/']);
  },

  async 'a missing folder, or a file, has no entries'(scratch) {
    await scratch.put('file');
    for (const path of ['missing', 'missing/too', 'fil', 'file', 'file/below']) {
      assert.deepEqual(await scratch.list(path), [], path);
      assert.deepEqual(await scratch.list(path, { recursive: true }), [], path);
    }
  },

  async 'a listing of several pages is whole'(scratch) {
    const names = numbers(scratch.manyFiles).map((index) => (index % 3 === 0 ? `k=${index}/` : `f${index}`));
    const files = names.map((name) => (name.endsWith('/') ? `${name}file` : name));
    await mapInParallel(files, 16, (path) => scratch.put(path));

    assert.deepEqual(await scratch.list(), names.sort());
    assert.deepEqual(await scratch.files(), files.sort());

    await scratch.storage.remove(files.map((path) => scratch.at(path)));
    assert.deepEqual(await scratch.files(), []);
  },

  async 'a listing with startAfter has every later name'(scratch) {
    for (const path of ['log/1', 'log/2a', 'log/2b/file', 'log/3']) await scratch.put(path);
    const listed = await scratch.list('log', { startAfter: '2' });
    assert.deepEqual(
      listed.filter((path) => path !== 'log/1'),
      ['log/2a', 'log/2b/', 'log/3'],
    );
  },

  async 'a listing includes what stays while other files vanish'(scratch) {
    const staying = numbers(6).map((index) => `${index}/stays`);
    const going = numbers(6).map((index) => `${index}-gone/goes`);
    await mapInParallel([...staying, ...going], 16, (path) => scratch.put(path));

    const vanish = async (path: string): Promise<void> => {
      await scratch.other.remove([scratch.at(path)]);
      await scratch.other.removeFolder(scratch.at(path.replace('/goes', '')));
    };
    const [listed] = await Promise.all([scratch.files(), ...going.map(vanish)]);
    assert.deepEqual(
      listed.filter((path) => !going.includes(path)),
      staying,
    );
  },

  async 'stat finds the root, and any folder that holds a file'(scratch) {
    await scratch.put('folder/below/file');
    for (const path of [scratch.at('folder'), scratch.at('folder/below'), '']) {
      const entry = await scratch.storage.stat(path);
      assert.deepEqual([entry?.path, entry?.isFolder, entry?.size], [path, true, 0]);
    }
    for (const path of ['fold', 'folder/missing', 'folder/below/file/below'])
      await scratch.assertMissing(path);
  },

  async 'makeFolder makes an empty folder and its parents, and may be repeated'(scratch) {
    await scratch.storage.makeFolder(scratch.at('a/b'));
    await scratch.storage.makeFolder(scratch.at('a/b'));
    await scratch.storage.makeFolder('');

    assert.deepEqual(await scratch.list(), ['a/']);
    assert.deepEqual(await scratch.list('a'), ['a/b/']);
    assert.deepEqual(await scratch.list('a/b'), []);
    assert.deepEqual(await scratch.files(), []);
    assert.ok((await scratch.list('', { recursive: true })).includes('a/b/'));
    assert.equal((await scratch.storage.stat(scratch.at('a/b')))?.isFolder, true);
  },

  async 'makeFolder keeps what a folder holds'(scratch) {
    await scratch.put('folder/file');
    await scratch.storage.makeFolder(scratch.at('folder'));
    assert.deepEqual(await scratch.list(), ['folder/']);
    assert.deepEqual(await scratch.files(), ['folder/file']);
  },

  async 'removeFolder removes an empty folder, and may be repeated'(scratch) {
    await scratch.storage.makeFolder(scratch.at('made'));
    await scratch.put('emptied/file');
    await scratch.storage.remove([scratch.at('emptied/file')]);

    for (const path of ['made', 'made', 'emptied', 'missing/too']) {
      await scratch.storage.removeFolder(scratch.at(path));
      await scratch.assertMissing(path);
    }
    assert.deepEqual(await scratch.list(), []);
  },

  async 'removeFolder never removes a file'(scratch) {
    await scratch.storage.makeFolder(scratch.at('a'));
    await scratch.put('a/b/file');
    await scratch.put('empty', '');

    for (const path of ['a', 'a/b', 'a/b/file', 'empty'])
      await scratch.storage.removeFolder(scratch.at(path));
    assert.deepEqual(await scratch.files(), ['a/b/file', 'empty']);
  },

  async 'a write makes a folder again that a rival has removed'(scratch) {
    for (const round of numbers(4)) {
      const folder = `k=${round}`;
      await scratch.storage.makeFolder(scratch.at(folder));
      const staged = await scratch.stage(`_job/_${round}.tmp`, `${folder}/published`);

      await Promise.all([
        scratch.other.removeFolder(scratch.at(folder)),
        round % 2 === 0 ? scratch.put(`${folder}/put`) : undefined,
        scratch.storage.publish([staged]),
        scratch.other.removeFolder(scratch.at(folder)),
      ]);
      assert.equal((await scratch.files(folder)).length, round % 2 === 0 ? 2 : 1);
    }
  },
};
