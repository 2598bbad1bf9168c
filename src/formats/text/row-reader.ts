import { type Batch, batchCapacity } from '../../batch/batch.ts';
import { misfit, type Problem, type ScanRequest, unknownColumn, WrongGuess } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { type DataType, DOUBLE, type Schema, STRING, TIMESTAMP, typeName } from '../../schema/types.ts';
import { adviceFor } from './advice.ts';
import { ColumnReader, profileOfCell } from './column-reader.ts';
import { habitsOf, type Plan, planColumn } from './plan.ts';
import type { Profile } from './profile.ts';
import { Cell, cellText, type Records } from './records.ts';
import { isNumeric, isTemporal, PLAIN } from './spelling.ts';
import { Trait } from './traits.ts';

/** How a file is read. */
export interface Reading {
  readonly plans: readonly Plan[];
  /** In step with `plans`. */
  readonly schema: Schema;
  readonly request: ScanRequest;
  /** The plans are a guess, to give up at the first cell that a look at the whole file would have foreseen. */
  readonly isGuess?: boolean;
  /** Whether a cell that no plan names may be passed over. Otherwise a value in it does not fit. */
  readonly skips?: (name: string) => boolean;
}

/** Fills one batch at a time with records, as long as the plans hold. */
export class RowReader {
  readonly capacity: number;
  length = 0;

  readonly #records: Records;
  readonly #reading: Reading;
  readonly #readers = new Map<string, ColumnReader>();
  readonly #byCell: (ColumnReader | undefined)[] = [];
  readonly #lines: Float64Array;

  constructor(records: Records, reading: Reading, earlier?: RowReader) {
    this.#records = records;
    this.#reading = reading;
    this.capacity = batchCapacity(reading.schema);
    this.#lines = new Float64Array(this.capacity);
    for (const plan of reading.plans) {
      const { name } = plan.field;
      const old = earlier === undefined ? undefined : earlier.#readers.get(name);
      this.#readers.set(name, old?.plan === plan ? old : new ColumnReader(plan, records, this.capacity));
    }
  }

  /** The rows so far, which the next ones overwrite. */
  takeBatch(): Batch {
    const { length } = this;
    const { url } = this.#records.input;
    this.length = 0;
    return {
      schema: this.#reading.schema,
      columns: Array.from(this.#readers.values(), (reader) => reader.column),
      length,
      positionOf: (row) => ({ unit: 'line', number: this.#lines[row], url }),
    };
  }

  /** A reader for the rest of the file, with one column changed or added. */
  revised(plan: Plan): RowReader {
    const byName = new Map(this.#reading.plans.map((old) => [old.field.name, old]));
    const isSameType = byName.get(plan.field.name)?.field.type === plan.field.type;
    const plans = [...byName.set(plan.field.name, plan).values()];
    const schema = isSameType ? this.#reading.schema : plans.map(({ field }) => field);
    return new RowReader(this.#records, { ...this.#reading, plans, schema }, this);
  }

  /** Adds the current record to the batch. If it cannot, it says why, or which change of plan that needs. */
  read(): Problem | Plan | undefined {
    const { names, cells, input, line } = this.#records;
    const { kinds, starts, ends } = cells;
    const { bytes } = input.heap;
    const readers = this.#byCell;
    const row = this.length;
    while (readers.length < names.length) readers.push(this.#readers.get(names[readers.length]));

    for (let index = 0; index < readers.length; index++) {
      const reader = readers[index];
      if (reader?.readFast(row, kinds[index], bytes, starts[index], ends[index])) continue;
      const obstacle = reader ? this.#readSlow(reader, index) : this.#readUnplanned(index);
      if (obstacle) return obstacle;
    }
    this.#lines[this.length++] = line;
    return undefined;
  }

  #readSlow(reader: ColumnReader, index: number): Problem | Plan | undefined {
    const { plan } = reader;
    if (reader.recall(this.length, index)) return undefined;
    if (plan.basis === 'known')
      return reader.read(this.length, index) ? undefined : this.#misfit(reader, index);

    const profile = profileOfCell(this.#records, index, plan);
    if (plan.basis === 'blank' && !profile.has(Trait.Blank)) return this.#firstValue(reader, profile);
    if (profile.fits(plan.field.type, plan.spelling.mark) && reader.read(this.length, index))
      return undefined;
    if (this.#reading.isGuess) throw new WrongGuess();
    return this.#widen(reader, index, planAlone(plan, profile).field.type);
  }

  #firstValue({ plan, isPinned }: ColumnReader, profile: Profile): Plan {
    const found = planAlone(plan, profile);
    const isText = found.field.type.kind === 'string';
    if (this.#reading.isGuess && (!isText || found.isDoubtful)) throw new WrongGuess();
    const mayChange = !isText && !isPinned && this.#reading.request.mayWiden?.(plan.field, found.field);
    return mayChange ? found : { ...plan, basis: 'known' };
  }

  #widen(reader: ColumnReader, index: number, found: DataType): Problem | Plan | undefined {
    const { plan } = reader;
    const wider = widerType(plan.field.type, found);
    // Such as `12.0` in a column of longs.
    if (wider !== STRING && reader.read(this.length, index)) return undefined;

    const field = { name: plan.field.name, type: wider };
    const mayChange = plan.field.type.kind === 'long' && wider === DOUBLE && !reader.isPinned;
    if (mayChange && this.#reading.request.mayWiden?.(plan.field, field)) return { ...plan, field };
    return this.#misfit(reader, index, wider.kind === plan.field.type.kind ? STRING : wider);
  }

  #readUnplanned(index: number): Problem | Plan | undefined {
    const { request, isGuess, skips } = this.#reading;
    const name = this.#records.names[index];
    if (skips?.(name)) return undefined;
    if (isGuess && !request.closed) throw new WrongGuess();
    if (this.#records.cells.kinds[index] === Cell.Null) return undefined;

    const blank = { field: { name, type: STRING }, spelling: PLAIN };
    const found = planAlone(blank, profileOfCell(this.#records, index, blank));
    if (!request.closed && request.mayWiden?.(undefined, found.field)) return found;
    return unknownColumn(request, name, found.field.type);
  }

  #misfit(reader: ColumnReader, index: number, better?: DataType): Problem {
    const { field, spelling } = reader.plan;
    const text = cellText(this.#records, index);
    const problem = misfit(this.#reading.request, field, text, better);
    const advice =
      reader.currencyClash(text) ?? adviceFor(better === DOUBLE ? better : field.type, text, spelling);
    if (!advice) return problem;

    // Where a wider type would take the value, that is a way out too.
    const what = `${quote(text)} does not fit column ${quote(field.name)}, which is ${typeName(field.type)}.`;
    return { ...problem, reason: `${better ? problem.reason : what} ${advice}` };
  }
}

/** The plan for a column that held just one value. */
function planAlone({ field, spelling }: Pick<Plan, 'field' | 'spelling'>, profile: Profile): Plan {
  return planColumn({ name: field.name, profile, declared: undefined }, spelling, habitsOf([]), false);
}

function widerType(a: DataType, b: DataType): DataType {
  if (isNumeric(a) && isNumeric(b)) return DOUBLE;
  if (!isTemporal(a) || !isTemporal(b)) return STRING;
  return a.kind === b.kind ? a : TIMESTAMP;
}
