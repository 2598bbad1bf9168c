import { Column } from '../../batch/column.ts';
import type { Datum } from '../../schema/datum.ts';
import { convertTree } from '../../schema/nested.ts';
import { isNested, type ScalarType } from '../../schema/types.ts';
import { POINT } from './ascii.ts';
import type { Plan } from './plan.ts';
import { Profile } from './profile.ts';
import { readCommaDouble, readCommon } from './read-value.ts';
import { Cell, cellText, Literal, type Records } from './records.ts';
import { moneyOf } from './spell-money.ts';
import { isNullWord, isNumeric, isTemporal, PLAIN, readText, trustsPoint } from './spelling.ts';

const KNOWN_DATES = 4096;
const LONGEST_DATE = 'September 30, 2024'.length;

/** Moves one column's cells into a batch. */
export class ColumnReader {
  readonly plan: Plan;
  readonly column: Column;
  /** Whether a value has been read that would be lost if the column were widened. */
  isPinned = false;

  readonly #records: Records;
  readonly #isVerbatim: boolean;
  readonly #isTemporal: boolean;
  readonly #hasDecimalComma: boolean;
  readonly #hasDatePattern: boolean;
  readonly #trustsPoint: boolean;
  readonly #takesNullWords: boolean;
  /** Dates in a local spelling are slow to read, and repeat. */
  readonly #knownDates = new Map<string, Datum>();
  /** The sign of the first amount of money. Amounts in any other would lose their meaning as bare numbers. */
  #currency: string | undefined;

  constructor(plan: Plan, records: Records, capacity: number) {
    const { field, spelling } = plan;
    this.plan = plan;
    this.column = new Column(field.type, capacity, records.input.heap);
    this.#records = records;
    this.#isVerbatim = field.type.kind === 'string' && plan.basis === 'known';
    this.#isTemporal = isTemporal(field.type);
    this.#trustsPoint = this.#isTemporal || trustsPoint(spelling);
    this.#takesNullWords =
      spelling.hasNullWords === true &&
      (isNumeric(field.type) || this.#isTemporal || field.type.kind === 'boolean');

    const takesFractions = ['double', 'float', 'decimal'].includes(field.type.kind);
    this.#hasDecimalComma = takesFractions && spelling.mark === ',';
    this.#hasDatePattern = this.#isTemporal && spelling.datePattern !== undefined;
  }

  /** Reads a cell straight from its bytes. False if it takes `read`. */
  readFast(row: number, kind: number, bytes: Buffer, start: number, end: number): boolean {
    if (kind === Cell.Null) {
      this.column.nulls[row] = 1;
      return true;
    }
    if (this.#isVerbatim) {
      this.column.setSlice(row, start, end);
      return true;
    }
    if (this.#hasDecimalComma) return readCommaDouble(this.column, row, bytes, start, end);
    if (this.#hasDatePattern || (kind === Cell.String && !this.#isTemporal)) return false;
    return (this.#trustsPoint || bytes[end - 4] !== POINT) && readCommon(this.column, row, bytes, start, end);
  }

  /** Reads a date that `read` has taken before. */
  recall(row: number, index: number): boolean {
    const datum =
      this.#knownDates.size > 0 ? this.#knownDates.get(cellText(this.#records, index)) : undefined;
    if (datum !== undefined) this.column.set(row, datum);
    return datum !== undefined;
  }

  /** Converts a cell to the column's type. False if it does not fit. */
  read(row: number, index: number): boolean {
    const datum = this.#convert(index);
    if (datum === undefined) return false;
    this.isPinned ||=
      typeof datum === 'string' || (typeof datum === 'bigint' && !Number.isSafeInteger(Number(datum)));
    this.column.set(row, datum);
    if (this.column.type.kind === 'date' && datum !== null)
      this.#remember(cellText(this.#records, index), datum);
    return true;
  }

  #remember(text: string, date: Datum): void {
    if (this.#knownDates.size === KNOWN_DATES) this.#knownDates.clear();
    if (text.length <= LONGEST_DATE) this.#knownDates.set(text, date);
  }

  #convert(index: number): Datum | undefined {
    const { field, spelling } = this.plan;
    const { cells } = this.#records;
    const isTree = cells.kinds[index] === Cell.Nested && isNested(field.type);
    if (isTree) return convertTree(field.type, cells.trees[index], readLeaf);

    const text = cellText(this.#records, index);
    if (this.#takesNullWords && cells.kinds[index] === Cell.Bare && isNullWord(text.trim())) return null;

    const datum = readText(field.type, text, spelling);
    const currency = datum !== undefined && isNumeric(field.type) && moneyOf(text.trim())?.currency;
    if (!currency) return datum;
    this.#currency ??= currency;
    return currency === this.#currency ? datum : undefined;
  }

  /** Why `read` refused an amount, if its currency is the reason. */
  currencyClash(text: string): string | undefined {
    const currency = moneyOf(text.trim())?.currency;
    if (!currency || !this.#currency || currency === this.#currency) return undefined;
    return `Earlier amounts are in ${this.#currency}. Give the currency a column of its own, or keep this one as a string.`;
  }
}

export function profileOfCell(
  records: Records,
  index: number,
  { spelling }: Pick<Plan, 'spelling'>,
): Profile {
  const profile = new Profile(records.names[index]);
  profile.addCell(records, index, spelling);
  return profile;
}

function readLeaf(type: ScalarType, leaf: unknown): Datum | undefined {
  const text = leaf instanceof Literal ? leaf.text : leaf;
  return typeof text === 'string' ? readText(type, text, PLAIN) : undefined;
}
