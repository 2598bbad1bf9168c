/**
 * A value held exactly, whatever it came from and wherever it goes.
 *
 * | Type | Datum |
 * |---|---|
 * | string, boolean, binary | the same |
 * | int, float, double | number |
 * | long | bigint |
 * | decimal | text with exactly `scale` digits after the point |
 * | date | number: days since 1970 |
 * | timestamp | bigint: microseconds since 1970, UTC |
 * | array, struct | an array; a struct's in the order of its fields |
 * | map | a `Map` |
 *
 * A conversion gives `undefined` for a value that does not fit. It never rounds or cuts.
 */
export type Datum = null | string | boolean | number | bigint | Uint8Array | Datum[] | Map<string, Datum>;

export type Row = Record<string, unknown>;

/** Whether a value is an object of named properties, as opposed to an array, a `Date`, a `Map` and so on. */
export function isRecord(value: unknown): value is Row {
  return Object.prototype.toString.call(value) === '[object Object]';
}
