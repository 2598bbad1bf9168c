import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Column } from '../../../src/batch/column.ts';
import { ByteBuffer } from '../../../src/core/byte-buffer.ts';
import { CsvScanner } from '../../../src/formats/csv/scanner.ts';
import { Input } from '../../../src/formats/text/input.ts';
import { readCommon } from '../../../src/formats/text/read-value.ts';
import { createDataFrame, LakesinkError } from '../../../src/index.ts';
import { parseType } from '../../../src/schema/parse-type.ts';
import { fromText } from '../../../src/schema/text.ts';
import { chunksOf, csvFrame, jsonFrame } from '../../support/text-files.ts';

const SEED = 19_700_101;
const textOf = (pieces, maxLength) => fc.string({ unit: fc.constantFrom(...pieces), maxLength, size: 'max' });
const chunkSize = fc.integer({ min: 1, max: 9 });

/** The rows, or the message of a refusal. Any other error fails the test. */
const outcome = (frame) =>
  frame.collect().catch((error) => {
    if (error instanceof LakesinkError) return error.message;
    throw error;
  });

/** Straight from the scanner, since a small file would be whole in memory before its first row was read. */
async function scan(text, size, dialect) {
  const input = new Input({ url: 'fuzz', read: () => chunksOf(text, size) }, {});
  const scanner = new CsvScanner(input, { delimiter: ',', dialect });
  const records = [];
  while (await input.refill()) {
    while (scanner.scan()) {
      const { cells, count, line, problem } = scanner;
      const fields = Array.from({ length: problem ? 0 : count }, (_, at) =>
        input.text(cells.starts[at], cells.ends[at]),
      );
      records.push({ line, problem, fields });
    }
  }
  return records;
}

const CSV_PIECES = ['a', 'bcdef', 'é', ',', ',', '"', '""', ',"', '",', '\n', '\r\n', '\r', '\t', ' ', '\\'];

test('the CSV scanner agrees with csv-parse', async () => {
  let compared = 0;
  const property = fc.asyncProperty(textOf(CSV_PIECES, 14), async (text) => {
    const records = await scan(text, 1000, 'rfc4180');
    const options = { record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true };

    if (records.some((record) => record.problem)) {
      expect(() => parse(text, options)).toThrow();
    } else {
      expect(records.map((record) => record.fields)).toEqual(parse(text, { ...options, relax_quotes: true }));
      compared++;
    }
  });
  await fc.assert(property, { seed: SEED, numRuns: 3000 });
  expect(compared).toBeGreaterThan(1000);
});

test('the CSV scanner gives the same, wherever its input is cut', async () => {
  const dialects = fc.constantFrom('rfc4180', 'spark');
  const property = fc.asyncProperty(
    textOf(CSV_PIECES, 30),
    chunkSize,
    dialects,
    async (text, size, dialect) => {
      expect(await scan(text, size, dialect)).toEqual(await scan(text, 1000, dialect));
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 1500 });
});

test('any CSV gives rows or a refusal, the same from a stream as from a file', async () => {
  const pieces = [
    ...CSV_PIECES,
    ';',
    '|',
    '1',
    '0',
    '.',
    '-',
    'e',
    '2024-01-31',
    '3/4/2024',
    'sep=',
    'no',
    '\0',
    '\n',
  ];
  const property = fc.asyncProperty(textOf(pieces, 25), chunkSize, async (text, size) => {
    const streamed = createDataFrame(chunksOf(text, size), { format: 'csv' });
    expect(await outcome(streamed)).toEqual(await outcome(csvFrame(text)));
  });
  await fc.assert(property, { seed: SEED, numRuns: 1000 });
});

test('a number that is inferred equals what Number makes of it', async () => {
  const property = fc.asyncProperty(textOf([...'0123456789.-e', '999999', '000'], 9), async (cell) => {
    const [{ v }] = await csvFrame(`k,v\nx,${cell}\n`).collect();
    if (typeof v === 'number') expect(v + 0).toBe(Number(cell.replace(/(.*)-$/, '-$1')) + 0);
    else if (typeof v === 'bigint') expect(v).toBe(BigInt(cell));
    else expect(v ?? '').toBe(cell);
  });
  await fc.assert(property, { seed: SEED, numRuns: 1000 });
});

test.each([
  ['timestamp', '2024-02-29T23:59:59.123456+05:30'],
  ['timestamp', '1969-12-31 00:00:00-08'],
  ['date', '2000-02-29'],
  ['decimal(4,2)', '-10.00'],
  ['decimal(2,2)', '-0.01'],
  ['decimal(3,0)', '100'],
  ['double', '-0.30000000000000004'],
  ['float', '123.456'],
  ['int', '-2147483648'],
  ['boolean', 'False'],
])('a %s that is read from bytes equals one that is read from text, near %s', (typeName, usual) => {
  const type = parseType(typeName);
  const column = new Column(type, 1);
  const property = fc.property(
    fc.nat(usual.length),
    fc.nat(3),
    textOf([...'0019.-+:ZTe '], 2),
    (at, count, piece) => {
      const text = usual.slice(0, at) + piece + usual.slice(at + count);
      column.heap = ByteBuffer.over(Buffer.from(`1${text}1`));
      const isRead = readCommon(column, 0, column.heap.bytes, 1, 1 + text.length);

      if (text === usual) expect(isRead).toBe(true);
      if (isRead) expect(column.get(0)).toBe(fromText(type, text));
    },
  );
  fc.assert(property, { seed: SEED, numRuns: 2000 });
});

const JSON_PIECES = [
  '{',
  '}',
  '[',
  ']',
  ':',
  ',',
  '"',
  '\\',
  '\\u00',
  ' ',
  '0',
  '1',
  '-',
  '.',
  'e',
  'null',
  'true',
  'é',
  '\t',
];
const damagedJson = fc
  .tuple(fc.json({ maxDepth: 2 }), fc.nat(), fc.nat(2), textOf(JSON_PIECES, 2))
  .map(([json, place, count, pieces]) => {
    const at = place % json.length;
    return json.slice(0, at) + pieces + json.slice(at + count);
  });

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

test('the JSON parser takes what JSON.parse takes, and nothing else', async () => {
  const property = fc.asyncProperty(damagedJson, chunkSize, fc.boolean(), async (json, size, asArray) => {
    const text = asArray ? `[{"v":[${json}]}]` : `{"v":[${json}]}`;
    const options = { format: 'json', schema: { v: 'string' } };
    const rows = await outcome(createDataFrame(chunksOf(text, size), options));
    const expected = parsed(text);

    if (expected === undefined) expect(rows).toBeTypeOf('string');
    else if (typeof rows === 'string') expect(rows).toMatch(/appears twice|half of a character/);
    else expect(JSON.parse(rows[0].v)).toEqual((asArray ? expected[0] : expected).v);
  });
  await fc.assert(property, { seed: SEED, numRuns: 1500 });
});

test('any JSON fits the types that are inferred from it', async () => {
  const values = fc.array(fc.json({ maxDepth: 3 }), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(values, async (values) => {
    const frame = jsonFrame(values.map((json) => `{"v":${json}}\n`).join(''));
    expect(await frame.count()).toBe(values.length);
  });
  await fc.assert(property, { seed: SEED, numRuns: 500 });
});
