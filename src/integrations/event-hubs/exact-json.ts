import { quoteAll } from '../../core/error.ts';
import { isRecord, type Row } from '../../schema/datum.ts';
import { fromText } from '../../schema/text.ts';
import type { DataType, Schema } from '../../schema/types.ts';

const MAY_BE_ROUNDED = /[\d.]{16}|[:,[]\s*-?[\d.]+e/i;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG = /^-?\d{16,38}$/;

/** Marks a string that stands for a `bigint`. No sender can know it. */
const BIGINT_MARK = crypto.randomUUID();

/** JSON as plain values for a user's `map`, with a way back to the digits that a `number` cannot hold. */
export class ExactJson {
  /** Whole numbers past 2^53 are `bigint`s. */
  readonly value: unknown;
  hasBigint = false;
  readonly #spellings = new Map<number, Set<string>>();
  /** The numbers whose spellings agree in a type. Comparing them again for each use would take quadratic time. */
  readonly #agreed = new Map<DataType, Set<number>>();

  constructor(text: string) {
    this.value = JSON.parse(text);
    if (!MAY_BE_ROUNDED.test(text)) return;

    const marked = text.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : this.#note(token)));
    if (this.hasBigint) this.value = JSON.parse(marked, reviveBigint);
  }

  /** A copy of a row in which each of these numbers that is bound for an exact type is as its sender spelt it. */
  restore(row: Row, fields: Schema): Row {
    const copy = { ...row };
    if (this.#spellings.size === 0) return copy;
    for (const { name, type } of fields) {
      if (Object.hasOwn(copy, name)) copy[name] = this.#restoreValue(copy[name], type);
    }
    return copy;
  }

  #note(token: string): string {
    const number = Number(token);
    if (LONG.test(token) && !Number.isSafeInteger(number)) {
      this.hasBigint = true;
      return `"${BIGINT_MARK}${token}"`;
    }
    this.#spellings.set(number, (this.#spellings.get(number) ?? new Set<string>()).add(token));
    return token;
  }

  #restoreValue(value: unknown, type: DataType): unknown {
    switch (type.kind) {
      case 'int':
      case 'long':
      case 'decimal':
        return typeof value === 'number' ? this.#spellingOf(value, type) : value;
      case 'array':
        return Array.isArray(value) ? value.map((item) => this.#restoreValue(item, type.element)) : value;
      case 'struct':
        return isRecord(value) ? this.restore(value, type.fields) : value;
      case 'map':
        if (!isRecord(value)) return value;
        return this.restore(
          value,
          Object.keys(value).map((name) => ({ name, type: type.value })),
        );
      default:
        return value;
    }
  }

  #spellingOf(number: number, type: DataType): string | number {
    const spellings = this.#spellings.get(number);
    if (!spellings) return number;

    const agreed = this.#agreed.get(type) ?? new Set<number>();
    if (!agreed.has(number) && new Set(Array.from(spellings, (text) => fromText(type, text))).size > 1) {
      throw new RangeError(
        `JavaScript cannot tell the numbers ${quoteAll([...spellings])} apart. Send them as text.`,
      );
    }
    this.#agreed.set(type, agreed.add(number));
    const [first] = spellings;
    return first;
  }
}

function reviveBigint(_key: string, value: unknown): unknown {
  const isMarked = typeof value === 'string' && value.startsWith(BIGINT_MARK);
  return isMarked ? BigInt(value.slice(BIGINT_MARK.length)) : value;
}
