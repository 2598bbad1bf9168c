export type ScalarKind =
  'string' | 'boolean' | 'binary' | 'int' | 'long' | 'float' | 'double' | 'date' | 'timestamp';

export interface DecimalType {
  readonly kind: 'decimal';
  readonly precision: number;
  readonly scale: number;
}

export type NestedType =
  | { readonly kind: 'array'; readonly element: DataType }
  | { readonly kind: 'map'; readonly value: DataType }
  | { readonly kind: 'struct'; readonly fields: Schema };

export type ScalarType = { readonly kind: ScalarKind } | DecimalType;

export type DataType = ScalarType | NestedType;

export interface Field {
  readonly name: string;
  readonly type: DataType;
  /** A `long` inferred from text whose values all fit 32 bits: shown as Spark's `integer`, stored as `long`. */
  readonly fitsInt?: boolean;
  /** A Parquet type within the column that is read as the nearest of ours and cannot be written, such as `UUID`. */
  readonly foreignType?: string;
  /** Whether Parquet files hold the column's timestamps, at any depth, as INT96, which Spark writes by default. */
  readonly isInt96?: boolean;
}

export type Schema = readonly Field[];

export const STRING: DataType = { kind: 'string' };
export const BOOLEAN: DataType = { kind: 'boolean' };
export const BINARY: DataType = { kind: 'binary' };
export const INT: DataType = { kind: 'int' };
export const LONG: DataType = { kind: 'long' };
export const FLOAT: DataType = { kind: 'float' };
export const DOUBLE: DataType = { kind: 'double' };
export const DATE: DataType = { kind: 'date' };
export const TIMESTAMP: DataType = { kind: 'timestamp' };

export function isNested(type: DataType): type is NestedType {
  return type.kind === 'array' || type.kind === 'map' || type.kind === 'struct';
}

/** A type as users write it in `schema`, and as the journal stores it. */
export function typeName(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'array':
      return `array<${typeName(type.element)}>`;
    case 'map':
      return `map<string,${typeName(type.value)}>`;
    case 'struct':
      return `struct<${type.fields.map((field) => `${fieldName(field.name)}:${typeName(field.type)}`).join(',')}>`;
    default:
      return type.kind;
  }
}

function fieldName(name: string): string {
  return /^\w+$/.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;
}

export function sameType(a: DataType, b: DataType): boolean {
  return a === b || typeName(a) === typeName(b);
}

export function typesByName(schema: Schema): Map<string, DataType> {
  return new Map(schema.map(({ name, type }) => [name, type]));
}
