import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Input } from '../../../src/formats/text/input.ts';
import { createDataFrame } from '../../../src/index.ts';
import { csvFrame, jsonFrame } from '../../support/text-files.ts';

const MIB = 1024 * 1024;
const PAST_LIMIT = { code: 'LIMIT_EXCEEDED' };
const numbered = (count, textOf) => Array.from({ length: count }, (_, index) => textOf(index)).join(',');

test.each([
  ['an unclosed quote', 'csv', 'a,b\n1,"', 'x\n'],
  ['a header with no end', 'csv', '', 'x'],
  ['a JSON string with no end', 'json', '{"a":"', 'x'],
])('%s is refused once 32 MiB are read', async (_, format, start, filling) => {
  const chunk = Buffer.alloc(MIB, filling);
  let taken = 0;
  async function* endless() {
    yield Buffer.from(start);
    for (; ; taken++) yield chunk;
  }

  await expect(createDataFrame(endless(), { format }).count()).rejects.toMatchObject(PAST_LIMIT);
  expect(taken).toBeLessThan(35);
});

test('a gzip bomb of 4 GiB is refused', async () => {
  const bomb = Buffer.concat([gzipSync('a\n'), ...Array(4096).fill(gzipSync(Buffer.alloc(MIB, 'x')))]);
  await expect(csvFrame(bomb).count()).rejects.toMatchObject(PAST_LIMIT);
});

test('a record of many megabytes is read', async () => {
  const value = 'x\n'.repeat(2 * MIB);
  const [row] = await csvFrame(`a,b\n"${value}",1\n`).collect();
  expect(row.a === value).toBe(true);
});

test('records that span indented lines are read with one pass over the lines', async () => {
  const endOfLine = vi.spyOn(Input.prototype, 'endOfLine');
  onTestFinished(() => endOfLine.mockRestore());

  expect(await jsonFrame('  {"a": 1,\n   "b": 2}\n'.repeat(300)).count()).toBe(300);
  expect(endOfLine.mock.calls.length).toBeLessThan(3000);
});

test('10,000 columns are read, and one more is refused', async () => {
  const csv = (count) => csvFrame(`${numbered(count, (index) => `c${index}`)}\n${numbered(count, String)}\n`);
  const json = (count) => `{${numbered(count, (index) => `"c${index}":${index}`)}}`;

  expect((await csv(10_000).collect())[0].c9999).toBe(9999);
  expect((await jsonFrame(json(10_000)).collect())[0].c9999).toBe(9999);
  await expect(csv(10_001).count()).rejects.toMatchObject(PAST_LIMIT);
  await expect(jsonFrame(json(10_001)).count()).rejects.toMatchObject(PAST_LIMIT);
  await expect(jsonFrame(`{"a":${json(10_001)}}`).count()).rejects.toMatchObject(PAST_LIMIT);
});

test('32 levels of nesting are read, and more are refused', async () => {
  const nested = (depth) => jsonFrame(`{"a":${'['.repeat(depth)}1${']'.repeat(depth)}}`);

  expect((await nested(32).collect())[0].a.flat(32)).toEqual([1]);
  await expect(nested(33).count()).rejects.toMatchObject(PAST_LIMIT);
  await expect(nested(1_000_000).count()).rejects.toMatchObject(PAST_LIMIT);
});
