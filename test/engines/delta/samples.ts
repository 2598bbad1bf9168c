// Columns of every type, each with values at its edges. Row n of a table has the nth value of each, or null.

const LONG_TEXT = 'z'.repeat(32);

export const SCALARS = {
  tiny: ['byte', -128, 127, 0],
  small: ['short', -32_768, 32_767, 0],
  whole: ['int', -(2 ** 31), 2 ** 31 - 1, 0],
  big: ['long', '-9223372036854775808', '9223372036854775807', '9007199254740993'],
  single: ['float', Math.fround(0.1), Math.fround(-3.4e38), Math.fround(1e-7), Number.NaN],
  twice: ['double', 0.1, -1e300, 5e-324, Number.POSITIVE_INFINITY],
  cents: ['decimal(9,2)', '-9999999.99', '0.10', '0.00'],
  money: ['decimal(18,8)', '9999999999.99999999', '0.00000001', '-1.50000000'],
  wide: ['decimal(38,2)', '123456789012345678901234567890123456.78', '-9007199254740993.01', '0.01'],
  fine: [
    'decimal(38,18)',
    '1234567890123.450000000000000000',
    '-0.100000000000000000',
    '0.000000000000000001',
  ],
  flag: ['boolean', true, false],
  text: ['string', `${LONG_TEXT}😀`, '😀'.repeat(40), `\uFFFD"\\'\n`, ' '],
  day: ['date', '0001-01-01', '9999-12-31', '1969-12-31', '2024-02-29'],
  moment: [
    'timestamp',
    '2024-01-01T00:00:55.298377Z',
    '1969-12-31T23:59:59.999001Z',
    '2200-12-31T23:59:59.000000Z',
    '2024-03-10T02:30:00.000000Z',
  ],
};

export const ZONELESS = {
  wall: [
    'timestamp_ntz',
    '2024-03-10T02:30:00.298677',
    '1969-12-31T23:59:59.999999',
    '2024-01-01T00:00:00.000000',
  ],
};

export const OTHERS = {
  bytes: ['binary', Buffer.from([0, 255, 128]), Buffer.alloc(0)],
  empty: ['string', ''],
  list: ['array<long>', [1, null, '9007199254740993'], []],
  pairs: ['map<int,string>', { 1: 'a', '-2': null }, {}],
  nested: [
    'struct<n:int,inner:struct<d:date>,items:array<struct<m:map<string,decimal(4,1)>>>>',
    { n: 1, inner: { d: '2024-02-29' }, items: [{ m: { k: '-1.5' } }, null] },
    { n: null, inner: null, items: null },
  ],
};

export const ODD_TEXT = {
  k: [
    'string',
    ...[
      'a b',
      '50%',
      '%20',
      'a+b',
      'x/y',
      'k=v',
      'é😀',
      'a:b',
      '#?&',
      `"'\\`,
      '..',
      'end.',
      ' a ',
      'a\nb',
      'A B',
    ],
    ...['[*]{}', '<|>', 'null', '007', '!$&(),;@~`'],
  ],
};

/** The `schema` option and the rows for some columns. Each row has an `id`, and the last has nothing else. */
export function tableOf(columns) {
  const entries = Object.entries(columns);
  const length = Math.max(...entries.map(([, typeAndValues]) => typeAndValues.length));
  const rowAt = (id) =>
    Object.fromEntries(entries.map(([name, [, ...values]]) => [name, values[id] ?? null]));

  return {
    schema: { id: 'int not null', ...Object.fromEntries(entries.map(([name, [type]]) => [name, type])) },
    rows: Array.from({ length }, (_, id) => ({ id, ...rowAt(id) })),
  };
}
