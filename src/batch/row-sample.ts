import { isDeepStrictEqual } from 'node:util';
import { checkColumnCount } from '../schema/column-names.ts';
import { isRecord, type Row } from '../schema/datum.ts';
import { FieldInferrer, TypeInferrer } from '../schema/infer.ts';
import { meaningOf } from '../schema/instances.ts';
import { canGainFields } from '../schema/merge.ts';
import type { DataType, Field, Schema } from '../schema/types.ts';
import { fromValue, toValue } from '../schema/value.ts';
import { isPlain } from './set-value.ts';
import type { ScanRequest } from './source.ts';

/** A column, and where its type came from. */
export interface SampledField extends Field {
  /** `unknown` means that the column has held only nulls, so its type is a placeholder. */
  readonly typeOrigin: 'declared' | 'inferred' | 'unknown';
}

const NO_HINTS: Schema = [];

/** Infers the columns of row objects, in order of first appearance. */
export class RowSample {
  /** The number of rows observed. Under `mergeSchema`, it restarts at the first value of each new column or field. */
  rows = 0;
  readonly #declared: ReadonlyMap<string, DataType>;
  readonly #currentHints: () => Schema;
  #takenHints: Schema | undefined;
  /** The hints that every value so far has suited. */
  readonly #hints = new Map<string, Field>();
  readonly #mergeSchema: boolean;
  readonly #onFirstValue = (): void => {
    if (this.#mergeSchema) this.rows = 1;
  };
  readonly #inferrers = new Map<string, TypeInferrer>();
  /** For the columns whose type is settled, and whose structs may gain fields. */
  readonly #growing = new Map<string, FieldInferrer>();

  /** `hints` gives types to keep as long as every value reads back unchanged, such as `date` for a string. */
  constructor({ types = new Map(), mergeSchema = false }: ScanRequest, hints = (): Schema => NO_HINTS) {
    this.#declared = types;
    this.#currentHints = hints;
    this.#mergeSchema = mergeSchema;
    for (const [name, type] of mergeSchema ? types : []) {
      if (canGainFields(type)) this.#growing.set(name, new FieldInferrer(name, type, this.#onFirstValue));
    }
  }

  observe(given: unknown): void {
    this.rows++;
    this.#takeHints();
    const row = meaningOf(given);
    if (!isRecord(row)) return;
    for (const name in row) {
      let inferrer = this.#inferrers.get(name);
      if (!inferrer) {
        inferrer = new TypeInferrer(name, this.#onFirstValue);
        checkColumnCount(this.#inferrers.set(name, inferrer).size, 'The source');
      }
      this.#growing.get(name)?.observe(row[name]);
      if (this.#declared.has(name)) continue;
      inferrer.observe(row[name]);
      if (this.#hints.size > 0) this.#testHint(name, row[name]);
    }
  }

  /** A hint is ignored if its column has had a value already, since that value was not tested. */
  #takeHints(): void {
    const hints = this.#currentHints();
    if (hints === this.#takenHints) return;
    this.#takenHints = hints;
    for (const hint of hints)
      if (this.#inferrers.get(hint.name)?.isAllNull ?? true) this.#hints.set(hint.name, hint);
  }

  #testHint(name: string, value: unknown): void {
    const type = this.#hints.get(name)?.type;
    if (!type || value === undefined) return;
    const datum = fromValue(type, value);
    const readsBackUnchanged =
      datum !== undefined && isDeepStrictEqual(toValue(type, datum, typeof value === 'bigint'), value);
    if (!readsBackUnchanged) this.#hints.delete(name);
  }

  fields(): SampledField[] {
    this.#takeHints();
    const seen = this.#inferrers.size > 0 ? this.#inferrers.keys() : this.#hints.keys();
    return Array.from(new Set([...seen, ...this.#declared.keys()]), (name) => this.field(name));
  }

  field(name: string): SampledField {
    const declared = this.#growing.get(name)?.type() ?? this.#declared.get(name);
    if (declared) return { name, type: declared, typeOrigin: 'declared' };
    const hint = this.#hints.get(name);
    const isPlaceholder = this.rows === 0 && hint?.isAllNull;
    if (hint && !isPlaceholder) return { name, type: hint.type, typeOrigin: 'inferred' };

    const inferrer = this.#inferrers.get(name) ?? new TypeInferrer(name);
    inferrer.checkDates();
    const type = inferrer.type(this.#mergeSchema);
    return { name, type, typeOrigin: inferrer.isAllNull ? 'unknown' : 'inferred' };
  }
}

/** From about this many keys, V8 stores an object as a hash table, which takes some 50 bytes for each. */
const WIDE_ROW_KEYS = 128;

/** The bytes that each key of a wide row adds to the sample's size. */
const KEY_BYTES = 8;

interface HeldRow {
  /** The row itself, or its values if it has `names`. */
  readonly contents: unknown;
  readonly names?: readonly string[];
  readonly number: number;
}

/** The rows of a stream that wait while their types are inferred. Wide rows are held as arrays of their values. */
export class HeldRows {
  /** The size of the keys of wide rows. */
  keyBytes = 0;
  readonly #rows: HeldRow[] = [];

  add(row: unknown, number: number): void {
    const names = isPlain(row) ? Object.keys(row) : [];
    if (names.length < WIDE_ROW_KEYS) {
      this.#rows.push({ contents: row, number });
      return;
    }

    const last = this.#rows.at(-1)?.names;
    const isSame = last?.length === names.length && names.every((name, index) => name === last[index]);
    this.#rows.push({ contents: Object.values(row as Row), names: isSame ? last : names, number });
    this.keyBytes += names.length * KEY_BYTES;
  }

  /** Gives each row once, in order, and drops the reference to it. */
  *drain(): Generator<{ row: unknown; number: number }> {
    const rows = this.#rows.splice(0).reverse();
    for (let held = rows.pop(); held; held = rows.pop()) {
      const { contents, names, number } = held;
      const row = names
        ? Object.fromEntries(names.map((name, index) => [name, (contents as unknown[])[index]]))
        : contents;
      yield { row, number };
    }
  }
}
