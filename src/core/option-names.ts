import { LakesinkError } from './error.ts';
import { quote, quoteAll } from './quote.ts';

/** An option that is misspelt must not pass for one that was left out. */
export function checkOptionNames(call: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new LakesinkError('INVALID_OPTION', `The options of ${call} must be an object.`);
  }

  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new LakesinkError(
    'INVALID_OPTION',
    `Unknown option ${quote(unknown)} in ${call}. The options are ${quoteAll(known)}.`,
  );
}
