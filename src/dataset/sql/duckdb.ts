import type { CsvOptions, FileFormat } from '../../layout/definition.ts';
import { folderName } from '../../layout/folder-name.ts';
import { type DataType, type Field, isNested, type Schema } from '../../schema/types.ts';
import { fromBase64, fromJson, identifier, literal, losesDigitsInJson, typeSql } from './duckdb-types.ts';
import type { Table } from './table.ts';

/** The apostrophe that `escapeFormulas` adds, and what must follow it. */
const ESCAPED_FORMULA = String.raw`^'('*[=+\-@\t\r＝＋－＠])`;

/** Matches files by their extension, or DuckDB would take the journal for data. */
export function duckdbStatement(table: Table): string {
  const { url, extensions, format, columns, partitions } = table;
  const globs = extensions.map((extension) => literal(`${globRoot(url)}/**/*${extension}`));
  const files = [globs.length === 1 ? globs[0] : `[${globs.join(', ')}]`, hiveParameters(partitions)];
  if (extensions.every((extension) => /\.gz$/i.test(extension))) files.push("compression = 'gzip'");

  const selected = [
    ...columns.map((field) => aliased(field, fileValue(field, format))),
    ...partitions.map((field) => aliased(field, folderValue(field))),
  ];
  return `SELECT ${selected.join(', ')}\nFROM ${reader(table, files)}`;
}

function globRoot(url: string): string {
  const address = url.replace(/^abfss:\/\/([^@/]+)@([^/]+)/, 'abfss://$2/$1');
  return address.replace(/[*?[]/g, '[$&]');
}

function reader({ format, columns, hasLfLines }: Table, files: readonly string[]): string {
  const call = (name: string, ...parameters: string[]): string =>
    `${name}(\n  ${[...files, ...parameters].join(',\n  ')}\n)`;

  if (format.name === 'parquet') return call('read_parquet', 'union_by_name = true');
  if (format.name === 'csv') {
    const types = typeList(columns, (type) => (isNested(type) ? 'VARCHAR' : typeSql(type)));
    return call('read_csv', ...csvParameters(format.csv, hasLfLines), `columns = ${types}`);
  }

  const row: DataType = { kind: 'struct', fields: columns };
  if (!losesDigitsInJson(row)) return call('read_ndjson', `columns = ${typeList(columns, typeSql)}`);
  return `(SELECT unnest(${fromJson('json', row)}), * FROM ${call('read_ndjson_objects')})`;
}

function csvParameters(csv: CsvOptions, hasLfLines: boolean): string[] {
  const { header = true, delimiter = ',', dialect, nullValue = '' } = csv;
  return [
    `auto_detect = false, header = ${header}, delim = ${literal(delimiter)}`,
    `quote = '"', escape = ${literal(dialect === 'spark' ? '\\' : '"')}`,
    ...(hasLfLines ? ["new_line = '\\n'"] : []),
    `nullstr = ${literal(nullValue)}, allow_quoted_nulls = false`,
    // Files from before a column was added are shorter. DuckDB pads them only if it reads each in one piece.
    'null_padding = true, parallel = false',
  ];
}

function hiveParameters(partitions: Schema): string {
  if (partitions.length === 0) return 'hive_partitioning = false';
  const keys = partitions.map(({ name, type }) => ({ name: hiveKey(name), type }));
  const types = typeList(keys, (type) => (type.kind === 'timestamp' ? 'TIMESTAMP' : typeSql(type)));
  return `hive_partitioning = true, hive_types = ${types}`;
}

/** DuckDB decodes a folder's value, but not its name. */
function hiveKey(name: string): string {
  return folderName({ name, value: null }).split('=')[0];
}

/** A folder's timestamp names no zone, and is UTC. */
function folderValue({ name, type }: Field): string {
  const column = identifier(hiveKey(name));
  return type.kind === 'timestamp' ? `timezone('UTC', ${column})` : fromBase64(column, type);
}

function fileValue({ name, type }: Field, format: FileFormat): string {
  const column = identifier(name);
  if (format.name === 'parquet') return column;
  if (format.name === 'csv' && isNested(type)) return fromBase64(fromJson(column, type), type);

  const mayBeEscaped = format.csv.escapeFormulas && (type.kind === 'string' || type.kind === 'binary');
  const text = mayBeEscaped ? `regexp_replace(${column}, ${literal(ESCAPED_FORMULA)}, '\\1')` : column;
  return fromBase64(text, type);
}

function typeList(fields: Schema, nameOf: (type: DataType) => string): string {
  return `{${fields.map(({ name, type }) => `${literal(name)}: ${literal(nameOf(type))}`).join(', ')}}`;
}

function aliased({ name }: Field, value: string): string {
  return value === identifier(name) ? value : `${value} AS ${identifier(name)}`;
}
