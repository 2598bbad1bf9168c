import { parseUnscaled } from './datum.ts';
import type { DateType, TimestampType } from './types.ts';

export const DAY_MILLIS = 86_400_000;
export const DAY_MICROS = 86_400_000_000n;

// Years 0000 to 9999, which ISO text and every engine can hold. `END_DAY` is the first day after them.
export const FIRST_DAY = -719_528;
export const END_DAY = 2_932_897;
const MIN_MILLIS = FIRST_DAY * DAY_MILLIS;
const MAX_MILLIS = END_DAY * DAY_MILLIS - 1;

const ISO_DATE = /^\d{4}-\d\d-\d\d$/;
/** An offset may have seconds, as PostgreSQL gives for the local mean times that came before time zones. */
const ISO_TIMESTAMP =
  /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,](\d{1,6})0{0,3})?)? ?(?:Z|UTC|([+-])(\d\d)(?::?(\d\d)(?::(\d\d))?)?)?)?$/i;

const ZERO = '0'.charCodeAt(0);

const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** Days since 1970 in the Gregorian calendar, if there is such a day. Months count from 1. */
export function daysFromCivil(year: number, month: number, day: number): number | undefined {
  const isLeap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const lastDay = month === 2 && isLeap ? 29 : MONTH_DAYS[month - 1];
  if (!(day >= 1 && day <= lastDay)) return undefined;

  // Count years from March, so that the leap day is the last day of a year.
  const years = month > 2 ? year : year - 1;
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  const dayOfYear = Math.floor((153 * ((month + 9) % 12) + 2) / 5) + day - 1;
  return years * 365 + leapDays + dayOfYear - 719_468;
}

export function parseDate(text: string): number | undefined {
  return ISO_DATE.test(text) ? leadingDate(text) : undefined;
}

function leadingDate(text: string): number | undefined {
  return daysFromCivil(100 * twoDigits(text, 0) + twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8));
}

/** The number at a fixed place in checked text. Capturing it as a string would take several times as long. */
function twoDigits(text: string, at: number): number {
  return 10 * (text.charCodeAt(at) - ZERO) + (text.charCodeAt(at + 1) - ZERO);
}

/** Reads a whole number of days since 1970, if the type takes those. */
export function parseUnixDate({ unixUnit }: DateType, text: string): number | undefined {
  const days = unixUnit && parseUnscaled(text, 19, 0);
  return days !== undefined && isInRange(Number(days) * DAY_MILLIS) ? Number(days) : undefined;
}

export function formatDate(days: number): string {
  return new Date(days * DAY_MILLIS).toISOString().slice(0, -'T00:00:00.000Z'.length);
}

/** Reads ISO text exactly, as UTC if it has no zone. */
export function parseTimestamp(text: string): bigint | undefined {
  const match = ISO_TIMESTAMP.exec(text);
  if (!match) return undefined;
  const [, fraction = '', sign, zoneHour = 0, zoneMinute = 0, zoneSecond = 0] = match;
  const days = leadingDate(text);
  const hour = text[13] === ':' ? twoDigits(text, 11) : 0;
  const minute = text[13] === ':' ? twoDigits(text, 14) : 0;
  const second = text[16] === ':' ? twoDigits(text, 17) : 0;
  if (days === undefined || hour > 23 || minute > 59 || second > 59) return undefined;
  if (+zoneHour > 23 || +zoneMinute > 59 || +zoneSecond > 59) return undefined;

  const offset = (sign === '-' ? -1 : 1) * ((+zoneHour * 60 + +zoneMinute) * 60 + +zoneSecond);
  const millis = days * DAY_MILLIS + ((hour * 60 + minute) * 60 + second - offset) * 1000;
  const micros = Number(fraction.padEnd(6, '0'));
  return isInRange(millis) ? BigInt(millis) * 1000n + BigInt(micros) : undefined;
}

const ZONE = /:\d\d(?:[.,]\d+)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d(?::\d\d)?)?)$/i;

export function namesZone(text: string): boolean {
  return ZONE.test(text);
}

const SUB_MICROS = /(?<=:\d\d[.,]\d{6})\d+/;

/** Whether a time's text has digits below the microsecond that are not all zero, as .NET's seven often are. */
export function hasSubMicros(text: string): boolean {
  return /[1-9]/.test(SUB_MICROS.exec(text)?.[0] ?? '');
}

export function withoutSubMicros(text: string): string {
  return text.replace(SUB_MICROS, '');
}

/** Reads text as a value of this type. Digits below the microsecond are dropped. */
export function parseTime({ kind, unixUnit }: TimestampType, text: string): bigint | undefined {
  if (kind === 'timestamp_ntz' && namesZone(text)) return undefined;
  return (
    (unixUnit && parseUnixTime(text, unixUnit)) ??
    parseTimestamp(text) ??
    parseTimestamp(withoutSubMicros(text))
  );
}

const MICRO_DIGITS = { seconds: 6, millis: 3, micros: 0 };
/** More digits than a double prints after its point. */
const FINE_DIGITS = 24;
const FINE_STEP = 10n ** BigInt(FINE_DIGITS);

function parseUnixTime(text: string, unit: keyof typeof MICRO_DIGITS): bigint | undefined {
  const fine = parseUnscaled(text, 19 + FINE_DIGITS, MICRO_DIGITS[unit] + FINE_DIGITS);
  if (fine === undefined) return undefined;
  const micros = fine / FINE_STEP - (fine % FINE_STEP < 0n ? 1n : 0n);
  return isInRange(millisOf(micros)) ? micros : undefined;
}

/** ISO text in UTC, with three digits of fraction, or six if it needs them. */
export function formatTimestamp(micros: bigint): string {
  const millis = millisOf(micros);
  const rest = micros - BigInt(millis) * 1000n;
  const text = new Date(millis).toISOString();
  return rest === 0n ? text : `${text.slice(0, -1)}${String(rest).padStart(3, '0')}Z`;
}

/** Rounds down, also before 1970. */
export function millisOf(micros: bigint): number {
  return Number(micros / 1000n) - (micros % 1000n < 0n ? 1 : 0);
}

function isInRange(millis: number): boolean {
  return millis >= MIN_MILLIS && millis <= MAX_MILLIS;
}

/**
 * The microseconds of each `Date` that we made, so that a row which passes through user code keeps them. It is process-
 * wide because it stands for a private property of the `Date`, which may be written to any dataset.
 */
const exactTimes = new WeakMap<Date, bigint>();
/** Lets the row loader skip the look-up for each `Date` while the map has never had an entry. */
let anyExactTimes = false;

export function dateOfMicros(micros: bigint): Date {
  const date = new Date(millisOf(micros));
  if (micros % 1000n !== 0n) {
    exactTimes.set(date, micros);
    anyExactTimes = true;
  }
  return date;
}

/**
 * A `Date` of tedious, the SQL Server driver. Despite its name, the property holds the rest of the millisecond in
 * seconds, in steps of 100 nanoseconds. It is not enumerable.
 */
type TediousDate = Date & { readonly nanosecondsDelta?: number };

const TICKS_PER_SECOND = 1e7;
const TICKS_PER_MICRO = 10;

function ticksOf({ nanosecondsDelta = 0 }: TediousDate): number {
  return nanosecondsDelta > 0 && nanosecondsDelta < 0.001
    ? Math.round(nanosecondsDelta * TICKS_PER_SECOND)
    : 0;
}

/** ISO text with all seven digits, if the `Date` is a valid one from tedious. */
export function tediousText(date: TediousDate): string | undefined {
  if (date.nanosecondsDelta === undefined || !isInRange(date.getTime())) return undefined;
  return date.toISOString().replace('Z', `${String(ticksOf(date)).padStart(4, '0')}Z`);
}

/** Whether a `Date` may stand for a finer time than its milliseconds. */
export function hasExactTime(date: TediousDate): boolean {
  return date.nanosecondsDelta !== undefined || (anyExactTimes && exactTimes.has(date));
}

export function copyDate(date: TediousDate): Date {
  const copy = new Date(date.getTime());
  if (!hasExactTime(date)) return copy;
  if (date.nanosecondsDelta !== undefined)
    return Object.defineProperty(copy, 'nanosecondsDelta', { value: date.nanosecondsDelta });

  const micros = microsOfDate(date);
  return micros === undefined ? copy : dateOfMicros(micros);
}

export function microsOfDate(date: Date): bigint | undefined {
  const millis = date.getTime();
  const exact = exactTimes.get(date);
  if (exact !== undefined && millisOf(exact) === millis) return exact;
  if (!isInRange(millis)) return undefined;
  return BigInt(millis) * 1000n + BigInt(Math.floor(ticksOf(date) / TICKS_PER_MICRO));
}

/** Database drivers such as `pg` give a DATE as midnight in the process's own zone. */
export function isLocalMidnight(date: Date): boolean {
  return new Date(date).setHours(0, 0, 0, 0) === date.getTime();
}

export function daysOfDate(date: Date): number | undefined {
  const millis = date.getTime();
  if (!isInRange(millis) || microsOfDate(date) !== BigInt(millis) * 1000n) return undefined;
  if (millis % DAY_MILLIS === 0) return millis / DAY_MILLIS;
  return isLocalMidnight(date)
    ? daysFromCivil(date.getFullYear(), date.getMonth() + 1, date.getDate())
    : undefined;
}
