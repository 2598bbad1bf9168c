// Conditions and assignments as the command line spells them: `Year=2012`, `total>=100`, `email is null`.

import { InvalidArgumentError } from 'commander';
import type { Comparisons, Where } from '../filter/where.ts';
import { BareText } from '../operations/update/set-columns.ts';

const COMPARISON = /^(.+?)(>=|<=|!=|<>|==?|>|<)(.*)$/s;
const NULL_TEST = /^(.*?\S)\s+is\s+(not\s+)?null\s*$/is;
const QUOTED = /^(['"])(.*)\1$/s;
const SECOND_CONDITION = /(?:\s(?:and|or)\s|&&|,)[^=<>]+(?:[=<>]|\sis\s+(?:not\s+)?null\s*$)/i;
const EARLIER_NULL_TEST = /\sis\s+(?:not\s+)?null\b/i;
const OPERATORS = { '>=': 'gte', '<=': 'lte', '!=': 'ne', '<>': 'ne', '>': 'gt', '<': 'lt' } as const;

interface Condition {
  readonly name: string;
  readonly operator: string;
  /** Without its quotes. An empty value is null. */
  readonly value: string | null;
}

/** Adds one condition that selects rows to read. `=` twice on a column means either value. */
export function parseWhere(text: string, previous: Where = {}): Where {
  return withCondition(previous, parseNullTest(text) ?? parseComparison(text));
}

/** Like `parseWhere`, for a condition by which rows are deleted, changed or replaced. It refuses an empty value. */
export function parseChangingWhere(text: string, previous: Where = {}): Where {
  const nullTest = parseNullTest(text);
  if (nullTest) return withCondition(previous, nullTest);

  const comparison = parseComparison(text);
  if (comparison.value?.trim()) return withCondition(previous, comparison);
  const { name } = comparison;
  throw new InvalidArgumentError(
    `The value is empty, as it is when a shell variable is not set. For null, give '${name} is null' or '${name} is not null'.`,
  );
}

/** Adds one `column=value` of an update. It refuses an empty value. */
export function parseAssignment(
  text: string,
  previous: Record<string, BareText> = {},
): Record<string, BareText> {
  if (COMPARISON.exec(text)?.[2] !== '=')
    throw new InvalidArgumentError('Give a column and its value, such as total=0. For null, use --set-null.');

  const { name, value } = parseComparison(text);
  if (!value?.trim())
    throw new InvalidArgumentError(
      'The value is empty, as it is when a shell variable is not set. For null, use --set-null.',
    );
  if (Object.hasOwn(previous, name)) throw new InvalidArgumentError('Give each column one value.');
  return { ...previous, [name]: new BareText(value) };
}

/** In `note=it is null`, the words are a value. */
function parseNullTest(text: string): Condition | undefined {
  const [, name, not] = NULL_TEST.exec(text) ?? [];
  if (name === undefined || COMPARISON.test(text)) return undefined;
  return { name: name.trim(), operator: not ? '!=' : '=', value: null };
}

function parseComparison(text: string): Condition {
  const [, spacedName, operator, given] = COMPARISON.exec(text) ?? [];
  if (!operator)
    throw new InvalidArgumentError("Give a condition such as Year=2012, 'total>=100' or 'email is null'.");

  const name = spacedName.trimEnd();
  // The space before a value is dropped in `a = b`, but is part of the value in `a= b`.
  return { name, operator, value: parseValue(name === spacedName ? given : given.trim()) };
}

/** Removes quotes, and refuses an unquoted `x and b>3`, which as one value would silently match nothing. */
function parseValue(text: string): string | null {
  if (text === '') return null;
  const [, quoteChar, inside] = QUOTED.exec(text) ?? [];
  if (quoteChar && !inside.includes(quoteChar)) return inside;
  if (SECOND_CONDITION.test(text)) throw severalConditions();
  return text;
}

function withCondition(previous: Where, { name, operator, value }: Condition): Where {
  if (EARLIER_NULL_TEST.test(name)) throw severalConditions();
  const before = Object.hasOwn(previous, name) ? previous[name] : undefined;

  if (operator.startsWith('=') && (before === undefined || Array.isArray(before))) {
    return { ...previous, [name]: [...(before ?? []), value] };
  }
  const comparison = OPERATORS[operator as keyof typeof OPERATORS];
  if (!comparison || Array.isArray(before) || comparison in Object(before)) {
    throw new InvalidArgumentError('Give a column either values with =, or each other comparison once.');
  }
  return { ...previous, [name]: { ...(before as Comparisons), [comparison]: value } };
}

function severalConditions(): InvalidArgumentError {
  return new InvalidArgumentError(
    'Repeat the flag for each column, or put the value in quotes if it is one.',
  );
}
