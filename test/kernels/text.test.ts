import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PLAIN } from '../../src/ingest/types/local-values.ts';
import { bothWays, expectSameOrNothing } from './both-ways.ts';
import { check, damages } from './fuzzing.ts';

const from = (text) => fc.constantFrom(...text.split('|'));
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
const digits = (minLength, maxLength) => fc.string({ unit: from('0|1|5|9|7'), minLength, maxLength });
const integers = (max) => fc.integer({ min: -max - 1, max }).map(String);
const times = (first, last) =>
  fc
    .date({ min: new Date(first), max: new Date(last), noInvalidDate: true })
    .map((date) => date.toISOString());

const fractions = fc.oneof(fc.constant(''), joined(fc.constant('.'), digits(1, 6)));
const numbers = joined(fc.oneof(integers(9_999_999), fc.constant('-0')), fractions);
const clockTimes = joined(
  fc.tuple(times('1700', '2250'), from('T| ')).map(([iso, mark]) => iso.slice(0, 19).replace('T', mark)),
  fractions,
);
const characters = fc.oneof(
  from('a|b| |,|;|"|\\|/|\n|\r|\t|\b|\f|\0|é|配|😀|}'),
  fc.string({ unit: 'binary', maxLength: 1 }),
);

/** Text of each type that the kernels must take. */
const USUAL = {
  string: fc.oneof(
    fc.string({ unit: characters }),
    fc.integer({ min: 250, max: 258 }).map((length) => 'x'.repeat(length)),
  ),
  boolean: from('true|false'),
  byte: integers(127),
  short: integers(32_767),
  int: integers(2 ** 31 - 1),
  long: integers(10 ** 15 - 2),
  float: numbers,
  double: numbers,
  date: times('0001-01-01', '9999-12-31').map((iso) => iso.slice(0, 10)),
  timestamp: joined(clockTimes, from('|Z|+00|-08|+05:30|-23:59')),
  timestamp_ntz: clockTimes,
};

const oddNumbers = fc.oneof(
  from('128|-129|32768|-32769|2147483648|-2147483649|-|-0|007|+1|1e3|.5|5.|1.234|1,5|NaN|'),
  joined(from('|-'), digits(0, 17), from('|.'), digits(0, 17)),
);
const oddDates = joined(
  from('0000|1600|1900|2000|2023|2024|2300'),
  from('-00|-01|-02|-04|-13'),
  from('-00|-29|-30|-31|-32'),
);
const oddTimes = joined(
  fc.oneof(oddDates, fc.constant('2024-03-01')),
  from('T00:00:00|T24:00:00|T23:60:00|T23:59:60|t01:02:03|T01:02'),
  from('|.|.1|.1234567'),
  from('|Z|z|ZZ|+24|+01:60|+0100|+1'),
);

/** Text at the edges of each type. */
const ODD = {
  string: from('| |null|1|true'),
  boolean: from('TRUE|False|tru|truee|fals|1|null|'),
  date: oddDates,
  timestamp: oddTimes,
  timestamp_ntz: oddTimes,
};

const isQuotedInJson = (kind) => /string|date|time/.test(kind);

/** With `isOdd`, some values, quotes and options are such that the kernel may have to give up. */
function tables(isOdd) {
  const rarely = (odd, usual) =>
    isOdd ? fc.oneof({ arbitrary: usual, weight: 7 }, { arbitrary: odd, weight: 1 }) : usual;
  const either = (usual, ...odd) => rarely(fc.constantFrom(...odd), fc.constant(usual));
  const column = fc.record({
    kind: fc.constantFrom(...Object.keys(USUAL)),
    isKey: fc.boolean(),
    isRequired: either(false, true),
    maxLength: either(undefined, 3),
    basis: either('known', 'sampled'),
    valueFormat: either(
      PLAIN,
      { ...PLAIN, mark: ',' },
      { allowsLocalForms: true, delimiter: ';', hasNullWords: true },
    ),
  });
  const cellOf = ({ kind }) =>
    fc.record({
      text: fc.option(rarely(ODD[kind] ?? oddNumbers, USUAL[kind]), { freq: 6 }),
      isQuoted: fc.boolean(),
      isMisquoted: either(false, true),
    });

  return fc.array(column, { minLength: 1, maxLength: 4 }).chain((columns) =>
    fc.record({
      columns: fc.constant(columns),
      rows: fc.array(fc.tuple(...columns.map(cellOf)), { minLength: 1, maxLength: isOdd ? 2 : 8 }),
      buckets: fc.boolean(),
      lineEnd: from('\n|\r\n'),
      delimiter: from(',|;|\t'),
      dialect: from('rfc4180|spark'),
      nullValue: either(undefined, 'a', ''),
      space: from('| '),
      isAscii: fc.boolean(),
      isReversed: fc.boolean(),
    }),
  );
}

const hasValue = (cells) => cells.some(({ text }) => text !== null);

const SYNTAXES = {
  csv: {
    layoutOf: ({ delimiter, dialect, nullValue }) => ({
      delimiter,
      dialect,
      nullValue,
      allowsPadding: true,
      isSplit: true,
      seen: {},
    }),
    lineOf(cells, { delimiter, dialect }) {
      const escaped = (text) =>
        dialect === 'spark' ? text.replace(/["\\]/g, '\\$&') : text.replaceAll('"', '""');
      const fields = cells.map(({ text, isQuoted, isMisquoted }) => {
        if (text === null) return '';
        const needsQuotes = !isMisquoted && /^$|^ |[",;\p{Cc}]/u.test(text);
        return isQuoted || needsQuotes ? `"${escaped(text)}"` : text;
      });
      return fields.join(delimiter);
    },
  },
  json: {
    layoutOf: () => 'json',
    lineOf(cells, { columns, space, isAscii, isReversed }) {
      const members = cells.flatMap(({ text, isQuoted, isMisquoted }, index) => {
        if (text === null && isQuoted) return [];
        const hasQuotes = text !== null && isQuotedInJson(columns[index].kind) !== isMisquoted;
        return `"c${index}":${space}${hasQuotes ? JSON.stringify(text) : text}`;
      });
      const line = `{${(isReversed ? members.reverse() : members).join(`,${space}`)}}`;
      const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
      return isAscii ? line.replace(/[\x7f-\uffff]/g, escaped) : line;
    },
  },
};

function jobOf({ columns, buckets }) {
  const fields = columns.map(({ kind, maxLength }, index) => ({
    name: `c${index}`,
    type: { kind },
    maxLength: kind === 'string' ? maxLength : undefined,
  }));
  const routing = fields.filter((_, index) => columns[index].isKey);
  const partitions = buckets ? [] : routing;
  const schema = fields.filter((field) => !partitions.includes(field));
  const required = fields
    .filter((_, index) => columns[index].isRequired)
    .map((field) => ({ name: field.name, source: field.name, isPartition: partitions.includes(field) }));
  return {
    fields,
    spec: { schema, format: { name: 'parquet' } },
    checks: { columns: [...schema, ...partitions], times: new Map(), required },
    layout: {
      partitions,
      buckets: buckets ? { columns: routing.map(({ name }) => name), count: 3 } : undefined,
    },
    routing,
  };
}

describe.each(Object.entries(SYNTAXES))('%s', (_, { layoutOf, lineOf }) => {
  function readBothWays(table, damage = (bytes) => bytes) {
    const job = jobOf(table);
    const plans = table.columns.map(({ basis, valueFormat }, index) => ({
      field: job.fields[index],
      basis,
      valueFormat,
    }));
    const state = { plans, columns: plans.map(() => ({ blocksWidening: false, currency: undefined })) };
    const plan = {
      kind: 'records',
      syntax: layoutOf(table),
      names: job.fields.map(({ name }) => name),
      state,
    };
    const text = damage(
      Buffer.from(table.rows.map((cells) => lineOf(cells, table) + table.lineEnd).join('')),
    );
    return bothWays(job, plan, text);
  }

  test('usual rows are taken, and come out as from JavaScript', () =>
    check(
      200,
      fc.asyncProperty(tables(false), async (table) => {
        fc.pre(table.rows.every(hasValue));
        const { kernel, javaScript } = await readBothWays(table);
        expect(javaScript?.ends).toHaveLength(table.rows.length);
        expect(kernel).toEqual(javaScript);
      }),
    ));

  test('odd values and options give the same, or are left to JavaScript', () =>
    expectSameOrNothing(1000, readBothWays, tables(true)));

  test('damaged text gives the same, or is left to JavaScript', () => {
    const syntax = fc.constantFrom(...Buffer.from('",;\\\r\n\t {}[]:.-+0129udDTZ'));
    return expectSameOrNothing(
      600,
      readBothWays,
      tables(false),
      damages({ newByte: fc.oneof(syntax, fc.nat(255)) }),
    );
  });
});
