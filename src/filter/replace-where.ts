// A `replaceWhere` on the source column of a time rule, as the condition on partitions that selects the same rows.

import { quote, quoteAll } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { periodText, type TimeRule, type TimeUnit, wallClock } from '../partition/time-rule.ts';
import type { PartitionColumn } from '../partition/values.ts';
import { toText } from '../schema/text.ts';
import { DAY_MICROS, formatDate, millisOf, parseDate } from '../schema/time.ts';
import { DATE, type DataType, isTemporal, type Schema, TIMESTAMP } from '../schema/types.ts';
import type { Bound } from './condition.ts';
import { parseCondition } from './parse-condition.ts';
import type { Comparisons, Where } from './where.ts';

const OPTION = 'replaceWhere';
const FINEST_FIRST: readonly TimeUnit[] = ['hour', 'day', 'month', 'year'];

/** Longer than any period, so a time this far away always lies in another one. */
const YEAR_MICROS = 367n * DAY_MICROS;

interface Columns {
  readonly columns: Schema;
  readonly partitions: readonly PartitionColumn[];
}

/** Gives conditions on partition columns alone. Throws if `where` would select only part of a partition. */
export function wherePartitions(where: Where, { columns, partitions }: Columns): Where {
  const entries = Object.entries(where).map(([column, given]) => {
    if (partitions.some(({ name }) => name === column)) return [column, given];

    const [finest] = FINEST_FIRST.flatMap((unit) =>
      partitions.filter(({ rule }) => rule?.source === column && rule.unit === unit),
    );
    if (!finest?.rule) {
      const names = quoteAll(partitions.map(({ name }) => name));
      throw refusal(column, `there is no partition column ${quote(column)}. Use one of ${names}.`);
    }
    if (Object.hasOwn(where, finest.name))
      throw refusal(column, `${quote(finest.name)} follows from ${quote(column)}. Name only one of the two.`);

    const type = timeTypeOf(columns.find(({ name }) => name === column)?.type, given);
    return [finest.name, periodsOf(finest.name, finest.rule, type, given)];
  });
  return Object.fromEntries(entries);
}

/**
 * Like `wherePartitions`, but refuses time ranges. It is for a table whose other writers do not know its time rules, and
 * so may have put a row in any partition.
 */
export function withoutTimeRanges(where: Where, table: Columns): Where {
  const exact = wherePartitions(where, table);
  const column = Object.keys(where).find((name) => !Object.hasOwn(exact, name));
  if (column === undefined) return exact;
  throw refusal(
    column,
    `other writers of a Delta table do not know its time rules, so a range of ${quote(column)} may have rows in ` +
      `any partition. To replace the partitions of that range, give ${quote(exact)}.`,
  );
}

/** A column of text, or one whose type is not known yet, holds dates if the bounds are dates. */
function timeTypeOf(type: DataType | undefined, given: unknown): DataType {
  if (type && isTemporal(type)) return type;
  const bounds = typeof given === 'string' ? [given] : Object.values(given ?? {});
  const areDates = bounds.length > 0 && bounds.every((bound) => parseDate(String(bound)) !== undefined);
  return areDates ? DATE : TIMESTAMP;
}

function periodsOf(partition: string, rule: TimeRule, type: DataType, given: unknown): Comparisons {
  const { source, unit, timeZone } = rule;
  const range = rangeOf(source, type, given);
  const wall = wallClock(type.kind === 'timestamp' ? timeZone : 'UTC');
  const periodAt = (micros: bigint): string => periodText(unit, wall(millisOf(micros)));

  /** The last microsecond, going from `inside` towards `outside`, that is in the same period. */
  function edgeOfPeriod(inside: bigint, outside: bigint): bigint {
    const middle = (inside + outside) / 2n;
    if (middle === inside || middle === outside) return inside;
    return periodAt(middle) === periodAt(inside)
      ? edgeOfPeriod(middle, outside)
      : edgeOfPeriod(inside, middle);
  }

  const { gte, lt } = range;
  const whole = {
    gte: gte === undefined ? gte : edgeOfPeriod(gte, gte - YEAR_MICROS),
    lt: lt === undefined ? lt : edgeOfPeriod(lt - 1n, lt + YEAR_MICROS) + 1n,
  };
  if (whole.gte === gte && whole.lt === lt) return spelled(range, periodAt);

  const bounds = spelled(whole, (micros) =>
    type.kind === 'date' ? formatDate(Number(micros / DAY_MICROS)) : toText(type, micros),
  );
  throw refusal(
    source,
    `the range of ${quote(source)} covers only part of a partition of ${quote(partition)}, and partitions are ` +
      `replaced whole. These bounds cover whole ones, and so replace more rows: ${quote(bounds)}.`,
  );
}

/** In microseconds since 1970. */
interface Range {
  readonly gte: bigint | undefined;
  readonly lt: bigint | undefined;
}

function rangeOf(column: string, type: DataType, given: unknown): Range {
  const condition = parseCondition({ name: column, type, isPartition: false, option: OPTION }, given);
  const { among = [], takesNull, except, bounds } = condition;
  const only = among.map((value) => ({ value, inclusive: true }));
  const lower = [...bounds.filter(({ side }) => side === 1), ...only];
  const upper = [...bounds.filter(({ side }) => side === -1), ...only];

  const ends = lower.length + upper.length;
  if (takesNull || except !== undefined || ends === 0 || lower.length > 1 || upper.length > 1)
    throw refusal(
      column,
      `${quote(column)} takes one range, such as { gte: '2024-03-01', lt: '2024-04-01' }.`,
    );

  const step = type.kind === 'date' ? DAY_MICROS : 1n;
  const micros = ({ value }: Pick<Bound, 'value'>, steps: bigint): bigint =>
    (BigInt(value as number | bigint) + steps) * step;
  return {
    gte: lower[0] && micros(lower[0], lower[0].inclusive ? 0n : 1n),
    lt: upper[0] && micros(upper[0], upper[0].inclusive ? 1n : 0n),
  };
}

function spelled({ gte, lt }: Range, spell: (micros: bigint) => string): Comparisons {
  return { ...(gte !== undefined && { gte: spell(gte) }), ...(lt !== undefined && { lt: spell(lt) }) };
}

function refusal(column: string, reason: string): Error {
  return invalidOption(`${OPTION}: ${reason}`, { option: OPTION, column });
}
