import { types } from 'node:util';
import { hasCode, LakesinkError, quote, type Suggestion } from '../core/error.ts';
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

/** Objects become a map if they have over 200 keys in all, and the average object has under 10% of them. */
const MANY_KEYS = 200;
const SPARSE_SHARE = 0.1;

type ValueKind = 'string' | 'boolean' | 'number' | 'timestamp' | 'binary' | 'array' | 'map' | 'struct';

function kindOf(value: unknown): ValueKind | undefined {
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
 * Infers a type from the JavaScript values of one column or nested field. If they are of several kinds, the most common
 * kind is chosen, so that the rows with the rare kinds are the ones reported.
 */
export class TypeInferrer {
  readonly #column: string;
  readonly #depth: number;
  readonly #counts = new Map<ValueKind, number>();
  readonly #fields = new Map<string, TypeInferrer>();
  #keysSeen = 0;
  #items: TypeInferrer | undefined;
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
    const kind = kindOf(value);
    if (kind === undefined) return;
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + 1);

    if (kind === 'number') this.#observeNumber(value as number | bigint);
    else if (kind === 'timestamp') this.#observeDate(value as Date);
    else if (kind === 'struct') this.#observeFields(value as object);
    else if (kind === 'array' || kind === 'map')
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
      const inferrer = this.#fields.get(name) ?? this.#child();
      this.#fields.set(name, inferrer);
      this.#keysSeen++;
      inferrer.observe(value);
    }
    if (this.#fields.size > MAX_COLUMNS) {
      throw this.#limitError(
        `has over ${MAX_COLUMNS} different keys. Declare it as a map<string,T> in schema`,
        [{ option: 'schema' }],
      );
    }
  }

  #child(): TypeInferrer {
    if (this.#depth < MAX_NESTING) return new TypeInferrer(this.#column, this.#depth + 1);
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

  type(): DataType {
    const [kind] = [...this.#counts].sort(([, a], [, b]) => b - a)[0] ?? ['string'];
    switch (kind) {
      case 'number':
        return this.#numberType;
      case 'array':
        return { kind: 'array', element: this.#items?.type() ?? STRING };
      case 'map':
        return { kind: 'map', key: STRING, value: this.#items?.type() ?? STRING };
      case 'struct':
        return this.#typeOfObjects();
      default:
        return { kind };
    }
  }

  /** Objects are a struct, unless they have no keys (no engine reads an empty struct) or their keys are data. */
  #typeOfObjects(): DataType {
    const fields = Array.from(this.#fields, ([name, inferrer]) => ({ name, type: inferrer.type() }));
    if (fields.length === 0) return { kind: 'map', key: STRING, value: STRING };

    const keysPerObject = this.#keysSeen / (this.#counts.get('struct') ?? 1);
    const isKeyedByData = fields.length > MANY_KEYS && keysPerObject < fields.length * SPARSE_SHARE;
    const value = isKeyedByData && commonType([...this.#fields.values()]);
    return value ? { kind: 'map', key: STRING, value } : { kind: 'struct', fields };
  }
}

function commonType(inferrers: readonly TypeInferrer[]): DataType | undefined {
  const found = inferrers.filter((inferrer) => !inferrer.isAllNull).map((inferrer) => inferrer.type());
  const [first = STRING] = found;
  if (found.every((type) => sameType(type, first))) return first;
  return found.every((type) => type === LONG || type === DOUBLE) ? DOUBLE : undefined;
}

/** The type of a column that held just these values. */
export function inferType(column: string, values: readonly unknown[]): DataType {
  const inferrer = new TypeInferrer(column);
  for (const value of values) inferrer.observe(value);
  return inferrer.type();
}

/** A type to suggest for a column that must also hold `value`, if there is one. */
export function typeToHold({ name, type }: Field, value: unknown): DataType | undefined {
  const candidates = [type, ...widerThan(type)];
  try {
    candidates.push(mergeTypes(type, inferType(name, [value])));
  } catch (error) {
    // No type can be inferred for a value that exceeds the limits. That rejects its row, and must not fail the job.
    if (!hasCode(error, 'LIMIT_EXCEEDED')) throw error;
  }
  return candidates.find((candidate) => fromValue(candidate, value) !== undefined);
}

function widerThan(type: DataType): DataType[] {
  const decimals = (minScale: number): DataType[] =>
    [0, 4, 10, 18].map((more) => ({
      kind: 'decimal',
      precision: MAX_DECIMAL_PRECISION,
      scale: Math.min(minScale + more, MAX_DECIMAL_PRECISION),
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

function mergeTypes(type: DataType, other: DataType): DataType {
  if (type.kind === 'array' && other.kind === 'array') {
    return { kind: 'array', element: mergeTypes(type.element, other.element) };
  }
  if (type.kind === 'struct' && other.kind === 'struct') {
    return { kind: 'struct', fields: mergeFields(type.fields, other.fields) };
  }
  return type.kind === 'long' && other.kind === 'double' ? other : type;
}

function mergeFields(fields: Schema, others: Schema): Schema {
  const all = new Map(fields.map((field) => [field.name, field]));
  for (const { name, type } of others)
    all.set(name, { name, type: mergeTypes(all.get(name)?.type ?? type, type) });
  return [...all.values()];
}
