import { ByteBuffer } from '../../core/byte-buffer.ts';
import { hashAt, hasSameKey } from './entries.ts';

/** Before each entry come its key's state, in one byte, and the room that the entry has, in four. */
const STATE = -5;
const ROOM = -4;
const PREFIX_BYTES = 5;

/** No entry begins at 0, since its prefix comes first. */
export const EMPTY = 0;

/** A hash table that holds one entry for each key, and one byte of state. */
export class EntryTable {
  readonly entries: ByteBuffer;
  /** Where each key's entry is in `entries`, or `EMPTY`. */
  slots = new Int32Array(1024);
  #count = 0;

  constructor(expectedBytes: number) {
    this.entries = new ByteBuffer(expectedBytes);
  }

  /** The slot that holds this entry's key, or else the one that would. */
  find(input: ByteBuffer, at: number): number {
    const { slots } = this;
    const mask = slots.length - 1;
    let slot = hashAt(input, at) & mask;
    while (slots[slot] !== EMPTY && !hasSameKey(input, at, this.entries, slots[slot]))
      slot = (slot + 1) & mask;
    return slot;
  }

  stateAt(held: number): number {
    return this.entries.bytes[held + STATE];
  }

  setState(held: number, state: number): void {
    this.entries.bytes[held + STATE] = state;
  }

  /**
   * Holds the bytes of an entry up to `end`. It reuses the room of the key's last entry, so that many rows of one key
   * take no more memory than one. After a new key, every slot must be found again.
   */
  put(slot: number, input: ByteBuffer, at: number, end: number, state: number): void {
    const { entries } = this;
    const size = end - at;
    let held = this.slots[slot];
    const isNew = held === EMPTY;
    if (isNew || entries.view.getInt32(held + ROOM) < size) {
      held = entries.skip(PREFIX_BYTES + size) + PREFIX_BYTES;
      entries.view.setInt32(held + ROOM, size);
      this.slots[slot] = held;
    }
    entries.bytes[held + STATE] = state;
    entries.writeSlice(held, input, at, end);
    if (isNew && 2 * ++this.#count > this.slots.length) this.#grow();
  }

  clear(): void {
    this.slots.fill(EMPTY);
    this.#count = 0;
    this.entries.length = 0;
  }

  #grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    for (const held of old) if (held !== EMPTY) this.slots[this.find(this.entries, held)] = held;
  }
}
