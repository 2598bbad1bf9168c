// Conversions from one column type to another: `writeCast` for a write, and `exactCast` for `alter`. Both walk through
// two nested types together, so a part whose type stays the same is not converted at all.

import { type Datum, type DatumMap, parseUnscaled } from './datum.ts';
import { type JsonParts, joinJson, jsonOfValue, splitJson } from './json-values.ts';
import { allFit, hasDistinctKeys } from './nested-values.ts';
import { fromBareText, takesString } from './stored.ts';
import { fromText, toJson, toText } from './text.ts';
import { hasSubMicros } from './time.ts';
import type { DataType, Schema } from './types.ts';
import {
  isFloating,
  isNested,
  isNumeric,
  isText,
  isTimestamp,
  JSON_TYPE,
  STRING,
  sameType,
  unixUnitOf,
} from './types.ts';
import { fromValue, toValue } from './value.ts';

/** No finite double has more digits on either side of the point, in its shortest form. */
const MAX_DOUBLE_DIGITS = 400;

const MIDNIGHT = /T00:00:00(?:\.0+)?Z?$/;

/** The outermost level of a JSON array or object, with each value in it still as its text. */
const JSON_ARRAY: DataType = { kind: 'array', element: JSON_TYPE };
const JSON_OBJECT: DataType = { kind: 'map', key: STRING, value: JSON_TYPE };

/** Gives `undefined` for a value that the new type does not take. */
export type Cast = (datum: Datum) => Datum | undefined;

type MapType = Extract<DataType, { kind: 'map' }>;

type NonNullCast = (datum: NonNullable<Datum>) => Datum | undefined;

type ParseScalar = (type: DataType, json: string) => Datum | undefined;

/** How to convert between two types that the walk cannot enter together, and between the keys of two maps. */
interface CastRule {
  leaf(from: DataType, to: DataType): NonNullCast;
  key(from: DataType, to: DataType): NonNullCast;
}

/** Converts a value as a write converts the JavaScript value that `read` gives for it, but with all its digits. */
export function writeCast(from: DataType, to: DataType): Cast {
  return castBy({ leaf: writtenLeaf, key: writtenKey }, from, to);
}

/** Unlike a write, it crosses kinds, as from a number to text, and never rounds. */
export function exactCast(from: DataType, to: DataType): Cast {
  return castBy({ leaf: exactLeaf, key: exactLeaf }, from, to);
}

function castBy(rule: CastRule, from: DataType, to: DataType): Cast {
  if (sameType(from, to)) return (datum) => datum;
  const cast = nestedCast(rule, from, to) ?? rule.leaf(from, to);
  return (datum) => (datum === null ? null : cast(datum));
}

function nestedCast(rule: CastRule, from: DataType, to: DataType): NonNullCast | undefined {
  if (from.kind === 'array' && to.kind === 'array') {
    const element = castBy(rule, from.element, to.element);
    return (items) => allFit((items as Datum[]).map(element));
  }
  if (from.kind === 'struct' && to.kind === 'struct') return structCast(rule, from.fields, to.fields);
  if (from.kind === 'map' && to.kind === 'map')
    return mapCast(to.key, keyCast(rule, from.key, to.key), castBy(rule, from.value, to.value));
  if (from.kind === 'struct' && to.kind === 'map') return structToMap(rule, from.fields, to);
  if (from.kind === 'map' && to.kind === 'struct') return mapToStruct(rule, from, to.fields);
  return undefined;
}

function keyCast(rule: CastRule, from: DataType, to: DataType): Cast {
  return castBy({ ...rule, leaf: rule.key }, from, to);
}

function structToMap(rule: CastRule, from: Schema, to: MapType): NonNullCast {
  const asValues = from.map(({ name }) => ({ name, type: to.value }));
  const castFields = structCast(rule, from, asValues);
  const castKeys = mapCast(to.key, keyCast(rule, STRING, to.key), (value) => value);
  return (datum) => {
    const values = castFields(datum) as Datum[] | undefined;
    return values && castKeys(new Map(from.map(({ name }, at) => [name, values[at]])));
  };
}

/** The text of each key names a field. A key that names none must have a null value. */
function mapToStruct(rule: CastRule, from: MapType, to: Schema): NonNullCast {
  const places = new Map(to.map(({ name }, at) => [name, at]));
  const asValues = to.map(({ name }) => ({ name, type: from.value }));
  const castFields = structCast(rule, asValues, to);
  return (datum) => {
    const values: Datum[] = to.map(() => null);
    for (const [key, value] of datum as DatumMap) {
      const at = places.get(toText(from.key, key));
      if (at !== undefined) values[at] = value;
      else if (value !== null) return undefined;
    }
    return castFields(values);
  };
}

/** Fields are matched by name. One that the new type lacks must be null. */
function structCast(rule: CastRule, from: Schema, to: Schema): NonNullCast {
  const places = new Map(from.map(({ name }, at) => [name, at]));
  const fields = to.map(({ name, type, notNull }) => {
    const at = places.get(name);
    places.delete(name);
    const cast = at === undefined ? undefined : castBy(rule, from[at].type, type);
    return (values: Datum[]): Datum | undefined => {
      const datum = cast ? cast(values[at as number]) : null;
      return datum === null && notNull ? undefined : datum;
    };
  });
  const lost = [...places.values()];

  return (datum) => {
    const values = datum as Datum[];
    return lost.some((at) => values[at] !== null) ? undefined : allFit(fields.map((field) => field(values)));
  };
}

function mapCast(keyType: DataType, castKey: Cast, castValue: Cast): NonNullCast {
  return (datum) => {
    const entries = datum as DatumMap;
    const map: DatumMap = new Map();
    for (const [oldKey, oldValue] of entries) {
      const [key, value] = [castKey(oldKey), castValue(oldValue)];
      if (key === undefined || key === null || value === undefined) return undefined;
      map.set(key, value);
    }
    return hasDistinctKeys(map, keyType, entries.size) ? map : undefined;
  };
}

function writtenLeaf(from: DataType, to: DataType): NonNullCast {
  // Other engines hold a `json` value as a string of its text.
  if (isText(from) && isText(to)) return (text) => fromText(to, text as string);
  if (from.kind === 'json') return jsonParser(to, writtenFromJson, writtenKey);
  if (isNested(from) && isText(to))
    return jsonPrinter(from, (type, datum) => jsonOfValue(toValue(type, datum)));
  // A `Date` at midnight in the process's zone is taken for a day, but that zone means nothing to a wall-clock time.
  if (from.kind === 'timestamp_ntz' && to.kind === 'date') return exactLeaf(from, to);
  return (datum) => fromValue(to, toValue(from, datum));
}

function writtenFromJson(type: DataType, json: string): Datum | undefined {
  if (/^-?\d/.test(json)) return isNumeric(type) || unixUnitOf(type) ? fromBareText(type, json) : undefined;
  if (/^[[{]/.test(json)) return type.kind === 'string' ? json : undefined;
  return fromValue(type, JSON.parse(json));
}

/** Converts JSON text one level at a time, since `JSON.parse` would round the numbers in it. */
function jsonParser(to: DataType, parseScalar: ParseScalar, key: CastRule['key']): NonNullCast {
  if (!isNested(to)) return (json) => parseScalar(to, (json as string).trim());

  const rule: CastRule = { leaf: (_, part) => jsonParser(part, parseScalar, key), key };
  const castParts = castBy(rule, jsonShapeOf(to), to);
  return (datum) => {
    const json = (datum as string).trim();
    if (json === 'null') return null;
    const parts = json.startsWith(to.kind === 'array' ? '[' : '{') ? splitJson(json) : undefined;
    return parts && castParts(parts);
  };
}

/** Makes JSON text of a value. A `json` value inside it keeps its own text. */
function jsonPrinter(
  from: DataType,
  printScalar: (type: DataType, datum: Datum) => string | undefined,
): NonNullCast {
  if (!isNested(from)) return (datum) => printScalar(from, datum);

  const rule: CastRule = { leaf: (part) => jsonPrinter(part, printScalar), key: writtenKey };
  const castParts = castBy(rule, from, jsonShapeOf(from));
  return (datum) => {
    const parts = castParts(datum) as JsonParts | undefined;
    return parts && joinJson(parts);
  };
}

function jsonShapeOf({ kind }: DataType): DataType {
  return kind === 'array' ? JSON_ARRAY : JSON_OBJECT;
}

/** `read` gives the keys of a map as text. */
function writtenKey(from: DataType, to: DataType): NonNullCast {
  return (key) => {
    const text = toText(from, key);
    return takesString(to, text) ? fromText(to, text) : undefined;
  };
}

function exactLeaf(from: DataType, to: DataType): NonNullCast {
  // Bytes could stand for Base64 or for UTF-8, so neither is guessed.
  if (from.kind === 'binary' || to.kind === 'binary') return () => undefined;
  if (isNested(from) && isText(to)) return jsonPrinter(from, toJson);
  if (to.kind === 'json' && from.kind !== 'string') return (datum) => toJson(from, datum);
  if (from.kind === 'float' && to.kind === 'double') return (datum) => datum;
  if (from.kind === 'double' && to.kind === 'float')
    return (datum) => (Object.is(Math.fround(datum as number), datum) ? datum : undefined);
  if (isTimestamp(from) && to.kind === 'date')
    return (datum) => fromText(to, toText(from, datum).replace(MIDNIGHT, ''));
  if (isNested(to)) return isText(from) ? jsonParser(to, exactFromJson, exactKey) : () => undefined;
  return (datum) => exactScalar(to, toText(from, datum));
}

function exactScalar(type: DataType, text: string): Datum | undefined {
  if (isTimestamp(type) && hasSubMicros(text)) return undefined;
  const datum = fromText(type, text);
  if (datum === undefined || !isFloating(type)) return datum;

  const unscaled = (number: string): bigint | undefined =>
    parseUnscaled(number, 2 * MAX_DOUBLE_DIGITS, MAX_DOUBLE_DIGITS);
  return unscaled(String(datum)) === unscaled(text) ? datum : undefined;
}

function exactFromJson(type: DataType, json: string): Datum | undefined {
  return exactScalar(type, json.startsWith('"') ? JSON.parse(json) : json);
}

function exactKey(_: DataType, to: DataType): NonNullCast {
  return (name) => exactScalar(to, name as string);
}
