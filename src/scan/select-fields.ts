import type { LakesinkError } from '../core/error.ts';
import { quote, quoteAll } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { findColumn } from '../schema/column-names.ts';
import { type Field, isNested, type Schema, typeName } from '../schema/types.ts';

/** A column, followed by the fields down to the one that is selected. */
type Path = readonly Field[];

/** The columns that `names` select. A name such as `address.city` selects a struct with only some of its fields. */
export function selectFields(schema: Schema, names: readonly string[]): Schema {
  if (names.length === 0 || new Set(names).size !== names.length) {
    throw invalidOption(`columns must list one or more names, each once, not ${quote(names)}.`, {
      option: 'columns',
    });
  }
  return joinPaths(names.map((name) => findPath(schema, name)));
}

/** A name that has a dot itself wins over a path, at every level. `within` is the path of the enclosing struct. */
function findPath(fields: Schema, name: string, within?: string): Path {
  const exact = fields.find((field) => field.name === name);
  if (exact) return [exact];

  const parents = fields.filter((field) => isNested(field.type) && name.startsWith(`${field.name}.`));
  const [parent] = parents.sort((a, b) => b.name.length - a.name.length);
  if (!parent && within === undefined) return [findColumn(fields, name, 'columns')];
  if (!parent) {
    const known = quoteAll(fields.map((field) => field.name));
    throw notSelectable(
      `${within}.${name}`,
      `${quote(within)} has no field ${quote(name)}. Use one of ${known}.`,
    );
  }

  const path = within === undefined ? parent.name : `${within}.${parent.name}`;
  const rest = name.slice(parent.name.length + 1);
  if (parent.type.kind === 'struct') return [parent, ...findPath(parent.type.fields, rest, path)];
  const reason = `${quote(path)} is ${typeName(parent.type)}, and only a struct's fields can be selected. Select all of it.`;
  throw notSelectable(`${path}.${rest}`, reason);
}

function notSelectable(column: string, reason: string): LakesinkError {
  return invalidOption(`columns: ${reason}`, { option: 'columns', column });
}

/** Fields come in the order in which they are first named. A struct that is also named itself stays whole. */
function joinPaths(paths: readonly Path[]): Schema {
  const restsByField = new Map<Field, Path[]>();
  for (const [field, ...rest] of paths) restsByField.set(field, [...(restsByField.get(field) ?? []), rest]);

  return Array.from(restsByField, ([field, rests]) =>
    rests.some((rest) => rest.length === 0)
      ? field
      : { ...field, type: { kind: 'struct', fields: joinPaths(rests) } },
  );
}
