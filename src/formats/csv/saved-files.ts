import type { Batch } from '../../batch/batch.ts';
import type { ScanRequest } from '../../batch/source.ts';
import type { DecodeRequest, Description, InputFile } from '../format.ts';
import type { CsvOptions } from '../options.ts';
import { readBatches } from '../text/batches.ts';
import { type Input, withInput } from '../text/input.ts';
import type { Records } from '../text/records.ts';
import { spellingOf } from '../text/spelling.ts';
import { Survey } from '../text/survey.ts';
import { differentStarts, type Start } from './header.ts';
import { openLoneCsv } from './lone-file.ts';

/** Files that people saved, as one table. Each has its own layout, and all their values decide the types. */
export async function describeSavedFiles(
  files: readonly InputFile[],
  csv: CsvOptions,
  request: ScanRequest,
): Promise<Description> {
  const survey = new Survey(spellingOf(csv, true), request);
  const delimiters = new Set<string | undefined>();
  let first: Start | undefined;

  for (const file of files) {
    await withInput(file, { ...csv, signal: request.signal }, async (input) => {
      const { records, spelling } = await openLoneCsv(input, csv, request);
      if (records.names.length === 0) return;

      const start = { url: file.url, line: records.names.join(',') };
      first ??= start;
      if (csv.header === undefined && start.line !== first.line) throw differentStarts(first, start);

      delimiters.add(spelling.delimiter);
      await survey.takeRest(records);
    });
  }

  // One file with semicolons is enough to put `1.234` in doubt.
  const plans = survey.plans(true, delimiters.has(';') ? ';' : [...delimiters][0]);

  function decode(file: InputFile, { columns, reject, signal }: DecodeRequest): AsyncIterable<Batch> {
    const open = async (input: Input): Promise<Records> => (await openLoneCsv(input, csv, request)).records;
    return readBatches(file, { ...csv, signal }, open, {
      plans: columns.flatMap(({ name }) => plans.filter(({ field }) => field.name === name)),
      schema: columns,
      request: { reject, closed: true },
      skips: () => true,
    });
  }

  return { schema: plans.map((plan) => plan.field), csv, decode, warnings: survey.warnings(plans) };
}
