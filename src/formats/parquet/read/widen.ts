import { MAX_DECIMAL_PRECISION } from '../../../schema/limits.ts';
import {
  type DataType,
  type DecimalType,
  isNested,
  type Schema,
  STRING,
  sameType,
} from '../../../schema/types.ts';

/** The type of a column of Parquet's null type. It is read as a string unless another file gives it a type. */
export const ALWAYS_NULL = { kind: 'string', isAlwaysNull: true } as const;

/** Maps each kind to the wider kinds that hold all its values. */
const PROMOTIONS: Partial<Record<DataType['kind'], DataType['kind'][]>> = {
  int: ['long', 'double'],
  float: ['double'],
};

/** Whether a file's values of type `from` can be read as `to` with nothing lost. */
export function canRead(from: DataType, to: DataType): boolean {
  // Old writers do not mark text as such. Each value is checked as it is read.
  if (from.kind === 'binary' && to.kind === 'string') return true;
  if (from.kind === 'array' && to.kind === 'array') return canRead(from.element, to.element);
  if (from.kind === 'map' && to.kind === 'map') return canRead(from.value, to.value);
  if (from.kind === 'struct' && to.kind === 'struct') {
    const targets = new Map(to.fields.map(({ name, type }) => [name, type]));
    return from.fields.every(
      ({ name, type }) => targets.has(name) && canRead(type, targets.get(name) as DataType),
    );
  }
  const wider = widen(to, from);
  return wider !== undefined && sameType(wider, to);
}

/** The narrowest type that holds the values of both, if there is one. */
export function widen(a: DataType, b: DataType): DataType | undefined {
  if (b === ALWAYS_NULL || PROMOTIONS[b.kind]?.includes(a.kind)) return a;
  if (a === ALWAYS_NULL || PROMOTIONS[a.kind]?.includes(b.kind)) return b;

  if (a.kind === 'decimal' && b.kind === 'decimal') return widenDecimal(a, b);
  if (a.kind === 'struct' && b.kind === 'struct') return widenStruct(a.fields, b.fields);
  if (a.kind === 'array' && b.kind === 'array') {
    const element = widen(a.element, b.element);
    return element && { kind: 'array', element };
  }
  if (a.kind === 'map' && b.kind === 'map') {
    const value = widen(a.value, b.value);
    return value && { kind: 'map', key: STRING, value };
  }
  return a.kind === b.kind && !isNested(a) ? a : undefined;
}

function widenDecimal(a: DecimalType, b: DecimalType): DataType | undefined {
  const scale = Math.max(a.scale, b.scale);
  const precision = scale + Math.max(a.precision - a.scale, b.precision - b.scale);
  return precision <= MAX_DECIMAL_PRECISION ? { kind: 'decimal', precision, scale } : undefined;
}

function widenStruct(a: Schema, b: Schema): DataType | undefined {
  const types = new Map(a.map(({ name, type }) => [name, type]));
  for (const { name, type } of b) {
    const wider = widen(types.get(name) ?? ALWAYS_NULL, type);
    if (!wider) return undefined;
    types.set(name, wider);
  }
  return { kind: 'struct', fields: Array.from(types, ([name, type]) => ({ name, type })) };
}
