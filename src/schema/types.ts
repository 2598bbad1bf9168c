import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { MAX_DECIMAL_PRECISION, MAX_NESTING } from './limits.ts';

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
  /** A Parquet type in the column, such as `UUID`, that is read as our closest type and cannot be written. */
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

const SCALARS = new Map<string, DataType>([
  ...[STRING, BOOLEAN, BINARY, INT, LONG, FLOAT, DOUBLE, DATE, TIMESTAMP].map(
    (type) => [type.kind, type] as const,
  ),
  ['integer', INT],
  ['bigint', LONG],
]);

const TOKEN = /`(?:[^`]|``)*`|[<>(),:`]|[^\s<>(),:`]+/g;

/** Parses what `typeName` writes, in any letter case. `place` names the option in an error. */
export function parseType(text: string, place = 'schema'): DataType {
  const tokens: string[] = (text.match(TOKEN) ?? []).reverse();

  function fail(reason: string): never {
    throw invalidOption(`${place}: ${quote(text)} is not a type. ${reason}.`, { option: 'schema' });
  }

  function accept(token: string): boolean {
    return tokens.at(-1)?.toLowerCase() === token && tokens.pop() !== undefined;
  }

  function expect(...expected: string[]): void {
    for (const token of expected) if (!accept(token)) fail(`Expected ${quote(token)}`);
  }

  function decimal(): DataType {
    const precision = accept('(') ? Number(tokens.pop()) : Number.NaN;
    const scale = accept(',') ? Number(tokens.pop()) : 0;
    const whole = Number.isInteger(precision) && Number.isInteger(scale);
    if (!whole || precision < 1 || precision > MAX_DECIMAL_PRECISION || scale < 0 || scale > precision) {
      fail(`Write decimal(p,s), with p from 1 to ${MAX_DECIMAL_PRECISION} and s from 0 to p`);
    }
    expect(')');
    return { kind: 'decimal', precision, scale };
  }

  function fields(depth: number): Schema {
    const found = new Map<string, Field>();
    do {
      const token = tokens.pop() ?? '';
      const name = token.startsWith('`') ? token.slice(1, -1).replaceAll('``', '`') : token;
      if (found.has(name)) fail(`It has two fields named ${quote(name)}`);
      expect(':');
      found.set(name, { name, type: type(depth) });
    } while (accept(','));
    return [...found.values()];
  }

  function nested(kind: NestedType['kind'], depth: number): DataType {
    if (depth > MAX_NESTING) fail(`Types nest at most ${MAX_NESTING} deep`);
    if (kind === 'array') return { kind, element: type(depth) };
    if (kind === 'struct') return { kind, fields: fields(depth) };
    expect('string', ',');
    return { kind, value: type(depth) };
  }

  function type(depth: number): DataType {
    const word = tokens.pop()?.toLowerCase() ?? '';
    if (word === 'decimal') return decimal();
    if (word === 'array' || word === 'struct' || word === 'map') {
      expect('<');
      const result = nested(word, depth + 1);
      expect('>');
      return result;
    }
    return (
      SCALARS.get(word) ??
      fail(
        'Use string, boolean, binary, int, long, float, double, decimal(p,s), date, timestamp, ' +
          'array<T>, struct<a:T> or map<string,T>',
      )
    );
  }

  const result = type(0);
  if (tokens.length > 0) fail(`Remove ${quote(tokens.reverse().join(''))}`);
  return result;
}
