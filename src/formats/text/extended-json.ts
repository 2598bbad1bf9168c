// MongoDB's Extended JSON, in which `mongoexport` wraps the values that JSON has no type for.

import { OPEN_BRACE, QUOTE, SPACE } from './ascii.ts';

const DOLLAR = 0x24;

const WRAPPED_TEXT = /^\{\s*"\$(?:oid|date|number(?:Int|Long|Double|Decimal))"\s*:\s*"([^"\\]*)"\s*\}$/;
const WRAPPED_MILLIS = /^\{\s*"\$date"\s*:\s*(?:(-?\d+)|\{\s*"\$numberLong"\s*:\s*"(-?\d+)"\s*\})\s*\}$/;

/** Whether the valid JSON that starts here is an object whose first key starts with `$`. */
export function mayBeWrapped(bytes: Buffer, start: number): boolean {
  let at = start + 1;
  while (bytes[at] <= SPACE) at++;
  return bytes[start] === OPEN_BRACE && bytes[at] === QUOTE && bytes[at + 1] === DOLLAR;
}

/** The text of the value inside a wrapper, with a date in ISO 8601. Any other JSON is returned as it is. */
export function unwrap(json: string): string {
  const millis = WRAPPED_MILLIS.exec(json);
  if (millis) return new Date(Number(millis[1] ?? millis[2])).toJSON() ?? json;
  return WRAPPED_TEXT.exec(json)?.[1] ?? json;
}
