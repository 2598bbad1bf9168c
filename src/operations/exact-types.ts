import { LakesinkError, quote } from '../core/error.ts';
import { describeInputs } from '../scan/contents.ts';
import { openDataFiles } from '../scan/open-file.ts';
import { type DataType, type Field, type Schema, sameType, typeName, typesByName } from '../schema/types.ts';
import type { Snapshot } from '../table/hive/snapshot.ts';

/**
 * The columns of another tool's Parquet files, as more files must be written. Engines read a folder by the types of
 * one file, or cast between them, so a column that we cannot write in the type that it has is refused.
 */
export async function withExactTypes(
  { root, files }: Snapshot,
  columns: Schema,
  signal: AbortSignal | undefined,
): Promise<Schema> {
  const described = await describeInputs(openDataFiles(root, files), 'parquet', {}, { signal });
  const inFiles = new Map(described.columns.map((field) => [field.name, field]));

  return columns.map((column) => {
    const found = inFiles.get(column.name) ?? column;
    checkWritable(root.url, found, column);
    return found.isInt96 ? { ...column, isInt96: true } : column;
  });
}

function checkWritable(url: string, found: Field, wanted: Field): void {
  const place = `Column ${quote(found.name)} of ${url}`;
  if (found.foreignType) {
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `${place} holds ${found.foreignType}, which lakesink cannot write. Files with ${typeName(wanted.type)} in ` +
        'its place would change how other engines read the folder, so nothing was written. ' +
        'Write what read() gives to a new dataset, and use that.',
    );
  }
  if (keepsType(found.type, wanted.type)) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `${place} is ${typeName(found.type)}, and schema declares ${typeName(wanted.type)}. Other engines need one ` +
      'type in all files, so nothing was written. Take the column out of schema, or write what read() gives to a new dataset.',
  );
}

/** A declared type may add fields to a struct, and give a type to what is always null. */
function keepsType(found: DataType, declared: DataType): boolean {
  if (found.kind === 'array' && declared.kind === 'array') return keepsType(found.element, declared.element);
  if (found.kind === 'map' && declared.kind === 'map') return keepsType(found.value, declared.value);
  if (found.kind === 'struct' && declared.kind === 'struct') {
    const types = typesByName(declared.fields);
    return found.fields.every(({ name, type }) => keepsType(type, types.get(name) ?? type));
  }
  return 'isAlwaysNull' in found || sameType(found, declared);
}
