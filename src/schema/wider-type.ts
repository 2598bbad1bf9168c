import { hasCode } from '../core/error.ts';
import { fromValue } from './from-value.ts';
import { inferType } from './infer.ts';
import { MAX_DECIMAL_PRECISION } from './limits.ts';
import { type DataType, DOUBLE, type Field, LONG, type Schema, TIMESTAMP } from './types.ts';

/** A type to suggest for a column that must also hold `value`, if there is one. */
export function typeToHold({ name, type }: Field, value: unknown): DataType | undefined {
  const candidates = [type, ...widerThan(type), ...mergedWith(type, name, value)];
  return candidates.find((candidate) => fromValue(candidate, value) !== undefined);
}

function mergedWith(type: DataType, name: string, value: unknown): DataType[] {
  try {
    return [merged(type, inferType(name, [value]))];
  } catch (error) {
    // No type holds a value that is past the limits, and it is still only one bad row.
    if (hasCode(error, 'LIMIT_EXCEEDED')) return [];
    throw error;
  }
}

function widerThan(type: DataType): DataType[] {
  const decimals = (least: number): DataType[] =>
    [0, 4, 10, 18].map((more) => ({
      kind: 'decimal',
      precision: MAX_DECIMAL_PRECISION,
      scale: Math.min(least + more, MAX_DECIMAL_PRECISION),
    }));

  switch (type.kind) {
    case 'int':
    case 'long':
      return [LONG, DOUBLE, ...decimals(0)];
    case 'float':
    case 'double':
      return [DOUBLE, ...decimals(10)];
    case 'decimal':
      return decimals(type.scale);
    case 'date':
      return [TIMESTAMP];
    default:
      return [];
  }
}

function merged(type: DataType, other: DataType): DataType {
  if (type.kind === 'array' && other.kind === 'array') {
    return { kind: 'array', element: merged(type.element, other.element) };
  }
  if (type.kind === 'struct' && other.kind === 'struct') {
    return { kind: 'struct', fields: mergedFields(type.fields, other.fields) };
  }
  return type.kind === 'long' && other.kind === 'double' ? other : type;
}

function mergedFields(fields: Schema, others: Schema): Schema {
  const all = new Map(fields.map((field) => [field.name, field]));
  for (const { name, type } of others)
    all.set(name, { name, type: merged(all.get(name)?.type ?? type, type) });
  return [...all.values()];
}
