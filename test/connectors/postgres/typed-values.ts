/** The types that `TYPED_VALUES` uses besides the built-in ones. */
export const TYPE_DEFINITIONS = `
  CREATE TYPE mood AS ENUM ('sad', 'a, b');
  CREATE TYPE pair AS (a int, b text);
  CREATE DOMAIN price AS numeric(8,2);
  CREATE DOMAIN cheap AS price;
  CREATE DOMAIN ints AS int[];`;

/** A column's name and type in PostgreSQL, a value, and then our type and DuckDB's text of what we stored. */
export const TYPED_VALUES = [
  ['small', 'int2', '-32768', 'short', '-32768'],
  ['middle', 'int4', '2147483647', 'int', '2147483647'],
  ['big', 'int8', '-9223372036854775808', 'long', '-9223372036854775808'],
  ['yes', 'bool', 'true', 'boolean', 'true'],
  ['single', 'float4', '0.1', 'float', '0.1'],
  ['twice', 'float8', '0.30000000000000004', 'double', '0.30000000000000004'],
  ['huge', 'float8', '-Infinity', 'double', '-inf'],
  ['nan', 'float4', 'NaN', 'float', 'nan'],
  [
    'total',
    'numeric(38,9)',
    '-12345678901234567890123456789.000000001',
    'decimal(38,9)',
    '-12345678901234567890123456789.000000001',
  ],
  ['hundreds', 'numeric(3,-2)', '12300', 'decimal(5,0)', '12300'],
  ['tiny', 'numeric(2,4)', '0.0012', 'decimal(4,4)', '.0012'],
  ['wide', 'numeric(50,2)', '1.5', 'string', '1.50'],
  ['free', 'numeric', '1.10', 'string', '1.10'],
  ['words', 'text', 'a\tb\\N\n\\\r\b\f\v é🙂', 'string', 'a\tb\\N\n\\\r\b\f\v é🙂'],
  ['blank', 'text', '', 'string', ''],
  ['padded', 'char(3)', 'a', 'string', 'a  '],
  ['uid', 'uuid', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'string', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
  ['due', 'date', '2011-12-30', 'date', '2011-12-30'],
  ['wall', 'timestamp', '2025-03-01 23:30:00.000001', 'timestamp_ntz', '2025-03-01 23:30:00.000001'],
  ['instant', 'timestamptz', '2025-03-02 00:15:00.5+09', 'timestamp', '2025-03-01 15:15:00.5+00'],
  ['ancient', 'timestamptz', '1600-01-01 00:00:00.000001+00', 'timestamp', '1600-01-01 00:00:00.000001+00'],
  ['clock', 'time', '24:00:00', 'string', '24:00:00'],
  ['zoned', 'timetz', '01:02:03.5+05:30', 'string', '01:02:03.5+05:30'],
  ['span', 'interval', '1 year 2 days 00:00:03.5', 'string', 'P1Y2DT3.5S'],
  ['doc', 'json', '{"n":  12345678901234567890}', 'json', '{"n":  12345678901234567890}'],
  ['docb', 'jsonb', '{"n":1.10}', 'json', '{"n": 1.10}'],
  ['raw', 'bytea', '\\x00ff5c', 'binary', '\\x00\\xFF\\x5C'],
  ['longs', 'int8[]', '{9007199254740993,NULL}', 'array<long>', '[9007199254740993, NULL]'],
  ['texts', 'text[]', '{"NULL",NULL,"","a\\"b"}', 'array<string>', `['NULL', NULL, '', 'a"b']`],
  ['nothing', 'int[]', '{}', 'array<int>', '[]'],
  ['flags', 'bool[]', '{t,f}', 'array<boolean>', '[true, false]'],
  ['raws', 'bytea[]', '{"\\\\x41"}', 'array<binary>', '[A]'],
  [
    'instants',
    'timestamptz[]',
    '{"1600-01-01 00:00:00+00"}',
    'array<timestamp>',
    "['1600-01-01 00:00:00+00']",
  ],
  ['feeling', 'mood', 'sad', 'string', 'sad'],
  ['feelings', 'mood[]', '{sad,"a, b"}', 'array<string>', "[sad, 'a, b']"],
  ['cost', 'cheap', '1.5', 'decimal(8,2)', '1.50'],
  ['costs', 'price[]', '{1.5}', 'array<decimal(8,2)>', '[1.50]'],
  ['lists', 'ints[]', '{"{1,2}","{3}"}', 'array<array<int>>', '[[1, 2], [3]]'],
  ['couple', 'pair', '(1,x)', 'string', '(1,x)'],
  ['spot', 'point', '(1,2)', 'string', '(1,2)'],
  ['boxes', 'box[]', '{(1,1),(0,0);(2,2),(0,0)}', 'string', '{(1,1),(0,0);(2,2),(0,0)}'],
];

export const TYPED_COLUMNS = TYPED_VALUES.map(([name, type]) => `${name} ${type}`).join(', ');
export const TYPED_ROW = TYPED_VALUES.map(([, , value]) => `'${value}'`).join(', ');
export const EXPECTED_TYPES = TYPED_VALUES.map(([name, , , type]) => ({ name, type }));
export const EXPECTED_TEXTS = Object.fromEntries(TYPED_VALUES.map(([name, , , , text]) => [name, text]));
export const EXPECTED_NULLS = Object.fromEntries(TYPED_VALUES.map(([name]) => [name, null]));

/** Settings under which PostgreSQL prints each value in another way than by default. */
export const ODD_SETTINGS = {
  TimeZone: 'Asia/Tokyo',
  DateStyle: 'German, DMY',
  IntervalStyle: 'sql_standard',
  extra_float_digits: '-5',
  bytea_output: 'escape',
};
