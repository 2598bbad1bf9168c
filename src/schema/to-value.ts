import type { Datum } from './datum.ts';
import { dateOfMicros, formatDate } from './time.ts';
import type { DataType } from './types.ts';

/** A value as users read it. A long is a `number` where that is exact, unless `bigint` is set. */
export function toValue(type: DataType, datum: Datum, bigint = false): unknown {
  if (datum === null) return null;
  switch (type.kind) {
    case 'long':
      return bigint || !Number.isSafeInteger(Number(datum)) ? datum : Number(datum);
    case 'binary':
      return new Uint8Array(datum as Uint8Array);
    case 'date':
      return formatDate(datum as number);
    case 'timestamp':
      return dateOfMicros(datum as bigint);
    case 'array':
      return (datum as Datum[]).map((item) => toValue(type.element, item, bigint));
    case 'map':
      return Object.fromEntries(
        Array.from(datum as Map<string, Datum>, ([key, item]) => [key, toValue(type.value, item, bigint)]),
      );
    case 'struct':
      return Object.fromEntries(
        type.fields.map((field, index) => [
          field.name,
          toValue(field.type, (datum as Datum[])[index], bigint),
        ]),
      );
    default:
      return datum;
  }
}
