import { LakesinkError } from '../core/error.ts';
import { quote } from '../core/quote.ts';
import { checkOptionNames, type StoreOptions } from '../locate/options.ts';

type Defaults = Readonly<Record<string, boolean | number>>;

/**
 * A call's options, checked and with their defaults. `last` is the options, or as in dbutils the bare value of
 * the first one, which store options may follow.
 */
export function readArguments<Own extends Defaults>(
  call: string,
  defaults: Own,
  last: unknown = {},
  more: StoreOptions = {},
): Own & StoreOptions {
  const names = Object.keys(defaults);
  const given = typeof last === 'object' ? last : { [names[0]]: last };
  checkOptionNames(call, given, names);
  checkOptionNames(call, more);

  const options = Object.entries({ ...given, ...more }).filter(([, value]) => value !== undefined);
  for (const [name, value] of options) {
    if (typeof defaults[name] === 'boolean' && typeof value !== 'boolean') {
      throw wrongValue(call, name, 'true or false', value);
    }
    if (typeof defaults[name] === 'number' && !(Number.isSafeInteger(value) && Number(value) >= 0)) {
      throw wrongValue(call, name, 'a whole number, 0 or more', value);
    }
  }
  return { ...defaults, ...Object.fromEntries(options) };
}

/** Text is not shown, since a URL in the wrong place may hold a secret. */
function wrongValue(call: string, name: string, expected: string, value: unknown): LakesinkError {
  const shown = typeof value === 'string' ? 'text' : quote(value);
  return new LakesinkError('INVALID_OPTION', `In ${call}, ${name} must be ${expected}, not ${shown}.`);
}
