import type { ScanRequest } from '../../../batch/source.ts';
import { mapInParallel } from '../../../core/async.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import { checkColumnCount } from '../../../schema/column-names.ts';
import { canRead } from '../../../schema/merge.ts';
import type { DataType, Field, ScalarType, Schema } from '../../../schema/types.ts';
import { sameType, typeName } from '../../../schema/types.ts';
import { holdsAll, WIDENINGS } from '../../../schema/widening.ts';
import type { InputFile } from '../../format.ts';
import { Physical } from '../spec.ts';
import { canConvert } from './convert.ts';
import { damaged, inFile } from './errors.ts';
import { FileBytes } from './file-bytes.ts';
import { type Footer, readFooter, TAIL_BYTES } from './footer.ts';
import { leavesOf, type Shape, typeOf } from './shape.ts';

const CONCURRENCY = 16;

/** A column, with the URL of the file that its type came from. */
interface FileField extends Field {
  readonly url: string;
}

/**
 * Returns the union of the files' columns. Each has its declared type if that holds all values, or else the widest of
 * its types. If there is none, a declared type that the values may convert to settles it.
 */
export async function commonSchema(files: readonly InputFile[], request: ScanRequest): Promise<Schema> {
  const columns = new Map<string, FileField[]>();
  for (const [schema, url] of await distinctSchemas(files, request.signal)) {
    for (const field of schema) {
      const versions = columns.get(field.name) ?? [];
      versions.push({ ...field, url });
      columns.set(field.name, versions);
    }
    checkColumnCount(columns.size, `With ${url}, the folder`);
  }
  return Array.from(columns.values(), (versions) => {
    const { url: _, ...field } = commonField(versions, request);
    return field;
  });
}

function commonField(versions: readonly FileField[], { types, wanted }: ScanRequest): FileField {
  const [first] = versions;
  const declared = types?.get(first.name);
  const isDeclaredFor = (rule: typeof canConvert): boolean =>
    declared !== undefined && versions.every(({ type }) => canRead(type, declared, rule));

  let common = first;
  for (const version of versions) {
    const type = WIDENINGS.parquetFiles(common.type, version.type);
    if (type) common = merge(common, version, type);
    else if (declared && isDeclaredFor(canConvert)) return { ...common, type: declared };
    else if (!wanted || wanted.has(first.name)) throw disagreement(common, version);
  }
  return declared && isDeclaredFor(holdsAll) ? { ...common, type: declared } : common;
}

/** Maps each distinct schema to the URL of the first file that has it. */
async function distinctSchemas(
  files: readonly InputFile[],
  signal?: AbortSignal,
): Promise<Map<Schema, string>> {
  const known = new Map<string, Schema>();
  const schemas = await mapInParallel(files, CONCURRENCY, async (file) => {
    const schema = await readSchema(file, signal);
    const key = JSON.stringify(schema);
    if (!known.has(key)) known.set(key, schema);
    return known.get(key) as Schema;
  });

  const urls = new Map<Schema, string>();
  for (const [index, schema] of schemas.entries()) {
    if (!urls.has(schema)) urls.set(schema, files[index].url);
  }
  return urls;
}

/** `check` may refuse the footer. */
async function readSchema(
  file: InputFile,
  signal?: AbortSignal,
  check?: (footer: Footer) => void,
): Promise<Schema> {
  try {
    const footer = await readFooter(new FileBytes(file, signal), TAIL_BYTES);
    check?.(footer);
    return Array.from(footer.columns, ([name, shape]) => fieldOf(name, shape));
  } catch (error) {
    throw inFile(file.url, error);
  }
}

/**
 * Another writer's footer has no checksum, but it holds each name twice: in the schema and in each row group. This
 * refuses a file in which the two differ. Data files are not held to that, since most readers ignore the second.
 */
export function readCheckedSchema(file: InputFile, signal?: AbortSignal): Promise<Schema> {
  return readSchema(file, signal, ({ leaves, rowGroups }) => {
    const [group] = rowGroups();
    if (group && !leaves.every((leaf) => group.agreesOnPath(leaf))) throw damaged('a column has two names');
  });
}

function merge(first: FileField, second: FileField, type: DataType): FileField {
  const mixesZones = [first, second].some((field) => !canRead(field.type, type, keepsZone));
  return {
    name: first.name,
    type,
    url: sameType(type, first.type) ? first.url : second.url,
    foreignType:
      first.foreignType ??
      second.foreignType ??
      (mixesZones ? 'timestamps with and without a time zone' : undefined),
    // A column stays INT96 only if every file that has timestamps in it stores them so.
    isInt96: (first.isInt96 ?? second.isInt96) && (second.isInt96 ?? true),
  };
}

function keepsZone(from: ScalarType, to: ScalarType): boolean {
  return from.kind !== 'timestamp_ntz' || to.kind === from.kind;
}

function disagreement(first: FileField, second: FileField): LakesinkError {
  const { name } = first;
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(name)} is ${typeName(first.type)} in ${first.url} but ${typeName(second.type)} in ` +
      `${second.url}, and no type holds both exactly. Declare in schema a type that its values convert to, ` +
      'leave it out with columns, or write one of the files again.',
    { file: second.url, column: name, suggestions: [{ option: 'schema' }, { option: 'columns' }] },
  );
}

// Each field also records how the file stores it, if that differs from how we would write its type.

export function fieldOf(name: string, shape: Shape): Field {
  const times = leavesOf(shape).filter(({ scalar }) => scalar.type.kind === 'timestamp');
  const int96s = times.filter(({ scalar }) => scalar.physical === Physical.INT96);
  const mixture = int96s.length > 0 && int96s.length < times.length;
  return {
    name,
    type: typeOf(shape),
    foreignType: foreignTypeIn(shape) ?? (mixture ? 'INT96 timestamps beside others' : undefined),
    isInt96: times.length > 0 ? int96s.length > 0 : undefined,
  };
}

function foreignTypeIn(shape: Shape): string | undefined {
  switch (shape.kind) {
    case 'leaf':
      return shape.scalar.foreignType;
    case 'struct':
      return shape.foreignType ?? [...shape.fields.values()].map(foreignTypeIn).find(Boolean);
    case 'array':
      return shape.foreignType ?? foreignTypeIn(shape.element);
    case 'map':
      if (typeOf(shape.key).kind === 'binary') return 'a map whose keys are binary';
      return foreignTypeIn(shape.key) ?? foreignTypeIn(shape.value);
  }
}
