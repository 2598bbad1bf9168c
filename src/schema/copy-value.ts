import { types } from 'node:util';
import { ignore } from '../core/async.ts';
import { isRecord, type Row } from './datum.ts';
import { hasToJson, isLeftOut, meaningOf } from './instances.ts';
import { hasClass } from './library-values.ts';
import { MAX_NESTING, MAX_ROW_NESTING } from './limits.ts';
import { isNumberArray } from './nested-values.ts';
import { copyDate } from './time.ts';
import { type DataType, indexOfField } from './types.ts';

/**
 * The type that a value will be written as, which decides which getters of a class instance are read. It is `'pending'`
 * until the dataset's schema has been fetched, and then every getter is read.
 */
export type ExpectedType = DataType | 'pending' | undefined;

/** After this many objects, each is copied only once, so that a circular value takes linear time. */
const OBJECTS_BEFORE_MEMO = 1000;

/** The copy of a class instance. The values of the original's getters are in non-enumerable properties. */
class InstanceCopy {}

/** Copies a value deeply, because a source may reuse and change its objects after it has yielded them. */
export function copyValue(value: unknown, expected: ExpectedType): unknown {
  return new DeepCopy().of(value, expected, 0);
}

class DeepCopy {
  #objects = 0;
  #memo: Map<object, unknown> | undefined;

  of(value: unknown, expected: ExpectedType, depth: number): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (value instanceof Date) return copyDate(value);
    if (depth > MAX_ROW_NESTING) return value;
    const isDeep = depth > MAX_NESTING;
    if (++this.#objects < OBJECTS_BEFORE_MEMO && !isDeep) return this.#object(value, expected, depth + 1);

    this.#memo ??= new Map();
    if (this.#memo.has(value)) return this.#memo.get(value);
    // A deep value may be circular. If this object is met again inside itself, the copy ends there.
    if (isDeep) this.#memo.set(value, value);
    const copy = this.#object(value, expected, depth + 1);
    this.#memo.set(value, copy);
    return copy;
  }

  #object(value: object, expected: ExpectedType, depth: number): unknown {
    if (Object.getPrototypeOf(value) === Object.prototype && !hasToJson(value))
      return this.#plain(value as Row, expected, depth);
    if (isNumberArray(value)) return value.slice();
    if (Array.isArray(value)) return Array.from(value, (item) => this.of(item, childType(expected), depth));
    if (Buffer.isBuffer(value)) return Buffer.from(value);
    if (types.isUint8Array(value)) return new Uint8Array(value);
    if (types.isTypedArray(value)) return value.slice();
    if (types.isDate(value)) return copyDate(value);
    if (value instanceof Map) {
      return new Map(
        Array.from(value, ([key, item]) => [
          this.of(key, undefined, depth),
          this.of(item, childType(expected, key), depth),
        ]),
      );
    }

    const data = meaningOf(value);
    if (data !== value) {
      const copy = this.of(data, expected, depth - 1);
      return isRecord(copy) && hasToJson(value) ? serializedCopy(value as Row, copy, expected) : copy;
    }
    if (!isRecord(value)) return value;
    return hasClass(value) ? this.#instance(value, expected, depth) : this.#plain(value, expected, depth);
  }

  #plain(record: Row, expected: ExpectedType, depth: number): Row {
    // Assigning `__proto__` to `{}` would set its prototype. Filling `{}` is faster than changing a spread copy.
    const copy: Row = Object.hasOwn(record, '__proto__') ? Object.create(null) : {};
    for (const name in record) {
      const item = record[name];
      if (typeof item !== 'object' || item === null) copy[name] = item;
      else
        copy[name] = item instanceof Date ? copyDate(item) : this.of(item, childType(expected, name), depth);
    }
    return copy;
  }

  #instance(record: Row, expected: ExpectedType, depth: number): unknown {
    const copy = new InstanceCopy() as Row;
    const copyOf = (name: string): unknown => this.of(record[name], childType(expected, name), depth);

    for (const name in record) {
      const value = copyOf(name);
      if (typeof value === 'function' && !Object.hasOwn(record, name)) continue;
      Object.defineProperty(copy, name, { value, enumerable: true });
    }
    for (const name of gettersToRead(record, expected)) {
      if (!Object.hasOwn(copy, name)) Object.defineProperty(copy, name, { get: readNow(() => copyOf(name)) });
    }
    return Object.getOwnPropertyNames(copy).length === 0 ? record : copy;
  }
}

/** Copies an instance with `toJSON`. It keeps the names of what `toJSON` leaves out, for `meaningOf` to check. */
function serializedCopy(instance: Row, shown: Row, expected: ExpectedType): Row {
  const leftOut = gettersToRead(instance, expected).filter((name) => isLeftOut(instance, shown, name));
  if (leftOut.length === 0) return shown;
  return { ...Object.fromEntries(leftOut.map((name) => [name, true])), toJSON: () => shown };
}

/** Calls a user's getter now. The returned function gives its result or throws its error. */
function readNow(read: () => unknown): () => unknown {
  try {
    const value = read();
    if (value instanceof Promise) value.catch(ignore);
    return () => value;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}

function gettersToRead(record: Row, expected: ExpectedType): string[] {
  const names: string[] = [];
  if (expected === 'pending') {
    for (let owner = record; owner !== null; owner = Object.getPrototypeOf(owner)) {
      names.push(...Object.getOwnPropertyNames(owner));
    }
  } else if (expected?.kind === 'struct') {
    names.push(...expected.fields.map(({ name }) => name));
  }
  return names.filter((name) => name in record && !(name in Object.prototype) && name !== 'toJSON');
}

function childType(type: ExpectedType, key?: unknown): ExpectedType {
  if (type === undefined || type === 'pending') return type;
  if (type.kind === 'array') return type.element;
  if (type.kind === 'map') return type.value;
  return type.kind === 'struct' ? type.fields[indexOfField(type.fields, key as string)]?.type : undefined;
}

/** The type of a whole row that has these columns. */
export function rowType(columns: ReadonlyMap<string, DataType> = new Map()): DataType {
  return { kind: 'struct', fields: Array.from(columns, ([name, type]) => ({ name, type })) };
}
