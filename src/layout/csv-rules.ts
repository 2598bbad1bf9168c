import { BOOLEAN, oneOf, type Rules, TEXT, wholeNumber } from '../core/options.ts';
import type { CsvOptions } from './definition.ts';

export const CSV_RULES: Rules<CsvOptions> = {
  header: BOOLEAN,
  delimiter: {
    expected: 'a tab or one ASCII punctuation mark other than a quote or a backslash',
    accepts: (value) => typeof value === 'string' && /^[^\n\r"\\\dA-Za-z\x80-\uffff]$/.test(value),
  },
  dialect: oneOf('rfc4180', 'spark'),
  nullValue: {
    expected: 'text with no quote or line break',
    accepts: (value) => typeof value === 'string' && !/["\n\r]/.test(value),
  },
  escapeFormulas: BOOLEAN,
  encoding: TEXT,
  decimalSeparator: oneOf('.', ','),
  dateFormat: TEXT,
  skipRows: wholeNumber(0),
  skipRowsAfterHeader: wholeNumber(0),
  skipFooter: wholeNumber(0),
};

const FOR_READING = [
  'encoding',
  'decimalSeparator',
  'dateFormat',
  'skipRows',
  'skipRowsAfterHeader',
  'skipFooter',
] as const;

/** The first option here that can only describe a file to read: we write UTF-8, plain numbers and ISO dates. */
export function readingOption(csv: CsvOptions): string | undefined {
  return FOR_READING.find((name) => csv[name] !== undefined);
}
