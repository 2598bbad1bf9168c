import { DATE, type DataType, type Field, STRING, TIMESTAMP } from '../../schema/types.ts';
import { NUMBER_TRAITS, type Profile } from './profile.ts';
import type { DateOrder } from './spell-date.ts';
import type { DecimalMark } from './spell-number.ts';
import { type Spelling, trustsPoint } from './spelling.ts';
import { Trait } from './traits.ts';

/** How one column of a text file is read. */
export interface Plan {
  readonly field: Field;
  readonly spelling: Spelling;
  /** `sampled` and `blank` types come from only part of the values, so the rest are checked against them. */
  readonly basis: 'known' | 'sampled' | 'blank';
  /** More values could change how the ones so far are read. */
  readonly isDoubtful?: boolean;
}

export interface Evidence {
  readonly name: string;
  readonly profile: Profile;
  readonly declared: DataType | undefined;
  /** It is undeclared, but must be a date or a timestamp. */
  readonly isTime?: boolean;
}

/** What a file's columns show of its writer's habits, for a column whose own values do not. */
export interface Habits {
  readonly marks: ReadonlySet<DecimalMark | undefined>;
  readonly orders: ReadonlySet<DateOrder | undefined>;
}

export function habitsOf(profiles: readonly Profile[]): Habits {
  return { marks: new Set(profiles.map(shownMark)), orders: new Set(profiles.map(shownOrder)) };
}

function shownWay<Way>(profile: Profile, first: Way, second: Way): Way | undefined {
  if (profile.has(Trait.FirstWay) === profile.has(Trait.SecondWay)) return undefined;
  return profile.has(Trait.FirstWay) ? first : second;
}

function shownMark(profile: Profile): DecimalMark | undefined {
  return profile.has(NUMBER_TRAITS) ? shownWay(profile, '.', ',') : undefined;
}

function shownOrder(profile: Profile): DateOrder | undefined {
  return profile.has(Trait.Timestamp) ? shownWay(profile, 'day', 'month') : undefined;
}

function usualMark({ marks }: Habits, { delimiter }: Spelling): DecimalMark | undefined {
  if (marks.has('.')) return marks.has(',') ? undefined : '.';
  return marks.has(',') && delimiter === ';' ? ',' : undefined;
}

function usualOrder({ orders }: Habits): DateOrder | undefined {
  if (orders.has('day') === orders.has('month')) return undefined;
  return orders.has('day') ? 'day' : 'month';
}

/** Decides a column's type and spelling. Values that could mean two things stay text. */
export function planColumn(evidence: Evidence, file: Spelling, habits: Habits, isWhole: boolean): Plan {
  const { name, profile, declared, isTime } = evidence;
  const spelling: Spelling = file.isLoose
    ? {
        ...file,
        mark: file.mark ?? shownMark(profile) ?? usualMark(habits, file),
        order: shownOrder(profile) ?? usualOrder(habits),
      }
    : file;

  const isAmbiguous = hasTwoMeanings(profile, spelling, habits);
  if (declared) return { field: { name, type: declared }, spelling, basis: 'known', isDoubtful: isAmbiguous };

  // Between commas, `"1,2"` is as likely a list as a number.
  const mayBeLists = file.delimiter === ',' && file.mark === undefined && shownMark(profile) === ',';
  const type = isAmbiguous || mayBeLists ? STRING : profile.type(spelling.mark);
  if (isTime && type === STRING && !profile.has(Trait.Blank)) {
    const field = { name, type: profile.has(Trait.Date) ? DATE : TIMESTAMP };
    return { field, spelling, basis: 'known', isDoubtful: true };
  }

  const fitsInt = isWhole && type.kind === 'long' && profile.has(Trait.Int);
  const field = fitsInt ? { name, type, fitsInt } : { name, type };

  if (isWhole) return { field, spelling, basis: 'known' };
  if (profile.has(Trait.Blank)) return { field, spelling, basis: 'blank' };
  const basis = type.kind === 'string' ? 'known' : 'sampled';
  return { field, spelling, basis, isDoubtful: isAmbiguous || profile.isUnproven };
}

function hasTwoMeanings(profile: Profile, spelling: Spelling, { marks }: Habits): boolean {
  if (profile.isText || profile.has(Trait.Sure) || !profile.has(Trait.Scalar)) return false;
  if (profile.has(Trait.Timestamp)) return spelling.order === undefined;
  if (spelling.mark !== undefined) return false;

  const hasOnlyDecimalCommas = marks.has(',') && !marks.has('.') && spelling.delimiter !== ',';
  return !profile.has(Trait.NoComma) || !trustsPoint(spelling) || hasOnlyDecimalCommas;
}
