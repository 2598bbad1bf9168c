// A table's schema, between the JSON in its `metaData` and our `TableMetadata`.

import { isDeepStrictEqual } from 'node:util';
import { LakesinkError, messageOf, quote } from '../../../core/error.ts';
import { isObject } from '../../../core/options.ts';
import type { Compression } from '../../../formats/options.ts';
import type { TimeRule, TimeUnit } from '../../../partition/time-rule.ts';
import { checkColumnCount } from '../../../schema/column-names.ts';
import { MAX_NESTING } from '../../../schema/limits.ts';
import { parseType } from '../../../schema/parse-type.ts';
import type { DataType, Field, Schema } from '../../../schema/types.ts';
import { BINARY, isNested, JSON_TYPE, STRING, typeName } from '../../../schema/types.ts';
import { allColumns, type TableMetadata } from '../../metadata/metadata.ts';
import { chooseOrder, isSortable } from '../../metadata/sort-order.ts';
import type { MetaData } from './actions.ts';
import { damaged, parseJson } from './damage.ts';
import { columnMapping, type Definition } from './features.ts';
import { ALTERATIONS, CODEC, MAX_COLUMN_ID, SORT_BY, TIME_RULES } from './properties.ts';

export type TypeJson =
  | string
  | StructJson
  | { readonly type: 'array'; readonly elementType: TypeJson; readonly containsNull: boolean }
  | {
      readonly type: 'map';
      readonly keyType: TypeJson;
      readonly valueType: TypeJson;
      readonly valueContainsNull: boolean;
    };

interface StructJson {
  readonly type: 'struct';
  readonly fields: readonly FieldJson[];
}

export interface FieldJson {
  readonly name: string;
  readonly type: TypeJson;
  readonly nullable: boolean;
  readonly metadata?: Readonly<Record<string, unknown>>;
}

const TIME_UNITS: readonly TimeUnit[] = ['year', 'month', 'day', 'hour'];

const FIELD_ID = 'delta.columnMapping.id';
const PHYSICAL_NAME = 'delta.columnMapping.physicalName';

/** Field metadata that is true for a field whose strings, also inside arrays and as the values of maps, are JSON text. */
const IS_JSON = 'lakesink.json';

/** Field metadata that Spark takes for the field's type, such as `varchar(8)` or `array<char(2)>`. */
export const CHAR_TYPE = '__CHAR_VARCHAR_TYPE_STRING';

/** Field metadata that describes the field's type. */
const ABOUT_THE_TYPE = [CHAR_TYPE, 'delta.typeChanges'];

const PRIMITIVE =
  /^(?:string|boolean|binary|byte|short|integer|long|float|double|date|timestamp|timestamp_ntz|decimal\(.*\))$/;

/** The foreign types that can be read. A `void` column is never stored, and is read as a string that is always null. */
const VOID = 'void';
const NESTED_KEYS = 'a map with nested keys';

const CODECS = new Map<string | undefined, Compression>([
  ['uncompressed', 'none'],
  ['none', 'none'],
  ['gzip', 'gzip'],
  ['zstd', 'zstd'],
]);

export function schemaJson({ schemaString }: MetaData): StructJson {
  return parseJson(schemaString) as StructJson;
}

/** The partition columns come last, wherever the table's schema has them. */
export function tableMetadata(url: string, definition: Definition): TableMetadata {
  try {
    return metadataOf(url, definition);
  } catch (error) {
    if (error instanceof LakesinkError && error.code === 'LIMIT_EXCEEDED') throw error;
    throw damaged(`${url}/_delta_log`, `its schema is not valid (${messageOf(error)})`, error);
  }
}

function metadataOf(url: string, definition: Definition): TableMetadata {
  const { partitionColumns, configuration } = definition.metaData;
  const isMapped = columnMapping(definition) !== 'none';
  const fields = fieldsOf(schemaJson(definition.metaData), isMapped, 0);
  checkColumnCount(fields.length, url);

  const columns = new Map(fields.map((field) => [field.name.toLowerCase(), field]));
  const partitions = partitionColumns.map((name) => {
    const field = columns.get(name.toLowerCase());
    if (!field) throw new Error(`it lacks the partition column ${quote(name)}`);
    return field;
  });
  if (new Set(partitions).size < partitions.length) throw new Error('it names a partition column twice');
  if (!/^\d{1,10}$/.test(configuration[MAX_COLUMN_ID] ?? '0')) throw new Error(`${MAX_COLUMN_ID} is no id`);
  const rules = timeRulesOf(definition.metaData);
  const compression = CODECS.get(configuration[CODEC]?.toLowerCase()) ?? 'snappy';
  const inFiles = fields.filter((field) => !partitions.includes(field));

  return {
    format: { name: 'parquet', compression, csv: {} },
    columns: inFiles,
    partitions: partitions.map((field) =>
      rules.has(field.name) ? { ...field, rule: rules.get(field.name) } : field,
    ),
    sortBy: sortOrderOf(definition.metaData, inFiles),
    alterations: Number(configuration[ALTERATIONS]) || undefined,
  };
}

/** Another engine does not know the property, so it may have renamed, dropped or replaced a column that it names. */
function sortOrderOf({ configuration }: MetaData, columns: readonly Field[]): TableMetadata['sortBy'] {
  const names = parseJson(configuration[SORT_BY] ?? '[]', SORT_BY);
  if (!Array.isArray(names)) throw new Error(`${SORT_BY} holds no list of columns`);

  // A table that has had no rows yet has no columns.
  const isUsable = (name: unknown): boolean =>
    columns.length === 0 || columns.some((column) => column.name === name && isSortable(column));
  return chooseOrder(names.filter(isUsable), undefined);
}

function timeRulesOf({ configuration }: MetaData): Map<string, TimeRule> {
  const rules = parseJson(configuration[TIME_RULES] ?? '{}', TIME_RULES);
  if (!isObject(rules) || !Object.values(rules).every(isTimeRule))
    throw new Error(`${TIME_RULES} holds no time rules`);
  return new Map(Object.entries(rules));
}

function isTimeRule(rule: Partial<TimeRule> | null): boolean {
  const { unit, source, timeZone } = rule ?? {};
  return TIME_UNITS.includes(unit as TimeUnit) && typeof source === 'string' && typeof timeZone === 'string';
}

function fieldsOf(struct: StructJson, isMapped: boolean, depth: number): Field[] {
  if (!Array.isArray(struct?.fields)) throw new Error('a struct has no list of fields');
  const names = new Set<string>();

  return struct.fields.map((field: FieldJson) => {
    if (typeof field?.name !== 'string') throw new Error('a field has no name');
    if (names.has(field.name)) throw new Error(`two fields are named ${quote(field.name)}`);
    names.add(field.name);
    return fieldOf(field, isMapped, depth);
  });
}

export function isReadable(foreignType: string | undefined): boolean {
  return foreignType === undefined || foreignType === VOID || foreignType === NESTED_KEYS;
}

/** A type that we lack, at any depth, becomes the field's `foreignType`. */
function fieldOf(
  { name, type: json, nullable, metadata }: FieldJson,
  isMapped: boolean,
  depth: number,
): Field {
  const foreign: string[] = [];

  function typeOf(json: TypeJson, depth: number): DataType {
    if (depth > MAX_NESTING) throw new Error(`its types nest more than ${MAX_NESTING} deep`);
    if (typeof json !== 'string' && typeof json?.type !== 'string')
      throw new Error(`${quote(name)} has no type`);
    if (json === 'string' && metadata?.[IS_JSON] === true) return JSON_TYPE;
    if (typeof json === 'string' && PRIMITIVE.test(json)) return parseType(json);

    if (typeof json === 'object' && json.type === 'struct') {
      const fields = fieldsOf(json, isMapped, depth + 1);
      foreign.push(...fields.flatMap(({ foreignType }) => foreignType ?? []));
      return { kind: 'struct', fields };
    }
    if (typeof json === 'object' && json.type === 'array')
      return { kind: 'array', element: typeOf(json.elementType, depth + 1) };
    if (typeof json === 'object' && json.type === 'map')
      return mapOf(typeOf(json.keyType, depth + 1), typeOf(json.valueType, depth + 1));

    foreign.push(typeof json === 'string' ? json : (json as { type: string }).type);
    return json === VOID ? STRING : BINARY;
  }

  function mapOf(key: DataType, value: DataType): DataType {
    if (!isNested(key)) return { kind: 'map', key: key.kind === 'json' ? STRING : key, value };
    foreign.push(NESTED_KEYS);
    const fields = Object.entries({ key, value }).map(([name, type]) => ({ name, type }));
    return { kind: 'array', element: { kind: 'struct', fields } };
  }

  const type = typeOf(json, depth);
  const maxLength = /^(?:var)?char\((\d+)\)$/i.exec(String(metadata?.[CHAR_TYPE]))?.[1];
  return {
    name,
    type,
    ...(nullable === false && { notNull: true }),
    ...(maxLength && { maxLength: Number(maxLength) }),
    ...(foreign.length > 0 && { foreignType: foreign.find((name) => !isReadable(name)) ?? foreign[0] }),
    ...(isMapped && mappingOf(name, metadata)),
  };
}

/** Throws if a field has no id or physical name, since a reader would then not find it in the files, and give nulls. */
function mappingOf(name: string, metadata: FieldJson['metadata']): Pick<Field, 'fieldId' | 'physicalName'> {
  const fieldId = metadata?.[FIELD_ID];
  const physicalName = metadata?.[PHYSICAL_NAME];
  if (typeof fieldId === 'number' && Number.isSafeInteger(fieldId) && typeof physicalName === 'string')
    return { fieldId, physicalName };
  throw new Error(`column ${quote(name)} has no physical name and id`);
}

/**
 * The `schemaString` for this metadata. A field that `previous` has keeps its place, and all that our types do not
 * express: its comment and other metadata, `containsNull`, and a type that we lack.
 */
export function schemaString(metadata: TableMetadata, previous?: MetaData): string {
  return JSON.stringify(structJson(allColumns(metadata), previous && schemaJson(previous)));
}

function structJson(schema: Schema, previous: StructJson | undefined): StructJson {
  const earlier = previous?.fields ?? [];
  const places = new Map(earlier.map(({ name }, place) => [name, place]));
  const placed = schema.map((field) => ({ field, place: places.get(field.name) ?? earlier.length }));
  placed.sort((a, b) => a.place - b.place);
  return { type: 'struct', fields: placed.map(({ field, place }) => fieldJson(field, earlier[place])) };
}

function fieldJson(field: Field, previous: FieldJson | undefined): FieldJson {
  const { name, type, notNull, fieldId, physicalName = name, foreignType } = field;
  const keepsType = previous && foreignType !== undefined && type.kind !== 'struct';
  const json = keepsType ? previous.type : typeJson(type, previous?.type);
  const isRetyped = previous !== undefined && !isDeepStrictEqual(bareType(json), bareType(previous.type));
  const kept = Object.entries(previous?.metadata ?? {}).filter(
    ([key]) => !(isRetyped && ABOUT_THE_TYPE.includes(key)),
  );
  return {
    name,
    type: json,
    nullable: !notNull,
    metadata: {
      ...Object.fromEntries(kept),
      [IS_JSON]: innermostType(type).kind === 'json' || undefined,
      ...(fieldId !== undefined && { [FIELD_ID]: fieldId, [PHYSICAL_NAME]: physicalName }),
    },
  };
}

/** A type without the fields of its structs, which have metadata of their own. */
function bareType(json: TypeJson): unknown {
  if (typeof json === 'string') return json.replaceAll(' ', '');
  if (json.type === 'array') return [bareType(json.elementType)];
  return json.type === 'map' ? [bareType(json.keyType), bareType(json.valueType)] : json.type;
}

/** The type inside any arrays and maps. */
function innermostType(type: DataType): DataType {
  if (type.kind === 'array') return innermostType(type.element);
  return type.kind === 'map' ? innermostType(type.value) : type;
}

interface NestedField {
  readonly field: Field;
  /** The fields from its column down to itself. */
  readonly path: readonly Field[];
  /** Whether an array or a map encloses it. */
  readonly isInCollection: boolean;
}

/** Every field at any depth, each before those that it holds. */
export function nestedFields(fields: Schema, parents: Schema = [], isInCollection = false): NestedField[] {
  return fields.flatMap((field) => {
    const found = { field, path: [...parents, field], isInCollection };
    const inner = innermostType(field.type);
    if (inner.kind !== 'struct') return found;
    return [found, ...nestedFields(inner.fields, found.path, isInCollection || inner !== field.type)];
  });
}

function typeJson(type: DataType, previous: TypeJson | undefined): TypeJson {
  const before = typeof previous === 'object' ? previous : undefined;
  switch (type.kind) {
    case 'struct':
      return structJson(type.fields, before?.type === 'struct' ? before : undefined);
    case 'array': {
      const { elementType = undefined, containsNull = true } = before?.type === 'array' ? before : {};
      return { type: 'array', elementType: typeJson(type.element, elementType), containsNull };
    }
    case 'map': {
      const { valueType = undefined, valueContainsNull = true } = before?.type === 'map' ? before : {};
      const keyType = typeJson(type.key, undefined);
      return { type: 'map', keyType, valueType: typeJson(type.value, valueType), valueContainsNull };
    }
    case 'int':
      return 'integer';
    case 'json':
      return 'string';
    default:
      return typeName(type);
  }
}
