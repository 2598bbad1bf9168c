import { APOSTROPHE, byteSet } from '../text/ascii.ts';

const SIGNS = byteSet(Buffer.from('=+-@\t\r'));
const FULL_WIDTH_SIGN = /^[＝＋－＠]/;
const FULL_WIDTH_LEAD = 0xef;

/**
 * Whether text starts as a spreadsheet's formula does, after any apostrophes. Text that only looks escaped
 * is thus escaped too, and a reader can always take one apostrophe off.
 */
export function isFormula(bytes: Buffer, start: number, end: number): boolean {
  let at = start;
  while (at < end && bytes[at] === APOSTROPHE) at++;
  if (at === end) return false;
  if (bytes[at] === FULL_WIDTH_LEAD) return FULL_WIDTH_SIGN.test(bytes.toString('utf8', at, at + 3));
  return SIGNS[bytes[at]] === 1;
}
