import type { Datum } from '../schema/datum.ts';
import { fromBareText } from '../schema/stored.ts';
import { formatDouble, shortestFloat, toText } from '../schema/text.ts';
import { formatTimestamp } from '../schema/time.ts';
import type { DataType, Field } from '../schema/types.ts';
import type { TimeRule } from './time-rule.ts';

/** A column whose value is the same for all the rows of a file. With a `rule`, it is derived from a time column. */
export interface PartitionColumn extends Field {
  /** The type in which a `where` compares the folders' values, if it is not the column's own. */
  readonly comparedAs?: DataType;
  readonly rule?: TimeRule;
}

/** The value of each partition column, as text in Spark's spelling. */
export type PartitionValues = Readonly<Record<string, string | null>>;

/** Whether a partition is wanted. Given only some of a partition's values, it says whether any such partition may be. */
export type PartitionFilter = (values: PartitionValues) => boolean;

/** A value as Spark casts it to text, for a folder's name or a printed table. */
export function sparkText(type: DataType, datum: NonNullable<Datum>): string {
  switch (type.kind) {
    case 'float':
      return javaDouble(shortestFloat(datum as number));
    case 'double':
      return javaDouble(datum as number);
    case 'timestamp':
    case 'timestamp_ntz':
      return formatTimestamp(datum as bigint)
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

/** The text of a partition value. Null and the empty string share one folder, as in Spark. */
export function partitionText(type: DataType, datum: Datum): string | null {
  return datum === null || datum === '' ? null : sparkText(type, datum);
}

/** The value that a partition's text stands for, or `undefined` if the text does not fit the type. */
export function partitionDatum(type: DataType, text: string | null): Datum | undefined {
  return text === null || text === '' ? null : fromBareText(type, text);
}

/** Equal for all spellings of the same values, such as `06` and `6` in a number column. */
export function partitionKey(columns: readonly PartitionColumn[], values: PartitionValues): string {
  const texts = columns.map(({ name, type }) => {
    if (!Object.hasOwn(values, name)) return false;
    const datum = partitionDatum(type, values[name]);
    return datum === undefined ? values[name] : partitionText(type, datum);
  });
  return JSON.stringify(texts);
}

/** A filter that accepts exactly these partitions. It also accepts their leading columns alone, as in a parent folder. */
export function amongPartitions(
  columns: readonly PartitionColumn[],
  partitions: readonly PartitionValues[],
): PartitionFilter {
  const keys = new Set<string>();
  for (const values of partitions) {
    for (let depth = 0; depth <= columns.length; depth++) {
      const leading = columns.slice(0, depth).map(({ name }) => [name, values[name]]);
      keys.add(partitionKey(columns, Object.fromEntries(leading)));
    }
  }
  return (values) => keys.has(partitionKey(columns, values));
}
