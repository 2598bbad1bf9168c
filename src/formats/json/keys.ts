import { checkColumnCount } from '../../schema/column-names.ts';
import { hasBytesAt } from '../text/ascii.ts';
import type { Input } from '../text/input.ts';
import { Cell, type Cells } from '../text/records.ts';
import type { JsonParser } from './parser.ts';

interface Key {
  readonly index: number;
  /** As the file spells it, with its quotes. */
  readonly bytes: Buffer;
  /** The key that followed it last time, and so most likely does again. */
  follower?: Key;
  /** The last record that had it. */
  record: number;
}

/** Gives each top-level key a cell. Keys that come in their usual order are matched as bytes. */
export class Keys {
  readonly names: string[] = [];

  readonly #input: Input;
  readonly #cells: Cells;
  readonly #parser: JsonParser;
  readonly #byName = new Map<string, Key>();
  readonly #opening: Pick<Key, 'follower'> = {};
  #previous = this.#opening;
  #record = 0;
  #countBefore = 0;

  constructor(input: Input, cells: Cells, parser: JsonParser) {
    this.#input = input;
    this.#cells = cells;
    this.#parser = parser;
  }

  startRecord(): void {
    this.#record++;
    this.#previous = this.#opening;
    this.#countBefore = this.names.length;
    this.#cells.kinds.fill(Cell.Null);
  }

  /** A record that is malformed or cut off adds no column. */
  forgetRecord(): void {
    if (this.names.length === this.#countBefore) return;
    for (const name of this.names.splice(this.#countBefore)) this.#byName.delete(name);
    for (const key of [this.#opening, ...this.#byName.values()]) key.follower = undefined;
  }

  /** Reads a key, and gives the index of its cell. */
  read(): number {
    const parser = this.#parser;
    let key = this.#previous.follower;
    parser.peek();

    if (key && hasBytesAt(this.#input.heap.bytes, parser.at, key.bytes)) parser.at += key.bytes.length;
    else key = this.#readByName();

    if (key.record === this.#record) parser.noteRepeatedKey(this.names[key.index]);
    key.record = this.#record;
    this.#previous.follower = key;
    this.#previous = key;
    return key.index;
  }

  #readByName(): Key {
    const start = this.#parser.at;
    const name = this.#parser.readString();
    const known = this.#byName.get(name);
    if (known) return known;

    const bytes = Buffer.from(this.#input.heap.bytes.subarray(start, this.#parser.at));
    const key = { index: this.names.length, bytes, follower: undefined, record: 0 };
    checkColumnCount(this.names.push(name), this.#input.url);
    this.#cells.reserve(this.names.length);
    this.#byName.set(name, key);
    return key;
  }
}
