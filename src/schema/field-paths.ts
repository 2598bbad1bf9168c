// Names for the fields inside columns. A column's path is its name. An array's items have the path of their array.

import type { DataType, Schema } from './types.ts';

/** Not a dot, which a name may hold. */
const SEPARATOR = '\0';

export function fieldPath(struct: string, name: string): string {
  return struct + SEPARATOR + name;
}

/** A map's values have a path of their own, so that their fields are not taken for those of a struct in its place. */
export function itemPath(list: string, { kind }: DataType): string {
  return kind === 'map' ? list + SEPARATOR : list;
}

/** The paths of the fields of all structs in these columns, at any depth. */
export function fieldPathsOf(schema: Schema): string[] {
  return schema.flatMap(({ name, type }) => pathsInside(name, type));
}

/** The paths of these columns, and of their fields. */
export function pathsOf(schema: Schema): string[] {
  return [...schema.map(({ name }) => name), ...fieldPathsOf(schema)];
}

export function pathsOfTypes(types: ReadonlyMap<string, DataType> = new Map()): string[] {
  return pathsOf(Array.from(types, ([name, type]) => ({ name, type })));
}

function pathsInside(path: string, type: DataType): string[] {
  if (type.kind === 'array') return pathsInside(itemPath(path, type), type.element);
  if (type.kind === 'map') return pathsInside(itemPath(path, type), type.value);
  if (type.kind !== 'struct') return [];
  return type.fields.flatMap((field) => {
    const inner = fieldPath(path, field.name);
    return [inner, ...pathsInside(inner, field.type)];
  });
}

export function columnOfPath(path: string): string {
  return path.split(SEPARATOR)[0];
}

/** The path of the struct that a field is in. A column is in none. */
export function structOfPath(path: string): string | undefined {
  const end = path.lastIndexOf(SEPARATOR);
  return end < 0 ? undefined : path.slice(0, end);
}

/** The same path under the column that `rename` gives, if it gives one. */
export function renamePath(path: string, rename: (column: string) => string | undefined): string {
  const column = columnOfPath(path);
  return (rename(column) ?? column) + path.slice(column.length);
}

/** As messages show it, with dots. */
export function pathText(path: string): string {
  return path.split(SEPARATOR).filter(Boolean).join('.');
}
