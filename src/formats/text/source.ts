import type { BatchSource, Scan, ScanRequest } from '../../batch/source.ts';
import { openLoneCsv } from '../csv/lone-file.ts';
import type { InputFile } from '../format.ts';
import { openJson } from '../json/records.ts';
import type { CsvOptions } from '../options.ts';
import { readBatches } from './batches.ts';
import { withInput } from './input.ts';
import { type ByteStream, OneShot } from './one-shot.ts';
import type { Records } from './records.ts';
import type { Reading } from './row-reader.ts';
import { PLAIN, type Spelling } from './spelling.ts';
import { Survey } from './survey.ts';

export type { ByteStream };

export interface TextFormat {
  readonly name: 'csv' | 'json';
  readonly csv: CsvOptions;
}

/** The rows of one CSV or JSON file as people save it, which no dataset describes. */
export function textSource(input: InputFile | ByteStream, format: TextFormat): BatchSource {
  if ('read' in input) return { scan: (request) => scan(input, format, request), close: async () => {} };

  const stream = new OneShot(input);
  return {
    async scan(request) {
      stream.claim();
      return scan(stream, format, request);
    },
    close: () => stream.close(),
  };
}

/** Reads the file once for its types, as far as they need, and again for its rows. */
async function scan(
  file: InputFile | OneShot,
  { name, csv }: TextFormat,
  request: ScanRequest,
): Promise<Scan> {
  const skipFooter = name === 'csv' ? csv.skipFooter : undefined;
  const options = { encoding: csv.encoding, skipFooter, signal: request.signal };

  const { reading, warnings, reopen } = await withInput(file, options, async (input) => {
    const { records, spelling, reopen } =
      name === 'csv'
        ? await openLoneCsv(input, csv, request)
        : { records: await openJson(input), spelling: PLAIN, reopen: openJson };
    return { ...(await planReading(records, spelling, request, file instanceof OneShot)), reopen };
  });

  return {
    schema: reading.schema,
    batches: readBatches(file, options, reopen, reading),
    isEmptyFile: file.size === 0,
    warnings,
  };
}

async function planReading(
  records: Records,
  spelling: Spelling,
  request: ScanRequest,
  isOneShot: boolean,
): Promise<{ reading: Reading; warnings: string[] }> {
  const survey = new Survey(spelling, request);
  let isWhole = await survey.takeSample(records);

  if (!isWhole && !isOneShot) {
    const isSampleEnough = request.mayGuess || survey.knowsAllTypes(records);
    if (!isSampleEnough || survey.plans(false).some((plan) => plan.isDoubtful)) {
      isWhole = await survey.takeRest(records);
    }
  }
  if (!isWhole && !records.hasAllNames && (isOneShot || request.closed)) survey.expectDeclared(records);

  const plans = survey.plans(isWhole);
  const isGuess = !isWhole && !isOneShot && request.mayGuess;
  const reading = { plans, schema: plans.map((plan) => plan.field), request, isGuess };
  return { reading, warnings: survey.warnings(plans) };
}
