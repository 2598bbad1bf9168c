import { quoteAll } from '../../core/error.ts';
import { isRecord, type Row } from '../../schema/datum.ts';
import { fromText, JSON_STRING_OR_NUMBER } from '../../schema/text.ts';
import type { DataType, Schema } from '../../schema/types.ts';

/** A number with many digits or an exponent, in an object or an array. It may also match inside a string. */
const MAY_BE_ROUNDED = /[:,[]\s*-?\d(?:[\d.]{15}|[\d.]*[eE])/;
const LONG = /^-?\d{16,38}$/;

/** Prefixes a string that stands for a `bigint`. It is random, so that no message can contain it. */
const BIGINT_PREFIX = crypto.randomUUID();

/** Parses JSON for a user's `map`, and keeps the original text of numbers that a `number` may have rounded. */
export class ExactJson {
  /** Whole numbers past 2^53 are `bigint`s. */
  readonly value: unknown;
  hasBigint = false;
  /** Absent for most messages, in which no number may have been rounded. */
  #literals: Map<number, Set<string>> | undefined;
  /** For each type, the numbers whose literals all convert to one value. Rechecking them would take quadratic time. */
  #checked: Map<DataType, Set<number>> | undefined;

  constructor(text: string) {
    this.value = JSON.parse(text);
    if (typeof this.value !== 'number' && !MAY_BE_ROUNDED.test(text)) return;

    const prefixed = text.replace(JSON_STRING_OR_NUMBER, (token) =>
      token[0] === '"' ? token : this.#recordNumber(token),
    );
    if (this.hasBigint) this.value = JSON.parse(prefixed, reviveBigint);
  }

  /** Copies a row, with the original literal in place of each number in an int, long or decimal column. */
  restore(row: Row, fields: Schema): Row {
    const copy = { ...row };
    if (!this.#literals) return copy;
    for (const { name, type } of fields) {
      if (Object.hasOwn(copy, name)) copy[name] = this.#restoreValue(copy[name], type);
    }
    return copy;
  }

  #recordNumber(token: string): string {
    const number = Number(token);
    if (LONG.test(token) && !Number.isSafeInteger(number)) {
      this.hasBigint = true;
      return `"${BIGINT_PREFIX}${token}"`;
    }
    this.#literals ??= new Map();
    this.#literals.set(number, (this.#literals.get(number) ?? new Set<string>()).add(token));
    return token;
  }

  #restoreValue(value: unknown, type: DataType): unknown {
    switch (type.kind) {
      case 'byte':
      case 'short':
      case 'int':
      case 'long':
      case 'decimal':
        return typeof value === 'number' ? this.#literalOf(value, type) : value;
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

  #literalOf(number: number, type: DataType): string | number {
    const literals = this.#literals?.get(number);
    if (!literals) return number;

    this.#checked ??= new Map();
    const checked = this.#checked.get(type) ?? new Set<number>();
    if (!checked.has(number) && new Set(Array.from(literals, (text) => fromText(type, text))).size > 1) {
      throw new RangeError(
        `JavaScript cannot tell the numbers ${quoteAll([...literals])} apart. Send them as text.`,
      );
    }
    this.#checked.set(type, checked.add(number));
    const [first] = literals;
    return first;
  }
}

function reviveBigint(_key: string, value: unknown): unknown {
  const isPrefixed = typeof value === 'string' && value.startsWith(BIGINT_PREFIX);
  return isPrefixed ? BigInt(value.slice(BIGINT_PREFIX.length)) : value;
}
