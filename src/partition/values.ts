import type { Datum } from '../schema/datum.ts';
import { formatDouble, fromText, shortestFloat, toText } from '../schema/text.ts';
import type { DataType, Field } from '../schema/types.ts';
import type { TimeRule } from './time-rule.ts';

export interface PartitionColumn extends Field {
  readonly rule?: TimeRule;
}

/** A value as Spark casts it to text, for a folder's name or a printed table. */
export function sparkText(type: DataType, datum: NonNullable<Datum>): string {
  switch (type.kind) {
    case 'float':
      return javaDouble(shortestFloat(datum as number));
    case 'double':
      return javaDouble(datum as number);
    case 'timestamp':
      return toText(type, datum)
        .replace('T', ' ')
        .replace(/\.?0*Z$/, '');
    default:
      return toText(type, datum);
  }
}

/** Java turns to an exponent sooner than JavaScript, and spells it `1.0E21`. */
function javaDouble(value: number): string {
  const size = Math.abs(value);
  if (size === 0 || !Number.isFinite(size) || (size >= 1e-3 && size < 1e7)) return formatDouble(value);
  const [digits, exponent] = value.toExponential().split('e');
  return `${digits.includes('.') ? digits : `${digits}.0`}E${Number(exponent)}`;
}

/** What a partition folder says for a value. Null and the empty string share one folder, as in Spark. */
export function partitionText(type: DataType, datum: Datum): string | null {
  return datum === null || datum === '' ? null : sparkText(type, datum);
}

/** The value of a folder, if its text fits the type. */
export function partitionDatum(type: DataType, text: string | null): Datum | undefined {
  return text === null || text === '' ? null : fromText(type, text);
}

/** One spelling for all that decode to the same value, such as `06` and `6` in a number column. */
export function canonicalText(type: DataType, text: string | null): string | null {
  const datum = partitionDatum(type, text);
  return datum === undefined ? text : partitionText(type, datum);
}
