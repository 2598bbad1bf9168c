import type { DecimalType } from './types.ts';

const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,4}))?$/i;

/** The number times ten to the `scale`, if that is whole and has at most `precision` digits. */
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
