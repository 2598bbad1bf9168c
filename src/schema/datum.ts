import type { DataType, DecimalType } from './types.ts';

/**
 * The exact internal form of a value. Every conversion from or to text and JavaScript values goes through it.
 *
 * | Type | Datum |
 * |---|---|
 * | string, boolean, binary | the same |
 * | json | its JSON text |
 * | byte, short, int, float, double | number |
 * | long | bigint |
 * | decimal | text with exactly `scale` digits after the point |
 * | date | number: days since 1970 |
 * | timestamp | bigint: microseconds since 1970, UTC |
 * | timestamp_ntz | bigint: microseconds since 1970 on the wall clock |
 * | array, struct | an array; a struct's in the order of its fields |
 * | map | a `Map`, keyed by the datums of its keys |
 *
 * A conversion gives `undefined` for a value that does not fit.
 */
export type Datum = null | string | boolean | number | bigint | Uint8Array | Datum[] | DatumMap;

export type DatumMap = Map<NonNullable<Datum>, Datum>;

export type Row = Record<string, unknown>;

/** Whether a value is an object of named properties, as opposed to an array, a `Date`, a `Map` and so on. */
export function isRecord(value: unknown): value is Row {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** Orders two values of a scalar type as Spark does: null first, text by code point, NaN above every number. */
export function compareDatums({ kind }: DataType, a: Datum, b: Datum): number {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  switch (kind) {
    case 'string':
    case 'json':
      return compareText(a as string, b as string);
    case 'binary':
      return Buffer.compare(a as Uint8Array, b as Uint8Array);
    case 'decimal':
      return compareDecimals(a as string, b as string);
    default:
      return compareNumbers(a as number | bigint, b as number | bigint);
  }
}

function compareNumbers(a: number | bigint, b: number | bigint): number {
  if (a < b) return -1;
  return a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** Both have one scale and no leading zeros, so of two with the same sign, the longer is further from zero. */
function compareDecimals(a: string, b: string): number {
  const sign = a[0] === '-' ? -1 : 1;
  if (sign !== (b[0] === '-' ? -1 : 1)) return sign;
  if (a === b) return 0;
  const isFurther = a.length === b.length ? a > b : a.length > b.length;
  return isFurther ? sign : -sign;
}

/** Compares by code point, as Parquet's statistics do. JavaScript's `<` compares UTF-16 units, which differs. */
function compareText(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}

const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;

/** Returns the number times 10^`scale`, if that is an integer of at most `precision` digits. */
export function parseUnscaled(text: string, precision: number, scale: number): bigint | undefined {
  const match = NUMBER.exec(text);
  if (!match) return undefined;
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  const digits = (whole + fraction).replace(/^0+/, '');
  if (digits === '') return 0n;

  const length = digits.length + Number(exponent) + scale - fraction.length;
  if (length < 1 || length > precision || /[1-9]/.test(digits.slice(length))) return undefined;
  return BigInt(sign + digits.slice(0, length).padEnd(length, '0'));
}

/** How many digits a number needs before and after its point, if the text is a number. */
export function digitsOf(text: string): { whole: number; fraction: number } | undefined {
  const match = NUMBER.exec(text);
  if (!match) return undefined;
  const [, , whole, fraction = '', exponent = '0'] = match;
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return { whole: 0, fraction: 0 };

  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  const point = whole.length + Number(exponent);
  return { whole: Math.max(point - first, 0), fraction: Math.max(end - point, 0) };
}

export function formatDecimal(unscaled: bigint, scale: number): string {
  if (scale === 0) return String(unscaled);
  const sign = unscaled < 0n ? '-' : '';
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

export function parseDecimal(text: string, { precision, scale }: DecimalType): string | undefined {
  const unscaled = parseUnscaled(text, precision, scale);
  return unscaled === undefined ? undefined : formatDecimal(unscaled, scale);
}

/** The inverse of `formatDecimal`. */
export function unscaledOf(decimal: string): bigint {
  return BigInt(decimal.replace('.', ''));
}
