import { BATCH_BYTES } from '../../../batch/batch.ts';
import { Column } from '../../../batch/column.ts';
import { quote } from '../../../core/error.ts';
import type { Datum } from '../../../schema/datum.ts';
import { MAX_RECORD_BYTES } from '../../../schema/limits.ts';
import { toText } from '../../../schema/text.ts';
import { type DataType, type Schema, STRING } from '../../../schema/types.ts';
import type { Block } from './blocks.ts';
import { damaged, LEAVE_OUT, tooLarge, unreadableValue } from './errors.ts';
import { type Leaf, type Levels, type Shape, typeOf } from './shape.ts';
import { sliceColumn } from './zip.ts';

export type OpenLeaf = (leaf: Leaf, type: DataType) => AsyncIterator<Block, undefined>;

/** Assembles nested values from their leaves. */
interface Assembler {
  readonly cursors: readonly LeafCursor[];
  read(): Datum;
}

/** Yields a nested column's rows as `type`. The caller has checked that its shape can be read as that type. */
export async function* readNested(
  shape: Shape,
  type: DataType,
  open: OpenLeaf,
  rowCount: number,
  capacity: number,
): AsyncGenerator<Column, undefined> {
  const { cursors, read } = assemblerOf(shape, type, open);
  for (let done = 0; done < rowCount; ) {
    const room = Math.min(rowCount - done, capacity - (done % capacity));
    const column = new Column(type, room);
    let length = 0;
    for (; length < room && column.heap.length + column.itemBytes() < BATCH_BYTES; length++) {
      if (!cursors.every((cursor) => cursor.hasRow)) await loadRow(cursors);
      checkRowSize(cursors.reduce((sum, cursor) => sum + cursor.rowSize, 0));
      column.set(length, read());
      for (const cursor of cursors) cursor.endRow();
    }

    done += length;
    if (done === rowCount && !cursors.every((cursor) => cursor.isExhausted)) {
      throw damaged('a nested column has more rows than its row group');
    }
    yield sliceColumn(column, 0, length);
  }
}

async function loadRow(cursors: readonly LeafCursor[]): Promise<void> {
  let size = 0;
  for (const cursor of cursors) {
    while (!cursor.hasRow) {
      checkRowSize(size + cursor.rowSize);
      await cursor.load();
    }
    size += cursor.rowSize;
  }
}

function checkRowSize(size: number): void {
  if (size > MAX_RECORD_BYTES)
    throw tooLarge('one value takes too many bytes', MAX_RECORD_BYTES, LEAVE_OUT, 'columns');
}

function assemblerOf(shape: Shape, type: DataType, open: OpenLeaf): Assembler {
  if (shape.kind === 'struct' && type.kind === 'struct') {
    return nullable(shape, structAssembler(shape.fields, type.fields, open));
  }
  if (shape.kind === 'array' && type.kind === 'array') {
    return nullable(shape, listAssembler(shape, assemblerOf(shape.element, type.element, open)));
  }
  if (shape.kind === 'map' && type.kind === 'map') {
    const keyType = typeOf(shape.key);
    const keys = assemblerOf(shape.key, keyType.kind === 'binary' ? STRING : keyType, open);
    return nullable(shape, mapAssembler(shape, keyType, keys, assemblerOf(shape.value, type.value, open)));
  }

  const cursor = new LeafCursor(open(shape as Leaf, type));
  return { cursors: [cursor], read: () => cursor.take() };
}

/** A null or an empty list has one entry in each leaf below it. */
function skip(cursors: readonly LeafCursor[]): void {
  for (const cursor of cursors) cursor.take();
}

function nullable({ definition }: Levels, { cursors, read }: Assembler): Assembler {
  return {
    cursors,
    read() {
      if (cursors[0].definition >= definition) return read();
      skip(cursors);
      return null;
    },
  };
}

/** A field that the file lacks is null. */
function structAssembler(shapes: ReadonlyMap<string, Shape>, fields: Schema, open: OpenLeaf): Assembler {
  const parts = fields.map(({ name, type }) => {
    const shape = shapes.get(name);
    return shape && assemblerOf(shape, type, open);
  });
  return {
    cursors: parts.flatMap((part) => part?.cursors ?? []),
    read: () => parts.map((part) => (part ? part.read() : null)),
  };
}

function listAssembler({ definition, repetition }: Levels, { cursors, read }: Assembler): Assembler {
  const [first] = cursors;
  return {
    cursors,
    read() {
      const items: Datum[] = [];
      if (first.definition === definition) {
        skip(cursors);
        return items;
      }
      do items.push(read());
      while (first.repetition === repetition);
      return items;
    },
  };
}

/** Keys of any scalar type become text, as they would in a JavaScript object. */
function mapAssembler(levels: Levels, keyType: DataType, keys: Assembler, values: Assembler): Assembler {
  const cursors = [...keys.cursors, ...values.cursors];
  const pairs = listAssembler(levels, { cursors, read: () => [keys.read(), values.read()] });
  return {
    cursors,
    read() {
      const map = new Map<string, Datum>();
      for (const [key, value] of pairs.read() as Datum[][]) {
        if (key === null) throw unreadableValue('a map has null for a key');
        const text = typeof key === 'string' ? key : toText(keyType, key);
        if (map.has(text)) throw unreadableValue(`a map has the key ${quote(text)} twice`);
        map.set(text, value);
      }
      return map;
    },
  };
}

/** The least that an entry adds to a row's JSON, apart from its own bytes. */
const ENTRY_BYTES = 2;

/** Iterates over one leaf's entries. A row may span blocks, so all of it is loaded before it is read. */
export class LeafCursor {
  readonly #source: AsyncIterator<Block, undefined>;
  #hasEnded = false;
  readonly #blocks: Block[] = [];
  #index = 0;
  /** The size of each row that is loaded but not yet read. The last row may be incomplete. */
  readonly #rowSizes: number[] = [];

  constructor(source: AsyncIterator<Block, undefined>) {
    this.#source = source;
  }

  get hasRow(): boolean {
    return this.#hasEnded || this.#rowSizes.length > 1;
  }

  /** The approximate size in bytes of what is loaded of the next row. */
  get rowSize(): number {
    return this.#rowSizes[0] ?? 0;
  }

  async load(): Promise<void> {
    const { value: block } = await this.#source.next();
    if (!block) {
      this.#hasEnded = true;
      return;
    }

    const { column, repetitions } = block;
    const sizes = this.#rowSizes;
    for (let index = 0; index < column.nulls.length; index++) {
      if (!repetitions[index]) sizes.push(0);
      else if (sizes.length === 0) throw damaged('a column starts within a row');
      const hasBytes = column.slotKind === 'bytes' && column.nulls[index] === 0;
      sizes[sizes.length - 1] += ENTRY_BYTES + (hasBytes ? column.end(index) - column.start(index) : 0);
    }
    this.#blocks.push(block);
  }

  get definition(): number {
    return this.#block().definitions[this.#index];
  }

  /** The next entry's repetition level, or 0 after the last entry. */
  get repetition(): number {
    return this.#blocks[0]?.repetitions[this.#index] ?? 0;
  }

  take(): Datum {
    const { column } = this.#block();
    const datum = column.get(this.#index);
    if (++this.#index === column.nulls.length) {
      this.#blocks.shift();
      this.#index = 0;
    }
    return datum;
  }

  endRow(): void {
    if (this.repetition !== 0) throw damaged('the fields of a nested column disagree');
    this.#rowSizes.shift();
  }

  get isExhausted(): boolean {
    return this.#blocks.length === 0;
  }

  #block(): Block {
    if (this.isExhausted) throw damaged('a nested column ends early');
    return this.#blocks[0];
  }
}
