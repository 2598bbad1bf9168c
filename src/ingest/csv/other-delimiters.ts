// Delimiters that are never chosen unless the user names them. A file that seems to have one is refused, since it would
// otherwise be read as one column, and a log's first entry would be taken for the header.

import { quote } from '../../core/error.ts';
import type { Input } from '../../formats/text/input.ts';
import { FOR_EVERY_FILE, invalidData, suggest } from '../../formats/text/records.ts';
import { type Fields, isValue } from './header.ts';
import { type Sample, splitSample } from './sniffer.ts';

/** Hive's default is U+0001, and U+001F is ASCII's unit separator. */
const OTHER_DELIMITERS = ['\x01', '\x1f', '^', '~', ' ', ':'];
const IN_PROSE = [' ', ':'];

export function refuseOtherDelimiter(input: Input, chosen: Sample): void {
  const [first, ...rest] = chosen.rows;
  // Times and numbers may have spaces and colons of their own.
  if (!first || (rest.length > 0 && rest.every(({ fields }) => fields.every(isValue)))) return;

  const delimiter = OTHER_DELIMITERS.find((other) => fitsBetter(input, other, chosen));
  if (delimiter === undefined) return;
  const reason =
    `the fields seem to be separated by ${quote(delimiter)}. If so, set csv: ${quote({ delimiter })}, with ` +
    `header: false if this line is a row. If not, set csv: ${quote({ delimiter: chosen.delimiter })}. ${FOR_EVERY_FILE}`;
  throw input.error(
    invalidData(reason, suggest('delimiter', delimiter, chosen.delimiter), suggest('header', false)),
    first.line,
  );
}

function fitsBetter(input: Input, delimiter: string, chosen: Sample): boolean {
  const sample = splitSample(input, { ...chosen, delimiter });
  // Spaces may align the columns, so several count as one.
  const rows = sample.rows.map(({ fields }) => fields.filter((field) => delimiter !== ' ' || field !== ''));
  const [first, ...rest] = rows;
  if (!first || sample.malformed > 0 || first.length <= chosen.width) return false;
  if (chosen.width > 1 && !isOnlyInQuotes(input, chosen, delimiter)) return false;

  // A file of one line may be a header with a number in it, such as `Sales 2024`.
  if (rest.length === 0) return first.filter(isValue).length > 1;

  const isRectangle = rest.every((fields) => fields.length === first.length);
  if (!IN_PROSE.includes(delimiter)) return isRectangle;

  // A log's lines may end in free text. Its first line then has a value where all the others have one.
  const judged: readonly Fields[] = isRectangle ? rest : rows;
  return first.some((_, index) => {
    // Logs have a dash for no value.
    const column = judged.map((fields) => fields[index] ?? '').filter((field) => field !== '-');
    return column.length > 0 && column.every(isValue);
  });
}

/** Whether the chosen delimiter stands only in fields that are quoted between the other delimiters. */
function isOnlyInQuotes(input: Input, chosen: Sample, delimiter: string): boolean {
  const { rows } = splitSample(input, { ...chosen, delimiter, quote: false });
  return rows.every(({ fields }) => {
    const outsideQuotes = fields.join(delimiter).replace(/"[^"]*"/g, '');
    return !outsideQuotes.includes(chosen.delimiter);
  });
}
