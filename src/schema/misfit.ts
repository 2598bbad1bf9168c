// Says why a value does not fit a type, and which type it would fit. It runs only for a value that a conversion has refused.

import { types } from 'node:util';
import { hasCode, quote } from '../core/error.ts';
import { type Datum, digitsOf } from './datum.ts';
import { type FieldInferrer, TypeInferrer } from './infer.ts';
import { meaningOf } from './instances.ts';
import { valueOfJson } from './json-values.ts';
import { TypedText } from './library-values.ts';
import { entriesOf, itemsOf } from './nested-values.ts';
import { quoteValue } from './outline.ts';
import { fromText, toText } from './text.ts';
import { hasSubMicros, namesZone, parseTimestamp, tediousText, withoutSubMicros } from './time.ts';
import type { DataType, Field, NestedType, ScalarType } from './types.ts';
import {
  INTEGER_BITS,
  isFloating,
  isInteger,
  isNested,
  isTemporal,
  isTimestamp,
  JSON_TYPE,
  sameType,
  typeName,
  unixUnitOf,
} from './types.ts';
import { fromInferredValue, fromValue } from './value.ts';
import { WIDENINGS, widerThan } from './widening.ts';

type Conversion = (type: DataType, value: unknown) => Datum | undefined;
type Reasons = Generator<string, undefined>;

/** One sentence on why the value does not fit, or `undefined` if it is plainly of another kind. */
export function whyNot(type: DataType, given: unknown): string | undefined {
  const value = meaningOf(given);
  if (!isNested(type)) {
    const reason = scalarReason(type, value);
    return reason && `It ${reason}.`;
  }
  if (typeof value !== 'string') {
    const convert = fromValue(type, value) === undefined ? fromValue : fromInferredValue;
    return nestedReasons(type, value, '', convert).next().value;
  }
  try {
    return nestedReasons(type, valueOfJson(value), '', fromFileValue).next().value;
  } catch {
    return undefined;
  }
}

/** A type to suggest for a column that must also hold `value`, if there is one. */
export function typeToHold({ name, type }: Field, value: unknown): DataType | undefined {
  const candidates = [type, ...widerThan(type)];
  const own = typeOfValue(new TypeInferrer(name), value);
  if (own) candidates.push(WIDENINGS.advice(type, own));
  // Objects of mixed shape, as in a jsonb column, have no other type in common.
  if (isNested(type)) candidates.push(JSON_TYPE);
  return candidates.find((candidate) => fromValue(candidate, value) !== undefined);
}

/** The type that a column of such values would have, if that is another and holds this one. */
export function typeOfMisfit({ name, type }: Field, value: unknown): DataType | undefined {
  const own = typeOfValue(new TypeInferrer(name), value);
  return own && !sameType(own, type) && fromValue(own, value) !== undefined ? own : undefined;
}

export function typeOfValue(inferrer: TypeInferrer | FieldInferrer, value: unknown): DataType | undefined {
  try {
    inferrer.observe(value);
    return inferrer.type();
  } catch (error) {
    // No type can be inferred for a value that exceeds the limits. That rejects its row, and must not fail the job.
    if (hasCode(error, 'LIMIT_EXCEEDED')) return undefined;
    throw error;
  }
}

/** In a file, any scalar may be spelled as text. */
function fromFileValue(type: DataType, value: unknown): Datum | undefined {
  return typeof value === 'object' ? fromValue(type, value) : fromText(type, String(value));
}

/** A sentence for each place inside the value that does not fit, in order. */
function* nestedReasons(type: NestedType, value: unknown, path: string, convert: Conversion): Reasons {
  function* reasonsAt(place: string, inner: DataType, given: unknown): Reasons {
    const item = meaningOf(given);
    if (item === null || item === undefined) return;
    if (isNested(inner) && hasShape(inner, item)) return yield* nestedReasons(inner, item, place, convert);
    if (convert(inner, item) !== undefined) return;
    const reason = (!isNested(inner) && scalarReason(inner, item)) || `is not ${typeName(inner)}`;
    yield `At ${quote(place)}, ${quoteValue(item)} ${reason}.`;
  }

  if (!hasShape(type, value)) return;
  const pathTo = (key: unknown): string => (path === '' ? String(key) : `${path}.${String(key)}`);

  if (type.kind === 'array') {
    const items = Array.from(itemsOf(value) ?? []);
    for (const [index, item] of items.entries()) yield* reasonsAt(`${path}[${index}]`, type.element, item);
  } else if (type.kind === 'map') {
    for (const [key, item] of entriesOf(value) ?? []) {
      const datum = (typeof key === 'string' ? fromText(type.key, key) : convert(type.key, key)) ?? null;
      if (datum === null) yield `Its key ${quoteValue(key)} is not ${typeName(type.key)}.`;
      else yield* reasonsAt(pathTo(toText(type.key, datum)), type.value, item);
    }
  } else {
    const entries = new Map(entriesOf(value, type.fields));
    for (const { name, type: inner, notNull } of type.fields) {
      const item = entries.get(name) ?? null;
      entries.delete(name);
      if (item === null && notNull) yield `Its field ${quote(pathTo(name))} must not be null.`;
      yield* reasonsAt(pathTo(name), inner, item);
    }
    for (const [name, item] of entries) {
      if (item !== null && item !== undefined) yield `The type has no field ${quote(pathTo(name))}.`;
    }
  }
}

function hasShape(type: NestedType, value: unknown): boolean {
  if (type.kind === 'array') return itemsOf(value) !== undefined;
  return entriesOf(value, type.kind === 'struct' ? type.fields : []) !== undefined;
}

/** The reason as the predicate of a sentence. */
function scalarReason(type: ScalarType, value: unknown): string | undefined {
  if (type.kind === 'json') {
    return typeof value === 'string'
      ? 'is not JSON text'
      : 'holds itself, or something that JSON lacks, such as NaN or a function';
  }
  if (types.isDate(value)) return isTemporal(type) ? dateReason(type, value) : undefined;

  const isText = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
  const text = isText ? String(value) : value instanceof TypedText ? value.text : undefined;
  if (text === undefined) return undefined;
  if (!text.isWellFormed()) {
    return 'has half of an emoji or another surrogate pair, as slice() can leave, which UTF-8 cannot hold';
  }
  return isTemporal(type) ? timeReason(type, text) : numberReason(type, text);
}

const OUTSIDE_YEARS = 'is outside the years 0000 to 9999';

function dateReason(type: ScalarType, date: Date): string {
  if (Number.isNaN(date.getTime())) return 'is not a valid time';
  if (isTimestamp(type) && hasSubMicros(tediousText(date) ?? '')) return 'has digits below the microsecond';
  const year = date.getUTCFullYear();
  return type.kind === 'date' && year >= 0 && year <= 9999 ? 'has a time of day' : OUTSIDE_YEARS;
}

function timeReason(type: ScalarType, text: string): string | undefined {
  const unit = unixUnitOf(type);
  const digits = unit && digitsOf(text);
  if (digits && unit === 'days' && digits.fraction > 0) return 'is not a whole number of days';
  if (digits) return `${OUTSIDE_YEARS} as ${unit} since 1970`;
  if (parseTimestamp(withoutSubMicros(text)) === undefined) {
    return /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?$/.test(text)
      ? 'names no real day or time'
      : undefined;
  }
  if (type.kind === 'date') return 'has a time of day';
  if (type.kind === 'timestamp_ntz' && namesZone(text)) return 'names a time zone';
  return hasSubMicros(text) ? 'has digits below the microsecond' : undefined;
}

function numberReason(type: ScalarType, text: string): string | undefined {
  const digits = digitsOf(text);
  if (!digits || fromText(type, text) !== undefined) return undefined;

  if (isInteger(type)) {
    const limit = 2n ** BigInt(INTEGER_BITS[type.kind] - 1);
    return digits.fraction > 0 ? 'is not a whole number' : `is outside the range ${-limit} to ${limit - 1n}`;
  }
  if (type.kind === 'decimal') {
    return digits.fraction > type.scale
      ? `has too many digits after the point: ${digits.fraction}, where ${type.scale} fit`
      : `has too many digits before the point: ${digits.whole}, where ${type.precision - type.scale} fit`;
  }
  if (!isFloating(type)) return undefined;
  const rounded = type.kind === 'float' ? Math.fround(Number(text)) : Number(text);
  return Number.isFinite(rounded) ? 'has too many digits to be held exactly' : 'is out of range';
}
