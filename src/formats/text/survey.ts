import type { ScanRequest } from '../../batch/source.ts';
import { checkColumnCount } from '../../schema/column-names.ts';
import { INFERENCE_ROWS, MAX_RECORD_BYTES } from '../../schema/limits.ts';
import { type Evidence, habitsOf, type Plan, planColumn } from './plan.ts';
import { NUMBER_TRAITS, Profile, traitsOfCell } from './profile.ts';
import { Cell, cellText, type Records } from './records.ts';
import { moneyOf } from './spell-money.ts';
import { isNumeric, isTemporal, type Spelling } from './spelling.ts';
import { StrayCounter } from './strays.ts';
import { Trait, traitsOf } from './traits.ts';

/** A stream's sample is held in memory, so very wide rows end it early. */
const SAMPLE_BYTES = MAX_RECORD_BYTES;

interface SurveyedColumn extends Evidence {
  /** For a column of people's CSV whose type is inferred. */
  readonly strays?: StrayCounter;
}

/** Looks at the records of one file or of several, and works out how to read each column. */
export class Survey {
  /** How many records were malformed, and so left out. */
  malformed = 0;

  readonly #spelling: Spelling;
  readonly #request: ScanRequest;
  readonly #columns = new Map<string, SurveyedColumn>();

  constructor(spelling: Spelling, request: ScanRequest) {
    this.#spelling = spelling;
    this.#request = request;
  }

  /** Takes the first records. True if there are no others. */
  takeSample(records: Records): Promise<boolean> {
    const { input } = records;
    return this.#take(records, (count) => count >= INFERENCE_ROWS || input.passed > SAMPLE_BYTES);
  }

  takeRest(records: Records): Promise<boolean> {
    return this.#take(records, () => false);
  }

  async #take(records: Records, isEnough: (count: number) => boolean): Promise<boolean> {
    const columns: (SurveyedColumn | undefined)[] = [];
    let count = 0;
    if (records.hasAllNames) columns.push(...records.names.map((name) => this.#column(name, records)));

    do {
      while (records.next()) {
        if (records.problem === undefined) this.#observe(records, columns);
        else this.malformed++;
        if (isEnough(++count)) return false;
      }
    } while (await records.input.refill());
    return true;
  }

  #column(name: string, { input }: Records): SurveyedColumn | undefined {
    const declared = this.#request.types?.get(name);
    if (!declared && this.#request.closed) return undefined;
    const isTime = !declared && this.#spelling.isLoose && this.#request.times?.has(name);
    if (!this.#columns.has(name)) {
      const strays = this.#spelling.isLoose && !declared && !isTime ? new StrayCounter() : undefined;
      this.#columns.set(name, { name, profile: new Profile(name), declared, isTime, strays });
    }
    checkColumnCount(this.#columns.size, input.url);
    return this.#columns.get(name);
  }

  #observe(records: Records, columns: (SurveyedColumn | undefined)[]): void {
    const { names, cells } = records;
    while (columns.length < names.length) columns.push(this.#column(names[columns.length], records));

    for (let index = 0; index < columns.length; index++) {
      const column = columns[index];
      if (column === undefined || cells.kinds[index] === Cell.Null) continue;
      if (column.strays?.isSettled === false) {
        const traits = traitsOfCell(records, index, this.#spelling);
        column.profile.traits &= traits;
        column.strays.add(records, index, traits);
        continue;
      }

      if (column.profile.isText) continue;
      if (column.isTime) column.profile.traits &= this.#timeTraits(records, index);
      else if (column.declared === undefined) column.profile.addCell(records, index, this.#spelling);
      else if (this.#spelling.isLoose) this.#observeSpelling(records, index, column);
    }
  }

  /** A value that does not fit its declared type says nothing of how the others are spelled. */
  #observeSpelling(records: Records, index: number, { profile, declared }: Evidence): void {
    if (!declared || !(isNumeric(declared) || isTemporal(declared))) return;
    const traits = isNumeric(declared)
      ? this.#amountTraits(records, index)
      : traitsOfCell(records, index, this.#spelling);
    if (traits & (isNumeric(declared) ? NUMBER_TRAITS : Trait.Timestamp)) profile.traits &= traits;
  }

  /** A bad value must not turn the good ones to text. It shows only whether the column has times of day. */
  #timeTraits(records: Records, index: number): number {
    const traits = traitsOfCell(records, index, this.#spelling);
    if (traits & Trait.Timestamp) return traits;
    return ~(/\d:\d\d/.test(cellText(records, index)) ? Trait.Blank | Trait.Date : Trait.Blank);
  }

  /** A column that is known to hold numbers may show them as money. */
  #amountTraits(records: Records, index: number): number {
    const traits = traitsOfCell(records, index, this.#spelling);
    if (traits & NUMBER_TRAITS) return traits;
    const money = moneyOf(cellText(records, index).trim());
    return money ? traitsOf(Cell.Bare, money.amount, this.#spelling) : traits;
  }

  /** Whether every column that the records can have is declared. */
  knowsAllTypes({ hasAllNames }: Records): boolean {
    if (this.#request.closed) return true;
    return hasAllNames && [...this.#columns.values()].every((column) => column.declared);
  }

  /** Adds the declared columns that no record has had so far. */
  expectDeclared(records: Records): void {
    for (const name of this.#request.types?.keys() ?? []) this.#column(name, records);
  }

  /** Names the first stray value of each column that a few of them made text. */
  warnings(plans: readonly Plan[]): string[] {
    return plans
      .filter(({ field }) => field.type.kind === 'string')
      .flatMap(({ field }) => this.#columns.get(field.name)?.strays?.warning(field.name) ?? []);
  }

  plans(isWhole: boolean, delimiter = this.#spelling.delimiter): Plan[] {
    const spelling = { ...this.#spelling, delimiter };
    const columns = [...this.#columns.values()];
    const habits = habitsOf(columns.map((column) => column.profile));
    return columns.map((column) => planColumn(column, spelling, habits, isWhole));
  }
}
