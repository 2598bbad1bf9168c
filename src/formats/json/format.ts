import type { ScanRequest } from '../../batch/source.ts';
import type { Description, Format, InputFile } from '../format.ts';
import type { CsvOptions } from '../options.ts';
import { decodeFile } from '../text/batches.ts';
import { withInput } from '../text/input.ts';
import { PLAIN } from '../text/spelling.ts';
import { Survey } from '../text/survey.ts';
import { JsonEncoder } from './encoder.ts';
import { openJson } from './records.ts';

export const json: Format = {
  encoder: (schema, format) => new JsonEncoder(schema, format),
  describe,
  decode: (file, request) => decodeFile(file, request, PLAIN, openJson),
};

/** Any line may be the only one with a key, since Spark leaves nulls out. */
async function describe(
  files: readonly InputFile[],
  _csv: CsvOptions,
  { types, signal }: ScanRequest,
): Promise<Description> {
  const survey = new Survey(PLAIN, { types });
  for (const file of files) {
    await withInput(file, { signal }, async (input) => survey.takeRest(await openJson(input)));
  }
  return { schema: survey.plans(true).map((plan) => plan.field), csv: {} };
}
