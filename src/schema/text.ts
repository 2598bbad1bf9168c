import { type Datum, type DatumMap, parseDecimal, parseUnscaled } from './datum.ts';
import { convertTree } from './nested-values.ts';
import { formatDate, formatTimestamp, parseDate, parseTime, parseUnixDate } from './time.ts';
import type { DataType, IntegerKind, NestedType, ScalarType } from './types.ts';
import { INTEGER_BITS, isFloating, isNested, isNumeric } from './types.ts';

const INTEGER = /^[+-]?\d+$/;
const FINITE = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const INFINITE = /^[+-]?inf(?:inity)?$/i;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
export const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Parses what `toText` writes, and the forms that other engines use in files and folder names. */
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
    case 'json':
      return isJson(text) && text.isWellFormed() ? text : undefined;
    case 'byte':
    case 'short':
    case 'int':
    case 'long':
      return fitInteger(type.kind, parseUnscaled(text, 19, 0));
    case 'float':
    case 'double':
      return fitFloat(type.kind, parseDouble(text));
    case 'decimal':
      return parseDecimal(text, type);
    case 'date':
      return parseDate(text) ?? parseUnixDate(type, text);
    case 'timestamp':
    case 'timestamp_ntz':
      return parseTime(type, text);
  }
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export function fitInteger(kind: IntegerKind, value: bigint | undefined): number | bigint | undefined {
  if (value === undefined || BigInt.asIntN(INTEGER_BITS[kind], value) !== value) return undefined;
  return kind === 'long' ? value : Number(value);
}

export function fitFloat(kind: 'float' | 'double', value: number | undefined): number | undefined {
  if (value === undefined || kind === 'double') return value;
  const rounded = Math.fround(value);
  return Number.isFinite(rounded) === Number.isFinite(value) ? rounded : undefined;
}

function parseDouble(text: string): number | undefined {
  if (INFINITE.test(text)) return text.startsWith('-') ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
  if (!FINITE.test(text)) return text.toLowerCase() === 'nan' ? Number.NaN : undefined;

  const value = Number(text);
  if (!Number.isFinite(value)) return undefined;
  const isUnsafeInteger =
    Math.abs(value) > Number.MAX_SAFE_INTEGER && INTEGER.test(text) && String(value) !== text;
  return isUnsafeInteger && BigInt(value) !== BigInt(text) ? undefined : value;
}

/** `NaN` and the infinities. */
export function isNumberWord(text: string): boolean {
  return /^(?:nan|[+-]?inf(?:inity)?)$/i.test(text);
}

/** Digits that name something rather than count it: a postcode, a phone number or an IP address. */
export function isCode(text: string): boolean {
  return /^(?:[+-]?0\d|\+\d+$|\+?\d+(?: \d+){2,}$|[12]\d\d(?:\.[12]\d\d){3}$)/.test(text);
}

/** The number of decimal digits that a double always keeps. */
const DOUBLE_DIGITS = 15;

/** Whether a double keeps every digit of a plain number. */
export function fitsDouble(plain: string): boolean {
  if (plain.length <= DOUBLE_DIGITS && !/e/i.test(plain)) return true;
  const digits = significantDigits(plain);
  const value = Number(plain);
  if (digits === '') return true;
  if (!Number.isFinite(value) || value === 0 || digits.length > 100) return false;
  if (digits === significantDigits(String(value))) return true;
  // C and NumPy print more digits of a double than it takes to identify it.
  const isWhole = /^[+-]?\d+$/.test(plain);
  return !isWhole && digits === significantDigits(value.toPrecision(digits.length));
}

function significantDigits(plain: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(plain.replace(/e.*|\./gi, ''))?.[0] ?? '';
}

/** Parses JSON and gives each number as its text, because `JSON.parse` would round a long or a decimal. */
export function parseWithNumbersAsText(json: string): unknown {
  return JSON.parse(
    json.replace(JSON_STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)),
  );
}

function nestedFromJson(type: NestedType, json: string): Datum | undefined {
  let tree: unknown;
  try {
    tree = parseWithNumbersAsText(json);
  } catch {
    return undefined;
  }
  return convertTree(type, tree, {
    scalar: (scalar, leaf) => (typeof leaf === 'object' ? undefined : scalarFromText(scalar, String(leaf))),
  });
}

/** Formats a value for CSV: dates in ISO form, binary in Base64, nested values as JSON. */
export function toText(type: DataType, datum: NonNullable<Datum>): string {
  switch (type.kind) {
    case 'binary':
      return Buffer.from(datum as Uint8Array).toString('base64');
    case 'float':
      return formatDouble(shortestFloat(datum as number));
    case 'double':
      return formatDouble(datum as number);
    case 'date':
      return formatDate(datum as number);
    case 'timestamp':
      return formatTimestamp(datum as bigint);
    case 'timestamp_ntz':
      return formatTimestamp(datum as bigint).slice(0, -'Z'.length);
    case 'array':
    case 'map':
    case 'struct':
      return toJson(type, datum);
    default:
      return String(datum);
  }
}

/** Formats a value for JSON Lines. Longs and decimals keep every digit; NaN is a string, as in Spark. */
export function toJson(type: DataType, datum: Datum): string {
  if (datum === null) return 'null';
  switch (type.kind) {
    case 'array':
      return `[${(datum as Datum[]).map((item) => toJson(type.element, item)).join(',')}]`;
    case 'map': {
      const members = Array.from(datum as DatumMap, ([key, item]) =>
        member(toText(type.key, key), type.value, item),
      );
      return `{${members.join(',')}}`;
    }
    case 'struct': {
      const items = datum as Datum[];
      return `{${type.fields.map((field, index) => member(field.name, field.type, items[index])).join(',')}}`;
    }
    default: {
      const text = toText(type, datum);
      const isNumber = isFloating(type) ? Number.isFinite(datum) : isNumeric(type);
      return isNumber || type.kind === 'boolean' ? text : JSON.stringify(text);
    }
  }
}

function member(key: string, type: DataType, datum: Datum): string {
  return `${JSON.stringify(key)}:${toJson(type, datum)}`;
}

/** A whole number keeps `.0`, so that an engine which samples the file does not infer an integer column. */
export function formatDouble(value: number): string {
  if (Object.is(value, -0)) return '-0.0';
  return Number.isInteger(value) && Math.abs(value) < 1e21 ? `${value}.0` : String(value);
}

/** The number with the fewest digits that rounds to this 32-bit float. */
export function shortestFloat(value: number): number {
  for (let digits = 1; digits <= 9 && value !== 0; digits++) {
    const candidate = Number(value.toPrecision(digits));
    if (Math.fround(candidate) === value) return candidate;
  }
  return value;
}
