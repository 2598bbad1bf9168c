import { ByteBuffer } from '../../../core/byte-buffer.ts';
import { MAX_VARINT_BYTES, Thrift } from '../spec.ts';

export function appendVarint(out: ByteBuffer, value: number): void {
  out.reserve(MAX_VARINT_BYTES);
  let rest = value;
  for (; rest > 0x7f; rest = Math.floor(rest / 0x80)) out.bytes[out.length++] = rest | 0x80;
  out.bytes[out.length++] = rest;
}

/** Thrift's compact protocol. Within a struct, each field's id must be 1 to 15 above the last. */
export class ThriftWriter {
  readonly out: ByteBuffer;
  #lastId = 0;
  readonly #outerIds: number[] = [];

  constructor(out = new ByteBuffer()) {
    this.out = out;
  }

  /** Starts a struct: the field `id` or, without one, a list's item or a whole message. */
  begin(id?: number): this {
    if (id !== undefined) this.#field(id, Thrift.STRUCT);
    this.#outerIds.push(this.#lastId);
    this.#lastId = 0;
    return this;
  }

  end(): this {
    this.out.appendByte(Thrift.STOP);
    this.#lastId = this.#outerIds.pop() ?? 0;
    return this;
  }

  boolean(id: number, value: boolean): this {
    return this.#field(id, value ? Thrift.TRUE : Thrift.FALSE);
  }

  byte(id: number, value: number): this {
    this.#field(id, Thrift.BYTE).out.appendByte(value);
    return this;
  }

  i32(id: number, value: number): this {
    return this.#field(id, Thrift.I32).integerItem(value);
  }

  i64(id: number, value: number): this {
    return this.#field(id, Thrift.I64).integerItem(value);
  }

  binary(id: number, value: Uint8Array): this {
    return this.#field(id, Thrift.BINARY).binaryItem(value);
  }

  /** Starts a list. The caller must then write `count` items, or append encoded ones to `out`. */
  list(id: number, itemType: number, count: number): this {
    this.#field(id, Thrift.LIST);
    this.out.appendByte((Math.min(count, 15) << 4) | itemType);
    if (count >= 15) appendVarint(this.out, count);
    return this;
  }

  integerItem(value: number): this {
    appendVarint(this.out, value < 0 ? -2 * value - 1 : 2 * value);
    return this;
  }

  binaryItem(value: Uint8Array): this {
    appendVarint(this.out, value.length);
    this.out.append(value);
    return this;
  }

  keyValueItem(key: Uint8Array, value: Uint8Array): this {
    return this.begin().binary(1, key).binary(2, value).end();
  }

  #field(id: number, type: number): this {
    this.out.appendByte(((id - this.#lastId) << 4) | type);
    this.#lastId = id;
    return this;
  }
}
