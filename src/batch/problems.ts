// The messages for rows that do not fit their schema. Each names the option that would let the row be written.

import { quote, type Suggestion } from '../core/error.ts';
import { innerRowsAdvice } from '../schema/column-names.ts';
import { meaningOf } from '../schema/instances.ts';
import { hasGrownFrom } from '../schema/merge.ts';
import { whyNot } from '../schema/misfit.ts';
import { quoteValue } from '../schema/outline.ts';
import { asDeclared, isStored } from '../schema/stored.ts';
import { fromText } from '../schema/text.ts';
import { hasSubMicros } from '../schema/time.ts';
import { type DataType, type Field, isNested, isTimestamp, typeName, UNIX_UNITS } from '../schema/types.ts';
import { exactText, fromValue } from '../schema/value.ts';
import type { Problem, ScanRequest } from './source.ts';

/** Describes a value that does not fit its column. `better` is a type that would hold all values, if any does. */
export function typeMismatch(request: ScanRequest, field: Field, value: unknown, better?: DataType): Problem {
  if (fromValue(field.type, value) === undefined && fromValue(asDeclared(field.type), value) !== undefined)
    return onlyIfDeclared(field, value);

  const column = field.name;
  const why = whyNot(field.type, value);
  const isLimited = field.maxLength !== undefined && typeof value === 'string';
  const rule = isLimited ? `holds at most ${field.maxLength} characters` : `is ${typeName(field.type)}`;
  const what = `${quoteValue(value)} does not fit column ${quote(column)}, which ${rule}.${why ? ` ${why}` : ''}`;
  const timeProblem = timeMismatch(request, field, meaningOf(value), what);
  if (timeProblem) return timeProblem;
  if (better && request.stored?.has(column)) {
    const suggestion = { option: 'types', values: [typeName(better)] };
    const mayMerge = !request.mergeSchema && hasGrownFrom(better, field.type);
    return mayMerge
      ? mismatch(column, `${what} Remove the field, or set mergeSchema to add it.`, { option: 'mergeSchema' })
      : mismatch(column, `${what} Correct the value. ${alterAdvice(column, better)}`, suggestion);
  }
  if (better) {
    const { setting, suggestion } = declaration(column, better);
    return mismatch(column, `${what} Correct the value, or declare ${setting}.`, suggestion);
  }
  // Only an overwrite takes a type from the table and may still declare another.
  if (isStored(field.type) && request.stored?.has(column) === false) {
    const reason = `${what} Correct the value, or declare another type in schema, since an overwrite keeps the table's.`;
    return mismatch(column, reason, { option: 'schema' });
  }
  if (request.reject) return mismatch(column, `${what} Correct the value.`);
  const reason = `${what} Correct the value, or set deadLetter to keep such rows aside.`;
  return mismatch(column, reason, { option: 'deadLetter' });
}

/** Describes a value that a stored type refuses, and that the same type would take if the job declared it. */
export function onlyIfDeclared({ name, type }: Field, value: unknown): Problem {
  const { setting, suggestion } = declaration(name, type);
  const what =
    `${quoteValue(value)} does not fit column ${quote(name)}, which is ${typeName(type)} in the dataset, without ` +
    `a change to how it is written. To convert it all the same, declare ${setting}.`;
  if (isNested(type))
    return mismatch(name, `${what} To keep it as it is, use alter to make that field a string.`, suggestion);

  const reason = `${what} To keep it as it is, first call alter({ types: ${quote({ [name]: 'string' })} }).`;
  return mismatch(name, reason, suggestion, { option: 'types', values: ['string'] });
}

/** The mismatches of a time that an option settles. `what` is the start of the message. */
function timeMismatch(
  request: ScanRequest,
  { name, type }: Field,
  value: unknown,
  what: string,
): Problem | undefined {
  const text = exactText(value);
  if (isTimestamp(type) && hasSubMicros(text) && fromText(type, text) !== undefined) {
    const reason = `${what} Declare ${declaration(name, type).setting} to drop them, or 'string' to keep them.`;
    return mismatch(name, reason, { option: 'schema', values: [type.kind, 'string'] });
  }
  if (type.kind === 'date' && !type.unixUnit && /^-?\d{1,5}$/.test(text)) {
    const reason = `${what} If it counts days from 1970, set unixTime: ${quote({ [name]: 'days' })}.`;
    return mismatch(name, reason, { option: 'unixTime', values: ['days'] });
  }
  const takesUnixTime = isTimestamp(type)
    ? !type.unixUnit
    : request.times?.has(name) && !request.types?.has(name);
  if (!takesUnixTime || !/^-?\d{9,}(?:\.\d+)?$/.test(text)) return undefined;
  return mismatch(name, `${what} ${unixTimeAdvice(name)}`, UNIX_TIME_SUGGESTION);
}

export const UNIX_TIME_SUGGESTION: Suggestion = {
  option: 'unixTime',
  values: [...UNIX_UNITS],
};

export function unixTimeAdvice(column: string): string {
  return `If it counts from 1970, set unixTime: ${quote({ [column]: 'seconds' })}, or 'millis', 'micros' or 'days'.`;
}

export function nullInRequired(request: ScanRequest, column: string): Problem {
  const what = `column ${quote(column)} has no value, and is declared not null.`;
  if (request.reject) return mismatch(column, `${what} Give it one.`);
  return mismatch(column, `${what} Give it one, or set deadLetter to keep such rows aside.`, {
    option: 'deadLetter',
  });
}

export function unknownColumn(request: ScanRequest, name: string, type: DataType): Problem {
  if (request.closed) {
    const { text, suggestions } = innerRowsAdvice([{ name, type }], [...(request.types?.keys() ?? [])]);
    const reason = `column ${quote(name)} is not in the dataset's schema. Remove it, or set mergeSchema to add it.${text}`;
    return mismatch(name, reason, { option: 'mergeSchema' }, ...suggestions);
  }
  const { setting, suggestion } = declaration(name, type);
  const reason = `column ${quote(name)} first appears after the types were inferred. Declare ${setting}.`;
  return mismatch(name, reason, suggestion);
}

function mismatch(column: string, reason: string, ...suggestions: Suggestion[]): Problem {
  return { code: 'SCHEMA_MISMATCH', reason, column, suggestions };
}

/** The `schema` option that gives a column this type, as text for a message and as a suggestion. */
function declaration(column: string, type: DataType): { setting: string; suggestion: Suggestion } {
  const name = typeName(type);
  return {
    setting: `schema: ${quote({ [column]: name })}`,
    suggestion: { option: 'schema', values: [name] },
  };
}

export function alterAdvice(column: string, type: DataType): string {
  return `To change the column's type and keep its rows, call alter({ types: ${quote({ [column]: typeName(type) })} }).`;
}
