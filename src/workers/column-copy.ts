import { Column } from '../batch/column.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { DataType } from '../schema/types.ts';

/** A column as plain data, which can be sent to a thread. */
export interface ColumnCopy {
  readonly type: DataType;
  readonly nulls: Uint8Array;
  readonly words: Int32Array;
  readonly heap: Uint8Array;
  readonly itemCount: number;
  readonly children: readonly ColumnCopy[];
}

/** The result shares the column's memory until it is sent. */
export function toCopy({ type, nulls, words, heap, itemCount, children }: Column): ColumnCopy {
  return { type, nulls, words, heap: heap.bytes, itemCount, children: children.map(toCopy) };
}

export function fromCopy({ type, nulls, words, heap, itemCount, children }: ColumnCopy): Column {
  const column = new Column(type, nulls.length, ByteBuffer.over(heap), children.map(fromCopy));
  column.nulls.set(nulls);
  column.words.set(words);
  column.itemCount = itemCount;
  return column;
}

/** The bytes that sending copies besides the rows' own slots: the whole of each distinct heap, and all children. */
export function copiedBytes(columns: readonly ColumnCopy[]): number {
  const buffers = new Set<ArrayBufferLike>();
  function add({ heap, children }: ColumnCopy): void {
    buffers.add(heap.buffer);
    for (const child of children) {
      buffers.add(child.words.buffer);
      add(child);
    }
  }
  for (const column of columns) add(column);
  return [...buffers].reduce((sum, buffer) => sum + buffer.byteLength, 0);
}
