import fc from 'fast-check';
import { snappyCompressor, snappyUncompressor } from 'hysnappy';
import { expect, test } from 'vitest';
import { compressSnappy, decompressSnappy } from '../../src/kernels/snappy.ts';
import { check, damages } from './fuzzing.ts';

const theirs = { compress: snappyCompressor(), decompress: snappyUncompressor() };

/** The format's description, a byte at a time. It gives nothing for invalid input. */
function plainDecompress(bytes, size) {
  let at = 0;
  const out = [];
  function number(byteCount) {
    let value = 0;
    for (let index = 0; index < byteCount; index++) value += bytes[at++] * 256 ** index;
    return value;
  }

  let stated = 0;
  do stated += (bytes[at] & 0x7f) * 128 ** at;
  while (bytes[at++] >= 0x80);
  if (stated !== size || at > 5) return undefined;

  while (at < bytes.length) {
    const kind = bytes[at] & 3;
    const code = bytes[at++] >> 2;
    if (kind === 0) {
      const length = 1 + (code < 60 ? code : number(code - 59));
      if (!(at + length <= bytes.length)) return undefined;
      for (let index = 0; index < length; index++) out.push(bytes[at++]);
    } else {
      const length = kind === 1 ? 4 + (code & 7) : 1 + code;
      const offset = kind === 1 ? 256 * (code >> 3) + number(1) : number(kind === 2 ? 2 : 4);
      if (!(offset > 0 && offset <= out.length)) return undefined;
      for (let index = 0; index < length; index++) out.push(out[out.length - offset]);
    }
  }
  return at === bytes.length && out.length === size ? Buffer.from(out) : undefined;
}

function noise(seed, length) {
  const bytes = Buffer.alloc(length);
  for (let index = 0, state = seed; index < length; index++) {
    state = Math.imul(state, 1_664_525) + 1_013_904_223;
    bytes[index] = state >>> 24;
  }
  return bytes;
}

/** Runs of noise and of short patterns. The few seeds make later runs repeat earlier ones. */
function inputs(maxRun) {
  const run = fc
    .tuple(fc.nat(5), fc.oneof(fc.nat(80), fc.nat(maxRun)), fc.option(fc.integer({ min: 1, max: 20 })))
    .map(([seed, length, period]) => Buffer.alloc(length, noise(seed, period ?? length + 1)));
  return fc.array(run, { maxLength: 12 }).map((runs) => Buffer.concat(runs));
}

test('another implementation reads what we compress, and we read what it does', () => {
  check(
    150,
    fc.property(inputs(70_000), (bytes) => {
      const ours = Buffer.from(compressSnappy(bytes));
      expect(bytes.equals(theirs.decompress(ours, bytes.length))).toBe(true);
      expect(bytes.equals(decompressSnappy(ours, bytes.length))).toBe(true);
      if (bytes.length > 0)
        expect(bytes.equals(decompressSnappy(theirs.compress(bytes), bytes.length))).toBe(true);
    }),
  );
});

test('damaged input is refused, or read as the format says', () => {
  const outcomes = new Set();
  check(
    2000,
    fc.property(inputs(300), damages(), (bytes, damage) => {
      const damaged = damage(compressSnappy(bytes));
      const expected = plainDecompress(damaged, bytes.length);
      outcomes.add(expected ? 'read' : 'refused');
      if (expected) expect(expected.equals(decompressSnappy(damaged, bytes.length))).toBe(true);
      else expect(() => decompressSnappy(damaged, bytes.length)).toThrow(RangeError);
    }),
  );
  expect(outcomes.size).toBe(2);
});

test.each([
  ['a copy with an offset of four bytes', [3, 0, 7, (1 << 2) | 3, 1, 0, 0, 0], [7, 7, 7]],
  ['a literal with a length of four bytes', [1, 63 << 2, 0, 0, 0, 0, 7], [7]],
])('%s is read', (_, stream, expected) => {
  expect([...decompressSnappy(Buffer.from(stream), expected.length)]).toEqual(expected);
});

test('a literal of 4 GiB is refused', () => {
  expect(() => decompressSnappy(Buffer.of(0, 63 << 2, 255, 255, 255, 255), 0)).toThrow(RangeError);
});

test('text compresses about as well as by another implementation', () => {
  const lines = Array.from(
    { length: 20_000 },
    (_, id) => `https://shop.example/item/${(id * 7919) % 50_000}`,
  );
  const bytes = Buffer.from(lines.join());
  expect(compressSnappy(bytes).length).toBeLessThan(1.03 * theirs.compress(bytes).length);
});

test('a page may be larger than the first memory, and earlier results stay whole', () => {
  const small = decompressSnappy(Buffer.of(1, 0, 7), 1);
  const bytes = noise(1, 9_000_000);
  expect(bytes.equals(decompressSnappy(Buffer.from(compressSnappy(bytes)), bytes.length))).toBe(true);
  expect([...small]).toEqual([7]);
});
