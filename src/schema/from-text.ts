import type { Datum } from './datum.ts';
import { parseDecimal, parseUnscaled } from './decimal.ts';
import { convertTree } from './nested.ts';
import { parseDate, parseTimestamp } from './time.ts';
import { type DataType, isNested, type NestedType, type ScalarType } from './types.ts';

const WHOLE = /^[+-]?\d+$/;
const FINITE = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const INFINITE = /^[+-]?inf(?:inity)?$/i;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Reads what `toText` writes, and the same values as other engines spell them in files and folder names. */
export function fromText(type: DataType, text: string): Datum | undefined {
  return isNested(type) ? nestedFromJson(type, text) : scalarFromText(type, text);
}

function scalarFromText(type: ScalarType, text: string): Datum | undefined {
  switch (type.kind) {
    case 'string':
      return text.isWellFormed() ? text : undefined;
    case 'boolean':
      return /^(?:true|false)$/i.test(text) ? text.length === 'true'.length : undefined;
    case 'binary':
      return text.length % 4 === 0 && BASE64.test(text) ? Buffer.from(text, 'base64') : undefined;
    case 'int':
    case 'long':
      return fitWhole(type.kind, parseUnscaled(text, 19, 0));
    case 'float':
    case 'double':
      return fitFraction(type.kind, parseDouble(text));
    case 'decimal':
      return parseDecimal(text, type);
    case 'date':
      return parseDate(text);
    case 'timestamp':
      return parseTimestamp(text);
  }
}

export function fitWhole(kind: 'int' | 'long', value: bigint | undefined): number | bigint | undefined {
  if (value === undefined || BigInt.asIntN(kind === 'int' ? 32 : 64, value) !== value) return undefined;
  return kind === 'int' ? Number(value) : value;
}

export function fitFraction(kind: 'float' | 'double', value: number | undefined): number | undefined {
  if (value === undefined || kind === 'double') return value;
  const rounded = Math.fround(value);
  return Number.isFinite(rounded) === Number.isFinite(value) ? rounded : undefined;
}

function parseDouble(text: string): number | undefined {
  if (INFINITE.test(text)) return text.startsWith('-') ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  if (!FINITE.test(text)) return text.toLowerCase() === 'nan' ? Number.NaN : undefined;

  const value = Number(text);
  if (!Number.isFinite(value)) return undefined;
  const isLongId = Math.abs(value) > Number.MAX_SAFE_INTEGER && WHOLE.test(text) && String(value) !== text;
  return isLongId && BigInt(value) !== BigInt(text) ? undefined : value;
}

/** Numbers go through as text, since `JSON.parse` would round a long or a decimal. */
function nestedFromJson(type: NestedType, json: string): Datum | undefined {
  let tree: unknown;
  try {
    tree = JSON.parse(
      json.replace(JSON_STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)),
    );
  } catch {
    return undefined;
  }
  return convertTree(type, tree, (scalar, leaf) =>
    typeof leaf === 'object' ? undefined : scalarFromText(scalar, String(leaf)),
  );
}
