import { types } from 'node:util';
import { LakesinkError, quote, type Suggestion } from '../core/error.ts';
import { digitsOf, isRecord } from './datum.ts';
import { meaningOf } from './instances.ts';
import { INTERVAL_UNITS, TypedText } from './library-values.ts';
import { MAX_COLUMNS, MAX_DECIMAL_PRECISION, MAX_NESTING } from './limits.ts';
import { canGainFields, withFieldsOf } from './merge.ts';
import { entriesOf, isNumberArray } from './nested-values.ts';
import { DAY_MILLIS, isLocalMidnight } from './time.ts';
import type { DataType, NestedType, Schema } from './types.ts';
import { BYTE, DOUBLE, FLOAT, INT, isNested, LONG, SHORT, STRING } from './types.ts';
import { WIDENINGS } from './widening.ts';

/** Objects become a map if they have over 200 keys in all, and the average object has under 10% of them. */
const MANY_KEYS = 200;
const SPARSE_SHARE = 0.1;

/** Spark's scale for a decimal whose type is not declared. */
const DECIMAL_SCALE = 18;

const HUGE_INTEGER: DataType = { kind: 'decimal', precision: MAX_DECIMAL_PRECISION, scale: 0 };

const INTERVAL: DataType = {
  kind: 'struct',
  fields: INTERVAL_UNITS.map((name) => ({ name, type: name === 'milliseconds' ? DOUBLE : LONG })),
};

/** The element type of each typed array. A `Uint8Array` is binary, and a `BigUint64Array` depends on its values. */
const ELEMENT_TYPES: Readonly<Record<string, DataType | undefined>> = {
  Int8Array: BYTE,
  Uint8ClampedArray: SHORT,
  Int16Array: SHORT,
  Uint16Array: INT,
  Int32Array: INT,
  Uint32Array: LONG,
  BigInt64Array: LONG,
  Float32Array: FLOAT,
  Float64Array: DOUBLE,
};

type ValueKind =
  | 'string'
  | 'boolean'
  | 'number'
  | 'date'
  | 'timestamp'
  | 'timestamp_ntz'
  | 'interval'
  | 'binary'
  | NestedType['kind'];

function kindOf(value: unknown): ValueKind | undefined {
  const type = typeof value;
  if (type === 'string' || type === 'boolean' || type === 'number') return type;
  if (type === 'bigint') return 'number';
  if (isRecord(value)) return 'struct';
  if (Array.isArray(value)) return 'array';
  if (types.isDate(value)) return 'timestamp';
  if (types.isUint8Array(value)) return 'binary';
  if (types.isTypedArray(value)) return 'array';
  if (value instanceof TypedText) {
    const { kind } = value;
    return kind === 'decimal' || kind === 'long' || kind === 'double' ? 'number' : kind;
  }
  return value instanceof Map ? 'map' : undefined;
}

/**
 * Infers a type from the JavaScript values of one column or nested field. If they are of several kinds, the most common
 * kind is chosen, so that the rows with the rare kinds are the ones reported.
 */
export class TypeInferrer {
  readonly #column: string;
  readonly #onFirstValue: (() => void) | undefined;
  readonly #depth: number;
  readonly #counts = new Map<ValueKind, number>();
  readonly #fields = new Map<string, TypeInferrer>();
  #keysSeen = 0;
  #items: TypeInferrer | undefined;
  #keys: TypeInferrer | undefined;
  /** Undefined until there is a number. */
  #numberType: DataType | undefined;
  /** The most digits before and after the point of any decimal. */
  #decimalDigits: { whole: number; fraction: number } | undefined;
  #onlyLocalMidnights = true;
  #onlyUtcMidnights = true;

  /** `onFirstValue` is called when the column, or a field inside it, has its first value. */
  constructor(column: string, onFirstValue?: () => void, depth = 0) {
    this.#column = column;
    this.#onFirstValue = onFirstValue;
    this.#depth = depth;
  }

  get isAllNull(): boolean {
    return this.#counts.size === 0;
  }

  observe(given: unknown): void {
    const value = meaningOf(given);
    const kind = kindOf(value);
    if (kind === undefined) return;
    this.#count(kind);

    if (value instanceof TypedText) this.#observeText(value);
    else if (kind === 'number') this.#observeNumber(value as number | bigint);
    else if (kind === 'timestamp') this.#observeDate(value as Date);
    else if (kind === 'struct') this.#observeFields(value as object);
    else if (kind === 'array') this.#observeItems(value as Iterable<unknown>);
    else if (kind === 'map') this.#observeEntries(value as Map<unknown, unknown>);
  }

  #observeText({ kind, text }: TypedText): void {
    if (kind === 'long') this.#observeNumber(BigInt(text));
    else if (kind === 'double') this.#widenNumbers(DOUBLE);
    else if (kind === 'timestamp') this.#onlyLocalMidnights = false;
    else if (kind === 'decimal') this.#observeDecimal(text);
  }

  #observeDecimal(text: string): void {
    const most = this.#decimalDigits ?? { whole: 0, fraction: 0 };
    const { whole, fraction } = digitsOf(text) ?? most;
    const wider = { whole: Math.max(most.whole, whole), fraction: Math.max(most.fraction, fraction) };
    // A value that no decimal could hold beside the others is the one to be rejected.
    this.#decimalDigits = wider.whole + wider.fraction <= MAX_DECIMAL_PRECISION ? wider : most;
  }

  #observeNumber(value: number | bigint): void {
    if (typeof value === 'number') this.#widenNumbers(Number.isSafeInteger(value) ? LONG : DOUBLE);
    else this.#widenNumbers(BigInt.asIntN(64, value) === value ? LONG : HUGE_INTEGER);
  }

  #widenNumbers(type: DataType): void {
    this.#numberType = WIDENINGS.numbers(this.#numberType ?? type, type);
  }

  #typeOfNumbers(): DataType {
    if (!this.#decimalDigits) return this.#numberType ?? LONG;
    const { whole, fraction } = this.#decimalDigits;
    const scale = Math.min(Math.max(fraction, DECIMAL_SCALE), MAX_DECIMAL_PRECISION - whole);
    return { kind: 'decimal', precision: MAX_DECIMAL_PRECISION, scale };
  }

  #observeDate(date: Date): void {
    if (Number.isNaN(date.getTime())) return;
    this.#onlyLocalMidnights &&= isLocalMidnight(date);
    this.#onlyUtcMidnights &&= date.getTime() % DAY_MILLIS === 0;
  }

  #observeItems(items: Iterable<unknown>): void {
    this.#items ??= this.#child();
    const element = types.isTypedArray(items) ? ELEMENT_TYPES[items[Symbol.toStringTag]] : undefined;
    if (element) {
      this.#items.#count('number');
      this.#items.#widenNumbers(element);
    } else if (isNumberArray(items) && items.length > 0) {
      this.#items.#count('number', items.length);
      this.#items.#widenNumbers(items.every(Number.isSafeInteger) ? LONG : DOUBLE);
    } else {
      for (const item of items) this.#items.observe(item);
    }
  }

  #observeEntries(map: Map<unknown, unknown>): void {
    this.#keys ??= this.#child();
    for (const key of map.keys()) this.#keys.observe(key);
    this.#observeItems(map.values());
  }

  #count(kind: ValueKind, times = 1): void {
    if (this.isAllNull) this.#onFirstValue?.();
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + times);
  }

  #observeFields(record: object): void {
    for (const [name, value] of Object.entries(record)) this.observeField(name, value);
  }

  observeField(name: string, value: unknown): void {
    const inferrer = this.#fields.get(name) ?? this.#child();
    this.#fields.set(name, inferrer);
    this.#keysSeen++;
    inferrer.observe(value);
    if (this.#fields.size > MAX_COLUMNS) {
      throw this.#limitError(
        `has over ${MAX_COLUMNS} different keys. Declare it as a map<string,T> in schema`,
        [{ option: 'schema' }],
      );
    }
  }

  #child(): TypeInferrer {
    // Past this many, the keys are likely to be data. New ones would keep coming, so they must not prolong the sample.
    const onFirstValue = this.#fields.size < MANY_KEYS ? this.#onFirstValue : undefined;
    if (this.#depth < MAX_NESTING) return new TypeInferrer(this.#column, onFirstValue, this.#depth + 1);
    throw this.#limitError(
      `nests over ${MAX_NESTING} levels deep, or holds itself. Flatten it, or write it as text`,
    );
  }

  #limitError(reason: string, suggestions?: Suggestion[]): LakesinkError {
    const column = this.#column;
    return new LakesinkError('LIMIT_EXCEEDED', `Column ${quote(column)} ${reason}.`, { column, suggestions });
  }

  /** Throws if every `Date` is at local midnight. They may be calendar days, which would shift by a day in UTC. */
  checkDates(): void {
    for (const inferrer of this.#fields.values()) inferrer.checkDates();
    this.#items?.checkDates();
    if (!this.#counts.has('timestamp') || !this.#onlyLocalMidnights || this.#onlyUtcMidnights) return;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Every Date in column ${quote(this.#column)} is at local midnight, as database drivers give a DATE. ` +
        `Declare schema: ${quote({ [this.#column]: 'date' })} if they are days, or 'timestamp' if they are instants.`,
      { column: this.#column, suggestions: [{ option: 'schema', values: ['date', 'timestamp'] }] },
    );
  }

  /** With `omitNulls`, a struct lacks its fields of only nulls, unless it has no others. */
  type(omitNulls = false): DataType {
    const [kind] = [...this.#counts].sort(([, a], [, b]) => b - a)[0] ?? ['string'];
    switch (kind) {
      case 'number':
        return this.#typeOfNumbers();
      case 'interval':
        return INTERVAL;
      case 'array':
        return { kind: 'array', element: this.#items?.type(omitNulls) ?? STRING };
      case 'map': {
        const key = this.#keys?.type() ?? STRING;
        return { kind: 'map', key: isNested(key) ? STRING : key, value: this.#items?.type() ?? STRING };
      }
      case 'struct':
        return this.#typeOfObjects(omitNulls);
      default:
        return { kind };
    }
  }

  /** The fields of the objects that were observed. */
  fields(omitNulls: boolean): Schema {
    return [...this.#fields]
      .filter(([, inferrer]) => !(omitNulls && inferrer.isAllNull))
      .map(([name, inferrer]) => ({ name, type: inferrer.type(omitNulls) }));
  }

  /** Objects are a struct, unless they have no keys (no engine reads an empty struct) or their keys are data. */
  #typeOfObjects(omitNulls: boolean): DataType {
    const fields = this.fields(omitNulls && [...this.#fields.values()].some((field) => !field.isAllNull));
    if (fields.length === 0) return { kind: 'map', key: STRING, value: STRING };

    const keysPerObject = this.#keysSeen / (this.#counts.get('struct') ?? 1);
    const isKeyedByData = fields.length > MANY_KEYS && keysPerObject < fields.length * SPARSE_SHARE;
    const value = isKeyedByData && commonType([...this.#fields.values()]);
    return value ? { kind: 'map', key: STRING, value } : { kind: 'struct', fields };
  }
}

function commonType(inferrers: readonly TypeInferrer[]): DataType | undefined {
  const found = inferrers.filter((inferrer) => !inferrer.isAllNull).map((inferrer) => inferrer.type());
  return found.reduce<DataType | undefined>((a, b) => a && WIDENINGS.mapValues(a, b), found[0] ?? STRING);
}

/** Infers the fields that JavaScript values have and a known type lacks. A field of only nulls does not count. */
export class FieldInferrer {
  readonly #type: DataType;
  readonly #element: FieldInferrer | undefined;
  /** Every known field has a key, and those that can gain fields have a value. */
  readonly #known = new Map<unknown, FieldInferrer | undefined>();
  readonly #added: TypeInferrer;

  constructor(column: string, type: DataType, onFirstValue?: () => void) {
    const inferrerFor = (inner: DataType): FieldInferrer | undefined =>
      canGainFields(inner) ? new FieldInferrer(column, inner, onFirstValue) : undefined;
    this.#type = type;
    this.#added = new TypeInferrer(column, onFirstValue);
    if (type.kind === 'array') this.#element = inferrerFor(type.element);
    if (type.kind === 'struct')
      for (const field of type.fields) this.#known.set(field.name, inferrerFor(field.type));
  }

  observe(given: unknown): void {
    const value = meaningOf(given);
    if (Array.isArray(value)) for (const item of value) this.#element?.observe(item);
    if (this.#type.kind !== 'struct') return;

    for (const [name, item] of entriesOf(value) ?? []) {
      if (this.#known.has(name)) this.#known.get(name)?.observe(item);
      else if (typeof name === 'string' && item !== null && item !== undefined)
        this.#added.observeField(name, item);
    }
  }

  /** The known type itself, if the values have nothing new. */
  type(): DataType {
    const type = this.#type;
    if (type.kind === 'array')
      return withFieldsOf(type, { ...type, element: this.#element?.type() ?? type.element });
    if (type.kind !== 'struct') return type;

    this.#added.checkDates();
    const known = type.fields.map(({ name, type }) => ({
      name,
      type: this.#known.get(name)?.type() ?? type,
    }));
    return withFieldsOf(type, { kind: 'struct', fields: [...known, ...this.#added.fields(true)] });
  }
}
