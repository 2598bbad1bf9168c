import { Column } from '../../schema/column.ts';
import type { Datum } from '../../schema/datum.ts';
import { convertTree } from '../../schema/nested.ts';
import { isNested, type ScalarType } from '../../schema/types.ts';
import { POINT } from './ascii.ts';
import type { Plan } from './plan.ts';
import { Profile } from './profile.ts';
import { readCommon } from './read-value.ts';
import { Cell, cellText, Literal, type Records } from './records.ts';
import { isTemporal, PLAIN, readText, trustsPoint } from './spelling.ts';

/** Moves one column's cells into a batch. */
export class ColumnReader {
  readonly plan: Plan;
  readonly column: Column;
  /** Whether a value has been read that would be lost if the column were widened. */
  isPinned = false;

  readonly #records: Records;
  readonly #isVerbatim: boolean;
  readonly #isTemporal: boolean;
  readonly #hasUsualSpelling: boolean;
  readonly #trustsPoint: boolean;

  constructor(plan: Plan, records: Records, capacity: number) {
    const { field, spelling } = plan;
    this.plan = plan;
    this.column = new Column(field.type, capacity, records.input.heap);
    this.#records = records;
    this.#isVerbatim = field.type.kind === 'string' && plan.basis === 'known';
    this.#isTemporal = isTemporal(field.type);
    this.#trustsPoint = this.#isTemporal || trustsPoint(spelling);

    const takesFractions = ['double', 'float', 'decimal'].includes(field.type.kind);
    this.#hasUsualSpelling = this.#isTemporal
      ? !spelling.datePattern
      : !(takesFractions && spelling.mark === ',');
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
    if (!this.#hasUsualSpelling || (kind === Cell.String && !this.#isTemporal)) return false;
    return (this.#trustsPoint || bytes[end - 4] !== POINT) && readCommon(this.column, row, bytes, start, end);
  }

  /** Converts a cell to the column's type. False if it does not fit. */
  read(row: number, index: number): boolean {
    const datum = this.#convert(index);
    if (datum === undefined) return false;
    this.isPinned ||=
      typeof datum === 'string' || (typeof datum === 'bigint' && !Number.isSafeInteger(Number(datum)));
    this.column.set(row, datum);
    return true;
  }

  #convert(index: number): Datum | undefined {
    const { field, spelling } = this.plan;
    const { cells } = this.#records;
    const isTree = cells.kinds[index] === Cell.Nested && isNested(field.type);
    if (isTree) return convertTree(field.type, cells.trees[index], readLeaf);
    return readText(field.type, cellText(this.#records, index), spelling);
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
