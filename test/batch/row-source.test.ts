import { expect, test } from 'vitest';
import { rowSource } from '../../src/batch/row-source.ts';
import { dataset } from '../../src/index.ts';

const wrapped = (value, levels) => (levels === 0 ? value : [wrapped(value, levels - 1)]);

test.each([40, 499])('a source may reuse a json value that is %i levels deep', async (levels) => {
  const inner = { n: 0 };
  const row = { doc: wrapped(inner, levels) };
  function* rows() {
    for (inner.n = 0; inner.n < 3; inner.n++) yield row;
  }
  const data = dataset(`memory://row-source/deep-${levels}`, { schema: { doc: 'json' } });
  await data.write(rows());
  const writer = data.writer({ mode: 'append' });
  await Promise.all(Array.from(rows(), (reused) => writer.write(reused)));
  await writer.commit();

  const written = await data.read().collect();
  const numbers = written.map(({ doc }) => doc.flat(levels)[0].n);
  expect(numbers.sort()).toEqual([0, 0, 1, 1, 2, 2]);
});

const wide = (value) => Object.fromEntries(Array.from({ length: 900 }, (_, index) => [`c${index}`, value]));
const slotsIn = (columns) =>
  columns.reduce((sum, { nulls, children }) => sum + nulls.length + slotsIn(children), 0);

test.each([
  ['columns', { late: 1 }, wide(1)],
  ['null columns', {}, wide(null)],
  ['a struct', { late: 1 }, { nested: wide(1) }],
  ['fields', { nested: { late: 1 } }, { nested: wide(1) }],
  ['the first value of a column', { late: 1, nested: null }, { nested: wide(1) }],
])('batches stay small when a stream gains %s', async (_, first, second) => {
  const ids = Array.from({ length: 12_500 }, (_, id) => id);
  const extras = { 10100: first, 12000: second };
  const source = rowSource(ids.map((id) => ({ id, ...extras[id] })).values());
  const { batches } = await source.scan({ mayWiden: () => true });

  const seen = [];
  let slots = 0;
  for await (const { columns, length } of batches) {
    for (let row = 0; row < length; row++) seen.push(columns[0].integer(row));
    slots = slotsIn(columns);
  }
  expect(seen).toEqual(ids);
  expect(slots).toBeGreaterThan(900 * 128);
  expect(slots).toBeLessThan(900 * 600);
});
