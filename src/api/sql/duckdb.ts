import type { CsvOptions, FileFormat } from '../../formats/options.ts';
import { folderName, NULL_FOLDER } from '../../partition/hive-names.ts';
import { type DataType, type Field, isNested, type Schema } from '../../schema/types.ts';
import type { SqlTable } from './table.ts';

/** The apostrophe that `escapeFormulas` adds, and what must follow it. */
const ESCAPED_FORMULA = String.raw`^'('*[=+\-@\t\r＝＋－＠])`;

/** The column in which DuckDB is asked to give each row's file. */
const FILE_COLUMN = '_lakesink_file';

/** How a statement comes by the values of the partition columns. */
interface Folders {
  readonly parameters: string;
  expression(field: Field, depth: number): string;
}

export function duckdbStatement(table: SqlTable): string {
  const { extensions, format, columns, partitions } = table;
  const folders =
    table.repeatsFolderNames || isShadowed(table)
      ? foldersFromPaths(partitions)
      : foldersFromHive(partitions);
  const files = [patterns(table), folders.parameters];
  if (extensions.every((extension) => /\.gz$/i.test(extension))) files.push("compression = 'gzip'");

  const selected = [
    ...columns.map((field) => aliased(field, fileValue(field, format))),
    ...partitions.map((field, depth) =>
      aliased(field, folderValue(folders.expression(field, depth), field.type)),
    ),
  ];
  return `SELECT ${selected.join(', ')}\nFROM ${reader(table, files)}`;
}

export function duckdbDeltaStatement(url: string, columns: Schema): string {
  const selected = columns.map(({ name }) => identifier(name));
  return `SELECT ${selected.join(', ')}\nFROM delta_scan(${literal(addressOf(url))})`;
}

/** DuckDB does not skip hidden names, and would take the journal for data, so files are matched by their extension. */
function patterns({ url, extensions, partitions, hasForeignFiles }: SqlTable): string {
  const root = addressOf(url).replace(/[*?[]/g, '[$&]');
  const below = hasForeignFiles ? `${'[!.]*=*/'.repeat(partitions.length)}[!_.]*` : '**/*';
  const globs = extensions.map((extension) => literal(`${root}/${below}${extension}`));
  return globs.length === 1 ? globs[0] : `[${globs.join(', ')}]`;
}

function addressOf(url: string): string {
  return url.replace(/^abfss:\/\/([^@/]+)@([^/]+)/, 'abfss://$2/$1');
}

function reader({ format, columns, addedColumns, hasLfLines }: SqlTable, files: readonly string[]): string {
  const call = (name: string, ...parameters: string[]): string =>
    `${name}(\n  ${[...files, ...parameters].join(',\n  ')}\n)`;

  if (format.name === 'parquet')
    return withColumns(call('read_parquet', 'union_by_name = true'), addedColumns);
  if (format.name === 'csv') {
    const types = typeList(columns, (type) => (isNested(type) ? 'VARCHAR' : typeSql(type)));
    return call('read_csv', ...csvParameters(format.csv, hasLfLines), `columns = ${types}`);
  }

  const row: DataType = { kind: 'struct', fields: columns };
  if (!losesDigitsInJson(row)) return call('read_ndjson', `columns = ${typeList(columns, typeSql)}`);
  return `(SELECT unnest(${fromJson('json', row)}), * FROM ${call('read_ndjson_objects')})`;
}

/** DuckDB knows only the columns and fields that some Parquet file has. A union with no rows adds the others. */
function withColumns(relation: string, columns: Schema): string {
  if (columns.length === 0) return relation;
  const nulls = columns.map(
    ({ name, type }) => `CAST(NULL AS ${typeSql(type, 'BLOB')}) AS ${identifier(name)}`,
  );
  return `(SELECT ${nulls.join(', ')} WHERE false UNION ALL BY NAME SELECT * FROM ${relation})`;
}

function csvParameters(csv: CsvOptions, hasLfLines: boolean): string[] {
  const { header = true, delimiter = ',', dialect, nullValue = '' } = csv;
  return [
    `auto_detect = false, header = ${header}, delim = ${literal(delimiter === '\t' ? '\\t' : delimiter)}`,
    `quote = '"', escape = ${literal(dialect === 'spark' ? '\\' : '"')}`,
    ...(hasLfLines ? ["new_line = '\\n'"] : []),
    `nullstr = ${literal(nullValue)}, allow_quoted_nulls = false`,
    // Files from before a column was added are shorter. DuckDB pads them only if it reads each in one piece.
    'null_padding = true, parallel = false',
  ];
}

/** DuckDB takes values from `name=value` folders above the dataset too, in place of any column of that name. */
function isShadowed({ url, columns, partitions }: SqlTable): boolean {
  const names = ['json', ...columns.map(({ name }) => name), ...partitions.map(({ name }) => hiveKey(name))];
  const path = url.toLowerCase().replaceAll('\\', '/');
  return partitions.length > 0 && names.some((name) => path.includes(`/${name.toLowerCase()}=`));
}

function foldersFromHive(partitions: Schema): Folders {
  const keys = partitions.map(({ name, type }) => ({ name: hiveKey(name), type }));
  const typed = `hive_partitioning = true, hive_types = ${typeList(keys, folderTypeSql)}`;
  return {
    parameters: partitions.length > 0 ? typed : 'hive_partitioning = false',
    expression: ({ name }) => identifier(hiveKey(name)),
  };
}

function foldersFromPaths(partitions: Schema): Folders {
  return {
    parameters: `hive_partitioning = false, filename = ${literal(FILE_COLUMN)}`,
    expression({ type }, depth) {
      const folder = `parse_path(${FILE_COLUMN})[${depth - partitions.length - 1}]`;
      const text = `nullif(regexp_extract(${folder}, '(?s)=(.+)', 1), ${literal(NULL_FOLDER)})`;
      return `CAST(url_decode(nullif(${text}, '')) AS ${folderTypeSql(type)})`;
    },
  };
}

function folderTypeSql(type: DataType): string {
  return type.kind === 'timestamp' ? 'TIMESTAMP' : typeSql(type);
}

/** DuckDB decodes a folder's value, but not its name. */
function hiveKey(name: string): string {
  return folderName({ name, value: null }).split('=')[0];
}

/** A folder's timestamp names no zone, and is UTC. */
function folderValue(value: string, type: DataType): string {
  return type.kind === 'timestamp' ? `timezone('UTC', ${value})` : fromBase64(value, type);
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

/** The types as which DuckDB reads values from text. Binary is read as Base64, and decoded afterwards. */
const SCALARS = {
  string: 'VARCHAR',
  binary: 'VARCHAR',
  boolean: 'BOOLEAN',
  json: 'VARCHAR',
  byte: 'TINYINT',
  short: 'SMALLINT',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  timestamp: 'TIMESTAMPTZ',
  timestamp_ntz: 'TIMESTAMP',
};

function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

function typeSql(type: DataType, binary = SCALARS.binary): string {
  switch (type.kind) {
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'array':
      return `${typeSql(type.element, binary)}[]`;
    case 'map':
      return `MAP(${typeSql(type.key, binary)}, ${typeSql(type.value, binary)})`;
    case 'struct':
      return `STRUCT(${type.fields.map((field) => `${identifier(field.name)} ${typeSql(field.type, binary)}`).join(', ')})`;
    case 'binary':
      return binary;
    default:
      return SCALARS[type.kind];
  }
}

function scalarsIn(type: DataType): DataType[] {
  if (type.kind === 'array') return scalarsIn(type.element);
  if (type.kind === 'map') return [type.key, ...scalarsIn(type.value)];
  return type.kind === 'struct' ? type.fields.flatMap((field) => scalarsIn(field.type)) : [type];
}

/** DuckDB takes a number in JSON for a double first, and a double holds only 15 digits for certain. */
function losesDigitsInJson(type: DataType): boolean {
  return scalarsIn(type).some((scalar) => scalar.kind === 'decimal' && scalar.precision > 15);
}

/** Matches up to and including the next number that is outside a string. */
const UP_TO_NUMBER = String.raw`((?:"(?:[^"\\]|\\.)*"|[^"\d-])*)(-?\d[\d.eE+-]*)`;

/** An expression that parses JSON text with no loss. */
function fromJson(text: string, type: DataType): string {
  // Each number is put in quotes, so that it is not parsed as a double. A `0` is appended and then cut off, because
  // the pattern would otherwise fail on the text after the last number, and try again from inside a string.
  const quoted = `left(regexp_replace(${text} || '0', ${literal(UP_TO_NUMBER)}, '\\1"\\2"', 'g'), -3)`;
  return `json_transform(${losesDigitsInJson(type) ? quoted : text}, ${literal(JSON.stringify(typeSql(type)))})`;
}

/** An expression that decodes binary, at any depth. */
function fromBase64(value: string, type: DataType): string {
  if (!scalarsIn(type).some(({ kind }) => kind === 'binary')) return value;
  switch (type.kind) {
    case 'array':
      return `list_transform(${value}, lambda item: ${fromBase64('item', type.element)})`;
    case 'map': {
      const values = fromBase64(`map_values(${value})`, { kind: 'array', element: type.value });
      const keys = fromBase64(`map_keys(${value})`, { kind: 'array', element: type.key });
      return `map(${keys}, ${values})`;
    }
    case 'struct': {
      const fields = type.fields.map((field) => {
        const name = literal(field.name);
        return `${name}: ${fromBase64(`struct_extract(${value}, ${name})`, field.type)}`;
      });
      return `CASE WHEN ${value} IS NOT NULL THEN {${fields.join(', ')}} END`;
    }
    default:
      return `from_base64(${value})`;
  }
}
