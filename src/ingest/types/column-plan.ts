import { Cell } from '../../formats/text/records.ts';
import type { DecimalMark } from '../../formats/text/value-format.ts';
import { withFieldsOf } from '../../schema/merge.ts';
import { isStored } from '../../schema/stored.ts';
import { DATE, type DataType, type Field, STRING, TIMESTAMP } from '../../schema/types.ts';
import { Candidate, candidatesOf } from './candidates.ts';
import { type DateOrder, PLAIN, trustsPoint, type ValueFormat } from './local-values.ts';
import { ANY_NUMBER, Profile } from './profile.ts';

/** How one column of a text file is read. */
export interface ColumnPlan {
  readonly field: Field;
  readonly valueFormat: ValueFormat;
  /**
   * A `known` type is final. A `sampled` type comes from the first records, and a `blank` column had no value in them,
   * so later values may change either.
   */
  readonly basis: 'known' | 'sampled' | 'blank';
  /** Whether the consumer gave the type. An inferred timestamp may not drop digits below the microsecond. */
  readonly isDeclared?: boolean;
  /** More values could change how the ones so far are read. */
  readonly needsMoreValues?: boolean;
}

/** What is known about a column when its plan is made. */
export interface Evidence {
  readonly name: string;
  readonly profile: Profile;
  readonly declared: DataType | undefined;
  /** The declared type gains the fields that the values have. */
  readonly mayGainFields?: boolean;
  /** The column has no declared type, but must be a date or a timestamp. */
  readonly isTime?: boolean;
  /** It has a value such as `1.234` in a file with no decimal comma, so other files do not decide what it means. */
  doubtsComma?: boolean;
}

/** The decimal marks and date orders in a file. They decide for a column whose own values are ambiguous. */
interface Conventions {
  readonly marks: ReadonlySet<DecimalMark | undefined>;
  readonly orders: ReadonlySet<DateOrder | undefined>;
}

export function conventionsOf(profiles: readonly Profile[]): Conventions {
  return { marks: new Set(profiles.map(shownMark)), orders: new Set(profiles.map(shownOrder)) };
}

function shownFormat<Choice>(profile: Profile, first: Choice, second: Choice): Choice | undefined {
  if (profile.has(Candidate.PointOrDayFirst) === profile.has(Candidate.CommaOrMonthFirst)) return undefined;
  return profile.has(Candidate.PointOrDayFirst) ? first : second;
}

function shownMark(profile: Profile): DecimalMark | undefined {
  return profile.has(ANY_NUMBER) ? shownFormat(profile, '.', ',') : undefined;
}

function shownOrder(profile: Profile): DateOrder | undefined {
  return profile.has(Candidate.Timestamp) ? shownFormat(profile, 'day', 'month') : undefined;
}

function usualMark({ marks }: Conventions, { delimiter }: ValueFormat): DecimalMark | undefined {
  if (marks.has('.')) return marks.has(',') ? undefined : '.';
  return marks.has(',') && delimiter === ';' ? ',' : undefined;
}

function hasOnlyDecimalCommas({ marks }: Conventions, { delimiter }: ValueFormat): boolean {
  return marks.has(',') && !marks.has('.') && delimiter !== ',';
}

function usualOrder({ orders }: Conventions): DateOrder | undefined {
  if (orders.has('day') === orders.has('month')) return undefined;
  return orders.has('day') ? 'day' : 'month';
}

/** Decides a column's type and value format. Ambiguous values stay text. */
export function planColumn(
  evidence: Evidence,
  file: ValueFormat,
  conventions: Conventions,
  isWhole: boolean,
): ColumnPlan {
  const { name, profile, declared, mayGainFields, isTime } = evidence;
  const inferredMark = shownMark(profile) ?? usualMark(conventions, file);
  // In a comma-separated file, `"1,2"` is as likely a list as a number.
  const mayBeLists = file.delimiter === ',' && file.mark === undefined && shownMark(profile) === ',';
  const doubtsComma = evidence.doubtsComma || (mayBeLists && declared !== undefined && isStored(declared));
  const valueFormat: ValueFormat = file.allowsLocalForms
    ? {
        ...file,
        mark: file.mark ?? (inferredMark === ',' && doubtsComma ? undefined : inferredMark),
        doubtsPoint: hasOnlyDecimalCommas(conventions, file),
        order: shownOrder(profile) ?? usualOrder(conventions),
      }
    : file;

  const isAmbiguous = hasTwoMeanings(profile, valueFormat);
  if (declared)
    return {
      field: { name, type: mayGainFields ? withFieldsOf(declared, profile.type()) : declared },
      valueFormat,
      basis: 'known',
      isDeclared: true,
      needsMoreValues: isAmbiguous || mayGainFields,
    };

  const type = isAmbiguous || mayBeLists ? STRING : profile.type(valueFormat.mark);
  if (isTime && type === STRING && !profile.has(Candidate.Blank)) {
    const field = { name, type: profile.has(Candidate.Date) ? DATE : TIMESTAMP };
    return { field, valueFormat, basis: 'known', needsMoreValues: true };
  }

  const fitsInt = isWhole && type.kind === 'long' && profile.has(Candidate.Int);
  const field = fitsInt ? { name, type, fitsInt } : { name, type };

  if (isWhole && profile.has(Candidate.Blank))
    return { field: { ...field, isAllNull: true }, valueFormat, basis: 'known' };
  if (isWhole) return { field, valueFormat, basis: 'known' };
  if (profile.has(Candidate.Blank)) return { field, valueFormat, basis: 'blank' };
  const basis = type.kind === 'string' ? 'known' : 'sampled';
  return { field, valueFormat, basis, needsMoreValues: isAmbiguous || profile.isUnproven };
}

function hasTwoMeanings(profile: Profile, valueFormat: ValueFormat): boolean {
  if (profile.isText || profile.has(Candidate.Unambiguous) || !profile.has(Candidate.Scalar)) return false;
  if (profile.has(Candidate.Timestamp)) return valueFormat.order === undefined;
  if (valueFormat.mark !== undefined) return false;
  return !profile.has(Candidate.NoComma) || !trustsPoint(valueFormat);
}

/** The type of a list of texts, counting only plain numbers and ISO dates. */
export function inferTextType(values: Iterable<string>): Omit<Field, 'name'> {
  const profile = new Profile('');
  for (const value of values) profile.candidates &= candidatesOf(Cell.Bare, value, PLAIN);
  const type = profile.type();
  // A decimal is written with all the digits of its scale, and so would name another folder.
  if (type.kind === 'decimal') return { type: STRING };
  return type.kind === 'long' && profile.has(Candidate.Int) ? { type, fitsInt: true } : { type };
}
