import bytes from 'bytes';
import { InvalidArgumentError } from 'commander';
import ms from 'ms';
import { day, hour, month, type TimePartition, year } from '../api/time-partition.ts';
import type { Comparisons, Where } from '../filter/where.ts';

const TIME_RULES = { year, month, day, hour };
const TIME_RULE = /^(?:([^=]+)=)?\s*(year|month|day|hour)\((.+?)(?:,\s*([\w/+-]+))?\)$/i;
const COMPARISON = /^(.+?)(>=|<=|!=|<>|==?|>|<)(.*)$/s;
const QUOTED = /^(['"])(.*)\1$/s;
const SECOND_CONDITION = /(?:\s(?:and|or)\s|&&|,)[^=<>]+[=<>]/i;
const OPERATORS = { '>=': 'gte', '<=': 'lte', '!=': 'ne', '<>': 'ne', '>': 'gt', '<': 'lt' } as const;

export function parseCount(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

export function parseSize(text: string): number {
  // The library reads `MB` as 2^20, does not know `MiB`, and would take `12M` for 12.
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text) ?? [];
  const size = amount === undefined ? null : bytes.parse(unit ? `${amount}${unit}b` : amount);
  if (size === null) throw new InvalidArgumentError('Give a number of bytes, or a size such as 128MB.');
  return size;
}

export function parseDuration(text: string): number {
  const millis: number | undefined = text === '' ? undefined : ms(text as ms.StringValue);
  if (millis === undefined) throw new InvalidArgumentError('Give milliseconds, or a time such as 30s or 7d.');
  return Math.round(millis);
}

/** A tab is hard to type in a shell. */
export function parseDelimiter(text: string): string {
  return text === '\\t' || text.toLowerCase() === 'tab' ? '\t' : text;
}

/** Splits at commas that stand outside brackets, as those in `decimal(10,2)` do not. */
function parseList(text: string): string[] {
  const items = [''];
  let depth = 0;
  for (const character of text) {
    if ('(<'.includes(character)) depth++;
    if (')>'.includes(character)) depth = Math.max(0, depth - 1);
    if (character === ',' && depth === 0) items.push('');
    else items[items.length - 1] += character;
  }
  return items.map((item) => item.trim()).filter((item) => item !== '');
}

export function parseColumns(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...parseList(text)];
}

export function parsePartitionBy(
  text: string,
  earlier: (string | TimePartition)[] = [],
): (string | TimePartition)[] {
  const items = parseList(text).map((item) => {
    const [, name, unit, column, timeZone] = TIME_RULE.exec(item) ?? [];
    if (!unit) return item;
    return TIME_RULES[unit.toLowerCase() as keyof typeof TIME_RULES](column.trim(), {
      as: name?.trim(),
      timeZone,
    });
  });
  return [...earlier, ...items];
}

export function parseBucketBy(text: string): { count: number; columns: string[] } {
  const [, count, columns] = /^(\d+)[:,](.+)$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError('Give a count and columns, such as 8:user_id.');
  return { count: Number(count), columns: parseList(columns) };
}

export function parseSchema(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const entries = parseList(text).map((item) => {
    const [, name, type] = /^(.+?):\s*(\w+(?:[(<].*)?)$/.exec(item) ?? [];
    if (!name) throw new InvalidArgumentError('Give names and types, such as id:long,total:decimal(18,2).');
    return [name.trim(), type];
  });
  return { ...earlier, ...Object.fromEntries(entries) };
}

/** Adds one condition. `=` twice on a column means either value, and an empty value is null. */
export function parseWhere(text: string, earlier: Where = {}): Where {
  const [, spacedName, operator, given] = COMPARISON.exec(text) ?? [];
  if (!operator) throw new InvalidArgumentError("Give a condition such as Year=2012 or 'total>=100'.");

  const name = spacedName.trimEnd();
  // Only `a = b` loses the space before its value: in `a= b` that belongs to it.
  const value = parseValue(name === spacedName ? given : given.trim());
  const before = Object.hasOwn(earlier, name) ? earlier[name] : undefined;

  if (operator.startsWith('=') && (before === undefined || Array.isArray(before))) {
    return { ...earlier, [name]: [...(before ?? []), value] };
  }
  const comparison = OPERATORS[operator as keyof typeof OPERATORS];
  if (!comparison || Array.isArray(before) || comparison in Object(before)) {
    throw new InvalidArgumentError('Give a column either values with =, or each other comparison once.');
  }
  return { ...earlier, [name]: { ...(before as Comparisons), [comparison]: value } };
}

/** SQL's habits must not turn into a value that quietly matches nothing. In quotes, any text is the value. */
function parseValue(text: string): string | null {
  if (text === '') return null;
  const [, mark, inside] = QUOTED.exec(text) ?? [];
  if (mark && !inside.includes(mark)) return inside;

  if (SECOND_CONDITION.test(text)) {
    throw new InvalidArgumentError(
      'Repeat the flag for each condition, or put the value in quotes if it is one.',
    );
  }
  return text;
}
