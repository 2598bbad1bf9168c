// Column mapping for writers: the ids and physical names of new fields, and whether staged files still suit the table.

import { createHash } from 'node:crypto';
import { type DataType, type Field, isNested, typeName } from '../../../schema/types.ts';
import { allColumns, type ProtocolRules, type TableMetadata } from '../../metadata/metadata.ts';
import { columnMapping } from '../log/features.ts';
import type { LogState } from '../log/log.ts';
import { MAX_COLUMN_ID } from '../log/properties.ts';
import { nestedFields } from '../log/schema-json.ts';
import { askedFeatures } from './settable.ts';

/** Spark refuses these in a name, unless the table has column mapping. */
export const NEEDS_MAPPING = /[ ,;{}()\n\t=]/;

type Mapping = Pick<Field, 'fieldId' | 'physicalName'>;

/** Every field at any depth, by the JSON of its path of names. */
export function fieldsByPath(metadata: TableMetadata | undefined): Map<string, Field> {
  const fields = nestedFields(metadata ? allColumns(metadata) : []);
  return new Map(fields.map(({ field, path }) => [JSON.stringify(path.map(({ name }) => name)), field]));
}

/** A type's name without the fields of its structs. */
export function outlineOf(type: DataType): string {
  if (!isNested(type)) return typeName(type);
  if (type.kind === 'array') return `array<${outlineOf(type.element)}>`;
  return type.kind === 'map' ? `map<${typeName(type.key)},${outlineOf(type.value)}>` : 'struct';
}

export function fieldNeedingMapping(
  metadata: TableMetadata,
  except?: ReadonlyMap<string, Field>,
): Field | undefined {
  return [...fieldsByPath(metadata)].find(
    ([path, { name }]) => NEEDS_MAPPING.test(name) && !except?.has(path),
  )?.[1];
}

export function isMapped(metadata: TableMetadata): boolean {
  return allColumns(metadata).some(({ fieldId }) => fieldId !== undefined);
}

/** Whether the table has column mapping, or gets it by this job's properties. */
export function wantsMapping(state: LogState | undefined, { settings }: TableMetadata): boolean {
  return (state && columnMapping(state) !== 'none') || askedFeatures(settings).includes('columnMapping');
}

/** Maps every field to the name that it has, so that the files which are there stay valid. */
export function mappedInPlace(metadata: TableMetadata): TableMetadata {
  let lastId = 0;
  return withMappings(metadata, (_path, { name }) => ({ fieldId: ++lastId, physicalName: name }));
}

/** The highest id that the table, or any of these fields, has used. */
export function maxColumnId(state: LogState | undefined, metadata?: TableMetadata): number {
  const fields = [...fieldsByPath(state?.metadata).values(), ...fieldsByPath(metadata).values()];
  const recorded = Number(state?.metaData.configuration[MAX_COLUMN_ID] ?? 0);
  return fields.reduce((highest, { fieldId = 0 }) => Math.max(highest, fieldId), recorded);
}

/** Gives each field the mapping that `choose` finds for its path. */
export function withMappings(
  metadata: TableMetadata,
  choose: (path: string, field: Field) => Mapping,
): TableMetadata {
  function mapField<Column extends Field>(field: Column, parents: readonly string[]): Column {
    const path = [...parents, field.name];
    const { fieldId, physicalName } = choose(JSON.stringify(path), field);
    return { ...field, fieldId, physicalName, type: mapType(field.type, path) };
  }

  function mapType(type: DataType, path: readonly string[]): DataType {
    if (type.kind === 'array') return { ...type, element: mapType(type.element, path) };
    if (type.kind === 'map') return { ...type, value: mapType(type.value, path) };
    if (type.kind !== 'struct') return type;
    return { ...type, fields: type.fields.map((field) => mapField(field, path)) };
  }

  return {
    ...metadata,
    columns: metadata.columns.map((field) => mapField(field, [])),
    partitions: metadata.partitions.map((field) => mapField(field, [])),
  };
}

/**
 * Maps the columns of one job. A field keeps its mapping for the whole job, even if more fields show later. Nothing
 * is random, so that two jobs which add the same column at once write files that agree.
 */
export function columnMapper(state: LogState | undefined): ProtocolRules['adapt'] {
  const isNewTable = !state || (hasNoSchemaYet(state) && columnMapping(state) === 'none');
  const known: Map<string, Mapping> = fieldsByPath(hasNoSchemaYet(state) ? undefined : state?.metadata);
  let lastId = 0;

  return (metadata, earlier) => {
    if (!wantsMapping(state, metadata) && !(hasNoSchemaYet(state) && fieldNeedingMapping(metadata)))
      return withMappings(metadata, () => ({}));

    // `earlier` may hold fields that a job which has yet to commit has mapped.
    for (const [path, field] of fieldsByPath(earlier?.columns.length ? earlier : undefined))
      if (field.fieldId !== undefined && !known.has(path)) known.set(path, field);
    lastId = Math.max(lastId, maxColumnId(state, earlier));

    return withMappings(metadata, (path, { name }) => {
      // When a table gets mapping, the fields that it has keep the names that they have in its files.
      const found = known.get(path);
      const mapping = found
        ? { fieldId: found.fieldId ?? ++lastId, physicalName: found.physicalName ?? name }
        : newMapping(++lastId, name, isNewTable);
      known.set(path, mapping);
      return mapping;
    });
  };
}

/**
 * Only a new table uses a field's own name as its physical name. In any other, a dropped or renamed column may have
 * that physical name already, in some letter case.
 */
function newMapping(fieldId: number, name: string, isNewTable: boolean): Mapping {
  if (isNewTable && !NEEDS_MAPPING.test(name)) return { fieldId, physicalName: name };

  const hex = createHash('sha256').update(`${fieldId} ${name}`).digest('hex');
  const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
  return { fieldId, physicalName: `col-${uuid}` };
}

/** Also true after a first job with no rows, which leaves no columns. The first real schema may still raise the protocol. */
export function hasNoSchemaYet(state: LogState | undefined): boolean {
  return !state || (state.metadata.columns.length === 0 && columnMapping(state) !== 'id');
}
