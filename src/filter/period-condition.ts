import type { TimeRule } from '../partition/time-rule.ts';
import { periodText, wallClock } from '../partition/time-rule.ts';
import { partitionDatum } from '../partition/values.ts';
import type { Datum } from '../schema/datum.ts';
import { DAY_MILLIS, millisOf } from '../schema/time.ts';
import type { DataType } from '../schema/types.ts';
import type { Bound, Condition } from './condition.ts';

/** What a condition on a date or timestamp column implies for the periods that a time rule makes of it. */
export function periodCondition(source: Condition, rule: TimeRule, type: DataType): Condition {
  const isDate = source.type.kind === 'date';
  const wall = wallClock(isDate ? 'UTC' : rule.timeZone);

  /** The instant `ticks` days or microseconds after a value. */
  function instant(value: Datum, ticks = 0): number {
    return isDate ? ((value as number) + ticks) * DAY_MILLIS : millisOf((value as bigint) + BigInt(ticks));
  }

  function periodAt(wallMillis: number): Datum {
    return partitionDatum(type, periodText(rule.unit, wallMillis)) ?? null;
  }

  function periodBound({ value, inclusive }: Bound, inward: 1 | -1): Bound[] {
    const edge = instant(value, inclusive ? 0 : inward);

    // Where the clocks go back, a time inside the range can show earlier than its start, or later than its end.
    const shift = inward * DAY_MILLIS;
    const outermost = inward === 1 ? Math.min : Math.max;
    const wallMillis = outermost(wall(edge), wall(edge + shift) - shift);

    const year = new Date(wallMillis).getUTCFullYear();
    const period = year >= 0 && year <= 9999 ? periodAt(wallMillis) : null;
    return period === null ? [] : [{ value: period, inclusive: true }];
  }

  return {
    type,
    takesNull: source.takesNull,
    among: source.among?.map((value) => periodAt(wall(instant(value)))).filter((period) => period !== null),
    lower: source.lower.flatMap((bound) => periodBound(bound, 1)),
    upper: source.upper.flatMap((bound) => periodBound(bound, -1)),
  };
}
