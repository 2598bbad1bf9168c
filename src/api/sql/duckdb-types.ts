import type { DataType } from '../../schema/types.ts';

/** As DuckDB first reads them from text, where binary is still Base64. */
const SCALARS = {
  string: 'VARCHAR',
  binary: 'VARCHAR',
  boolean: 'BOOLEAN',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  date: 'DATE',
  timestamp: 'TIMESTAMPTZ',
};

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function typeSql(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'array':
      return `${typeSql(type.element)}[]`;
    case 'map':
      return `MAP(VARCHAR, ${typeSql(type.value)})`;
    case 'struct':
      return `STRUCT(${type.fields.map((field) => `${identifier(field.name)} ${typeSql(field.type)}`).join(', ')})`;
    default:
      return SCALARS[type.kind];
  }
}

function scalarsIn(type: DataType): DataType[] {
  if (type.kind === 'array') return scalarsIn(type.element);
  if (type.kind === 'map') return scalarsIn(type.value);
  return type.kind === 'struct' ? type.fields.flatMap((field) => scalarsIn(field.type)) : [type];
}

/** DuckDB takes a number in JSON for a double first, and a double holds only 15 digits for certain. */
export function losesDigitsInJson(type: DataType): boolean {
  return scalarsIn(type).some((scalar) => scalar.kind === 'decimal' && scalar.precision > 15);
}

/** Matches up to and including the next number that is outside a string. */
const UP_TO_NUMBER = String.raw`((?:"(?:[^"\\]|\\.)*"|[^"\d-])*)(-?\d[\d.eE+-]*)`;

/** An expression that parses JSON text with no loss. */
export function fromJson(text: string, type: DataType): string {
  // Numbers are quoted. One added at the end, and then cut off, keeps a last match from starting inside a string.
  const quoted = `left(regexp_replace(${text} || '0', ${literal(UP_TO_NUMBER)}, '\\1"\\2"', 'g'), -3)`;
  return `json_transform(${losesDigitsInJson(type) ? quoted : text}, ${literal(JSON.stringify(typeSql(type)))})`;
}

/** An expression that decodes binary, at any depth. */
export function fromBase64(value: string, type: DataType): string {
  if (!scalarsIn(type).some(({ kind }) => kind === 'binary')) return value;
  switch (type.kind) {
    case 'array':
      return `list_transform(${value}, lambda item: ${fromBase64('item', type.element)})`;
    case 'map': {
      const values = fromBase64(`map_values(${value})`, { kind: 'array', element: type.value });
      return `map(map_keys(${value}), ${values})`;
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
