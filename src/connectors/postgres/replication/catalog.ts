// What the catalog says of the replicated tables.

import type { Client } from 'pg';
import { LakesinkError, quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import type { DataType } from '../../../schema/types.ts';
import { exactTypes, type TypeUse } from '../column-types.ts';
import { hasState, identifier, SQLSTATE, select } from '../sql.ts';
import type { TableName } from './options.ts';

export interface CatalogColumn extends TypeUse {
  /** Counts from 1. A dropped column keeps its number. */
  readonly number: number;
  readonly name: string;
  readonly isDropped: boolean;
  readonly isGenerated: boolean;
  /** Whether it was added with a default, which the rows that were there got without being written. */
  readonly hasImplicitValues: boolean;
  /** The labels of the enums and the fields of the composite types in its type. A change to one changes old values' text. */
  readonly typeParts: readonly string[];
  readonly exactType: DataType;
}

/** A table, or one of its partitions at any depth. */
export interface CatalogPart {
  readonly oid: number;
  /** Its name with its schema, quoted where SQL needs that. */
  readonly title: string;
  /** As `pg_class` has them: `relkind`, `relpersistence` and `relreplident`. */
  readonly kind: string;
  readonly persistence: string;
  readonly identity: string;
  /** The columns of the index that is its replica identity, or else of its primary key. Null if it has neither. */
  readonly key: readonly string[] | null;
  readonly isKeyDeferrable: boolean | null;
  readonly fileNode: number;
  /** The transaction that attached a partition. */
  readonly attachedBy: string;
  readonly estimatedRows: number;
}

export interface CatalogTable extends CatalogPart {
  /** The names of its schema and its owner, quoted where SQL needs that. */
  readonly schema: string;
  readonly owner: string;
  readonly isOwned: boolean;
  readonly isReadable: boolean;
  /** Whether row security applies to our role. */
  readonly hidesRows: boolean;
  /**
   * Identifies its entry in the publication. It changes if the table leaves and returns, or the publication is altered.
   * It is null unless all of the table's rows and columns are published.
   */
  readonly membership: string | null;
  readonly columns: readonly CatalogColumn[];
  /** The table itself, and its partitions. */
  readonly parts: readonly CatalogPart[];
  /** An id after those of all transactions that had ended when this was read. */
  readonly nextTransaction: number;
}

/** The ids below this are those of built-in objects. */
const FIRST_USER_OID = 16_384;

/** The `typeParts` of the column `a`, found through domains, arrays, ranges and composite types at any depth. */
const TYPE_PARTS_SQL = `
  WITH RECURSIVE used (oid) AS (
    SELECT a.atttypid WHERE a.atttypid >= ${FIRST_USER_OID}
    UNION
    SELECT unnest(ARRAY[t.typbasetype, t.typelem]
      || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)
      || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)))
    FROM used JOIN pg_type t USING (oid)
  )
  SELECT concat_ws(':', e.oid, e.xmin) FROM used JOIN pg_enum e ON e.enumtypid = used.oid
  UNION ALL
  SELECT concat_ws(':', f.attrelid, f.attnum, f.atttypid)
  FROM used JOIN pg_type t USING (oid) JOIN pg_attribute f ON f.attrelid = t.typrelid AND f.attnum > 0
  ORDER BY 1`;

/** The table `c` and its partitions. `pg_partition_tree` would lock each, and so wait for any DDL. */
const TREE_SQL = `
  SELECT c.oid, ''
  UNION ALL
  SELECT i.inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid WHERE c.relkind = 'p'`;

const PARTS_SQL = `
  SELECT p.oid::int8, format('%s.%I', p.relnamespace::regnamespace, p.relname) AS title,
    p.relkind AS kind, p.relpersistence AS persistence, p.relreplident AS identity,
    (SELECT json_agg(attname ORDER BY attnum) FROM pg_attribute
      WHERE attrelid = p.oid AND attnum = ANY (k.indkey[0:k.indnkeyatts - 1])) AS key,
    NOT k.indimmediate AS "isKeyDeferrable",
    p.relfilenode::int8 AS "fileNode", tree.attached AS "attachedBy",
    CASE WHEN p.relkind = 'r' THEN greatest(p.reltuples, 0)::int8 ELSE 0 END AS "estimatedRows"
  FROM tree JOIN pg_class p USING (oid)
  LEFT JOIN pg_index k ON k.indrelid = p.oid AND CASE p.relreplident WHEN 'i' THEN k.indisreplident ELSE k.indisprimary END`;

const COLUMNS_SQL = `
  SELECT a.attnum AS number, a.attname AS name, a.atttypid::int8 AS oid, a.atttypmod AS modifier,
    a.attisdropped AS "isDropped", a.attgenerated <> '' AS "isGenerated",
    EXISTS (SELECT FROM tree JOIN pg_attribute m ON m.attrelid = tree.oid AND m.attname = a.attname AND m.atthasmissing)
      AS "hasImplicitValues",
    ARRAY(${TYPE_PARTS_SQL}) AS "typeParts"
  FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0`;

/** PostgreSQL 14 has no row filters or column lists, and so lacks the columns that are looked up in JSON here. */
const MEMBERSHIP_SQL = `
  SELECT concat_ws(':', r.oid, b.xmin) FROM pg_publication b JOIN pg_publication_rel r ON r.prpubid = b.oid
  WHERE b.pubname = $3 AND r.prrelid = c.oid AND NOT jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}'`;

/** It is one statement, so it sees the catalog at one moment. */
const TABLES_SQL = `
  SELECT wanted.place::int - 1 AS place, c.oid::int8, n.oid::regnamespace AS schema, c.relowner::regrole AS owner,
    pg_has_role(c.relowner, 'USAGE') AS "isOwned",
    has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS "isReadable",
    row_security_active(c.oid) AS "hidesRows",
    (${MEMBERSHIP_SQL}) AS membership,
    pg_snapshot_xmax(pg_current_snapshot())::xid::text::int8 AS "nextTransaction",
    inside.*
  FROM unnest($1::name[], $2::name[]) WITH ORDINALITY AS wanted (schema, name, place)
  JOIN pg_namespace n ON n.nspname = wanted.schema
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name,
  LATERAL (
    WITH RECURSIVE tree (oid, attached) AS (${TREE_SQL})
    SELECT (SELECT json_agg(part ORDER BY oid) FROM (${PARTS_SQL}) AS part) AS parts,
      (SELECT coalesce(json_agg(col ORDER BY number), '[]') FROM (${COLUMNS_SQL}) AS col) AS columns
  ) AS inside`;

/** The tables that have these names now, in the same order. There is nothing for a name that no table has. */
export async function readTables(
  client: Client,
  names: readonly TableName[],
  publication: string,
): Promise<(CatalogTable | undefined)[]> {
  const values = [names.map(({ schema }) => schema), names.map(({ name }) => name), publication];
  const rows = await select<CatalogTable & { place: number }>(client, TABLES_SQL, values);
  const uses = rows.flatMap(({ columns }) => columns);
  const types = await exactTypes(client, uses);
  const typeOf = new Map(uses.map((column, index) => [column, types[index]]));

  const tables: (CatalogTable | undefined)[] = names.map(() => undefined);
  for (const { place, ...row } of rows) {
    const columns = row.columns.map((column) => ({ ...column, exactType: typeOf.get(column) as DataType }));
    tables[place] = { ...row.parts.find(({ oid }) => oid === row.oid), ...row, columns };
  }
  return tables;
}

const NAME_SQL = `
  SELECT CASE cardinality(parts) WHEN 1 THEN (
      SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)
    ) ELSE parts[1]::name END AS schema,
    parts[cardinality(parts)]::name AS name, cardinality(parts) AS count
  FROM parse_ident($1) AS parts`;

/** Reads a name as SQL does. One with no schema is looked up in the search path. */
export async function resolveName(client: Client, text: string): Promise<TableName> {
  const [{ schema, name, count }] = await select<TableName & { count: number }>(client, NAME_SQL, [
    text,
  ]).catch((error) => Promise.reject(hasState(error, SQLSTATE.invalidParameter) ? notAName(text) : error));
  if (count > 2) throw notAName(text);
  if (!schema) throw noSuchTable(text);
  return { schema, name };
}

function notAName(text: string): LakesinkError {
  return invalidOption(
    `In tables, ${quote(text)} is not of the form schema.table. List each table, with double quotes where SQL needs them.`,
    { option: 'tables' },
  );
}

export function sqlName({ schema, name }: TableName): string {
  return `${identifier(schema)}.${identifier(name)}`;
}

export function noSuchTable(title: string): LakesinkError {
  return new LakesinkError(
    'NOT_FOUND',
    `The database has no table ${title}. Correct the name, or take it out of tables. A name with capitals needs double quotes.`,
    { option: 'tables' },
  );
}
