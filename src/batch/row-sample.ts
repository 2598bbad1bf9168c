import { isDeepStrictEqual } from 'node:util';
import { checkColumnCount } from '../schema/column-names.ts';
import { isRecord } from '../schema/datum.ts';
import { fromValue } from '../schema/from-value.ts';
import { Shape } from '../schema/infer.ts';
import { toValue } from '../schema/to-value.ts';
import { type DataType, type Field, typesByName } from '../schema/types.ts';

/** A column, and how sure its type is. */
export interface SampledField extends Field {
  /** `none` is a column that has held only nulls. */
  readonly evidence: 'declared' | 'inferred' | 'none';
}

/** Works out the columns of row objects, in order of first appearance. */
export class RowSample {
  readonly #declared: ReadonlyMap<string, DataType>;
  readonly #hints: Map<string, DataType>;
  readonly #shapes = new Map<string, Shape>();

  /** A hint is a type to keep as long as values read back from it unchanged, such as `date` for a string. */
  constructor(declared: ReadonlyMap<string, DataType>, hints: readonly Field[]) {
    this.#declared = declared;
    this.#hints = typesByName(hints);
  }

  observe(row: unknown): void {
    if (!isRecord(row)) return;
    for (const name in row) {
      const shape = this.#shapes.get(name) ?? this.#addColumn(name);
      if (this.#declared.has(name)) continue;
      shape.observe(row[name]);
      if (this.#hints.size > 0) this.#testHint(name, row[name]);
    }
  }

  #addColumn(name: string): Shape {
    const shape = new Shape(name);
    this.#shapes.set(name, shape);
    checkColumnCount(this.#shapes.size, 'The source');
    return shape;
  }

  #testHint(name: string, value: unknown): void {
    const type = this.#hints.get(name);
    if (!type || value === undefined) return;
    const datum = fromValue(type, value);
    const survives =
      datum !== undefined && isDeepStrictEqual(toValue(type, datum, typeof value === 'bigint'), value);
    if (!survives) this.#hints.delete(name);
  }

  fields(): SampledField[] {
    const seen = this.#shapes.size > 0 ? this.#shapes.keys() : this.#hints.keys();
    return Array.from(new Set([...seen, ...this.#declared.keys()]), (name) => this.#field(name));
  }

  #field(name: string): SampledField {
    const declared = this.#declared.get(name);
    if (declared) return { name, type: declared, evidence: 'declared' };
    const hint = this.#hints.get(name);
    if (hint) return { name, type: hint, evidence: 'inferred' };
    return inferredField(name, this.#shapes.get(name) ?? new Shape(name));
  }
}

export function inferredField(name: string, shape: Shape): SampledField {
  shape.checkDates();
  return { name, type: shape.type(), evidence: shape.isAllNull ? 'none' : 'inferred' };
}
