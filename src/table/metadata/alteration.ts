// What `alter` makes of a table's metadata, and the check that it still applies at the commit.

import { type LakesinkError, quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { checkColumnCount, checkColumnNames, findColumn } from '../../schema/column-names.ts';
import { hasGrownFrom, withFieldsOf } from '../../schema/merge.ts';
import { parseFieldType } from '../../schema/parse-type.ts';
import type { DataType, Field } from '../../schema/types.ts';
import { rowsChanged } from '../errors.ts';
import type { TableState } from '../snapshot.ts';
import type { Change } from '../transaction.ts';
import type { Alteration, ProtocolRules, TableMetadata } from './metadata.ts';
import { allColumns, hasSameMetadata, routingColumns } from './metadata.ts';
import { type SettingOptions, type Settings, settingsOf } from './settings.ts';
import { checkSortColumns, chooseOrder } from './sort-order.ts';

/** The changes that `alter` makes, all at once. Each names columns as they are called before it, or as `add` calls them. */
export interface SchemaChanges extends SettingOptions<null> {
  /** New columns and their types. The rows that are there read them as null. */
  add?: Readonly<Record<string, string>>;
  /** New names, by the present ones. */
  rename?: Readonly<Record<string, string>>;
  /** Columns to delete, with their values. */
  drop?: readonly string[];
  /** New types. Every value must convert exactly. */
  types?: Readonly<Record<string, string>>;
  /** The columns by which later jobs sort the rows that they write, or `[]` for none. No file is rewritten for it. */
  sortBy?: string | readonly string[];
}

export interface AlterPlan extends Alteration {
  /** Whether files name their columns by id or by a physical name, so that a rename or a drop leaves them valid. */
  readonly isMapped: boolean;
}

/** Throws if the changes do not suit the table. */
export function planAlteration(from: TableMetadata, changes: SchemaChanges, rules: ProtocolRules): AlterPlan {
  const existing = allColumns(from);
  const renamed = new Map(Object.entries(changes.rename ?? {}).filter(([name, to]) => name !== to));
  const dropped = new Set(changes.drop);
  const added = parseTypes('add', changes.add);
  const types = parseTypes('types', changes.types);

  const converted = new Set<string>();
  for (const [name, type] of types) {
    if (!hasGrownFrom(type, findColumn(existing, name, 'types').type)) converted.add(name);
  }
  for (const name of Object.keys(changes.rename ?? {})) findColumn(existing, name, 'rename');
  for (const name of dropped) {
    findColumn(existing, name, 'drop');
    if (renamed.has(name) || types.has(name))
      throw refusal('drop', name, 'is also in rename or types. Take it out of one.');
  }
  for (const name of added.keys()) {
    if (!existing.some((column) => column.name === name)) continue;
    const isFreed = dropped.has(name) || renamed.has(name);
    throw refusal(
      'add',
      name,
      isFreed ? 'is freed by this same call. Add it in a second one.' : 'exists already.',
    );
  }
  const folders = from.partitions.map(({ name }) => name);
  const routing = [...folders, ...routingColumns(from)];
  checkRouting(routing, 'drop', dropped);
  checkRouting(routing, 'types', converted);

  function withNewType(column: Field): Field {
    const type = types.get(column.name);
    if (converted.has(column.name)) return { ...column, type: type as DataType, isInt96: undefined };
    return { ...column, type: withFieldsOf(column.type, type) };
  }

  const columns = [
    ...from.columns.map(withNewType),
    ...Array.from(added, ([name, type]) => ({ name, type })),
  ];
  const sortBy = chooseOrder(changes.sortBy, from.sortBy);
  const droppedSort = sortBy?.find((name) => dropped.has(name));
  if (droppedSort !== undefined)
    throw refusal('drop', droppedSort, 'is in sortBy. Give this call a sortBy without it, which may be [].');
  if (columns.length > 0) checkSortColumns({ ...from, columns, sortBy });

  // A protocol finds its mappings by name, so it is asked before any name changes.
  const typed = rules.adapt({ ...from, columns, sortBy, settings: settingsOf(changes) }, from);
  const isMapped = typed.columns.some(({ fieldId }) => fieldId !== undefined);
  if (!isMapped) checkRouting(folders, 'rename', renamed.keys());
  // A rewritten file takes its partition values from the old one, which has them under the old names.
  const renamedFolder = folders.find((name) => renamed.has(name));
  if (renamedFolder !== undefined && converted.size > 0)
    throw refusal('rename', renamedFolder, 'is a partition column. Rename it in a call that has no types.');
  for (const name of Object.keys(changes.columnComments ?? {})) {
    findColumn(allColumns(typed), name, 'columnComments');
    if (dropped.has(name)) throw refusal('drop', name, 'is also in columnComments. Take it out of one.');
  }

  const outdatesJobs = renamed.size + dropped.size + converted.size > 0;
  const metadata = {
    ...withNames({ ...typed, columns: typed.columns.filter(({ name }) => !dropped.has(name)) }, renamed),
    alterations: outdatesJobs ? (from.alterations ?? 0) + 1 : from.alterations,
  };
  checkColumns(metadata);
  if (dropped.size > 0 && metadata.columns.length === 0)
    throw invalidOption('drop would leave the files with no column. Keep one.', { option: 'drop' });
  return { from, metadata, renamed, dropped, converted, isMapped };
}

function parseTypes(option: string, given: SchemaChanges['types'] = {}): Map<string, DataType> {
  const entries = Object.entries(given).map(([name, text]) => {
    const { type, notNull } = parseFieldType(text, `In ${option}, column ${quote(name)}`);
    if (notNull)
      throw refusal(option, name, "cannot become 'not null', since rows may lack a value. Leave that out.");
    return [name, type] as const;
  });
  return new Map(entries);
}

/** Refuses a change that would move rows to other folders or files. */
function checkRouting(routing: readonly string[], option: string, names: Iterable<string>): void {
  const column = [...names].find((name) => routing.includes(name));
  if (column === undefined) return;
  throw refusal(
    option,
    column,
    'decides the folder or bucket of each row, which alter does not change. Write what read() gives to a new ' +
      'dataset, with the partitionBy, bucketBy and schema that you want.',
  );
}

function withNames(metadata: TableMetadata, renamed: Alteration['renamed']): TableMetadata {
  const { columns, partitions, buckets, sortBy, settings } = metadata;
  const nameOf = (name: string): string => renamed.get(name) ?? name;
  return {
    ...metadata,
    columns: columns.map((column) => ({ ...column, name: nameOf(column.name) })),
    partitions: partitions.map(({ name, rule, ...column }) => ({
      name: nameOf(name),
      ...column,
      ...(rule && { rule: { ...rule, source: nameOf(rule.source) } }),
    })),
    buckets: buckets && { ...buckets, columns: buckets.columns.map(nameOf) },
    sortBy: sortBy?.map(nameOf),
    settings: settings && withCommentsUnder(nameOf, settings),
  };
}

function withCommentsUnder(nameOf: (name: string) => string, settings: Settings): Settings {
  const comments = Object.entries(settings.columnComments).map(([name, text]) => [nameOf(name), text]);
  return { ...settings, columnComments: Object.fromEntries(comments) };
}

function checkColumns(metadata: TableMetadata): void {
  const names = new Set<string>();
  for (const { name } of allColumns(metadata)) {
    if (names.has(name)) throw refusal('rename', name, 'would be there twice. Choose another name.');
    names.add(name);
  }
  checkColumnNames(allColumns(metadata));
  checkColumnCount(metadata.columns.length, 'The dataset');
}

function refusal(option: string, column: string, reason: string): LakesinkError {
  return invalidOption(`${option}: column ${quote(column)} ${reason}`, { option, column });
}

/** An alter's metadata takes the place of the table's, so it would undo any change since it was planned. */
export function metadataAfterAlter(
  url: string,
  state: TableState,
  { alters, metadata }: Change,
): TableMetadata {
  if (alters && state.metadata && !hasSameMetadata(alters.from, state.metadata))
    throw rowsChanged(url, state.version);
  return metadata;
}
