import { readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { Zstd } from '@hpcc-js/wasm-zstd';
import fc from 'fast-check';
import { snappyCompress } from 'hysnappy';
import { describe, expect, test } from 'vitest';
import { CODECS, Converted, MAGIC, Physical, Repetition, Thrift } from '../../../src/formats/parquet/spec.ts';
import { ThriftWriter } from '../../../src/formats/parquet/write/thrift-writer.ts';
import { createDataFrame, dataset, LakesinkError } from '../../../src/index.ts';
import { isFullRun } from '../../support/full-run.ts';
import { tempFolder } from '../../support/temp.ts';
import { writtenFile } from '../../support/text-files.ts';
import { sampleRows, schema } from './samples.ts';

const { REQUIRED, OPTIONAL, REPEATED } = Repetition;
const read = (bytes) => createDataFrame(bytes, { format: 'parquet' }).collect();
const int32s = (...values) => Buffer.from(Int32Array.from(values).buffer);

async function ourFile(compression) {
  const folder = `${tempFolder()}/out`;
  const { files } = await dataset(folder, { schema, compression }).write(sampleRows(40));
  return readFileSync(`${folder}/${files[0].path}`);
}

function withFooter(footer, data = Buffer.alloc(0)) {
  return Buffer.concat([MAGIC, data, footer, int32s(footer.length), MAGIC]);
}

/** A file whose int leaves have the same `pages`, and whose metadata claims whatever it is told to. */
function handmade({
  elements = [{ name: 'n', rule: REQUIRED }],
  columns = 1,
  body = int32s(7),
  size = body.length,
  codec = 'none',
  encoding = 0,
  entries = 1,
  rows = 1,
  pages = 1,
  overlaps = false,
}) {
  const header = new ThriftWriter().begin().i32(1, 0).i32(2, size).i32(3, body.length);
  header.begin(5).i32(1, entries).i32(2, encoding).i32(3, 3).i32(4, 3).end().end();
  const chunk = Buffer.concat(Array(pages).fill([header.out.contents(), body]).flat());
  const leaves = elements.filter(({ children }) => !children);

  const footer = new ThriftWriter().begin().list(2, Thrift.STRUCT, elements.length + 1);
  footer.begin().binary(4, Buffer.from('root')).i32(5, columns).end();
  for (const { name, rule, children, converted } of elements) {
    footer.begin();
    if (!children) footer.i32(1, Physical.INT32);
    footer.i32(3, rule).binary(4, Buffer.from(name));
    if (children) footer.i32(5, children);
    if (converted) footer.i32(6, converted);
    footer.end();
  }
  footer.list(4, Thrift.STRUCT, 1).begin().list(1, Thrift.STRUCT, leaves.length);
  for (const index of leaves.keys()) {
    const start = MAGIC.length + (overlaps ? 0 : index * chunk.length);
    footer.begin().begin(3).i32(1, Physical.INT32).i32(4, CODECS.indexOf(codec));
    footer
      .i64(5, entries * pages)
      .i64(7, chunk.length)
      .i64(9, start)
      .end()
      .end();
  }
  const data = overlaps ? chunk : Buffer.concat(leaves.map(() => chunk));
  return withFooter(footer.i64(3, rows).end().end().out.contents(), data);
}

/** The options of `handmade` for this many columns. */
function wide(columns) {
  return {
    columns,
    elements: Array.from({ length: columns }, (_, index) => ({ name: `c${index}`, rule: REQUIRED })),
  };
}

/** Levels as runs of [count, level], with their length before them. */
function levels(...runs) {
  const thrift = new ThriftWriter();
  for (const [count, level] of runs) thrift.integerItem(count).out.appendByte(level);
  return Buffer.concat([int32s(thrift.out.length), thrift.out.contents()]);
}

describe('the lists of old writers', () => {
  const list = { name: 'v', rule: REQUIRED, children: 1, converted: Converted.LIST };
  const group = (name) => ({ name, rule: REPEATED, children: 1 });
  const n = { name: 'n', rule: REQUIRED };
  const repeated = { name: 'v', rule: REPEATED };

  test.each([
    ['a bare repeated field', [repeated], [1, 2]],
    ['two levels', [list, repeated], [1, 2]],
    ['three levels, by other names', [list, group('bag'), n], [1, 2]],
    ["Avro's structs", [list, group('array'), n], [{ n: 1 }, { n: 2 }]],
    ["Thrift's structs", [list, group('v_tuple'), n], [{ n: 1 }, { n: 2 }]],
  ])('%s', async (_, elements, v) => {
    const body = Buffer.concat([levels([1, 0], [1, 1], [1, 0]), levels([2, 1], [1, 0]), int32s(1, 2)]);
    expect(await read(handmade({ elements, body, entries: 3, rows: 2 }))).toEqual([{ v }, { v: [] }]);
  });
});

describe('a page in LZ4', () => {
  const block = (...values) => Buffer.concat([Buffer.of(values.length * 64), int32s(...values)]);
  const lengths = (...values) => int32s(...values).swap32();
  const page = (codec, ...parts) =>
    handmade({ codec, body: Buffer.concat(parts), size: 12, entries: 3, rows: 3 });

  test.each([
    ['a bare block', [block(1, 2, 3)]],
    [
      'frames of one or more blocks',
      [lengths(8, 5), block(1), lengths(5), block(2), lengths(4, 5), block(3)],
    ],
  ])('by its old name may be %s', async (_, parts) => {
    expect(await read(page('lz4', ...parts))).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test.each(['lz4', 'lz4_raw'])('that is too short is not padded: %s', async (codec) => {
    await expect(read(page(codec, block(1, 2)))).rejects.toMatchObject({ code: 'INVALID_DATA' });
  });
});

describe('a long page in Snappy', () => {
  const entries = 9 * 2 ** 18;
  const values = Buffer.from(Int32Array.from({ length: entries }, (_, index) => index).buffer);
  const page = (body) => handmade({ codec: 'snappy', body, size: values.length, entries, rows: entries });

  /** All but the last value as blocks of 64 KiB, and then the given end. */
  function endingIn(...bytes) {
    const parts = [Buffer.of(0x80, 0x80, 0xc0, 0x04)];
    for (let at = 0; at < values.length; at += 65_536) {
      const block = values.subarray(at, Math.min(at + 65_536, values.length - 4));
      parts.push(Buffer.of(61 << 2), int32s(block.length - 1).subarray(0, 2), block);
    }
    return page(Buffer.concat([...parts, Buffer.from(bytes)]));
  }

  test('may copy from far before its last block', async () => {
    const rows = await read(endingIn((3 << 2) | 3, ...int32s(values.length - 8)));
    expect(rows.length).toBe(entries);
    expect(rows.findIndex(({ n }, index) => n !== index)).toBe(entries - 1);
    expect(rows.at(-1)).toEqual({ n: 1 });
  });

  test.each([
    ['ends early', []],
    ['ends within an element', [3 << 2, 1]],
    ['copies from before its start', [(3 << 2) | 3, ...int32s(values.length)]],
  ])('is damaged if it %s', async (_, end) => {
    await expect(read(endingIn(...end))).rejects.toMatchObject({ code: 'INVALID_DATA' });
  });
});

test('a codec that we lack is named', async () => {
  await expect(read(handmade({ codec: 'lzo' }))).rejects.toThrow(/compressed with lzo.*Snappy/);
});

describe('a damaged file', () => {
  test.each([
    ['is empty', () => Buffer.alloc(0), 'is empty'],
    ['is cut short', (bytes) => bytes.subarray(0, -100), 'cut short'],
    ['lacks its start', (bytes) => bytes.subarray(100), 'damaged'],
    ['is CSV', () => Buffer.from('id,name\n1,Ada Lovelace\n'), 'of another format'],
    ['is encrypted', (bytes) => Buffer.concat([bytes.subarray(0, -1), Buffer.from('E')]), 'encrypted'],
    ['has a changed value', (bytes) => bytes.with(60, 99), 'checksum'],
  ])('that %s is named', async (_, damage, reason) => {
    const file = `${tempFolder()}/bad.parquet`;
    writeFileSync(file, damage(await ourFile('none')));
    const error = await dataset(file)
      .read()
      .collect()
      .catch((thrown) => thrown);
    expect(error.code).toBe(reason === 'encrypted' ? 'UNSUPPORTED' : 'INVALID_DATA');
    expect(error.message).toContain(file);
    expect(error.message).toContain(reason);
  });
});

test('a footer that another tool wrote again, keeping our name and checksum, is no damage', async () => {
  const CHECKSUM = /\d+:[\da-f]{8}/g;
  const lastChecksum = (bytes) => bytes.toString('latin1').match(CHECKSUM).at(-1);
  const written = async (rows) => (await writtenFile(rows, { format: 'parquet' })).bytes;
  const rows = [
    { id: 1, text: 'a' },
    { id: 2, text: 'appended' },
  ];
  const [before, after] = [await written(rows.slice(0, 1)), await written(rows)];

  // This is what fastparquet leaves when it appends: a longer footer with the old checksum.
  const edited = after.toString('latin1').replace(lastChecksum(after), lastChecksum(before));
  expect(lastChecksum(after)).not.toBe(lastChecksum(before));
  expect(await read(Buffer.from(edited, 'latin1'))).toEqual(rows);
});

describe('a false or excessive claim', () => {
  const zeros = Buffer.alloc(20_000_000);
  const struct = { name: 's', rule: OPTIONAL, children: 1 };

  test('is all that is wrong with these files', async () => {
    expect(await read(handmade({}))).toEqual([{ n: 7 }]);
  });

  test.each([
    ['a footer of 65 MiB', () => withFooter(Buffer.alloc(65 * 1024 * 1024))],
    ['a page of 2 GB', () => handmade({ codec: 'gzip', size: 2e9 })],
    ['a million columns', () => handmade({ columns: 1e6 })],
    [
      '33 levels of structs',
      () => handmade({ elements: [...Array(33).fill(struct), { name: 'n', rule: REQUIRED }] }),
    ],
    ['50,000 levels of structs', () => handmade({ elements: Array(50_000).fill(struct) })],
    [
      'a billion deltas in a few bytes',
      () => {
        const { out } = new ThriftWriter()
          .integerItem(2 ** 29)
          .integerItem(-1)
          .integerItem(5e8)
          .integerItem(0);
        return handmade({ body: out.contents(), encoding: 5, entries: 1e9, rows: 1e9 });
      },
    ],
    [
      'a list of a billion nulls',
      () =>
        handmade({
          elements: [
            { name: 'v', rule: REPEATED, children: 1 },
            { name: 'n', rule: OPTIONAL },
          ],
          body: Buffer.concat([levels([1, 0], [1e9, 1]), levels([1e9 + 1, 1])]),
          entries: 1e9 + 1,
        }),
    ],
  ])('of %s is over a limit', async (_, make) => {
    await expect(read(make())).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  });

  test.each([
    ['a list of 2^31 items', () => withFooter(Buffer.from([0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07, 0, 0]))],
    ['endless nesting in the footer', () => withFooter(Buffer.alloc(1e6, 0x1c))],
    ['an endless number', () => withFooter(Buffer.alloc(1e6, 0x96))],
    ['columns that share their bytes', () => handmade({ ...wide(2), overlaps: true })],
    ['more rows than values', () => handmade({ rows: 2 ** 40 })],
    ['more values than bytes', () => handmade({ rows: 1e9, entries: 1e9 })],
    [
      'Snappy that copies from before its start',
      () => handmade({ codec: 'snappy', body: Buffer.of(4, 1, 4), size: 4 }),
    ],
    ['Snappy that ends early', () => handmade({ codec: 'snappy', body: Buffer.of(4, 4, 7, 7), size: 4 })],
    [
      'Snappy that runs past its input',
      () => handmade({ codec: 'snappy', body: Buffer.of(4, 12, 7), size: 4 }),
    ],
    ['200 MB in a few bytes of Snappy', () => handmade({ codec: 'snappy', size: 2e8 })],
    [
      '4 bytes for 20 MB of Snappy',
      () => handmade({ codec: 'snappy', body: snappyCompress(zeros), size: 4 }),
    ],
    ['4 bytes for 20 MB of gzip', () => handmade({ codec: 'gzip', body: gzipSync(zeros), size: 4 })],
    [
      '4 bytes for 20 MB of zstd',
      async () => handmade({ codec: 'zstd', body: (await Zstd.load()).compress(zeros), size: 4 }),
    ],
  ])('of %s is invalid', async (_, make) => {
    await expect(read(await make())).rejects.toMatchObject({ code: 'INVALID_DATA' });
  });
});

describe.runIf(isFullRun)('pages that are each within the limits', () => {
  const size = 16 * 1024 * 1024;
  const padded = () => ({ codec: 'gzip', size, body: gzipSync(Buffer.alloc(size)) });
  const deltas = new ThriftWriter()
    .integerItem(2 ** 20)
    .integerItem(-1)
    .integerItem(2 ** 20)
    .integerItem(0);

  test.each([
    ['in many columns', () => ({ ...wide(300), ...padded() })],
    [
      'that expand from deltas',
      () => {
        const body = Buffer.concat([deltas.out.contents(), Buffer.of(0, 0)]);
        return { ...wide(300), body, encoding: 5, entries: 2 ** 21, rows: 2 ** 21 };
      },
    ],
    [
      'with long lists of nulls',
      () => {
        const list = ({ name }) => [
          { name, rule: REPEATED, children: 1 },
          { name: 'n', rule: OPTIONAL },
        ];
        const body = Buffer.concat([levels([1, 0], [8e6 - 1, 1]), levels([8e6, 1])]);
        return { columns: 40, elements: wide(40).elements.flatMap(list), body, entries: 8e6 };
      },
    ],
  ])(
    '%s are refused when they take 2 GiB together',
    async (_, options) => {
      await expect(read(handmade(options()))).rejects.toMatchObject({
        code: 'LIMIT_EXCEEDED',
        message: expect.stringContaining('at once, and the limit is 2147483648'),
      });
    },
    60_000,
  );

  test('may take more than that one after another', async () => {
    const file = handmade({ ...wide(2), ...padded(), pages: 70, rows: 70 });
    expect(await read(file)).toEqual(Array(70).fill({ c0: 0, c1: 0 }));
  }, 60_000);
});

describe('after random damage, a file gives rows or an error of ours', () => {
  const fixture = (name) => readFileSync(new URL(`../../fixtures/parquet/${name}.parquet`, import.meta.url));
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff));
  const numRuns = Number(process.env.LAKESINK_FUZZ_RUNS ?? (isFullRun ? 250 : 60));

  // pyarrow writes no checksums, so in its files the damage reaches the decoders.
  test.each([
    ['every type', () => ourFile('snappy')],
    ['other types', () => fixture('types')],
    ['delta encodings', () => fixture('pages-delta')],
    ['version 2 pages in zstd', () => fixture('pages-v2')],
    ['LZ4', () => fixture('pages-lz4')],
    ['dictionaries in Snappy', () => fixture('pages-fallback')],
  ])('%s', async (_, load) => {
    const original = await load();
    const rows = await read(original);
    const place = fc.noBias(fc.nat(original.length - 1));
    let failures = 0;

    const property = fc.asyncProperty(
      fc.array(fc.tuple(place, byte), { minLength: 1, maxLength: 4 }),
      async (edits) => {
        const bytes = Buffer.from(original);
        for (const [at, value] of edits) bytes[at] = value;
        await read(bytes).catch((error) => {
          if (!(error instanceof LakesinkError)) throw error;
          failures++;
        });
      },
    );
    await fc.assert(property, { seed: 7, numRuns });

    expect(failures).toBeGreaterThan(numRuns / 10);
    expect(await read(original)).toEqual(rows);
  });
});
