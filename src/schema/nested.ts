import type { Datum } from './datum.ts';
import { type DataType, isNested, type NestedType, type ScalarType } from './types.ts';
import { entriesOf } from './values.ts';

type ScalarConversion = (type: ScalarType, value: unknown) => Datum | undefined;

/** Converts arrays and objects to any depth, with `convertScalar` at the leaves. */
export function convertTree(
  type: DataType,
  value: unknown,
  convertScalar: ScalarConversion,
): Datum | undefined {
  if (value === null || value === undefined) return null;
  return isNested(type) ? convertNested(type, value, convertScalar) : convertScalar(type, value);
}

function convertNested(type: NestedType, value: unknown, convertScalar: ScalarConversion): Datum | undefined {
  if (type.kind === 'array') {
    if (!Array.isArray(value)) return undefined;
    return allFit(Array.from(value, (item) => convertTree(type.element, item, convertScalar)));
  }

  const entries = entriesOf(value, type.kind === 'struct' ? type.fields : []);
  if (!entries?.every(hasTextKey)) return undefined;

  if (type.kind === 'map') {
    const items = allFit(entries.map(([, item]) => convertTree(type.value, item, convertScalar)));
    return items && new Map(entries.map(([key], index) => [key, items[index]]));
  }

  const unused = new Map(entries);
  const items = type.fields.map((field) => {
    const item = unused.get(field.name);
    unused.delete(field.name);
    return convertTree(field.type, item, convertScalar);
  });
  const wouldDropData = [...unused.values()].some((item) => item !== null && item !== undefined);
  return wouldDropData ? undefined : allFit(items);
}

function hasTextKey(entry: [unknown, unknown]): entry is [string, unknown] {
  return typeof entry[0] === 'string' && entry[0].isWellFormed();
}

function allFit(items: (Datum | undefined)[]): Datum[] | undefined {
  return items.includes(undefined) ? undefined : (items as Datum[]);
}
