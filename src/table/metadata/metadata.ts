import { isDeepStrictEqual } from 'node:util';
import { wherePartitions } from '../../filter/replace-where.ts';
import type { Where } from '../../filter/where.ts';
import type { Compression, CsvOptions, FileFormat, FormatName, JsonOptions } from '../../formats/options.ts';
import type { BucketSpec } from '../../partition/buckets.ts';
import type { PartitionColumn } from '../../partition/values.ts';
import type { Declared } from '../../schema/declared.ts';
import { hasGrownFrom } from '../../schema/merge.ts';
import { parseType } from '../../schema/parse-type.ts';
import { type DataType, type Field, type Schema, typeName } from '../../schema/types.ts';
import type { Settings } from './settings.ts';

/** All that a table's files have in common. It is stored with each commit. */
export interface TableMetadata {
  readonly format: FileFormat;
  /** The columns inside the files, in order. Empty if no write has yet had rows or a full schema. */
  readonly columns: Schema;
  /** The partition columns, outermost first. */
  readonly partitions: readonly PartitionColumn[];
  readonly buckets?: BucketSpec;
  /** The columns by which each job sorts the rows that it writes, if there are any. Older files may be in any order. */
  readonly sortBy?: readonly string[];
  /** How many jobs have renamed, dropped or converted columns. Files that were staged under another count do not fit. */
  readonly alterations?: number;
  /** What the job that creates or alters the table sets. A table's own metadata never has it. */
  readonly settings?: Settings;
  /** The columns that a reader has declared with another type than the stored one. It is never stored. */
  readonly retyped?: readonly string[];
}

/** A partition column whose type is not known yet. */
export type PartitionSpec = Omit<PartitionColumn, 'type'>;

/** The options that the user gave for a table's files. Those left out follow the table. */
export interface TableSpec extends Declared {
  /** Set by `format: 'delta'`, which also makes `format` Parquet. */
  readonly protocol?: 'delta';
  readonly format?: FormatName;
  readonly compression?: Compression;
  readonly csv: CsvOptions;
  readonly json?: JsonOptions;
  readonly partitionBy?: readonly PartitionSpec[];
  readonly bucketBy?: BucketSpec;
  /** An empty list asks for no order. */
  readonly sortBy?: readonly string[];
  readonly settings?: Settings;
}

export const EMPTY_SPEC: TableSpec = { csv: {}, types: new Map() };

interface JsonColumn extends Omit<PartitionColumn, 'type'> {
  readonly type: string;
  /** The type in full, if fields inside it have ids or physical names, which its name leaves out. */
  readonly mappedType?: DataType;
}

/** Metadata as a journal record or a job handle holds it, with types as users write them. */
export interface MetadataJson extends Omit<TableMetadata, 'columns' | 'partitions'> {
  readonly columns: readonly JsonColumn[];
  readonly partitions: readonly JsonColumn[];
}

export function metadataToJson(metadata: TableMetadata): MetadataJson {
  const { format, columns, partitions, buckets, sortBy, alterations, settings } = metadata;
  const toJson = (column: PartitionColumn): JsonColumn => ({
    ...column,
    type: typeName(column.type),
    ...(hasMappedFields(column.type) && { mappedType: column.type }),
  });
  return {
    format,
    columns: columns.map(toJson),
    partitions: partitions.map(toJson),
    buckets,
    sortBy,
    alterations,
    settings,
  };
}

function hasMappedFields(type: DataType): boolean {
  if (type.kind === 'array') return hasMappedFields(type.element);
  if (type.kind === 'map') return hasMappedFields(type.value);
  if (type.kind !== 'struct') return false;
  return type.fields.some(
    (field) => (field.fieldId ?? field.physicalName) !== undefined || hasMappedFields(field.type),
  );
}

export function metadataFromJson(json: MetadataJson | undefined): TableMetadata | undefined {
  const parse = ({ mappedType, ...column }: JsonColumn): PartitionColumn => ({
    ...column,
    type: mappedType ?? parseType(column.type),
  });
  return json && { ...json, columns: json.columns.map(parse), partitions: json.partitions.map(parse) };
}

export function hasSameMetadata(a: TableMetadata | undefined, b: TableMetadata | undefined): boolean {
  // Stored metadata lacks the properties that are undefined, so both are compared as they would be stored.
  const asStored = (metadata: TableMetadata | undefined): unknown =>
    metadata && JSON.parse(JSON.stringify(metadataToJson(metadata)));
  return isDeepStrictEqual(asStored(a), asStored(b));
}

/** The columns in the files, then the partition columns. */
export function allColumns({ columns, partitions }: TableMetadata): Schema {
  return [...columns, ...partitions];
}

/** The source's columns that decide which file a row goes to. */
export function routingColumns({ partitions, buckets }: FileLayout): string[] {
  return [...partitions.map(({ name, rule }) => rule?.source ?? name), ...(buckets?.columns ?? [])];
}

/** Those, and the columns that decide a row's place in its file. */
export function layoutColumns(layout: FileLayout): string[] {
  return [...routingColumns(layout), ...(layout.sortBy ?? [])];
}

/** The metadata that is settled before any row is seen. */
export interface FileLayout extends Pick<TableMetadata, 'format' | 'buckets' | 'sortBy'> {
  readonly partitions: readonly PartitionSpec[];
}

/** The metadata with a reader's declared types. Metadata with no columns describes no file, so it gives `undefined`. */
export function withDeclaredTypes(
  metadata: TableMetadata | undefined,
  declared: TableSpec['types'],
): TableMetadata | undefined {
  if (!metadata || metadata.columns.length === 0) return undefined;

  function declare<Column extends Field>(column: Column): Column {
    const type = declared.get(column.name) ?? column.type;
    // The stored type has the ids and physical names of its fields, and any fields that jobs have added since.
    return hasGrownFrom(column.type, type) ? column : { ...column, type };
  }
  const columns = metadata.columns.map(declare);
  return {
    ...metadata,
    columns,
    retyped: columns.filter((column, at) => column !== metadata.columns[at]).map(({ name }) => name),
    partitions: metadata.partitions.map(declare),
  };
}

/** What an `alter` changed to arrive at its metadata. */
export interface Alteration {
  /** The metadata that it changes. If the table's is another by the commit, that is a read conflict. */
  readonly from: TableMetadata;
  readonly metadata: TableMetadata;
  /** New names, by the old. */
  readonly renamed: ReadonlyMap<string, string>;
  readonly dropped: ReadonlySet<string>;
  /** The columns whose values must be converted, by their old names. A struct that only gains fields is not one. */
  readonly converted: ReadonlySet<string>;
}

/** Where protocols differ in the metadata that a job may give its files. */
export interface ProtocolRules {
  /** Those of a table's columns that an overwrite keeps, each with its type unless another is declared. */
  keptByOverwrite<Column extends Field>(columns: readonly Column[]): readonly Column[];
  /**
   * Adds what the protocol needs in the metadata, such as physical names, and throws if the table cannot take it.
   * `current` is the metadata that it evolved from.
   */
  adapt(metadata: TableMetadata, current: TableMetadata | undefined): TableMetadata;
  /** Turns `replaceWhere` into conditions on partition columns. Throws if it may select only part of a partition. */
  replacedBy(where: Where, metadata: TableMetadata): Where;
}

/** An overwrite begins afresh, and files need nothing besides their columns' names and types. */
export const BASIC_RULES: ProtocolRules = {
  keptByOverwrite: () => [],
  adapt: (metadata) => metadata,
  replacedBy: wherePartitions,
};
