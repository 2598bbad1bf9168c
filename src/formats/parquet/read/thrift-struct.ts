import type { ByteBuffer } from '../../../core/byte-buffer.ts';
import { MAX_SCHEMA_ELEMENTS, Thrift } from '../spec.ts';
import { Cursor } from './cursor.ts';
import { damaged } from './errors.ts';

/** Parquet's own structs nest about 8 deep, and their ids stay below 32. */
const MAX_DEPTH = 32;
const MAX_ID = 63;

/**
 * A struct in Thrift's compact protocol. It notes where its fields lie and decodes one when asked, so a footer
 * takes no memory beyond its bytes, whatever it claims to hold.
 */
export class ThriftStruct {
  readonly #buffer: ByteBuffer;
  readonly #start: number;
  /** Indexed by field id. Each item is the field's offset times 16, plus its type. */
  readonly #fields: (number | undefined)[] = [];

  /** Moves the cursor past the struct. */
  constructor(input: Cursor) {
    this.#buffer = input.buffer;
    this.#start = input.at;
    skipFields(input, 0, this.#fields);
  }

  has(id: number): boolean {
    return this.#fields[id] !== undefined;
  }

  /** For a union, the id of the one field that is set, or -1 if that is above `MAX_ID`. */
  get variant(): number {
    return this.#fields.length - 1;
  }

  boolean(id: number): boolean | undefined {
    return this.has(id) ? this.#typeOf(id) === Thrift.TRUE : undefined;
  }

  byte(id: number): number {
    return this.#open(id, Thrift.BYTE).byte();
  }

  integer(id: number): number {
    return this.#open(id, this.#typeOf(id) === Thrift.I64 ? Thrift.I64 : Thrift.I32).zigzag();
  }

  optionalInteger(id: number): number | undefined {
    return this.has(id) ? this.integer(id) : undefined;
  }

  /** Reads a count, size or offset, which must not be negative. */
  size(id: number): number {
    const size = this.integer(id);
    if (size < 0 || !Number.isSafeInteger(size)) throw damaged(`its metadata gives ${size} as a size`);
    return size;
  }

  binary(id: number): Buffer {
    const input = this.#open(id, Thrift.BINARY);
    return input.bytes(input.varint());
  }

  struct(id: number): ThriftStruct {
    return new ThriftStruct(this.#open(id, Thrift.STRUCT));
  }

  optionalStruct(id: number): ThriftStruct | undefined {
    return this.has(id) ? this.struct(id) : undefined;
  }

  *structs(id: number): Generator<ThriftStruct, undefined> {
    const { input, count } = this.#openList(id, Thrift.STRUCT);
    for (let item = 0; item < count; item++) yield new ThriftStruct(input);
  }

  /** The items of a list of structs, as they are encoded. */
  encodedStructs(id: number): Buffer {
    const { input, count } = this.#openList(id, Thrift.STRUCT);
    const start = input.at;
    for (let item = 0; item < count; item++) skipFields(input, 0);
    return input.buffer.bytes.subarray(start, input.at);
  }

  /** The struct's bytes before a list field, whose header must be one byte, as ours are. */
  bytesBefore(id: number): Buffer {
    return this.#buffer.bytes.subarray(this.#start, this.#open(id, Thrift.LIST).at - 1);
  }

  /** Looks a key up in a list of KeyValue structs, which may be absent. */
  valueFor(id: number, key: Buffer): string | undefined {
    for (const pair of this.has(id) ? this.structs(id) : []) {
      if (pair.binary(1).equals(key)) return pair.binary(2).toString();
    }
    return undefined;
  }

  /** Reads the names in a path of the schema. */
  names(id: number): string[] {
    const { input, count } = this.#openList(id, Thrift.BINARY);
    if (count > MAX_SCHEMA_ELEMENTS) throw damaged('a path in its metadata is too long');
    return Array.from({ length: count }, () => input.bytes(input.varint()).toString());
  }

  #openList(id: number, itemType: number): { input: Cursor; count: number } {
    const input = this.#open(id, Thrift.LIST);
    const { count, type } = listHeader(input);
    if (count > 0 && type !== itemType) throw damaged('a list in its metadata has the wrong type');
    return { input, count };
  }

  #typeOf(id: number): number {
    return (this.#fields[id] ?? Thrift.STOP) % 16;
  }

  #open(id: number, type: number): Cursor {
    if (this.#typeOf(id) !== type) throw damaged('its metadata lacks a field');
    return new Cursor(this.#buffer, ((this.#fields[id] as number) - type) / 16);
  }
}

function listHeader(input: Cursor): { count: number; type: number } {
  const header = input.byte();
  return { count: header >> 4 === 15 ? input.varint() : header >> 4, type: header & 15 };
}

function skipFields(input: Cursor, depth: number, fields?: (number | undefined)[]): void {
  let id = 0;
  for (let header = input.byte(); header !== Thrift.STOP; header = input.byte()) {
    const type = header & 15;
    id = header > 15 ? id + (header >> 4) : input.zigzag();
    if (fields && id >= 0 && id <= MAX_ID) fields[id] = input.at * 16 + type;
    // A boolean field's type is its value.
    if (type !== Thrift.TRUE && type !== Thrift.FALSE) skipValue(input, type, depth + 1);
  }
}

function skipValue(input: Cursor, type: number, depth: number): void {
  if (depth > MAX_DEPTH) throw damaged('its metadata nests too deep');
  switch (type) {
    case Thrift.TRUE:
    case Thrift.FALSE:
    case Thrift.BYTE:
      input.take(1);
      return;
    case Thrift.I16:
    case Thrift.I32:
    case Thrift.I64:
      input.varint();
      return;
    case Thrift.DOUBLE:
      input.take(8);
      return;
    case Thrift.BINARY:
      input.take(input.varint());
      return;
    case Thrift.LIST:
    case Thrift.SET: {
      const list = listHeader(input);
      for (let item = 0; item < list.count; item++) skipValue(input, list.type, depth + 1);
      return;
    }
    case Thrift.STRUCT:
      skipFields(input, depth);
      return;
    default:
      throw damaged('its metadata has a field of no known type');
  }
}
