import type { ScanRequest } from '../../batch/source.ts';
import type { Description, InputFile } from '../format.ts';
import type { CsvOptions } from '../options.ts';
import { withInput } from '../text/input.ts';
import { spellingOf } from '../text/spelling.ts';
import { Survey } from '../text/survey.ts';
import { checkHeader, columnNames, differentStarts, placeNames, type Start } from './header.ts';
import { CsvRecords, type Layout } from './records.ts';
import { otherDialect, type Sample, takeSample } from './sample.ts';

/** The layout of a dataset's files, which is just what the options say. */
export function layoutOf(csv: CsvOptions): Layout {
  const {
    delimiter = ',',
    dialect = 'rfc4180',
    header = true,
    skipRows = 0,
    skipRowsAfterHeader,
    nullValue,
    escapeFormulas,
  } = csv;
  return {
    delimiter,
    dialect,
    header,
    nullValue,
    escapeFormulas,
    firstLine: skipRows + 1,
    skipRowsAfterHeader,
    isLoose: false,
  };
}

/** Works out the options and types of files that another engine wrote. */
export async function describeCsv(
  files: readonly InputFile[],
  given: CsvOptions,
  request: ScanRequest,
): Promise<Description> {
  const sample = await sampleFiles(files, given, request);
  let csv = { ...given, header: given.header ?? true, delimiter: sample.delimiter, dialect: sample.dialect };
  let survey = await surveyFiles(files, csv, request, given.header === undefined);

  // Only a field with a quote in it tells the dialects apart, and it may be in any file.
  if (survey.malformed > 0 && given.dialect === undefined) {
    const otherCsv = { ...csv, dialect: otherDialect(csv.dialect) };
    const other = await surveyFiles(files, otherCsv, request, false);
    if (other.malformed < survey.malformed) [csv, survey] = [otherCsv, other];
  }

  if (given.header === undefined && files.length > 0) {
    checkHeader(
      files[0].url,
      sample.rows.map((row) => row.fields),
    );
  }
  return { schema: survey.plans(true).map((plan) => plan.field), csv };
}

/** The start of the first file that has any rows. */
async function sampleFiles(
  files: readonly InputFile[],
  given: CsvOptions,
  { signal }: ScanRequest,
): Promise<Sample> {
  const isSparks = files.length > 0 && files.every((file) => file.writer === 'spark');
  const usual = layoutOf({ ...given, dialect: given.dialect ?? (isSparks ? 'spark' : 'rfc4180') });

  for (const file of files) {
    const sample = await withInput(file, { ...given, signal }, async (input) => {
      await input.skipToLine(usual.firstLine);
      return takeSample(input, given, usual);
    });
    if (sample.rows.length > 0) return sample;
  }
  return { ...usual, rows: [], malformed: 0, width: 1, agreeing: 0 };
}

async function surveyFiles(
  files: readonly InputFile[],
  csv: CsvOptions,
  request: ScanRequest,
  needsSameStart: boolean,
): Promise<Survey> {
  const survey = new Survey(spellingOf(csv, false), { types: request.types });
  let first: Start | undefined;

  for (const file of files) {
    await withInput(file, { ...csv, signal: request.signal }, async (input) => {
      const records = new CsvRecords(input, layoutOf(csv));
      const fields = await records.readFirstLine();
      if (fields.length === 0) return;

      const start = { url: file.url, line: fields.join(csv.delimiter) };
      first ??= start;
      if (needsSameStart && start.line !== first.line) throw differentStarts(first, start);

      records.names = csv.header ? columnNames(fields) : placeNames(fields.length, request);
      const isWhole = await survey.takeSample(records);
      if (!isWhole && !survey.knowsAllTypes(records)) await survey.takeRest(records);
    });
  }
  return survey;
}
