import { LakesinkError, quote } from '../core/error.ts';
import { MAX_DECIMAL_PRECISION, MAX_NESTING } from './limits.ts';
import * as types from './types.ts';

const SCALARS = new Map<string, types.DataType>([
  ['string', types.STRING],
  ['boolean', types.BOOLEAN],
  ['binary', types.BINARY],
  ['int', types.INT],
  ['integer', types.INT],
  ['long', types.LONG],
  ['bigint', types.LONG],
  ['float', types.FLOAT],
  ['double', types.DOUBLE],
  ['date', types.DATE],
  ['timestamp', types.TIMESTAMP],
]);

const TOKEN = /`(?:[^`]|``)*`|[<>(),:`]|[^\s<>(),:`]+/g;

/** Reads what `typeName` writes, in any letter case. `place` names the option in an error. */
export function parseType(text: string, place = 'schema'): types.DataType {
  const tokens: string[] = (text.match(TOKEN) ?? []).reverse();

  function fail(reason: string): never {
    throw new LakesinkError('INVALID_OPTION', `${place}: ${quote(text)} is not a type. ${reason}.`);
  }

  function accept(token: string): boolean {
    return tokens.at(-1)?.toLowerCase() === token && tokens.pop() !== undefined;
  }

  function expect(...expected: string[]): void {
    for (const token of expected) if (!accept(token)) fail(`Expected ${quote(token)}`);
  }

  function decimal(): types.DataType {
    const precision = accept('(') ? Number(tokens.pop()) : Number.NaN;
    const scale = accept(',') ? Number(tokens.pop()) : 0;
    const whole = Number.isInteger(precision) && Number.isInteger(scale);
    if (!whole || precision < 1 || precision > MAX_DECIMAL_PRECISION || scale < 0 || scale > precision) {
      fail(`Write decimal(p,s), with p from 1 to ${MAX_DECIMAL_PRECISION} and s from 0 to p`);
    }
    expect(')');
    return { kind: 'decimal', precision, scale };
  }

  function fields(depth: number): types.Schema {
    const found = new Map<string, types.Field>();
    do {
      const token = tokens.pop() ?? '';
      const name = token.startsWith('`') ? token.slice(1, -1).replaceAll('``', '`') : token;
      if (found.has(name)) fail(`It has two fields named ${quote(name)}`);
      expect(':');
      found.set(name, { name, type: type(depth) });
    } while (accept(','));
    return [...found.values()];
  }

  function nested(kind: types.NestedType['kind'], depth: number): types.DataType {
    if (depth > MAX_NESTING) fail(`Types nest at most ${MAX_NESTING} deep`);
    if (kind === 'array') return { kind, element: type(depth) };
    if (kind === 'struct') return { kind, fields: fields(depth) };
    expect('string', ',');
    return { kind, value: type(depth) };
  }

  function type(depth: number): types.DataType {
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
