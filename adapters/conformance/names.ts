import assert from 'node:assert/strict';
import type { Cases, Scratch } from './scratch.ts';

/** Partition folders as lakesink and other engines spell them, and names that a URL or XML would misread. */
const NAMES = [
  'k=9%3A30 é%2F50%25',
  'k=a%3Fb%23c',
  'k=Acme Inc%2E',
  'k=C%C3%B4te',
  'k=日本語 🙂',
  'k=a+b c',
  'k=50%',
  "k=a&amp;b,c;d@e$(f)!'~",
  // Windows has no such file names.
  ...(process.platform === 'win32' ? [] : ['a?b#c']),
];

async function checkName(scratch: Scratch, name: string): Promise<void> {
  const [put, published] = [`${name}/${name}.put`, `${name}/${name}.published`];
  const staged = await scratch.stage(`${name}/_job/_0.tmp`, published);
  await scratch.storage.publish([staged]);
  await scratch.storage.remove([staged.temp]);
  assert.equal(await scratch.put(put, put, { ifAbsent: true }), true);
  await scratch.storage.makeFolder(scratch.at(`${name}/${name}`));

  assert.deepEqual(await scratch.list(), [`${name}/`]);
  assert.deepEqual(await scratch.files(name), [published, put]);
  for (const path of [put, published]) {
    assert.equal(await scratch.text(path), path);
    assert.equal((await scratch.storage.stat(scratch.at(path)))?.size, Buffer.byteLength(path));
  }

  await scratch.storage.remove([scratch.at(put), scratch.at(published)]);
  for (const folder of [`${name}/${name}`, `${name}/_job`, name]) {
    await scratch.storage.removeFolder(scratch.at(folder));
  }
  assert.deepEqual(await scratch.list(), []);
}

export const nameCases: Cases = {
  ...Object.fromEntries(
    NAMES.map((name) => [
      `every call takes the name ${name}`,
      (scratch: Scratch) => checkName(scratch, name),
    ]),
  ),

  async 'names that would decode alike stay apart'(scratch) {
    const paths = ['k=a b/file', 'k=a%20b/file', 'k=a%2520b/file', 'k=a+b/file'];
    const staged = await Promise.all(paths.map((path, index) => scratch.stage(`_job/_${index}.tmp`, path)));
    await scratch.storage.publish(staged);
    await scratch.storage.remove([...staged.map(({ temp }) => temp), scratch.at(paths[1])]);

    const left = paths.toSpliced(1, 1);
    assert.deepEqual(await scratch.files(), left);
    for (const path of left) assert.equal(await scratch.text(path), path);
  },

  async 'folders that differ only by case are kept apart or refused, never merged'(scratch) {
    await scratch.storage.publish([await scratch.stage('_job/_0.tmp', 'k=EU/upper')]);
    const staged = await scratch.stage('_job/_1.tmp', 'k=eu/lower');
    const [{ status }] = await Promise.allSettled([scratch.storage.publish([staged])]);

    const data = (await scratch.files()).filter((path) => path.startsWith('k='));
    assert.deepEqual(data, status === 'fulfilled' ? ['k=EU/upper', 'k=eu/lower'] : ['k=EU/upper']);
  },
};
