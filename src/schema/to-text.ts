import type { Datum } from './datum.ts';
import { formatDate, formatTimestamp } from './time.ts';
import type { DataType } from './types.ts';

/** A value as CSV holds it: dates in ISO form, binary in Base64, nested values as JSON. */
export function toText(type: DataType, datum: NonNullable<Datum>): string {
  switch (type.kind) {
    case 'binary':
      return Buffer.from(datum as Uint8Array).toString('base64');
    case 'float':
      return formatDouble(shortestFloat(datum as number));
    case 'double':
      return formatDouble(datum as number);
    case 'date':
      return formatDate(datum as number);
    case 'timestamp':
      return formatTimestamp(datum as bigint);
    case 'array':
    case 'map':
    case 'struct':
      return toJson(type, datum);
    default:
      return String(datum);
  }
}

/** A value as JSON Lines holds it. Longs and decimals keep every digit; NaN is a string, as in Spark. */
export function toJson(type: DataType, datum: Datum): string {
  if (datum === null) return 'null';
  switch (type.kind) {
    case 'array':
      return `[${(datum as Datum[]).map((item) => toJson(type.element, item)).join(',')}]`;
    case 'map': {
      const members = Array.from(datum as Map<string, Datum>, ([key, item]) => member(key, type.value, item));
      return `{${members.join(',')}}`;
    }
    case 'struct': {
      const items = datum as Datum[];
      return `{${type.fields.map((field, index) => member(field.name, field.type, items[index])).join(',')}}`;
    }
    case 'boolean':
    case 'int':
    case 'long':
    case 'decimal':
      return String(datum);
    default:
      return isBareNumber(type, datum) ? toText(type, datum) : JSON.stringify(toText(type, datum));
  }
}

function member(key: string, type: DataType, datum: Datum): string {
  return `${JSON.stringify(key)}:${toJson(type, datum)}`;
}

function isBareNumber({ kind }: DataType, datum: Datum): boolean {
  return (kind === 'float' || kind === 'double') && Number.isFinite(datum);
}

/** A whole double keeps `.0`, or an engine that samples the first file takes the column for whole numbers. */
export function formatDouble(value: number): string {
  if (Object.is(value, -0)) return '-0.0';
  return Number.isInteger(value) && Math.abs(value) < 1e21 ? `${value}.0` : String(value);
}

/** The number with the fewest digits that rounds to this 32-bit float. */
export function shortestFloat(value: number): number {
  for (let digits = 1; digits <= 9 && value !== 0; digits++) {
    const candidate = Number(value.toPrecision(digits));
    if (Math.fround(candidate) === value) return candidate;
  }
  return value;
}
