import { ByteBuffer } from '../core/byte-buffer.ts';

const EMPTY = -1;

/**
 * Numbers distinct keys from 0, in order of first appearance, with no string or object for a look-up.
 * A key is built in place, a 32-bit word at a time.
 */
export class KeyTable {
  /** Every known key, and after them the one being built. */
  readonly #keys = new ByteBuffer();
  readonly #starts = [0];
  readonly #hashes: number[] = [];
  #slots = new Int32Array(64).fill(EMPTY);
  #hash = 0;

  addWord(word: number): void {
    const keys = this.#keys;
    keys.reserve(4);
    keys.view.setInt32(keys.length, word, true);
    keys.length += 4;
    const mixed = Math.imul(this.#hash ^ word, 0x9e3779b1);
    this.#hash = mixed ^ (mixed >>> 15);
  }

  addBytes({ view }: ByteBuffer, start: number, end: number): void {
    this.addWord(end - start);
    let at = start;
    for (; at + 4 <= end; at += 4) this.addWord(view.getInt32(at, true));
    let tail = 0;
    for (; at < end; at++) tail = (tail << 8) | view.getUint8(at);
    this.addWord(tail);
  }

  /** Ends the key and gives its number. */
  finish(): number {
    const hash = this.#endHash();
    const id = this.#find(hash);
    if (id === EMPTY) return this.#insert(hash);
    this.#dropNewKey();
    return id;
  }

  /** Ends the key without adding it, and says whether it has a number. */
  isKnown(): boolean {
    const id = this.#find(this.#endHash());
    this.#dropNewKey();
    return id !== EMPTY;
  }

  /** Removes the key that `finish` has just added. */
  forgetLast(): void {
    const id = this.#hashes.length - 1;
    const mask = this.#slots.length - 1;
    let slot = this.#hashes[id] & mask;
    while (this.#slots[slot] !== id) slot = (slot + 1) & mask;
    this.#slots[slot] = EMPTY;
    this.#hashes.pop();
    this.#starts.pop();
    this.#keys.length = this.#starts[id];
  }

  #endHash(): number {
    const hash = this.#hash & 0x3fffffff;
    this.#hash = 0;
    return hash;
  }

  #find(hash: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = hash & mask; this.#slots[slot] !== EMPTY; slot = (slot + 1) & mask) {
      const id = this.#slots[slot];
      if (this.#hashes[id] === hash && this.#equalsNewKey(id)) return id;
    }
    return EMPTY;
  }

  #dropNewKey(): void {
    this.#keys.length = this.#starts[this.#hashes.length];
  }

  #equalsNewKey(id: number): boolean {
    const { view, length } = this.#keys;
    const end = this.#starts[id + 1];
    let known = this.#starts[id];
    let fresh = this.#starts[this.#hashes.length];
    if (end - known !== length - fresh) return false;
    for (; known < end; known += 4, fresh += 4) {
      if (view.getInt32(known, true) !== view.getInt32(fresh, true)) return false;
    }
    return true;
  }

  #insert(hash: number): number {
    const id = this.#hashes.push(hash) - 1;
    this.#starts.push(this.#keys.length);
    if (id * 2 < this.#slots.length) {
      this.#place(id);
    } else {
      this.#slots = new Int32Array(this.#slots.length * 4).fill(EMPTY);
      for (let known = 0; known <= id; known++) this.#place(known);
    }
    return id;
  }

  #place(id: number): void {
    const mask = this.#slots.length - 1;
    let slot = this.#hashes[id] & mask;
    while (this.#slots[slot] !== EMPTY) slot = (slot + 1) & mask;
    this.#slots[slot] = id;
  }
}
