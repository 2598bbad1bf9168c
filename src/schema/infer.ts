import { types } from 'node:util';
import { hasCode, LakesinkError, quote } from '../core/error.ts';
import { isRecord } from './datum.ts';
import { MAX_COLUMNS, MAX_DECIMAL_PRECISION, MAX_NESTING } from './limits.ts';
import { DAY_MILLIS, isLocalMidnight } from './time.ts';
import {
  type DataType,
  DOUBLE,
  type Field,
  LONG,
  type Schema,
  STRING,
  sameType,
  TIMESTAMP,
} from './types.ts';
import { fromValue } from './value.ts';

/** As a struct, objects that each have a small share of this many keys would be nearly all nulls. */
const MANY_KEYS = 200;
const SPARSE = 0.1;

type Family = 'string' | 'boolean' | 'number' | 'timestamp' | 'binary' | 'array' | 'map' | 'struct';

function familyOf(value: unknown): Family | undefined {
  const type = typeof value;
  if (type === 'string' || type === 'boolean' || type === 'number') return type;
  if (type === 'bigint') return 'number';
  if (isRecord(value)) return 'struct';
  if (Array.isArray(value)) return 'array';
  if (types.isDate(value)) return 'timestamp';
  if (types.isUint8Array(value)) return 'binary';
  return value instanceof Map ? 'map' : undefined;
}

/**
 * What the JavaScript values in one place have in common. Where they disagree the commonest kind wins, so
 * that the odd ones out are the rows that get reported.
 */
export class Shape {
  readonly #column: string;
  readonly #depth: number;
  readonly #counts = new Map<Family, number>();
  readonly #fields = new Map<string, Shape>();
  #keysSeen = 0;
  #items: Shape | undefined;
  #numberType: DataType = LONG;
  #onlyLocalMidnights = true;
  #onlyUtcMidnights = true;

  constructor(column: string, depth = 0) {
    this.#column = column;
    this.#depth = depth;
  }

  get isAllNull(): boolean {
    return this.#counts.size === 0;
  }

  observe(value: unknown): void {
    const family = familyOf(value);
    if (family === undefined) return;
    this.#counts.set(family, (this.#counts.get(family) ?? 0) + 1);

    if (family === 'number') this.#observeNumber(value as number | bigint);
    else if (family === 'timestamp') this.#observeDate(value as Date);
    else if (family === 'struct') this.#observeFields(value as object);
    else if (family === 'array' || family === 'map')
      this.#observeItems(value as unknown[] | Map<string, unknown>);
  }

  #observeNumber(value: number | bigint): void {
    if (typeof value === 'number') {
      if (!Number.isSafeInteger(value)) this.#numberType = DOUBLE;
    } else if (this.#numberType === LONG && BigInt.asIntN(64, value) !== value) {
      this.#numberType = { kind: 'decimal', precision: MAX_DECIMAL_PRECISION, scale: 0 };
    }
  }

  #observeDate(date: Date): void {
    this.#onlyLocalMidnights &&= isLocalMidnight(date);
    this.#onlyUtcMidnights &&= date.getTime() % DAY_MILLIS === 0;
  }

  #observeItems(items: unknown[] | Map<string, unknown>): void {
    this.#items ??= this.#child();
    for (const item of items.values()) this.#items.observe(item);
  }

  #observeFields(record: object): void {
    for (const [name, value] of Object.entries(record)) {
      const shape = this.#fields.get(name) ?? this.#child();
      this.#fields.set(name, shape);
      this.#keysSeen++;
      shape.observe(value);
    }
    if (this.#fields.size > MAX_COLUMNS) {
      throw this.#pastLimit(
        `has over ${MAX_COLUMNS} different keys. Declare it as a map<string,T> in schema`,
      );
    }
  }

  #child(): Shape {
    if (this.#depth < MAX_NESTING) return new Shape(this.#column, this.#depth + 1);
    throw this.#pastLimit(
      `nests over ${MAX_NESTING} levels deep, or holds itself. Flatten it, or write it as text`,
    );
  }

  #pastLimit(reason: string): LakesinkError {
    return new LakesinkError('LIMIT_EXCEEDED', `Column ${quote(this.#column)} ${reason}.`);
  }

  /** Fails on `Date`s that may stand for days, which would shift by a day in UTC. */
  checkDates(): void {
    for (const shape of this.#fields.values()) shape.checkDates();
    this.#items?.checkDates();
    if (!this.#counts.has('timestamp') || !this.#onlyLocalMidnights || this.#onlyUtcMidnights) return;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Every Date in column ${quote(this.#column)} is at local midnight, as database drivers give a DATE. ` +
        `Declare schema: ${quote({ [this.#column]: 'date' })} if they are days, or 'timestamp' if they are instants.`,
    );
  }

  type(): DataType {
    const [family] = [...this.#counts].sort(([, a], [, b]) => b - a)[0] ?? ['string'];
    switch (family) {
      case 'number':
        return this.#numberType;
      case 'array':
        return { kind: 'array', element: this.#items?.type() ?? STRING };
      case 'map':
        return { kind: 'map', value: this.#items?.type() ?? STRING };
      case 'struct':
        return this.#typeOfObjects();
      default:
        return { kind: family };
    }
  }

  /** Objects with no keys, which no engine reads as a struct, and those that are keyed by data are maps. */
  #typeOfObjects(): DataType {
    const fields = Array.from(this.#fields, ([name, shape]) => ({ name, type: shape.type() }));
    if (fields.length === 0) return { kind: 'map', value: STRING };

    const keysPerObject = this.#keysSeen / (this.#counts.get('struct') ?? 1);
    const isKeyedByData = fields.length > MANY_KEYS && keysPerObject < fields.length * SPARSE;
    const value = isKeyedByData && commonType([...this.#fields.values()]);
    return value ? { kind: 'map', value } : { kind: 'struct', fields };
  }
}

function commonType(shapes: readonly Shape[]): DataType | undefined {
  const found = shapes.filter((shape) => !shape.isAllNull).map((shape) => shape.type());
  const [first = STRING] = found;
  if (found.every((type) => sameType(type, first))) return first;
  return found.every((type) => type === LONG || type === DOUBLE) ? DOUBLE : undefined;
}

/** The type of a column that held just these values. */
export function inferType(column: string, values: readonly unknown[]): DataType {
  const shape = new Shape(column);
  for (const value of values) shape.observe(value);
  return shape.type();
}

/** A type to suggest for a column that must also hold `value`, if there is one. */
export function typeToHold({ name, type }: Field, value: unknown): DataType | undefined {
  const candidates = [type, ...widerThan(type), ...mergedWith(type, name, value)];
  return candidates.find((candidate) => fromValue(candidate, value) !== undefined);
}

function mergedWith(type: DataType, name: string, value: unknown): DataType[] {
  try {
    return [merged(type, inferType(name, [value]))];
  } catch (error) {
    // No type holds a value that is past the limits, and it is still only one bad row.
    if (hasCode(error, 'LIMIT_EXCEEDED')) return [];
    throw error;
  }
}

function widerThan(type: DataType): DataType[] {
  const decimals = (least: number): DataType[] =>
    [0, 4, 10, 18].map((more) => ({
      kind: 'decimal',
      precision: MAX_DECIMAL_PRECISION,
      scale: Math.min(least + more, MAX_DECIMAL_PRECISION),
    }));

  switch (type.kind) {
    case 'int':
    case 'long':
      return [LONG, DOUBLE, ...decimals(0)];
    case 'float':
    case 'double':
      return [DOUBLE, ...decimals(10)];
    case 'decimal':
      return decimals(type.scale);
    case 'date':
      return [TIMESTAMP];
    default:
      return [];
  }
}

function merged(type: DataType, other: DataType): DataType {
  if (type.kind === 'array' && other.kind === 'array') {
    return { kind: 'array', element: merged(type.element, other.element) };
  }
  if (type.kind === 'struct' && other.kind === 'struct') {
    return { kind: 'struct', fields: mergedFields(type.fields, other.fields) };
  }
  return type.kind === 'long' && other.kind === 'double' ? other : type;
}

function mergedFields(fields: Schema, others: Schema): Schema {
  const all = new Map(fields.map((field) => [field.name, field]));
  for (const { name, type } of others)
    all.set(name, { name, type: merged(all.get(name)?.type ?? type, type) });
  return [...all.values()];
}
