import ms from 'ms';
import { type ErrorFacts, LakesinkError, quote, quoteAll } from './error.ts';

/** What an option's value must be. */
export interface Rule {
  /** The end of the sentence "The option must be …". */
  readonly expected: string;
  accepts(value: unknown): boolean;
  readonly isDuration?: boolean;
  /** Keeps a wrong value out of the message, because it may be a key or a URL that holds one. */
  readonly isSecret?: boolean;
  readonly isRequired?: boolean;
}

/** A rule for each option, so that the type and its checks cannot drift apart. */
export type Rules<Options> = { readonly [Name in keyof Options]-?: Rule };

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const BOOLEAN: Rule = { expected: 'true or false', accepts: (value) => typeof value === 'boolean' };
export const FUNCTION: Rule = { expected: 'a function', accepts: (value) => typeof value === 'function' };
export const OBJECT: Rule = { expected: 'an object', accepts: isObject };
export const SIGNAL: Rule = { expected: 'an AbortSignal', accepts: (value) => value instanceof AbortSignal };
export const TEXT: Rule = {
  expected: 'text that is not empty',
  accepts: (value) => typeof value === 'string' && value !== '',
};

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): Rule {
  const range = most === Number.MAX_SAFE_INTEGER ? `, ${least} or more` : ` from ${least} to ${most}`;
  return {
    expected: `a whole number${range}`,
    accepts: (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most,
  };
}

/** A number of milliseconds, or text with a unit, such as `'500ms'`, `'30s'`, `'15m'`, `'12h'` or `'7d'`. */
export type Duration = number | string;

/** `least` and `most` are in milliseconds. */
export function duration(least: number, most?: number): Rule {
  const millis = wholeNumber(least, most);
  return {
    expected: `a time such as '30s', '15m' or '7d' (text needs a unit), or in a program milliseconds as ${millis.expected}`,
    accepts: (value) => millis.accepts(typeof value === 'string' ? toMillis(value) : value),
    isDuration: true,
  };
}

/** Gives NaN for text that is no duration. That includes '7' and '6M', which `ms` would read as milliseconds and minutes. */
export function toMillis(time: Duration): number {
  if (typeof time === 'number') return time;
  const isClear = time === '0' || /[^\d\sM]$/.test(time);
  return isClear ? Math.round(ms(time as ms.StringValue)) : Number.NaN;
}

export function oneOf(...choices: readonly unknown[]): Rule {
  return { expected: `one of ${quoteAll(choices)}`, accepts: (value) => choices.includes(value) };
}

export function required(rule: Rule): Rule {
  return { ...rule, isRequired: true };
}

export function secret(rule: Rule): Rule {
  return { ...rule, isSecret: true };
}

export function invalidOption(message: string, facts?: ErrorFacts): LakesinkError {
  return new LakesinkError('INVALID_OPTION', message, facts);
}

/**
 * Throws for an unknown option or a wrong value. `undefined` counts as left out. `place` is either a call, such as
 * `write()` or `fs.ls`, or the bare name of an option that holds options, such as `csv`. In the second case,
 * `details.option` is dotted: `csv.delimiter`.
 */
export function checkOptions(place: string, options: unknown, rules: Readonly<Record<string, Rule>>): void {
  const parent = /^\w+$/.test(place) ? place : undefined;
  if (!isObject(options))
    throw invalidOption(`The options of ${place} must be an object.`, { option: parent });

  const refuse = (name: string, message: string): LakesinkError =>
    invalidOption(message, { option: parent ? `${parent}.${name}` : name });

  const names = Object.keys(rules);
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw refuse(
      unknown,
      `Unknown option ${quote(unknown)} in ${place}. The options are ${names.join(', ')}.`,
    );
  }

  for (const [name, rule] of Object.entries(rules)) {
    const value: unknown = Reflect.get(options, name);
    if (value === undefined ? !rule.isRequired : rule.accepts(value)) continue;
    if (value === undefined)
      throw refuse(name, `In ${place}, ${name} is required, and must be ${rule.expected}.`);
    const found = rule.isSecret ? '' : `, not ${quote(value)}`;
    throw refuse(name, `In ${place}, ${name} must be ${rule.expected}${found}.`);
  }
}

/** Options whose durations are all in milliseconds. */
export type Parsed<Options> = {
  [Name in keyof Options]: Duration extends Options[Name] ? number : Options[Name];
};

/** Checks options as `checkOptions` does, and gives a copy with its durations in milliseconds. */
export function parseOptions<Options extends object>(
  place: string,
  options: Options,
  rules: Rules<Options>,
): Parsed<Options> {
  checkOptions(place, options, rules);
  const entries = Object.entries<Rule>(rules).map(([name, { isDuration }]) => {
    const value: unknown = Reflect.get(options, name);
    return [name, isDuration && typeof value === 'string' ? toMillis(value) : value];
  });
  return Object.fromEntries(entries);
}
