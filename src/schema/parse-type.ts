// Parses a type as users write it in `schema`, and as the journal stores it.

import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { MAX_DECIMAL_PRECISION, MAX_NESTING } from './limits.ts';
import type { DataType, Field, NestedType, Schema } from './types.ts';
import { BYTE, INT, isNested, LONG, SCALAR_TYPES, SHORT } from './types.ts';

const SCALARS = new Map<string, DataType>([
  ...SCALAR_TYPES.map((type) => [type.kind, type] as const),
  ['tinyint', BYTE],
  ['smallint', SHORT],
  ['integer', INT],
  ['bigint', LONG],
]);

const TOKEN = /`(?:[^`]|``)*`|[<>(),:`]|[^\s<>(),:`]+/g;

/** Parses what `typeName` writes. */
export function parseType(text: string): DataType {
  return parseFieldType(text, 'schema').type;
}

/** Parses what `fieldTypeName` writes, in any letter case. `place` names the option in an error. */
export function parseFieldType(text: string, place: string): Pick<Field, 'type' | 'notNull'> {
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

  function fieldType(depth: number): Pick<Field, 'type' | 'notNull'> {
    const parsed = type(depth);
    if (!accept('not')) return { type: parsed };
    expect('null');
    return { type: parsed, notNull: true };
  }

  function fields(depth: number): Schema {
    const found = new Map<string, Field>();
    do {
      const token = tokens.pop() ?? '';
      const name = token.startsWith('`') ? token.slice(1, -1).replaceAll('``', '`') : token;
      if (found.has(name)) fail(`It has two fields named ${quote(name)}`);
      expect(':');
      found.set(name, { name, ...fieldType(depth) });
    } while (accept(','));
    return [...found.values()];
  }

  function nested(kind: NestedType['kind'], depth: number): DataType {
    if (depth > MAX_NESTING) fail(`Types nest at most ${MAX_NESTING} deep`);
    if (kind === 'array') return { kind, element: type(depth) };
    if (kind === 'struct') return { kind, fields: fields(depth) };
    const key = type(depth);
    if (isNested(key) || key.kind === 'json') fail(`A map's key cannot be ${key.kind}`);
    expect(',');
    return { kind, key, value: type(depth) };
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
        'Use string, boolean, binary, byte, short, int, long, float, double, decimal(p,s), date, timestamp, ' +
          'timestamp_ntz, json, array<T>, struct<a:T> or map<K,V>',
      )
    );
  }

  const result = fieldType(0);
  if (tokens.length > 0) fail(`Remove ${quote(tokens.reverse().join(''))}`);
  return result;
}
