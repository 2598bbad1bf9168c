import { type DataType, sameType, typesByName } from './types.ts';

/** Whether a file's column has the declared type. That may add fields to a struct, and give a type to what is always null. */
export function keepsType(found: DataType, declared: DataType): boolean {
  if (found.kind === 'array' && declared.kind === 'array') return keepsType(found.element, declared.element);
  if (found.kind === 'map' && declared.kind === 'map') {
    return keepsType(found.key, declared.key) && keepsType(found.value, declared.value);
  }
  if (found.kind === 'struct' && declared.kind === 'struct') {
    const types = typesByName(declared.fields);
    return found.fields.every(({ name, type }) => keepsType(type, types.get(name) ?? type));
  }
  return (
    'isAlwaysNull' in found ||
    (found.kind === 'string' && declared.kind === 'json') ||
    sameType(found, declared)
  );
}
