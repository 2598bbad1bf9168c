import type { ScanRequest } from '../../../batch/source.ts';
import { mapInParallel } from '../../../core/async.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import { checkColumnCount } from '../../../schema/column-names.ts';
import { type Field, type Schema, typeName } from '../../../schema/types.ts';
import type { InputFile } from '../../format.ts';
import { Physical } from '../spec.ts';
import { inFile } from './errors.ts';
import { FileBytes } from './file-bytes.ts';
import { readFooter, TAIL_BYTES } from './footer.ts';
import { leavesOf, type Shape, typeOf } from './shape.ts';
import { canRead, widen } from './widen.ts';

const CONCURRENCY = 16;

/** A column, with the URL of the file that its type came from. */
interface FileField extends Field {
  readonly url: string;
}

/** Returns the union of the files' columns, each in its declared type if that holds all values, or else the widest. */
export async function commonSchema(files: readonly InputFile[], request: ScanRequest): Promise<Schema> {
  const columns = new Map<string, FileField>();
  for (const [schema, url] of await distinctSchemas(files, request.signal)) {
    for (const field of schema) {
      const { name, type } = field;
      const declared = request.types?.get(name);
      const fileField = { ...field, type: declared && canRead(type, declared) ? declared : type, url };
      columns.set(name, reconcile(name, columns.get(name) ?? fileField, fileField));
    }
    checkColumnCount(columns.size, `With ${url}, the folder`);
  }
  return Array.from(columns.values(), ({ url: _, ...field }) => field);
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

async function readSchema(file: InputFile, signal?: AbortSignal): Promise<Schema> {
  try {
    const { columns } = await readFooter(new FileBytes(file, signal), TAIL_BYTES);
    return Array.from(columns, ([name, shape]) => fieldOf(name, shape));
  } catch (error) {
    throw inFile(file.url, error);
  }
}

function reconcile(name: string, first: FileField, second: FileField): FileField {
  const type = widen(first.type, second.type);
  if (type) {
    return {
      name,
      type,
      url: type === first.type ? first.url : second.url,
      foreignType: first.foreignType ?? second.foreignType,
      // A column stays INT96 only if every file that has timestamps in it stores them so.
      isInt96: (first.isInt96 ?? second.isInt96) && (second.isInt96 ?? true),
    };
  }
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(name)} is ${typeName(first.type)} in ${first.url} but ${typeName(second.type)} in ` +
      `${second.url}, and no type holds both exactly. Read the files separately, or write one of them again.`,
    { file: second.url, column: name },
  );
}

// Each field also records how the file stores it, if that differs from how we would write its type.

function fieldOf(name: string, shape: Shape): Field {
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
      if (typeOf(shape.key).kind !== 'string') return 'a map whose keys are not strings';
      return foreignTypeIn(shape.key) ?? foreignTypeIn(shape.value);
  }
}
