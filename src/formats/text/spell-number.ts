export type DecimalMark = '.' | ',';

/** Groups of three, or of two and then three as in India. */
function numberPattern(mark: string, groupMarks: string): RegExp {
  const grouped = `[1-9]\\d{0,2}(?<group>[${groupMarks}])(?:(?:\\d{3}\\k<group>)*|(?:\\d\\d\\k<group>)*)\\d{3}`;
  return new RegExp(
    `^(?<sign>[+-]?)(?=[${mark}]?\\d)(?<whole>\\d*|${grouped})(?:[${mark}](?<fraction>\\d*))?(?<exponent>e[+-]?\\d+)?$`,
    'i',
  );
}

const NEUTRAL_GROUP_MARKS = " \u00a0\u202f\u2009'’";
const PATTERNS = {
  '.': numberPattern('.', `,${NEUTRAL_GROUP_MARKS}`),
  ',': numberPattern(',', `.${NEUTRAL_GROUP_MARKS}`),
};

/** A number that is written with this decimal mark, as `fromText` takes it: with a point, and no groups. */
export function plainNumber(text: string, mark: DecimalMark): string | undefined {
  const parts = PATTERNS[mark].exec(text.replace(/^−/, '-'))?.groups;
  if (!parts) return undefined;
  const { sign, whole, group, fraction, exponent = '' } = parts;
  const digits = group ? whole.replaceAll(group, '') : whole;
  return `${sign}${digits}${fraction === undefined ? '' : `.${fraction}`}${exponent}`;
}

/** Accountants write -5 as `(5)` or `5-`. */
export function withLeadingMinus(text: string): string {
  if (text.startsWith('(') && text.endsWith(')')) return `-${text.slice(1, -1)}`;
  return text.endsWith('-') ? `-${text.slice(0, -1)}` : text;
}

/** Digits that name something rather than count it: a postcode, a phone number or an IP address. */
export function isCode(text: string): boolean {
  return /^(?:[+-]?0\d|\+\d+$|\+?\d+(?: \d+){2,}$|[12]\d\d(?:\.[12]\d\d){3}$)/.test(text);
}

/** Whether a double keeps every digit of a plain number. */
export function fitsDouble(plain: string): boolean {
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
