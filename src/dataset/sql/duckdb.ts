import type { CsvOptions, Definition } from '../../layout/definition.ts';
import { type DataType, type Field, isNested, type Schema } from '../../schema/types.ts';

const SCALARS = {
  string: 'VARCHAR',
  boolean: 'BOOLEAN',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  timestamp: 'TIMESTAMPTZ',
};

/** The apostrophe that `escapeFormulas` adds, and what must follow it. */
const ESCAPED_FORMULA = String.raw`^'('*[=+\-@\t\r＝＋－＠])`;

/** `extensions` are those of the data files, since DuckDB would take the journal for data too. */
export function duckdbStatement(url: string, definition: Definition, extensions: readonly string[]): string {
  const { format, columns, partitions } = definition;
  const globs = extensions.map((extension) => literal(`${globRoot(url)}/**/*${extension}`));
  const parameters = [
    globs.length === 1 ? globs[0] : `[${globs.join(', ')}]`,
    ...formatParameters(definition),
    ...partitionParameters(partitions),
  ];
  const selected = [
    ...columns.map(({ name, type }) => aliased(name, fileValue(definition, identifier(name), type))),
    ...partitions.map(({ name, type }) => aliased(name, folderValue(identifier(name), type))),
  ];
  return `SELECT ${selected.join(', ')}\nFROM read_${format.name}(\n  ${parameters.join(',\n  ')}\n)`;
}

function globRoot(url: string): string {
  const address = url.replace(/^abfss:\/\/([^@/]+)@([^/]+)/, 'abfss://$2/$1');
  return address.replace(/[*?[]/g, '[$&]');
}

function formatParameters({ format, columns }: Definition): string[] {
  switch (format.name) {
    case 'parquet':
      return ['union_by_name = true'];
    case 'json':
      return [
        "format = 'newline_delimited'",
        `columns = ${typeList(columns, (type) => typeSql(type, 'VARCHAR'))}`,
      ];
    case 'csv':
      return [
        ...csvParameters(format.csv),
        `columns = ${typeList(columns, (type) => (isNested(type) ? 'JSON' : typeSql(type, 'VARCHAR')))}`,
      ];
  }
}

function csvParameters({ header = true, delimiter = ',', dialect, nullValue = '' }: CsvOptions): string[] {
  return [
    `auto_detect = false, header = ${header}, delim = ${literal(delimiter)}`,
    `quote = '"', escape = ${literal(dialect === 'spark' ? '\\' : '"')}`,
    `nullstr = ${literal(nullValue)}, allow_quoted_nulls = false`,
    // Files from before a column was added are shorter. DuckDB pads them only if it reads each in one piece.
    'null_padding = true, parallel = false',
  ];
}

function partitionParameters(partitions: Schema): string[] {
  if (partitions.length === 0) return ['hive_partitioning = false'];
  const types = typeList(partitions, (type) =>
    type.kind === 'timestamp' ? 'TIMESTAMP' : typeSql(type, 'VARCHAR'),
  );
  return [`hive_partitioning = true, hive_types = ${types}`];
}

/** A folder's timestamp names no zone, and is UTC. */
function folderValue(column: string, type: DataType): string {
  return type.kind === 'timestamp' ? `timezone('UTC', ${column})` : fromBase64(column, type);
}

function fileValue({ format }: Definition, column: string, type: DataType): string {
  if (format.name === 'parquet') return column;
  if (format.name === 'json') return fromBase64(column, type);
  if (isNested(type)) return fromBase64(`CAST(${column} AS ${typeSql(type, 'VARCHAR')})`, type);

  const mayBeEscaped = format.csv.escapeFormulas && (type.kind === 'string' || type.kind === 'binary');
  return fromBase64(
    mayBeEscaped ? `regexp_replace(${column}, ${literal(ESCAPED_FORMULA)}, '\\1')` : column,
    type,
  );
}

/** Text formats hold binary in Base64, at any depth. */
function fromBase64(value: string, type: DataType): string {
  if (typeSql(type, 'BLOB') === typeSql(type, 'VARCHAR')) return value;
  switch (type.kind) {
    case 'array':
      return `list_transform(${value}, lambda item: ${fromBase64('item', type.element)})`;
    case 'map':
      return `map(map_keys(${value}), list_transform(map_values(${value}), lambda item: ${fromBase64('item', type.value)}))`;
    case 'struct': {
      const fields = type.fields.map(
        ({ name, type }) =>
          `${literal(name)}: ${fromBase64(`struct_extract(${value}, ${literal(name)})`, type)}`,
      );
      return `CASE WHEN ${value} IS NOT NULL THEN {${fields.join(', ')}} END`;
    }
    default:
      return `from_base64(${value})`;
  }
}

function typeSql(type: DataType, binary: 'BLOB' | 'VARCHAR'): string {
  switch (type.kind) {
    case 'binary':
      return binary;
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'array':
      return `${typeSql(type.element, binary)}[]`;
    case 'map':
      return `MAP(VARCHAR, ${typeSql(type.value, binary)})`;
    case 'struct':
      return `STRUCT(${type.fields.map((field) => `${identifier(field.name)} ${typeSql(field.type, binary)}`).join(', ')})`;
    default:
      return SCALARS[type.kind];
  }
}

function typeList(fields: readonly Field[], nameOf: (type: DataType) => string): string {
  return `{${fields.map(({ name, type }) => `${literal(name)}: ${literal(nameOf(type))}`).join(', ')}}`;
}

function aliased(name: string, value: string): string {
  return value === identifier(name) ? value : `${value} AS ${identifier(name)}`;
}

function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
