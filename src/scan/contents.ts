import type { ScanRequest } from '../batch/source.ts';
import { compressionByName } from '../formats/extensions.ts';
import type { Description, InputFile } from '../formats/format.ts';
import type { CsvOptions, FormatName } from '../formats/options.ts';
import { describeFiles, describeSavedCsv } from '../ingest/index.ts';
import type { Definition } from '../table/metadata.ts';
import { isEngineOutput } from './engine-output.ts';
import { commonFormat } from './file-format.ts';
import { openDataFiles, readingAhead } from './open-file.ts';
import type { Selection } from './select-files.ts';
import type { ReadTarget } from './target.ts';

/** How to decode a set of files. */
export type Contents = Pick<Definition, 'format' | 'columns'> & Pick<Description, 'decode' | 'warnings'>;

export async function describeInputs(
  inputs: readonly InputFile[],
  name: FormatName,
  given: CsvOptions,
  request: ScanRequest,
): Promise<Contents> {
  const { schema, csv } = await describeFiles(inputs, name, given, request);
  return { format: { name, compression: compressionByName(name, inputs[0].url), csv }, columns: schema };
}

/** Works out what the selection's samples, of which there must be one, have in common. */
export function describeSelection(
  target: ReadTarget,
  selection: Selection,
  request: ScanRequest,
): Promise<Contents> {
  const { snapshot, samples } = selection;
  const inputs = openDataFiles(snapshot.root, samples);
  const format = commonFormat(snapshot.root, samples, target.format);

  // Of Parquet only the footers are read, and those side by side.
  return describeInputs(format === 'parquet' ? inputs : readingAhead(inputs), format, target.csv, {
    types: typesInFiles(request, selection),
    signal: request.signal,
  });
}

/** The same for a folder of CSV that no engine wrote, which is taken as people save it. */
export async function describeIfSaved(
  target: ReadTarget,
  selection: Selection,
  request: ScanRequest,
): Promise<Contents | undefined> {
  const { snapshot, samples } = selection;
  if (commonFormat(snapshot.root, samples, target.format) !== 'csv') return undefined;
  const paths = samples.map(({ path }) => path);
  if (await isEngineOutput(snapshot.root, paths)) return undefined;

  const inputs = readingAhead(openDataFiles(snapshot.root, samples));
  const { schema, csv, decode, warnings } = await describeSavedCsv(inputs, target.csv, {
    types: typesInFiles(request, selection),
    times: request.times,
    signal: request.signal,
  });
  return { format: { name: 'csv', compression: 'none', csv }, columns: schema, decode, warnings };
}

/** Without the partition columns, so that the names that are left can stand in for a header. */
function typesInFiles(request: ScanRequest, { partitions }: Selection): ScanRequest['types'] {
  const types = new Map(request.types);
  for (const { name } of partitions) types.delete(name);
  return types;
}
