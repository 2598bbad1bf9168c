// Types that a table has stored, and that the job which writes to it does not declare.
//
// An earlier job may have inferred such a type from its own values, as `long` from `42`. That says nothing about what
// `0042` means, which inference keeps as text. So only a declared type converts such text, and a stored one refuses it.

import type { Datum } from './datum.ts';
import { fitsDouble, fromText, isCode, isNumberWord } from './text.ts';
import { hasSubMicros } from './time.ts';
import type { DataType, ScalarType } from './types.ts';
import { isInteger, isNumeric, isText, isTimestamp, mapScalars } from './types.ts';

const WHOLE_NUMBER = /^(?:0|-?[1-9]\d*)$/;
/** As databases and decimal libraries print a number. */
const DECIMAL_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]\d+)?$/i;

export function asStored(type: DataType): DataType {
  return mapScalars(type, (scalar) => (isText(scalar) ? scalar : { ...scalar, isStored: true }));
}

export function asDeclared(type: DataType): DataType {
  return mapScalars(type, ({ isStored: _, ...scalar }) => scalar);
}

export function isStored(type: DataType): boolean {
  return (type as ScalarType).isStored === true;
}

/** Like `fromText`, for text that has no kind of its own: a CSV field, a folder's value or a JSON number. */
export function fromBareText(type: DataType, text: string): Datum | undefined {
  return isStored(type) && wouldChange(type, text) ? undefined : fromText(type, text);
}

function wouldChange(type: DataType, text: string): boolean {
  if (isTimestamp(type)) return hasSubMicros(text);
  if (type.kind === 'double') return isCode(text) || !(isNumberWord(text) || fitsDouble(text));
  return isNumeric(type) && isCode(text);
}

/**
 * Whether a string of JSON or JavaScript may be converted to this type. Unlike a CSV field it is known to be text, so a
 * stored number or boolean takes only its usual spelling, such as the `'42'` that database drivers give for a BIGINT.
 */
export function takesString(type: DataType, text: string): boolean {
  if (!isStored(type)) return true;
  if (isInteger(type)) return WHOLE_NUMBER.test(text);
  switch (type.kind) {
    case 'decimal':
      return DECIMAL_NUMBER.test(text);
    case 'float':
    case 'double':
      return isNumberWord(text) || String(Number(text)) === text;
    case 'boolean':
      return text === 'true' || text === 'false';
    case 'binary':
      return true;
    default:
      return text !== '' && !hasSubMicros(text);
  }
}
