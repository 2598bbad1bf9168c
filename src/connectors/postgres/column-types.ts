// Maps PostgreSQL's types to ours. The catalog says which of them are domains and arrays.

import type { ClientBase } from 'pg';
import { MAX_DECIMAL_PRECISION } from '../../schema/limits.ts';
import * as types from '../../schema/types.ts';
import { select } from './sql.ts';

/** A type as a column has it. The modifier holds such things as a precision, and is -1 if there are none. */
export interface TypeUse {
  readonly oid: number;
  readonly modifier: number;
}

/** A type's row in the catalog. At most one of `base` and `element` is not 0. */
interface CatalogType {
  readonly oid: number;
  /** The type that a domain is over, and its modifier. */
  readonly base: number;
  readonly modifier: number;
  readonly element: number;
}

const NUMERIC = 1700;

/** Built-in types have the same ids in every release. */
const BUILT_IN = new Map<number, types.DataType>([
  [16, types.BOOLEAN],
  [17, types.BINARY],
  [20, types.LONG],
  [21, types.SHORT],
  [23, types.INT],
  [114, types.JSON_TYPE],
  [700, types.FLOAT],
  [701, types.DOUBLE],
  [1082, types.DATE],
  [1114, types.TIMESTAMP_NTZ],
  [1184, types.TIMESTAMP],
  [3802, types.JSON_TYPE],
]);

/** Some types with elements, such as `point` and `box[]`, are not printed as a list with commas. We keep those as text. */
const TYPES_SQL = `
  WITH RECURSIVE used (oid) AS (
    SELECT unnest($1::oid[])
    UNION
    SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_catalog.pg_type JOIN used USING (oid)
  )
  SELECT oid::int8, typbasetype::int8 AS base, typtypmod AS modifier,
    CASE WHEN typoutput = 'pg_catalog.array_out'::regproc AND typdelim = ',' THEN typelem::int8 ELSE 0 END AS element
  FROM pg_catalog.pg_type JOIN used USING (oid)`;

/** For each of these, the type that holds its values exactly. That is `string` where we have no closer one. */
export async function exactTypes(client: ClientBase, uses: readonly TypeUse[]): Promise<types.DataType[]> {
  const rows = await select<CatalogType>(client, TYPES_SQL, [uses.map(({ oid }) => oid)]);
  const catalog = new Map(rows.map((row) => [row.oid, row]));

  function typeOf({ oid, modifier }: TypeUse): types.DataType {
    const type = catalog.get(oid);
    if (type?.base) return typeOf({ oid: type.base, modifier: type.modifier });
    if (type?.element) return { kind: 'array', element: typeOf({ oid: type.element, modifier }) };
    return oid === NUMERIC ? numericType(modifier) : (BUILT_IN.get(oid) ?? types.STRING);
  }
  return uses.map(typeOf);
}

/** Since PostgreSQL 15 a scale may be negative, or above the precision. It is a signed number of 11 bits. */
function numericType(modifier: number): types.DataType {
  if (modifier < 0) return types.STRING;
  const packed = modifier - 4;
  const digits = packed >> 16;
  const scale = (packed << 21) >> 21;
  const precision = Math.max(digits, digits - scale, scale);
  if (precision > MAX_DECIMAL_PRECISION) return types.STRING;
  return { kind: 'decimal', precision, scale: Math.max(scale, 0) };
}
