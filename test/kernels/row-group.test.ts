import fc from 'fast-check';
import { expect, test } from 'vitest';
import { dictionaryOf } from '../../src/formats/parquet/write/dictionary.ts';
import { ValueArray } from '../../src/formats/parquet/write/leaf-values.ts';
import { RowUnpacker } from '../../src/formats/parquet/write/packed-rows.ts';
import { dataPageBody } from '../../src/formats/parquet/write/pages.ts';
import { withKernels } from '../../src/kernels/kernels.ts';
import { check, damages } from './fuzzing.ts';

const uint32 = (number) => Buffer.from(Uint32Array.of(number).buffer);

function packedRow(cells) {
  const parts = cells.flatMap((value) => {
    if (value === null) return Buffer.of(0);
    return value.length < 254
      ? [Buffer.of(value.length + 1), value]
      : [Buffer.of(255), uint32(value.length), value];
  });
  const body = Buffer.concat(parts);
  return Buffer.concat([uint32(4 + body.length), body]);
}

/** Values with long common prefixes, and with the bytes at which signed and unsigned order differ. */
function valuesOf(width) {
  const byte = fc.oneof(fc.constantFrom(0, 0x7f, 0x80, 0xff), fc.nat(255));
  const length = width > 0 ? fc.constant(width) : fc.oneof(fc.nat(20), fc.integer({ min: 250, max: 258 }));
  const value = fc
    .tuple(length, fc.constantFrom(0, 0xff), fc.array(fc.tuple(fc.noBias(fc.nat()), byte), { maxLength: 3 }))
    .map(([size, filler, changes]) => {
      const bytes = Buffer.alloc(size, filler);
      for (const [place, changed] of changes) bytes[place % size] = changed;
      return bytes;
    });
  return width === 1 ? fc.constantFrom(Buffer.of(0), Buffer.of(1)) : value;
}

/** A column's cells, which come in runs and often repeat. */
function columnOf(...widths) {
  const runs = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.constant(1), fc.nat(20))), {
    maxLength: 60,
    size: 'max',
  });
  return fc.constantFrom(...widths).chain((width) =>
    fc
      .tuple(fc.array(valuesOf(width), { minLength: 1, maxLength: 30, size: 'max' }), runs)
      .map(([pool, runs]) => {
        const cells = runs.flatMap(([pick, length]) =>
          Array(length).fill([null, ...pool][pick % (pool.length + 1)]),
        );
        cells.push(pool[0]);
        return { width, cells, present: cells.filter((cell) => cell !== null) };
      }),
  );
}

/** Gives `work` the column as the kernels unpack it, from between two others. */
function unpacked({ width, cells }, work) {
  const rows = Buffer.concat(
    cells.map((cell, row) => packedRow([Buffer.alloc(row % 3), cell, Buffer.of(row)])),
  );
  return withKernels((kernels) => {
    const unpacker = new RowUnpacker(kernels, rows, cells.length);
    unpacker.nextColumn(0);
    return work(unpacker.nextColumn(width), kernels);
  });
}

const hex = (bytes) => Buffer.from(bytes).toString('hex');
const hexOf = (values) => Array.from({ length: values.count }, (_, index) => hex(values.bytesOf(index)));

function bitsAt(bytes, first, count) {
  let number = 0;
  for (let bit = 0; bit < count; bit++)
    number += ((bytes[(first + bit) >> 3] >> ((first + bit) & 7)) & 1) * 2 ** bit;
  return number;
}

/** The format's description, a bit at a time. The numbers must take up all of the bytes. */
function readHybrid(bytes, bits, count) {
  const numbers = [];
  let at = 0;
  while (numbers.length < count) {
    let header = 0;
    for (let shift = 0, more = true; more; shift += 7, more = bytes[at++] >= 0x80)
      header |= (bytes[at] & 0x7f) << shift;
    expect(header).toBeGreaterThan(1);
    const [isPacked, length] = [header & 1, header >> 1];
    for (let index = 0; index < (isPacked ? 8 * length : length); index++)
      numbers.push(bitsAt(bytes, 8 * at + (isPacked ? index * bits : 0), bits));
    at += isPacked ? length * bits : Math.ceil(bits / 8);
  }
  expect(at).toBe(bytes.length);
  return numbers.slice(0, count);
}

function plain(values, width) {
  if (width !== 1)
    return Buffer.concat(values.flatMap((value) => (width ? value : [uint32(value.length), value])));
  const bytes = Buffer.alloc(Math.ceil(values.length / 8));
  for (const [index, [bit]] of values.entries()) bytes[index >> 3] |= bit << (index & 7);
  return bytes;
}

test('a plain page has the nulls and the values of packed rows', () => {
  check(
    100,
    fc.property(columnOf(0, 1, 4, 8, 16), (column) => {
      const body = unpacked(column, (chunk) => Buffer.from(dataPageBody({ maxDefinition: 1 }, chunk)));
      const levelsEnd = 4 + body.readUInt32LE(0);
      const levels = readHybrid(body.subarray(4, levelsEnd), 1, column.cells.length);
      expect(levels).toEqual(column.cells.map((cell) => (cell ? 1 : 0)));
      expect(hex(body.subarray(levelsEnd))).toBe(hex(plain(column.present, column.width)));
    }),
  );
});

test('a dictionary has each value once, and its page has the index of each', () => {
  const outcomes = new Set();
  check(
    150,
    fc.property(columnOf(0, 4, 8, 16), (column) =>
      unpacked(column, (chunk) => {
        const dictionary = dictionaryOf(chunk.values);
        outcomes.add(Boolean(dictionary));
        if (!dictionary) return;

        const values = column.present.map(hex);
        const distinct = [...new Set(values)];
        expect(hexOf(dictionary.entries)).toEqual(distinct);
        const body = dataPageBody({ maxDefinition: 0 }, { ...chunk, dictionary });
        const indices = readHybrid(body.subarray(1), body[0], values.length);
        expect(indices.map((index) => distinct[index])).toEqual(values);
      }),
    ),
  );
  expect(outcomes.size).toBe(2);
});

test('indices of every width come back', () => {
  const runs = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.constantFrom(1, 1, 7, 8, 9, 70)), { maxLength: 30 });
  check(
    150,
    fc.property(fc.integer({ min: 1, max: 24 }), runs, (indexBits, runs) => {
      const numbers = runs.flatMap(([number, length]) => Array(length).fill(number % 2 ** indexBits));
      withKernels((kernels) => {
        const indices = kernels.place(Buffer.from(Uint32Array.from(numbers).buffer));
        const values = ValueArray.allocate(kernels, numbers.length, 4);
        const body = dataPageBody({}, { entryCount: 0, values, dictionary: { indices, indexBits } });
        expect(readHybrid(body.subarray(1), indexBits, numbers.length)).toEqual(numbers);
      });
    }),
  );
});

const signed = (bytes) => BigInt.asIntN(8 * bytes.length, BigInt(`0x${hex(bytes)}`));
const bySign = (a, b) => Number(signed(a) - signed(b));

test.each([
  ['integers', [4, 8], (a, b) => bySign(a.toReversed(), b.toReversed()), 'integerMinMax', []],
  ['decimals', [16], bySign, 'bytesMinMax', [1]],
  ['strings and booleans', [0, 1], Buffer.compare, 'bytesMinMax', [0]],
])('the minimum and maximum of %s are the ends of a sort', (_, widths, compare, kernel, flags) => {
  check(
    80,
    fc.property(columnOf(...widths), (column) =>
      unpacked(column, ({ values: { items, count, width } }, kernels) => {
        const pair = ValueArray.allocate(kernels, 2, width);
        kernels.call[kernel](items, count, width, ...flags, pair.items);
        const sorted = [...new Set(column.present)].sort(compare);
        expect(hexOf(pair)).toEqual([sorted[0], sorted.at(-1)].map(hex));
      }),
    ),
  );
});

test.each([
  ['floats', Float32Array],
  ['doubles', Float64Array],
])('the minimum and maximum of %s are those of Math', (_, Floats) => {
  const number = fc.oneof(fc.double(), fc.constantFrom(0, -0, Number.NaN));
  check(
    200,
    fc.property(fc.array(number, { minLength: 1 }), (numbers) =>
      withKernels((kernels) => {
        const floats = Floats.from(numbers);
        const items = kernels.place(Buffer.from(floats.buffer));
        const out = kernels.allocate(16);
        kernels.call.floatMinMax(items, floats.length, Floats.BYTES_PER_ELEMENT, out);
        expect([...new Floats(kernels.memory.bytes.buffer, out, 2)]).toEqual([
          Math.min(...floats),
          Math.max(...floats),
        ]);
      }),
    ),
  );
});

test('damaged rows fail, or give values that lie within them', () => {
  const outcomes = new Set();
  check(
    200,
    fc.property(fc.array(valuesOf(0), { minLength: 1, maxLength: 4 }), damages(), (cells, damage) =>
      withKernels((kernels) => {
        const rows = damage(Buffer.concat(cells.map((cell) => packedRow([cell]))));
        const start = kernels.place(rows);
        const end = start + rows.length;
        let values = null;
        try {
          ({ values } = new RowUnpacker(kernels, kernels.bytes(start, end), cells.length).nextColumn(0));
        } catch (error) {
          expect(error.message).toBe('unreachable');
        }
        outcomes.add(Boolean(values));
        for (let index = 0; index < values?.count; index++)
          expect(values.startOf(index) + values.lengthOf(index)).toBeLessThanOrEqual(end);
      }),
    ),
  );
  expect(outcomes.size).toBe(2);
});
