import { ByteBuffer } from '../../../core/byte-buffer.ts';

/** What one leaf column holds in a row group: an entry for each value or null, and the values' bytes. */
export class LeafValues {
  entryCount = 0;
  /** Definition levels: how many optional or repeated fields on each entry's path are present. */
  definitions: Uint8Array = new Uint8Array(0);
  /** Repetition levels: the depth of the list that each entry continues, or 0 if it starts a row. */
  repetitions: Uint8Array = new Uint8Array(0);

  /** The number of non-null values. Each is a slice of `source`, with no length prefix. */
  count = 0;
  starts: Int32Array = new Int32Array(0);
  ends: Int32Array = new Int32Array(0);
  source = new ByteBuffer(0);
  /** The slices' total length. */
  byteLength = 0;

  /** Makes room for this many entries in all. */
  reserve(entries: number): void {
    if (entries <= this.definitions.length) return;
    const capacity = Math.max(entries, 2 * this.definitions.length);
    this.definitions = grown(this.definitions, new Uint8Array(capacity));
    this.repetitions = grown(this.repetitions, new Uint8Array(capacity));
    this.starts = grown(this.starts, new Int32Array(capacity));
    this.ends = grown(this.ends, new Int32Array(capacity));
  }

  addEntry(definition: number, repetition: number): void {
    this.reserve(this.entryCount + 1);
    this.definitions[this.entryCount] = definition;
    this.repetitions[this.entryCount++] = repetition;
  }

  /** Adds the entries of a list at `depth`, all of whose `count` items have a value. */
  addList(count: number, definition: number, repetition: number, depth: number): void {
    const first = this.entryCount;
    this.reserve(first + count);
    this.entryCount += count;
    this.definitions.fill(definition, first, this.entryCount);
    this.repetitions.fill(depth, first, this.entryCount);
    this.repetitions[first] = repetition;
  }

  /** Takes these bytes of `source` as the last entry's value. */
  addValue(start: number, end: number): void {
    this.starts[this.count] = start;
    this.ends[this.count++] = end;
    this.byteLength += end - start;
  }

  /** Copies `count` adjacent values to `source`, as those of the last entries. */
  copyValues(input: ByteBuffer, start: number, count: number, width: number): void {
    const { source, starts, ends, count: first } = this;
    for (let index = first, at = source.length; index < first + count; index++, at += width) {
      starts[index] = at;
      ends[index] = at + width;
    }
    source.appendSlice(input, start, start + count * width);
    this.count += count;
    this.byteLength += count * width;
  }

  bytesOf(index: number): Uint8Array {
    return this.source.bytes.subarray(this.starts[index], this.ends[index]);
  }
}

function grown<T extends Uint8Array | Int32Array>(array: T, larger: T): T {
  larger.set(array);
  return larger;
}

/** Returns the length of the common prefix of the bytes at `a` and `b`, comparing offsets `from` to `length`. */
export function commonPrefixLength(
  view: DataView,
  a: number,
  b: number,
  from: number,
  length: number,
): number {
  let offset = from;
  for (; offset + 4 <= length; offset += 4) {
    const difference = view.getInt32(a + offset) ^ view.getInt32(b + offset);
    if (difference !== 0) return offset + (Math.clz32(difference) >> 3);
  }
  while (offset < length && view.getUint8(a + offset) === view.getUint8(b + offset)) offset++;
  return offset;
}
