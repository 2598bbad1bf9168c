import type { ScanRequest } from '../../../batch/source.ts';
import { mapInParallel } from '../../../core/async.ts';
import { LakesinkError, quote } from '../../../core/error.ts';
import { checkColumnCount } from '../../../schema/column-names.ts';
import { type Field, type Schema, typeName } from '../../../schema/types.ts';
import type { InputFile } from '../../format.ts';
import { fieldOf } from './exact-type.ts';
import { inFile } from './fault.ts';
import { FileBytes } from './file-bytes.ts';
import { readFooter, TAIL_BYTES } from './footer.ts';
import { canRead, widen } from './widen.ts';

const CONCURRENCY = 16;

/** A column, and the file that has its type. */
interface Sighting extends Field {
  readonly url: string;
}

/** Every column of any of the files, in a type that holds all its values: the declared one, if that does. */
export async function commonSchema(files: readonly InputFile[], request: ScanRequest): Promise<Schema> {
  const columns = new Map<string, Sighting>();
  for (const [schema, url] of await distinctSchemas(files, request.signal)) {
    for (const field of schema) {
      const { name, type } = field;
      const declared = request.types?.get(name);
      const sighting = { ...field, type: declared && canRead(type, declared) ? declared : type, url };
      columns.set(name, reconcile(name, columns.get(name) ?? sighting, sighting));
    }
    checkColumnCount(columns.size, `With ${url}, the folder`);
  }
  return Array.from(columns.values(), ({ url: _, ...field }) => field);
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
    const { columns } = await readFooter(new FileBytes(file, signal), TAIL_BYTES);
    return Array.from(columns, ([name, shape]) => fieldOf(name, shape));
  } catch (error) {
    throw inFile(file.url, error);
  }
}

function reconcile(name: string, first: Sighting, second: Sighting): Sighting {
  const type = widen(first.type, second.type);
  if (type) {
    return {
      name,
      type,
      url: type === first.type ? first.url : second.url,
      foreignType: first.foreignType ?? second.foreignType,
      // Once some files have other timestamps, engines read the whole column as those.
      isInt96: (first.isInt96 ?? second.isInt96) && (second.isInt96 ?? true),
    };
  }
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(name)} is ${typeName(first.type)} in ${first.url} but ${typeName(second.type)} in ` +
      `${second.url}, and no type holds both exactly. Read the files apart, or write one of them again.`,
  );
}
