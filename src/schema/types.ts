export type IntegerKind = 'byte' | 'short' | 'int' | 'long';

type TimestampKind = 'timestamp' | 'timestamp_ntz';

type ScalarKind = 'string' | 'boolean' | 'binary' | IntegerKind | 'float' | 'double' | 'json';

/** What a number may count since 1970. Days give a date, and the others a timestamp. */
export const UNIX_UNITS = ['seconds', 'millis', 'micros', 'days'] as const;

export type UnixUnit = (typeof UNIX_UNITS)[number];

export interface TimestampType {
  readonly kind: TimestampKind;
  /** From the `unixTime` option: numbers convert to this type too. It is no part of the type's name, and is not stored. */
  readonly unixUnit?: Exclude<UnixUnit, 'days'>;
}

export interface DateType {
  readonly kind: 'date';
  /** From the `unixTime` option: whole numbers convert to this type too. */
  readonly unixUnit?: 'days';
}

export interface DecimalType {
  readonly kind: 'decimal';
  readonly precision: number;
  readonly scale: number;
}

export type NestedType =
  | { readonly kind: 'array'; readonly element: DataType }
  | { readonly kind: 'map'; readonly key: ScalarType; readonly value: DataType }
  | { readonly kind: 'struct'; readonly fields: Schema };

export type ScalarType = ({ readonly kind: ScalarKind } | DateType | TimestampType | DecimalType) & {
  /** Set for a job's input, where the table has the type and the job does not declare it. See `stored.ts`. */
  readonly isStored?: boolean;
};

export type DataType = ScalarType | NestedType;

export interface Field {
  readonly name: string;
  readonly type: DataType;
  /** Whether a row with a null here is rejected. */
  readonly notNull?: boolean;
  /** The most characters that a text may have, in a Delta column that was declared CHAR or VARCHAR. */
  readonly maxLength?: number;
  /** Parquet's field id. */
  readonly fieldId?: number;
  /** The name inside Parquet files, if it is not `name`, as under Delta's column mapping. */
  readonly physicalName?: string;
  /** A `long` inferred from text whose values all fit 32 bits: shown as Spark's `integer`, stored as `long`. */
  readonly fitsInt?: boolean;
  /** An inferred column that has held only nulls so far, so that its type is a placeholder. */
  readonly isAllNull?: boolean;
  /** A Parquet type in the column, such as `UUID`, that is read as our closest type and cannot be written. */
  readonly foreignType?: string;
  /** Whether Parquet files hold the column's timestamps, at any depth, as INT96, which Spark writes by default. */
  readonly isInt96?: boolean;
}

export type Schema = readonly Field[];

export const STRING: ScalarType = { kind: 'string' };
export const BOOLEAN: ScalarType = { kind: 'boolean' };
export const BINARY: ScalarType = { kind: 'binary' };
export const BYTE: ScalarType = { kind: 'byte' };
export const SHORT: ScalarType = { kind: 'short' };
export const INT: ScalarType = { kind: 'int' };
export const LONG: ScalarType = { kind: 'long' };
export const FLOAT: ScalarType = { kind: 'float' };
export const DOUBLE: ScalarType = { kind: 'double' };
export const DATE: ScalarType = { kind: 'date' };
export const TIMESTAMP: ScalarType = { kind: 'timestamp' };
export const TIMESTAMP_NTZ: ScalarType = { kind: 'timestamp_ntz' };
export const JSON_TYPE: ScalarType = { kind: 'json' };

/** The types that one word names. */
export const SCALAR_TYPES = [
  STRING,
  BOOLEAN,
  BINARY,
  BYTE,
  SHORT,
  INT,
  LONG,
  FLOAT,
  DOUBLE,
  DATE,
  TIMESTAMP,
  TIMESTAMP_NTZ,
  JSON_TYPE,
];

/** The type of a column of Parquet's null type. It is read as a string unless another file gives it a type. */
export const ALWAYS_NULL = { kind: 'string', isAlwaysNull: true } as const;

/**
 * The types of Parquet columns that count nanoseconds. Read as one of these, a value with digits below the microsecond fails.
 * A declared or stored type has no `hasNanos`, and drops the digits.
 */
export const NANOS = { kind: 'timestamp', hasNanos: true } as const;
export const NANOS_NTZ = { kind: 'timestamp_ntz', hasNanos: true } as const;

export const INTEGER_BITS: Readonly<Record<IntegerKind, number>> = { byte: 8, short: 16, int: 32, long: 64 };

export function isInteger(type: DataType): type is { readonly kind: IntegerKind } {
  return type.kind === 'long' || type.kind === 'int' || type.kind === 'short' || type.kind === 'byte';
}

export function isFloating(type: DataType): type is { readonly kind: 'float' | 'double' } {
  return type.kind === 'float' || type.kind === 'double';
}

export function isNumeric(type: DataType): boolean {
  return isInteger(type) || isFloating(type) || type.kind === 'decimal';
}

export function isTemporal(type: DataType): boolean {
  return type.kind === 'date' || isTimestamp(type);
}

export function isTimestamp(type: DataType): type is TimestampType {
  return type.kind === 'timestamp' || type.kind === 'timestamp_ntz';
}

export function unixUnitOf(type: DataType): UnixUnit | undefined {
  return type.kind === 'date' || isTimestamp(type) ? type.unixUnit : undefined;
}

export function isText({ kind }: DataType): boolean {
  return kind === 'string' || kind === 'json';
}

export function isNested(type: DataType): type is NestedType {
  return type.kind === 'array' || type.kind === 'map' || type.kind === 'struct';
}

/** The type inside any arrays and maps. */
export function innermostType(type: DataType): DataType {
  if (type.kind === 'array') return innermostType(type.element);
  return type.kind === 'map' ? innermostType(type.value) : type;
}

/** The type with each scalar in it changed, the keys of maps included. */
export function mapScalars(type: DataType, change: (scalar: ScalarType) => ScalarType): DataType {
  switch (type.kind) {
    case 'array':
      return { ...type, element: mapScalars(type.element, change) };
    case 'map':
      return { ...type, key: change(type.key), value: mapScalars(type.value, change) };
    case 'struct':
      return {
        ...type,
        fields: type.fields.map((field) => ({ ...field, type: mapScalars(field.type, change) })),
      };
    default:
      return change(type);
  }
}

/** A type as users write it in `schema`, and as the journal stores it. */
export function typeName(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'array':
      return `array<${typeName(type.element)}>`;
    case 'map':
      return `map<${typeName(type.key)},${typeName(type.value)}>`;
    case 'struct':
      return `struct<${type.fields.map((field) => `${fieldName(field.name)}:${fieldTypeName(field)}`).join(',')}>`;
    default:
      return type.kind;
  }
}

/** A field's type as users write it, followed by `not null` if that applies. */
export function fieldTypeName({ type, notNull }: Omit<Field, 'name'>): string {
  return notNull ? `${typeName(type)} not null` : typeName(type);
}

function fieldName(name: string): string {
  return /^\w+$/.test(name) ? name : `\`${name.replaceAll('`', '``')}\``;
}

/** Ignores the ids and physical names of fields. */
export function sameType(a: DataType, b: DataType): boolean {
  return a === b || typeName(a) === typeName(b);
}

export function typesByName(schema: Schema): Map<string, DataType> {
  return new Map(schema.map(({ name, type }) => [name, type]));
}

/** A cache, since searching a wide struct for each of its fields would take quadratic time. */
const fieldIndexes = new WeakMap<Schema, Map<string, number>>();

/** Returns -1 if no field has the name. */
export function indexOfField(fields: Schema, name: string): number {
  let indexes = fieldIndexes.get(fields);
  if (!indexes) {
    indexes = new Map(fields.map((field, index) => [field.name, index]));
    fieldIndexes.set(fields, indexes);
  }
  return indexes.get(name) ?? -1;
}
