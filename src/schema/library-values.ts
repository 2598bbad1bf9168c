// The ids, decimals and dates of other libraries. Each library is recognised by the properties of its objects, so none
// is imported, and any version or copy of one works.

import { types } from 'node:util';
import type { Row } from './datum.ts';

type TypedKind = 'decimal' | 'long' | 'double' | 'date' | 'timestamp' | 'timestamp_ntz' | 'interval';

/** A library's value that no JavaScript value holds exactly, as its text. It is immutable. */
export class TypedText {
  readonly [Symbol.toStringTag] = 'TypedText';
  readonly kind: TypedKind;
  readonly text: string;
  /** The units of an interval that are not zero. */
  readonly units: Row | undefined;

  constructor(kind: TypedKind, text: string, units?: Row) {
    this.kind = kind;
    this.text = text;
    this.units = units;
  }
}

/** An object of a library whose types we do not import. */
// biome-ignore lint/suspicious/noExplicitAny: each use follows a check of which library made the object.
type Foreign = any;

export const INTERVAL_UNITS = ['years', 'months', 'days', 'hours', 'minutes', 'seconds', 'milliseconds'];

/** The data that an instance of a built-in or a known library's class stands for, or `undefined` for any other. */
export function knownMeaning(value: Foreign): unknown {
  if (Array.isArray(value) || value instanceof TypedText || value instanceof Map) return value;
  if (types.isDate(value) || ArrayBuffer.isView(value)) return value;
  if (value instanceof Set) return [...value];
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  // In a record with no class, a key such as `_bsontype` is part of the user's data.
  if (!hasClass(value)) return undefined;

  if (typeof value._bsontype === 'string') return bsonMeaning(value);
  if (value.__isLong__ === true) return new TypedText('long', value.toString());
  if (value.isLuxonDateTime === true) return value.toJSDate();
  if (value._isAMomentObject === true || types.isDate(value.$d)) return value.toDate();
  if (isDecimal(value)) return new TypedText('decimal', value.toString());
  if (typeof value.toPostgres === 'function' && typeof value.toISO === 'function')
    return interval(value.toISO(), value);
  return temporalMeaning(value) ?? duckDbMeaning(value);
}

export function hasClass(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) !== null;
}

/** decimal.js, which Prisma uses, big.js and bignumber.js all keep a sign, an exponent and digits. */
function isDecimal(value: Foreign): boolean {
  return (
    typeof value.toFixed === 'function' && 's' in value && 'e' in value && ('d' in value || 'c' in value)
  );
}

const BSON_UUID_SUBTYPE = 4;

function bsonMeaning(value: Foreign): unknown {
  switch (value._bsontype) {
    case 'ObjectId':
    case 'ObjectID':
      return value.toHexString();
    case 'Long':
    case 'Timestamp':
      return new TypedText('long', value.toString());
    case 'Decimal128':
      return new TypedText('decimal', value.toString());
    case 'Double':
      return new TypedText('double', Object.is(value.value, -0) ? '-0' : String(value.value));
    case 'Int32':
    case 'BSONSymbol':
      return value.value;
    case 'Binary':
      return value.sub_type === BSON_UUID_SUBTYPE && value.position === 16
        ? value.toUUID().toHexString()
        : value.buffer.subarray(0, value.position);
    case 'BSONRegExp':
      return `/${value.pattern}/${value.options}`;
    case 'MinKey':
      return { $minKey: 1 };
    case 'MaxKey':
      return { $maxKey: 1 };
    default:
      return undefined;
  }
}

function temporalMeaning(value: Foreign): TypedText | undefined {
  switch (value[Symbol.toStringTag]) {
    case 'Temporal.Instant':
      return new TypedText('timestamp', value.toString());
    case 'Temporal.ZonedDateTime':
      return new TypedText('timestamp', value.toInstant().toString());
    case 'Temporal.PlainDateTime':
      return new TypedText('timestamp_ntz', value.toString({ calendarName: 'never' }));
    case 'Temporal.PlainDate':
      return new TypedText('date', value.toString({ calendarName: 'never' }));
    default:
      return undefined;
  }
}

/** Some versions of pg's interval have a property only for the units that are not zero. */
function interval(iso: string, counts: Row): TypedText {
  const units = INTERVAL_UNITS.filter((unit) => counts[unit]).map((unit) => [unit, counts[unit]]);
  return new TypedText('interval', iso, Object.fromEntries(units));
}

/** The data that one of DuckDB's values stands for, or `undefined` for any other object. Only their class names identify them. */
function duckDbMeaning(value: Foreign): unknown {
  switch (value.constructor?.name) {
    case 'DuckDBDecimalValue':
      return new TypedText('decimal', value.toString());
    case 'DuckDBDateValue':
      return new TypedText('date', value.toString());
    case 'DuckDBTimestampValue':
    case 'DuckDBTimestampSecondsValue':
    case 'DuckDBTimestampMillisecondsValue':
    case 'DuckDBTimestampNanosecondsValue':
      return new TypedText('timestamp_ntz', value.toString());
    case 'DuckDBTimestampTZValue':
      return duckDbInstant(value, value.micros * 1000n);
    case 'DuckDBTimestampTZNanosecondsValue':
      return duckDbInstant(value, value.nanos);
    case 'DuckDBIntervalValue':
      return duckDbInterval(value);
    case 'DuckDBTimeValue':
    case 'DuckDBTimeNSValue':
    case 'DuckDBTimeTZValue':
    case 'DuckDBUUIDValue':
    case 'DuckDBBitValue':
      return value.toString();
    case 'DuckDBBlobValue':
    case 'DuckDBGeometryValue':
      return value.bytes;
    case 'DuckDBListValue':
    case 'DuckDBArrayValue':
      return value.items;
    case 'DuckDBStructValue':
      return value.entries;
    case 'DuckDBTupleValue':
      return Object.fromEntries(value.items.map((item: unknown, index: number) => [`_${index + 1}`, item]));
    case 'DuckDBMapValue':
      return new Map(value.entries.map((entry: Foreign) => [entry.key, entry.value]));
    case 'DuckDBUnionValue':
      return { [value.tag]: value.value };
    case 'DuckDBVariantValue':
      return duckDbMeaning(Object(value.value)) ?? value.value;
    default:
      return undefined;
  }
}

const SECOND_NANOS = 1_000_000_000n;

/** Formats the instant in UTC. DuckDB's own text is in the process's zone, and is used only if no `Date` can hold it. */
function duckDbInstant(value: Foreign, nanos: bigint): TypedText {
  const fraction = ((nanos % SECOND_NANOS) + SECOND_NANOS) % SECOND_NANOS;
  const second = new Date(Number((nanos - fraction) / 1_000_000n));
  if (!value.isFinite || Number.isNaN(second.getTime())) return new TypedText('timestamp', value.toString());

  const digits = String(fraction)
    .padStart(9, '0')
    .replace(/(?:000){1,2}$/, '');
  return new TypedText('timestamp', second.toISOString().replace('.000Z', `.${digits}Z`));
}

function duckDbInterval({ months, days, micros }: Foreign): TypedText {
  const units = {
    years: Math.trunc(months / 12),
    months: months % 12,
    days,
    hours: Number(micros / 3_600_000_000n),
    minutes: Number((micros / 60_000_000n) % 60n),
    seconds: Number((micros / 1_000_000n) % 60n),
    milliseconds: Number(micros % 1_000_000n) / 1000,
  };
  const seconds = Number(micros % 60_000_000n) / 1e6;
  const iso = `P${units.years}Y${units.months}M${days}DT${units.hours}H${units.minutes}M${seconds}S`;
  return interval(iso, units);
}
