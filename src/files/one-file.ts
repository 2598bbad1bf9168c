// A file that is read alone.

import type { Location } from '../core/location.ts';
import { nameOf } from '../core/path.ts';
import { formatByName } from '../formats/extensions.ts';
import type { FileWriter, InputFile } from '../formats/format.ts';
import type { FormatName } from '../formats/options.ts';
import { describeFiles } from '../ingest/index.ts';
import type { TextFormat } from '../ingest/text-source.ts';
import { allHaveSuccessFile, decodingOf, type ReadSpec, unreadableName } from './inference.ts';
import { isHidden, parsePartName, writerByName } from './names.ts';
import { openFile } from './open-file.ts';
import { BY_NAME, type DataFile, type FileDecoding, type ScanPlan } from './scan-plan.ts';

export interface OneFilePlan extends ScanPlan {
  readonly input: InputFile;
  /** Set for text that a person may have saved. Its types are inferred while it is read, without `describe`. */
  readonly userText?: TextFormat;
}

/** For a file that no metadata describes. `path` is what `fileColumn` holds. */
export function planOneFile(
  input: InputFile,
  format: Omit<TextFormat, 'name'> & { readonly name: FormatName },
  path = '',
): OneFilePlan {
  const { name, csv, json } = format;
  const { size, writer } = input;
  return {
    root: input,
    input,
    userText: name === 'parquet' || writer ? undefined : { ...format, name },
    matching: BY_NAME,
    partitions: [],
    files: [{ path, size, writer, partition: {} }],
    taskFor: (file: DataFile) => ({ file, input }),
    describe: async (request) =>
      decodingOf(await describeFiles([input], name, csv, request, json), name, input),
  };
}

/**
 * A file that lies in a table, or that an engine wrote, is decoded as it would be in a read of its whole folder. For any
 * other, the dialect and types are detected. `tableDecoding` gives the decoding of the table that holds the file, if any.
 */
export async function planFileAt(
  { format: given, csv, json }: ReadSpec,
  file: Location,
  size: number,
  tableDecoding: () => Promise<FileDecoding | undefined>,
): Promise<OneFilePlan> {
  const named = formatByName(file.path);
  const format = given ?? named;
  if (!format) throw unreadableName(file.url);

  const name = nameOf(file.path);
  const mayBeInTable = format === 'csv' ? !isHidden(name) : parsePartName(name) !== undefined;
  const [writer, stored] = mayBeInTable ? await Promise.all([writerOf(file), tableDecoding()]) : [];

  const plan = planOneFile(openFile(file, size, writer), { name: format, csv, json }, name);
  if (!stored || stored.format.name !== named) return plan;
  return { ...plan, userText: undefined, describe: async () => ({ ...stored, ownerOf: () => 'table' }) };
}

async function writerOf(file: Location): Promise<FileWriter | undefined> {
  return writerByName(nameOf(file.path)) ?? ((await allHaveSuccessFile([file])) ? 'engine' : undefined);
}
