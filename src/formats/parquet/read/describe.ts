import { LakesinkError } from '../../../core/error.ts';
import { mapInParallel } from '../../../core/parallel.ts';
import { quote } from '../../../core/quote.ts';
import { checkColumnCount } from '../../../schema/column-names.ts';
import type { ScanRequest } from '../../../schema/source.ts';
import { type DataType, type Schema, typeName } from '../../../schema/types.ts';
import type { InputFile } from '../../format.ts';
import { inFile } from './fault.ts';
import { FileBytes } from './file-bytes.ts';
import { readFooter, TAIL_BYTES } from './footer.ts';
import { schemaOf } from './shape.ts';
import { canRead, widen } from './widen.ts';

const CONCURRENCY = 16;

/** A type, and the file that has it. */
interface Sighting {
  readonly type: DataType;
  readonly url: string;
}

/** Every column of any of the files, in a type that holds all its values: the declared one, if that does. */
export async function commonSchema(files: readonly InputFile[], request: ScanRequest): Promise<Schema> {
  const columns = new Map<string, Sighting>();
  for (const [schema, url] of await distinctSchemas(files, request.signal)) {
    for (const { name, type } of schema) {
      const declared = request.types?.get(name);
      const sighting = { type: declared && canRead(type, declared) ? declared : type, url };
      columns.set(name, reconcile(name, columns.get(name) ?? sighting, sighting));
    }
    checkColumnCount(columns.size, `With ${url}, the folder`);
  }
  return Array.from(columns, ([name, { type }]) => ({ name, type }));
}

/** Each schema with the first file that has it. */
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
    return schemaOf((await readFooter(new FileBytes(file, signal), TAIL_BYTES)).columns);
  } catch (error) {
    throw inFile(file.url, error);
  }
}

function reconcile(name: string, first: Sighting, second: Sighting): Sighting {
  const type = widen(first.type, second.type);
  if (type) return type === first.type ? first : { type, url: second.url };
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(name)} is ${typeName(first.type)} in ${first.url} but ${typeName(second.type)} in ` +
      `${second.url}, and no type holds both exactly. Read the files apart, or write one of them again.`,
  );
}
