// Reduces an instance of a class to plain data: the value of a known library's object, or else what `toJSON` gives.

import { isDeepStrictEqual, types } from 'node:util';
import { ignore } from '../core/async.ts';
import { LakesinkError, quote } from '../core/error.ts';
import { isRecord, type Row } from './datum.ts';
import { hasClass, knownMeaning, TypedText } from './library-values.ts';
import { MAX_NESTING } from './limits.ts';
import type { Schema } from './types.ts';

/**
 * The data that a value stands for, one level deep: a primitive, a `TypedText`, a `Date`, an array, a typed array, a
 * `Map` or a record. Any other object is returned as it is. If `toJSON` leaves out one of `fields`, this throws.
 */
export function meaningOf(value: unknown, fields?: Schema): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    const known = knownMeaning(value);
    if (known !== undefined) return known;
  }
  if (!hasToJson(value)) return value;

  const shown = callToJson(value);
  if (fields && isRecord(shown)) checkNoneLeftOut(value as Row, shown, fields);
  return shown;
}

export function hasToJson(value: object): value is { toJSON(key: string): unknown } {
  return typeof (value as Row).toJSON === 'function';
}

/** As in `JSON.stringify`, `toJSON` is called once, and functions in its result are left out. */
function callToJson(instance: { toJSON(key: string): unknown }): unknown {
  const json = instance.toJSON('');
  if (typeof json !== 'object' || json === null) return json;

  const shown =
    knownMeaning(json) ??
    Object.fromEntries(Object.entries(json).filter(([, item]) => typeof item !== 'function'));
  return restoreKnown(shown, instance, new Set(), 0);
}

/** Restores each date, buffer or decimal that `toJSON` turned into its JSON form, but not one that it masked or changed. */
function restoreKnown(json: unknown, original: unknown, seen: Set<unknown>, depth: number): unknown {
  if (json === original || typeof original !== 'object' || original === null) return json;
  const known = knownMeaning(original);
  const isScalar = types.isDate(known) || types.isUint8Array(known) || known instanceof TypedText;
  if (isScalar) return isSpellingOf(json, original, known) ? known : json;

  if (typeof json !== 'object' || json === null || depth > MAX_NESTING || seen.has(json)) return json;
  seen.add(json);

  function restore(item: unknown, key: string | number): unknown {
    if (typeof item !== 'string' && (typeof item !== 'object' || item === null)) return item;
    const source = known instanceof Map ? known.get(key) : peek(known ?? original, key);
    return restoreKnown(item, source, seen, depth + 1);
  }

  if (Array.isArray(json)) return Array.from(json, restore);
  if (hasClass(json)) return json;
  return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, restore(item, key)]));
}

function isSpellingOf(json: unknown, original: object, known: unknown): boolean {
  if (types.isDate(json) && types.isDate(known)) return json.getTime() === known.getTime();
  if (typeof json === 'string') {
    if (known instanceof TypedText && json === known.text) return true;
    if (types.isDate(known) && json === known.toJSON()) return true;
    if (types.isUint8Array(known)) {
      const bytes = Buffer.from(known.buffer, known.byteOffset, known.length);
      return json === bytes.toString('base64') || json === bytes.toString('hex');
    }
  }
  return hasToJson(original) && isDeepStrictEqual(json, original.toJSON(''));
}

/** Reads a property that the user did not ask for, so a getter's error, such as "not loaded", means no value. */
function peek(instance: unknown, key: string | number): unknown {
  try {
    const value = (instance as Row)[key];
    if (value instanceof Promise) value.catch(ignore);
    return value;
  } catch {
    return undefined;
  }
}

/** Whether the instance has a value under this name that its JSON form lacks. */
export function isLeftOut(instance: Row, shown: Row, name: string): boolean {
  const isShown = Object.hasOwn(shown, name) && shown[name] !== undefined;
  return !isShown && !(name in Object.prototype) && holdsData(peek(instance, name), 0);
}

/** Mongoose gives an object for a nested path that has no values, and leaves it out of its JSON. */
function holdsData(value: unknown, depth: number): boolean {
  const data = meaningOf(value);
  if (data === null || data === undefined || typeof data === 'function') return false;
  if (!isRecord(data) || hasClass(data) || depth > MAX_NESTING) return true;
  return Object.keys(data).some((name) => holdsData(peek(data, name), depth + 1));
}

/** Writing null would lose the value in silence, and writing the value could publish a secret. */
function checkNoneLeftOut(instance: Row, shown: Row, fields: Schema): void {
  const column = fields.find(({ name }) => isLeftOut(instance, shown, name))?.name;
  if (column === undefined) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `The schema has ${quote(column)}, and so has an object whose toJSON() leaves it out. ` +
      `Pass plain objects, with the value if it is to be written, or take ${quote(column)} out of the schema.`,
    { column, suggestions: [{ option: 'schema' }] },
  );
}
