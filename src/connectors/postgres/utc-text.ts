// A query runs in its session's time zone, since that is part of its meaning. PostgreSQL also prints in that zone, so a
// column that keeps instants as text is rewritten to what a session in UTC would have got.

import type { FieldDef } from 'pg';
import { innermostType } from '../../schema/types.ts';
import type { SourceColumn } from './values.ts';

/** The ids of `timestamptz`, `tstzrange` and `tstzmultirange`, and of their arrays. A result names a domain by its base. */
const MADE_OF_INSTANTS = new Set([1184, 1185, 3910, 3911, 4534, 6153]);

const INSTANT = /(\d{4,})(-\d\d-\d\d) (\d\d:\d\d:\d\d)(\.\d+)?([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?( BC)?/g;

/** The calendar repeats after this many years, so a `Date` can stand for a year that it cannot hold. */
const CALENDAR_CYCLE = 400;

export function keepsInstantsAsText({ dataTypeID }: FieldDef, { type }: SourceColumn): boolean {
  return MADE_OF_INSTANTS.has(dataTypeID) && innermostType(type).kind === 'string';
}

export function inUtc(text: string): string {
  return text.replace(INSTANT, (...match: string[]) => {
    const [, digits, day, time, fraction = '', sign, hours, minutes = '0', seconds = '0', era] = match;
    const year = era ? 1 - Number(digits) : Number(digits);
    const standIn = 5 * CALENDAR_CYCLE + (year % CALENDAR_CYCLE);
    const offset = Number(`${sign}1000`) * (3600 * Number(hours) + 60 * Number(minutes) + Number(seconds));

    const utc = new Date(Date.parse(`${standIn}${day}T${time}Z`) - offset);
    const utcYear = year + utc.getUTCFullYear() - standIn;
    const utcDigits = String(utcYear > 0 ? utcYear : 1 - utcYear).padStart(4, '0');
    const dayAndTime = utc.toISOString().slice(4, 19).replace('T', ' ');
    return `${utcDigits}${dayAndTime}${fraction}+00${utcYear > 0 ? '' : ' BC'}`;
  });
}
