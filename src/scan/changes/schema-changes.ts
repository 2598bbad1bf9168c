// Whether the rows of earlier versions can be read with the columns of a later one.

import { LakesinkError, quote } from '../../core/error.ts';
import { storedName } from '../../schema/column-names.ts';
import { withFieldsOf } from '../../schema/merge.ts';
import { type DataType, type Field, isNested, type Schema, sameType, typeName } from '../../schema/types.ts';
import { holdsAll } from '../../schema/widening.ts';
import type { ChangeRange, SchemaChange } from '../../table/changes.ts';

/** A change to a column, after which its earlier rows cannot be read like its later ones. */
interface Break {
  readonly column: string;
  readonly version: number;
  /** Completes a sentence that starts "Version 7 of the table". */
  readonly what: string;
}

/** A column or one of the fields inside it. */
interface Member {
  readonly column: Field;
  readonly field: Field;
}

/**
 * The last version's columns that every row of the range can be read with. Throws if a `wanted` one is not among them.
 * If `wanted` is not given, every column is wanted.
 */
export function readableColumns(range: ChangeRange, wanted: ReadonlySet<string> | undefined): Schema {
  const advice = ({ version }: Break): string =>
    `Read the changes until ${version - 1} and after ${version} separately.`;
  return withoutBroken(range, range.columns, unreadableColumns(range), wanted, advice);
}

/**
 * Like `readableColumns`, for a copy that holds the rows of the version before the range. A wanted column must not have
 * been dropped or renamed, because that changes no row and so would never reach the copy. A column that a restore took
 * away is kept, and is null from then on, because the restore replaces every row that has a value in it.
 */
export function columnsSince(
  range: ChangeRange,
  wanted: ReadonlySet<string> | undefined,
  advice: string,
): Schema {
  const held = range.schemaChanges[0]?.before ?? [];
  const breaks = [
    ...unreadableColumns(range),
    ...range.schemaChanges.flatMap((change) => metadataOnlyChanges(held, change)),
  ];

  const grown = range.columns.map((column) => {
    const earlier = held.find((field) => storedName(field) === storedName(column));
    return { ...column, type: withFieldsOf(column.type, earlier?.type) };
  });
  const taken = held.filter((field) => !grown.some((column) => storedName(column) === storedName(field)));
  const isReplaced = (field: Field): boolean =>
    grown.some((column) => column.name === field.name && storedName(column) !== storedName(field));
  for (const { name } of held.filter(isReplaced))
    breaks.push({
      column: name,
      version: range.version,
      what: `has another column ${quote(name)} than before`,
    });

  const kept = taken.map(({ name, type, fieldId, physicalName }) => ({ name, type, fieldId, physicalName }));
  return withoutBroken(range, [...grown, ...kept], breaks, wanted, () => advice);
}

/** Leaves out the columns that have a break, and throws if one of those is wanted. */
function withoutBroken(
  { root }: ChangeRange,
  columns: Schema,
  breaks: readonly Break[],
  wanted: ReadonlySet<string> | undefined,
  adviceFor: (found: Break) => string,
): Schema {
  const found = breaks.find(({ column }) => wanted?.has(column) ?? true);
  if (!found) return columns.filter(({ name }) => !breaks.some(({ column }) => column === name));
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `Version ${found.version} of ${root.url} ${found.what}, so older rows cannot be read like newer ones. ` +
      `${adviceFor(found)} Or name only the other columns in columns.`,
    { column: found.column, suggestions: [{ option: 'columns' }] },
  );
}

/**
 * The columns whose type changed to one that cannot hold the old values, that took the place of another, or whose
 * dropped values came back.
 */
function unreadableColumns({ schemaChanges }: ChangeRange): Break[] {
  const last = membersOf(schemaChanges.at(-1)?.after ?? []);
  const breaks: Break[] = [];

  // The newest change comes first, so that a type's change is blamed on the version that made it.
  for (const change of schemaChanges.toReversed()) {
    const { version, before, after, isRestore } = change;
    const [earlier, later] = [membersOf(before), membersOf(after)];
    // Without column mapping, a rename looks like a column that goes and one that comes. A restore may do both
    // and rename nothing: it removes every row that has a value in the one, and adds those that have one in the other.
    const gone = isRestore ? undefined : before.find((column) => !later.has(pathOf('', column)));

    for (const [path, { column, field }] of last) {
      const old = earlier.get(path)?.field.type;
      if (old && !isReadableAs(old, field.type)) {
        const what = `changed the type of ${quote(field.name)}, which was ${typeName(old)}`;
        breaks.push({ column: column.name, version, what });
      } else if (!old && gone && field === column && later.has(path)) {
        const what = `has a column ${quote(column.name)} in place of ${quote(gone.name)}`;
        breaks.push({ column: column.name, version, what });
      } else if (!old && later.has(path) && mayBeInOldFiles(field, change)) {
        breaks.push({ column: column.name, version, what: `brought back ${quote(field.name)}` });
      }
    }
  }
  return breaks;
}

/**
 * Under column mapping, a dropped field's values stay in the files. They return with the field, although no row changes.
 * The field has no id if a restore goes back to before the mapping.
 */
function mayBeInOldFiles({ fieldId }: Field, { isRestore, lastFieldId }: SchemaChange): boolean {
  return fieldId === undefined ? isRestore && lastFieldId > 0 : fieldId <= lastFieldId;
}

/** The columns and fields that a commit renamed, dropped or brought back, which it can do without rewriting a row. */
function metadataOnlyChanges(held: Schema, change: SchemaChange): Break[] {
  const { version, before, after, isRestore } = change;
  const [earlier, later] = [membersOf(before), membersOf(after)];
  const breaks: Break[] = [];

  for (const [path, { column, field }] of membersOf(held)) {
    const now = later.get(path);
    if (!earlier.has(path) || (now ? now.field.name === field.name : isRestore)) continue;
    const what = now
      ? `renamed ${quote(field.name)} to ${quote(now.field.name)}`
      : `dropped ${quote(field.name)}`;
    breaks.push({ column: (now?.column ?? column).name, version, what });
  }
  for (const [path, { column, field }] of later) {
    if (!earlier.has(path) && mayBeInOldFiles(field, change))
      breaks.push({ column: column.name, version, what: `brought back ${quote(field.name)}` });
  }
  return breaks;
}

/** Every column and field, by the path that it has in data files, which a rename under column mapping keeps. */
function membersOf(columns: Schema): Map<string, Member> {
  const members = new Map<string, Member>();

  function add(column: Field, field: Field, parent: string): void {
    const path = pathOf(parent, field);
    members.set(path, { column, field });
    for (const inner of fieldsIn(field.type)) add(column, inner, path);
  }

  for (const column of columns) add(column, column, '');
  return members;
}

function pathOf(parent: string, field: Field): string {
  return `${parent}/${JSON.stringify(storedName(field))}`;
}

function fieldsIn(type: DataType): Schema {
  if (type.kind === 'array') return fieldsIn(type.element);
  if (type.kind === 'map') return fieldsIn(type.value);
  return type.kind === 'struct' ? type.fields : [];
}

/** A struct's fields are judged on their own. */
function isReadableAs(from: DataType, to: DataType): boolean {
  if (!isNested(from) && !isNested(to)) return sameType(from, to) || holdsAll(from, to);
  if (from.kind === 'array' && to.kind === 'array') return isReadableAs(from.element, to.element);
  if (from.kind === 'map' && to.kind === 'map')
    return isReadableAs(from.key, to.key) && isReadableAs(from.value, to.value);
  return from.kind === to.kind;
}
