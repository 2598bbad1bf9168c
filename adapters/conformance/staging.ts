import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import type { StagedFile } from '../../src/core/storage.ts';
import { MIB } from '../../src/core/units.ts';
import { type Cases, NOT_FOUND, numbers } from './scratch.ts';

const TEMP = '_job/_0.tmp';
const TARGET = 'k=a/m=1/part';

function throughJson(file: StagedFile): StagedFile {
  const copy: StagedFile = JSON.parse(JSON.stringify(file));
  assert.deepEqual({ ticket: undefined, ...copy }, { ticket: undefined, ...file });
  return copy;
}

export const stagingCases: Cases = {
  async 'a staged file shows at its temp path, and at its target only when published'(scratch) {
    const staged = await scratch.stage(TEMP, TARGET, 'rows');
    assert.deepEqual([staged.temp, staged.target, staged.size], [scratch.at(TEMP), scratch.at(TARGET), 4]);
    assert.deepEqual(await scratch.list(), ['_job/']);
    assert.deepEqual(await scratch.files(), [TEMP]);
    await scratch.assertMissing(TARGET);

    await scratch.storage.publish([staged]);
    assert.equal(await scratch.text(TARGET), 'rows');

    await scratch.storage.remove([staged.temp]);
    assert.deepEqual(await scratch.files(), [TARGET]);
  },

  async 'an empty file can be published'(scratch) {
    await scratch.storage.publish([await scratch.stage(TEMP, TARGET, '')]);
    assert.equal(await scratch.text(TARGET), '');
  },

  async 'a file of several upload parts keeps its bytes in order'(scratch) {
    const bytes = randomBytes(20 * MIB + 17);
    const cuts = [0, 1, 1, 70_000, 3 * MIB, 3 * MIB + 5, 14 * MIB, 16 * MIB, bytes.length];

    const file = scratch.storage.stage(scratch.at(TEMP), scratch.at(TARGET));
    for (const index of numbers(cuts.length - 1))
      await file.write(bytes.subarray(cuts[index], cuts[index + 1]));
    await scratch.assertMissing(TARGET);
    const staged = await file.close();
    assert.equal(staged.size, bytes.length);

    await scratch.other.publish([throughJson(staged)]);
    assert.ok((await scratch.bytes(TARGET)).equals(bytes), 'the bytes differ');

    const range = { start: 5 * MIB - 3, end: 9 * MIB + 3 };
    assert.ok((await scratch.bytes(TARGET, range)).equals(bytes.subarray(range.start, range.end)));
  },

  async 'many files are written side by side and published in one call'(scratch) {
    const targets = numbers(24).map((index) => `k=${index % 5}/m=${index % 2}/part-${index}`);
    const files = targets.map((path, index) =>
      scratch.storage.stage(scratch.at(`_job/_${index}`), scratch.at(path)),
    );
    await Promise.all(files.map((file) => file.write(Buffer.from('in '))));
    await Promise.all(files.map((file, index) => file.write(Buffer.from(targets[index]))));

    await scratch.storage.publish(await Promise.all(files.map((file) => file.close())));
    for (const path of targets) assert.equal(await scratch.text(path), `in ${path}`);
  },

  async 'publish replaces a file, also one of the same size'(scratch) {
    await scratch.put(TARGET, 'old');
    const staged = await scratch.stage(TEMP, TARGET, 'new');
    assert.equal(await scratch.text(TARGET), 'old');

    await scratch.storage.publish([staged]);
    assert.equal(await scratch.text(TARGET), 'new');
  },

  async 'a file that is published already counts as done'(scratch) {
    const first = await scratch.stage(TEMP, TARGET, 'first');
    const second = await scratch.stage('_job/_1.tmp', 'k=b/part', 'second');

    await scratch.storage.publish([first]);
    await scratch.other.publish([first, second]);
    await scratch.storage.remove([first.temp, second.temp]);
    await scratch.storage.publish([first, second]);
    assert.deepEqual([await scratch.text(TARGET), await scratch.text('k=b/part')], ['first', 'second']);
  },

  async 'a discarded file can no longer be published'(scratch) {
    const staged = await scratch.stage(TEMP, TARGET);
    await scratch.storage.discard([staged.temp]);
    await scratch.storage.discard([staged.temp, scratch.at('_job/_never.tmp')]);

    await assert.rejects(scratch.storage.publish([staged]), NOT_FOUND);
    assert.deepEqual(await scratch.files(), []);
  },

  async 'another file at the target does not pass for a discarded one'(scratch) {
    await scratch.put(TARGET, 'an older file');
    const staged = await scratch.stage(TEMP, TARGET, 'new');
    await scratch.storage.discard([staged.temp]);

    await assert.rejects(scratch.storage.publish([staged]), NOT_FOUND);
    assert.equal(await scratch.text(TARGET), 'an older file');
  },

  async 'discard leaves a published target'(scratch) {
    const staged = await scratch.stage(TEMP, TARGET, 'rows');
    await scratch.storage.publish([staged]);
    await scratch.storage.discard([staged.temp]);

    assert.deepEqual(await scratch.files(), [TARGET]);
    assert.equal(await scratch.text(TARGET), 'rows');
  },

  async 'another process publishes from the JSON, and discards from a listing'(scratch) {
    const kept = throughJson(await scratch.stage('_kept/_0.tmp', TARGET, 'rows'));
    const dropped = throughJson(await scratch.stage(TEMP, 'k=b/part'));

    await scratch.other.publish([kept]);
    await scratch.other.discard((await scratch.files('_job')).map((path) => scratch.at(path)));

    assert.equal(await scratch.text(TARGET), 'rows');
    await assert.rejects(scratch.storage.publish([dropped]), NOT_FOUND);
    await scratch.assertMissing('k=b/part');
  },

  async 'discarding one of two files for a target leaves the other'(scratch) {
    const loser = await scratch.stage(TEMP, TARGET, 'loser');
    const winner = await scratch.stage('_job/_1.tmp', TARGET, 'the winner');

    await scratch.storage.discard([loser.temp]);
    await scratch.storage.publish([winner]);
    assert.equal(await scratch.text(TARGET), 'the winner');
  },

  async 'a publish that fails leaves no request under way'(scratch) {
    const files = await Promise.all(numbers(12).map((n) => scratch.stage(`_job/_${n}.tmp`, `data/${n}`)));
    await scratch.storage.discard([files[1].temp]);

    await assert.rejects(scratch.storage.publish(files), NOT_FOUND);
    const published = await scratch.files('data');
    await scratch.storage.discard(files.map(({ temp }) => temp));

    assert.deepEqual(await scratch.files(), published);
    for (const path of published) assert.equal(await scratch.text(path), path);
  },

  async 'abort leaves nothing, however much was written'(scratch) {
    for (const size of [0, 10, 9 * MIB]) {
      const file = scratch.storage.stage(scratch.at(TEMP), scratch.at(TARGET));
      if (size > 0) await file.write(Buffer.alloc(size));
      await file.abort();
      assert.deepEqual(await scratch.files(), [], `after ${size} bytes`);
    }
  },

  async 'a file that is discarded halfway is never published in part'(scratch) {
    const half = randomBytes(9 * MIB);
    const file = scratch.storage.stage(scratch.at(TEMP), scratch.at(TARGET));
    await file.write(half);
    await scratch.other.discard([scratch.at(TEMP)]);

    try {
      await file.write(Buffer.from('end'));
      await scratch.storage.publish([await file.close()]);
    } catch (error) {
      assert.equal(error instanceof Error && error.name, 'LakesinkError');
      await file.abort();
      return scratch.assertMissing(TARGET);
    }
    assert.ok((await scratch.bytes(TARGET)).equals(Buffer.concat([half, Buffer.from('end')])));
  },
};
