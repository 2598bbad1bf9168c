import { unknownColumn } from '../../batch/problems.ts';
import { WrongGuess } from '../../batch/source.ts';
import { ColumnReader } from '../../formats/text/column-reader.ts';
import { Cell, cellText, type Records } from '../../formats/text/records.ts';
import { type Refusal, RowReader, type RowRequest } from '../../formats/text/row-reader.ts';
import type { Advice } from '../../formats/text/value-format.ts';
import type { Datum } from '../../schema/datum.ts';
import { hasSubMicros } from '../../schema/time.ts';
import type { DataType } from '../../schema/types.ts';
import { DOUBLE, isNumeric, isTemporal, isTimestamp, STRING, sameType } from '../../schema/types.ts';
import { WIDENINGS, widerThan } from '../../schema/widening.ts';
import { Candidate } from './candidates.ts';
import { type ColumnPlan, conventionsOf, planColumn } from './column-plan.ts';
import type { ValueFormat } from './local-values.ts';
import { isNullWord, moneyOf, PLAIN, parseLocalValue, trustsPoint } from './local-values.ts';
import { Profile } from './profile.ts';

/** How a file whose types were inferred is read. The plans are in the order of the schema. */
export interface ReadPlan extends RowRequest {
  readonly plans: readonly ColumnPlan[];
  /** The plans come from a sample. A cell that contradicts them throws `WrongGuess`, and the caller starts again. */
  readonly isGuess?: boolean;
}

/** All that a reader knows, as plain data, from which another thread can read later records of the file. */
export interface ReaderState {
  readonly plans: readonly ColumnPlan[];
  readonly isGuess: boolean | undefined;
  /** What the values so far have shown, in the order of the plans. */
  readonly columns: readonly Pick<InferredColumnReader, 'blocksWidening' | 'currency'>[];
}

/** Reads a column with local value formats, words for null and amounts of money. */
class InferredColumnReader extends ColumnReader<ValueFormat> {
  readonly plan: ColumnPlan;
  readonly knowsDateOrder: boolean;
  /** Whether a value has been read that would be lost if the column were widened. */
  blocksWidening = false;
  /** The currency of the first amount. Amounts in another do not fit, since only the number is kept. */
  currency: string | undefined;

  readonly #takesNullWords: boolean;

  constructor(plan: ColumnPlan, records: Records, capacity: number) {
    const { field, valueFormat, basis } = plan;
    super(field, valueFormat, records, capacity, {
      copiesText: basis === 'known',
      trustsPoint: trustsPoint(valueFormat),
    });
    this.plan = plan;
    this.knowsDateOrder = valueFormat.order !== undefined;
    this.#takesNullWords =
      valueFormat.hasNullWords === true &&
      (isNumeric(field.type) || isTemporal(field.type) || field.type.kind === 'boolean');
  }

  override parse(type: DataType, text: string, valueFormat: ValueFormat): Datum | undefined {
    return parseLocalValue(type, text, valueFormat);
  }

  protected override convert(index: number): Datum | undefined {
    const datum = super.convert(index);
    this.blocksWidening ||=
      typeof datum === 'string' || (typeof datum === 'bigint' && !Number.isSafeInteger(Number(datum)));
    return datum;
  }

  protected override convertText(text: string, kind: number): Datum | undefined {
    if (this.#takesNullWords && kind === Cell.Bare && isNullWord(text.trim())) return null;
    if (!this.plan.isDeclared && isTimestamp(this.field.type) && hasSubMicros(text)) return undefined;

    const datum = super.convertText(text, kind);
    const currency = datum !== undefined && isNumeric(this.field.type) && moneyOf(text.trim())?.currency;
    if (!currency) return datum;
    this.currency ??= currency;
    return currency === this.currency ? datum : undefined;
  }

  override advice(type: DataType, text: string): Advice | undefined {
    const currency = moneyOf(text.trim())?.currency;
    if (!currency || !this.currency || currency === this.currency) return super.advice(type, text);
    return {
      reason: `Earlier amounts are in ${this.currency}. Give the currency a column of its own, or keep this one as a string.`,
    };
  }
}

/** Checks cells against types that came from a sample, and widens or adds a column where the request allows it. */
export class InferredRowReader extends RowReader<InferredColumnReader> {
  readonly #reading: ReadPlan;

  constructor(records: Records, reading: ReadPlan, earlier?: InferredRowReader) {
    super(records, reading, (index, capacity) => {
      const plan = reading.plans[index];
      const old = earlier?.readers.get(plan.field.name);
      return old?.plan === plan ? old : new InferredColumnReader(plan, records, capacity);
    });
    this.#reading = reading;
  }

  /** A reader that fails at the first bad row. */
  static resume(records: Records, { plans, isGuess, columns }: ReaderState): InferredRowReader {
    const schema = plans.map(({ field }) => field);
    const resumed = new InferredRowReader(records, { plans, schema, isGuess, request: {} });
    for (const [index, reader] of [...resumed.readers.values()].entries())
      Object.assign(reader, columns[index]);
    return resumed;
  }

  get state(): ReaderState {
    const { plans, isGuess } = this.#reading;
    const columns = Array.from(this.readers.values(), ({ blocksWidening, currency }) => ({
      blocksWidening,
      currency,
    }));
    return { plans, isGuess, columns };
  }

  protected override readSlow(reader: InferredColumnReader, index: number): Refusal | undefined {
    const { plan } = reader;
    if (plan.basis === 'known') {
      if (reader.read(this.length, index)) return undefined;
      return this.typeMismatch(reader, index, this.#widerNumber(reader, index));
    }

    const profile = this.#profileOf(index, plan.valueFormat);
    if (plan.basis === 'blank' && !profile.has(Candidate.Blank))
      return this.#revised(this.#firstValue(reader, profile));
    if (profile.fits(plan.field.type, plan.valueFormat.mark) && reader.read(this.length, index))
      return undefined;
    if (this.#reading.isGuess) throw new WrongGuess();
    return this.#widen(reader, index, profile);
  }

  protected override readUnknown(index: number): Refusal | undefined {
    const { request, isGuess } = this.#reading;
    const name = this.records.names[index];
    if (isGuess && !request.closed) throw new WrongGuess();
    if (this.records.cells.kinds[index] === Cell.Null) return this.#addNullColumn(name, index);

    const found = planFromOneValue(name, PLAIN, this.#profileOf(index, PLAIN));
    if (!request.closed && request.mayWiden?.(undefined, found.field)) return this.#revised(found);
    return unknownColumn(request, name, found.field.type);
  }

  /** A column whose first cell is null is added only if the consumer wants it. */
  #addNullColumn(name: string, index: number): RowReader | undefined {
    const { request } = this.#reading;
    const field = { name, type: STRING, isAllNull: true };
    if (request.closed || this.records.lacks?.(index) || !request.mayWiden?.(undefined, field))
      return undefined;
    return this.#revised({ field, valueFormat: PLAIN, basis: 'blank' });
  }

  protected override typeOfCell({ plan }: InferredColumnReader, index: number): DataType {
    const profile = this.#profileOf(index, plan.valueFormat);
    const { type } = planFromOneValue(plan.field.name, plan.valueFormat, profile).field;
    return type.kind === plan.field.type.kind ? STRING : type;
  }

  /** A type to advise for a number that is too large or too fine for its column. */
  #widerNumber(reader: InferredColumnReader, index: number): DataType | undefined {
    const { type } = reader.field;
    const text = cellText(this.records, index);
    const fits = (candidate: DataType): boolean =>
      reader.parse(candidate, text, reader.options) !== undefined;
    return isNumeric(type) && !fits(type) ? widerThan(type).find(fits) : undefined;
  }

  /** The plan for a column that was blank in the sample, now that it has a value. */
  #firstValue({ plan, blocksWidening }: InferredColumnReader, profile: Profile): ColumnPlan {
    const found = planFromOneValue(plan.field.name, plan.valueFormat, profile);
    const isText = found.field.type.kind === 'string';
    if (this.#reading.isGuess && (!isText || found.needsMoreValues)) throw new WrongGuess();
    const mayChange = !isText && !blocksWidening && this.#reading.request.mayWiden?.(plan.field, found.field);
    return mayChange ? found : { ...plan, basis: 'known' };
  }

  #widen(reader: InferredColumnReader, index: number, profile: Profile): Refusal | undefined {
    const { plan } = reader;
    const found = planFromOneValue(plan.field.name, plan.valueFormat, profile).field.type;
    const wider = WIDENINGS.textCell(plan.field.type, found);
    // The value may still fit exactly, as `12.0` does in a column of longs.
    const wouldRound = plan.field.type.kind === 'double' && found.kind === 'decimal';
    if (wider !== STRING && !wouldRound && reader.read(this.length, index)) return undefined;

    const field = { name: plan.field.name, type: wider };
    const mayChange = plan.field.type.kind === 'long' && wider === DOUBLE && !reader.blocksWidening;
    if (mayChange && this.#reading.request.mayWiden?.(plan.field, field))
      return this.#revised({ ...plan, field });
    return this.typeMismatch(reader, index, sameType(wider, plan.field.type) ? STRING : wider);
  }

  /** A reader for the rest of the file, with one column changed or added. */
  #revised(plan: ColumnPlan): RowReader {
    const byName = new Map(this.#reading.plans.map((old) => [old.field.name, old]));
    const isSameType = byName.get(plan.field.name)?.field.type === plan.field.type;
    const plans = [...byName.set(plan.field.name, plan).values()];
    const schema = isSameType ? this.#reading.schema : plans.map(({ field }) => field);
    return new InferredRowReader(this.records, { ...this.#reading, plans, schema }, this);
  }

  #profileOf(index: number, valueFormat: ValueFormat): Profile {
    const profile = new Profile(this.records.names[index]);
    profile.addCell(this.records, index, valueFormat);
    return profile;
  }
}

/** The plan for a column that held just one value. */
function planFromOneValue(name: string, valueFormat: ValueFormat, profile: Profile): ColumnPlan {
  return planColumn({ name, profile, declared: undefined }, valueFormat, conventionsOf([]), false);
}
