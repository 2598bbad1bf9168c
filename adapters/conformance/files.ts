import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { type Cases, NOT_FOUND, numbers } from './scratch.ts';

export const fileCases: Cases = {
  async 'put makes the parents, and read gives every byte back'(scratch) {
    const bytes = Buffer.from(numbers(256));
    assert.equal(await scratch.storage.put(scratch.at('a/b/file'), bytes), true);
    assert.deepEqual(await scratch.bytes('a/b/file'), bytes);
    assert.deepEqual(await scratch.list('a'), ['a/b/']);
  },

  async 'putDataFile is absent, or makes the parents and may be repeated'(scratch) {
    if (!scratch.storage.putDataFile) return;
    const bytes = Buffer.from(numbers(256));
    for (let call = 0; call < 2; call++) await scratch.storage.putDataFile(scratch.at('a/b/file'), bytes);
    assert.deepEqual(await scratch.bytes('a/b/file'), bytes);
    assert.deepEqual(await scratch.list('a/b'), ['a/b/file']);
  },

  async 'put writes only the viewed part of a larger buffer'(scratch) {
    await scratch.storage.put(scratch.at('file'), new TextEncoder().encode('0123456789').subarray(3, 6));
    assert.equal(await scratch.text('file'), '345');
  },

  async 'put replaces a file, also with a shorter or empty one'(scratch) {
    for (const text of ['a long text', 'short', '', 'again']) {
      assert.equal(await scratch.put('file', text), true);
      assert.equal(await scratch.text('file'), text);
    }
    assert.deepEqual(await scratch.list(), ['file']);
  },

  async 'read gives no ETag, or one that changes only when the file does'(scratch) {
    async function etagFrom(start: number): Promise<string | undefined> {
      const etags: string[] = [];
      const range = { start, end: start + 1 };
      for await (const _ of scratch.storage.read(scratch.at('file'), range, (etag) => etags.push(etag)))
        break;
      return etags[0];
    }

    await scratch.put('file', 'old');
    const before = await etagFrom(0);
    assert.equal(await etagFrom(2), before);
    if (before === undefined) return;

    await scratch.put('file', 'newer');
    assert.notEqual(await etagFrom(0), before);
  },

  async 'put is atomic for a reader'(scratch) {
    const versions = ['a'.repeat(50_000), 'b'.repeat(20_000)];
    await scratch.put('file', versions[0]);

    for (const round of numbers(6)) {
      const [, seen] = await Promise.all([
        scratch.put('file', versions[(round + 1) % 2]),
        scratch.text('file'),
      ]);
      assert.ok(versions.includes(seen), 'a reader saw part of a put');
    }
  },

  async 'an empty file is a file'(scratch) {
    await scratch.put('_SUCCESS', '');
    const entry = await scratch.storage.stat(scratch.at('_SUCCESS'));
    assert.deepEqual([entry?.isFolder, entry?.size], [false, 0]);
    assert.equal(await scratch.text('_SUCCESS'), '');
    assert.equal(await scratch.text('_SUCCESS', { start: 0, end: 10 }), '');
    assert.deepEqual(await scratch.list(), ['_SUCCESS']);
  },

  async 'put if absent changes nothing when the file exists'(scratch) {
    for (const [name, first, second] of [
      ['full', 'first', 'second'],
      ['empty', '', 'second'],
      ['not-emptied', 'first', ''],
    ]) {
      assert.equal(await scratch.put(name, first, { ifAbsent: true }), true);
      assert.equal(await scratch.put(name, second, { ifAbsent: true }), false);
      assert.equal(await scratch.text(name), first);
    }
  },

  async 'put if absent wins again after a remove'(scratch) {
    await scratch.put('file', 'first', { ifAbsent: true });
    await scratch.storage.remove([scratch.at('file')]);
    assert.equal(await scratch.put('file', 'second', { ifAbsent: true }), true);
    assert.equal(await scratch.text('file'), 'second');
  },

  async 'exactly one racer wins a put if absent'(scratch) {
    for (const path of ['journal/_1', 'journal/_2', 'journal/_3']) {
      const won = await Promise.all(
        numbers(12).map((racer) => {
          const storage = racer % 2 === 0 ? scratch.storage : scratch.other;
          return storage.put(scratch.at(path), Buffer.from(`racer ${racer}`), { ifAbsent: true });
        }),
      );
      assert.equal(won.filter(Boolean).length, 1);
      assert.equal(await scratch.text(path), `racer ${won.indexOf(true)}`);
    }
    assert.deepEqual(await scratch.files(), ['journal/_1', 'journal/_2', 'journal/_3']);
  },

  async 'a range excludes its end, and stops at the end of the file'(scratch) {
    await scratch.put('file', '0123456789');
    for (const [start, end] of [
      [0, 1],
      [2, 5],
      [9, 10],
      [0, 10],
      [7, 1000],
      [4, 4],
      [10, 20],
      [50, 60],
    ]) {
      assert.equal(await scratch.text('file', { start, end }), '0123456789'.slice(start, end));
    }
  },

  async 'a reader may keep and change its chunks, or stop early'(scratch) {
    await scratch.put('file', 'unchanged');
    for await (const chunk of scratch.storage.read(scratch.at('file'))) {
      chunk.fill(0);
      break;
    }
    assert.equal(await scratch.text('file'), 'unchanged');
  },

  async 'reading a folder or a missing file is NOT_FOUND'(scratch) {
    await scratch.put('folder/file');
    for (const path of ['missing', 'missing/file', 'folder', 'folder/file/below']) {
      await assert.rejects(scratch.text(path), NOT_FOUND, path);
      await assert.rejects(scratch.text(path, { start: 0, end: 4 }), NOT_FOUND, path);
    }
  },

  async 'stat and list agree on a file'(scratch) {
    await scratch.put('folder/file', 'é');
    const entry = await scratch.storage.stat(scratch.at('folder/file'));
    assert.deepEqual([entry?.path, entry?.isFolder, entry?.size], [scratch.at('folder/file'), false, 2]);

    const listed = [];
    for await (const page of scratch.storage.list(scratch.at('folder'))) listed.push(...page);
    assert.deepEqual(
      listed.map(({ size }) => size),
      [2],
    );
    assert.ok(Math.abs(listed[0].modifiedAt - Number(entry?.modifiedAt)) < 1000);
  },

  async "a file's time follows the store's clock, in milliseconds"(scratch) {
    const timeOfPut = async (): Promise<number> => {
      await scratch.put('file');
      return Number((await scratch.storage.stat(scratch.at('file')))?.modifiedAt);
    };
    const before = await timeOfPut();
    assert.ok(Math.abs(before - Date.now()) < 24 * 3600 * 1000, `${before} is not an epoch time of today`);

    for (let tries = 0; (await timeOfPut()) <= before; tries++) {
      assert.ok(tries < 30, 'the time of a file stood still while it was replaced');
      await setTimeout(100);
    }
  },

  async 'remove takes only the named files, and a missing one counts as removed'(scratch) {
    for (const path of ['a', 'ab', 'folder/b', 'folder/c']) await scratch.put(path);
    const paths = ['a', 'folder/b', 'missing', 'missing/too'].map((path) => scratch.at(path));

    await scratch.storage.remove(paths);
    await scratch.storage.remove(paths);
    assert.deepEqual(await scratch.files(), ['ab', 'folder/c']);
    await scratch.assertMissing('a');
  },

  async 'a call with an empty list of files changes nothing'(scratch) {
    await scratch.put('file');
    await scratch.storage.publish([]);
    await scratch.storage.discard([]);
    await scratch.storage.remove([]);
    assert.deepEqual(await scratch.list(), ['file']);
  },

  async 'url names the path as it is written'(scratch) {
    const path = scratch.at('k=a%2Fb é');
    assert.ok(scratch.storage.url(path).endsWith(`/${path}`), scratch.storage.url(path));
  },
};
