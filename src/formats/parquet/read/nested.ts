// Assembles nested columns from the repetition and definition levels of their leaves.
//
// A column inside `depth` lists has a row for each entry whose repetition level is at most `depth`. That includes the
// one entry of a null or empty list, which becomes an item that no list refers to. So a leaf's decoded entries serve
// as its child column just as they are.

import { Column, childTypesOf } from '../../../batch/column.ts';
import { quote } from '../../../core/error.ts';
import type { Datum } from '../../../schema/datum.ts';
import { toText } from '../../../schema/text.ts';
import type { Block } from './blocks.ts';
import { damaged, invalidValue } from './errors.ts';
import type { HeldBytes } from './held-bytes.ts';
import { LeafCursor } from './leaf-cursor.ts';
import type { LeafProjection, Projection } from './projection.ts';
import type { Leaf, Levels } from './shape.ts';

export type OpenLeaf = (leaf: LeafProjection) => AsyncGenerator<Block, undefined>;

/** Yields a nested column's rows, in pieces that end at each multiple of `capacity` or when they fill a batch. */
export async function* readNested(
  projection: Projection,
  open: OpenLeaf,
  held: HeldBytes,
  rowCount: number,
  capacity: number,
): AsyncGenerator<Column, undefined> {
  const cursors = projection.leaves.map((leaf) => new LeafCursor(open(leaf), held.holder()));
  for (let done = 0; done < rowCount; ) {
    let length = Math.min(rowCount - done, capacity - (done % capacity));
    const sizes = new Float64Array(length);
    for (const cursor of cursors) length = await cursor.measure(sizes, length);
    const blocks = new Map(projection.leaves.map(({ leaf }, index) => [leaf, cursors[index].take(length)]));

    done += length;
    if (done === rowCount && !cursors.every((cursor) => cursor.isExhausted)) {
      throw damaged('a nested column has more rows than its row group');
    }
    yield assemble(projection, blocks, 0, length);
  }
}

type Blocks = ReadonlyMap<Leaf, Block>;

function levelsOf({ leaves }: Projection, blocks: Blocks): Block {
  return blocks.get(leaves[0].leaf) as Block;
}

/** Builds the column of `length` rows that lies inside `depth` lists. */
function assemble(projection: Projection, blocks: Blocks, depth: number, length: number): Column {
  const { type, shape } = projection;
  const levels = levelsOf(projection, blocks);
  if (shape.kind === 'leaf') return levels.column;

  // The empty list of children is filled below, once the number of items is known.
  const children: Column[] = [];
  const column = new Column(type, length, levels.column.heap, children);
  const isStruct = shape.kind === 'struct';
  if (isStruct) setStructs(column, levels, shape, depth);
  else column.itemCount = setLists(column, levels, shape, depth);

  const childDepth = isStruct ? depth : shape.repetition;
  const childLength = isStruct ? length : column.itemCount;
  for (const [index, childType] of childTypesOf(type).entries()) {
    const child = projection.children[index];
    if (child) checkAligned(levels, levelsOf(child, blocks), childDepth);
    children.push(
      child ? assemble(child, blocks, childDepth, childLength) : new Column(childType, childLength),
    );
  }
  if (shape.kind === 'map') checkKeys(column);
  return column;
}

function setStructs({ nulls }: Column, block: Block, { definition }: Levels, depth: number): void {
  const { definitions, repetitions } = block;
  const isRepeated = repetitions.length > 0;
  for (let entry = 0, row = 0; entry < definitions.length; entry++) {
    if (isRepeated && repetitions[entry] > depth) continue;
    nulls[row++] = definitions[entry] < definition ? 1 : 0;
  }
}

/** Sets the start and end of each list, and returns how many rows its children have. */
function setLists({ nulls, words }: Column, block: Block, list: Levels, depth: number): number {
  const { definitions, repetitions } = block;
  const { definition, repetition } = list;
  let row = -1;
  let items = 0;
  let isEmpty = true;
  for (let entry = 0; entry < definitions.length; entry++) {
    const level = repetitions[entry];
    if (level > repetition) continue;
    const isItem = definitions[entry] > definition;
    if (level <= depth) {
      row++;
      nulls[row] = definitions[entry] < definition ? 1 : 0;
      words[2 * row] = items;
      isEmpty = !isItem;
    } else if (isEmpty || !isItem) {
      throw damaged('an empty list has more items');
    }
    items++;
    words[2 * row + 1] = isEmpty ? items - 1 : items;
  }
  return items;
}

/** Two leaves must agree on the lengths of the `depth` lists that enclose them both. */
function checkAligned({ repetitions: a }: Block, { repetitions: b }: Block, depth: number): void {
  if (depth === 0 || a === b) return;
  for (let inA = 0, inB = 0; inA < a.length || inB < b.length; inA++, inB++) {
    while (inA < a.length && a[inA] > depth) inA++;
    while (inB < b.length && b[inB] > depth) inB++;
    if (a[inA] !== b[inB]) throw damaged('the fields of a nested column disagree');
  }
}

function checkKeys(maps: Column): void {
  const [keys] = maps.children;
  for (let row = 0; row < maps.nulls.length; row++) {
    const start = maps.start(row);
    const end = maps.end(row);
    for (let item = start; item < end; item++) {
      if (keys.nulls[item] === 1) throw invalidValue('a map has null for a key');
    }
    const repeated = findRepeatedKey(keys, start, end);
    if (repeated === undefined) continue;
    const text = toText(keys.type, keys.get(repeated) as NonNullable<Datum>);
    throw invalidValue(`a map has the key ${quote(text)} twice`);
  }
}

/** Up to this many keys, comparing every pair is faster than making a string of each. */
const FEW_KEYS = 16;

function findRepeatedKey(keys: Column, start: number, end: number): number | undefined {
  const seen = end - start > FEW_KEYS ? new Set<string>() : undefined;
  for (let item = start; item < end; item++) {
    if (seen) {
      seen.add(toText(keys.type, keys.get(item) as NonNullable<Datum>));
      if (seen.size <= item - start) return item;
    } else {
      for (let other = start; other < item; other++) if (isSameKey(keys, item, other)) return item;
    }
  }
  return undefined;
}

function isSameKey(keys: Column, a: number, b: number): boolean {
  if (keys.slotKind !== 'bytes') return keys.start(a) === keys.start(b) && keys.end(a) === keys.end(b);
  const length = keys.end(a) - keys.start(a);
  if (keys.end(b) - keys.start(b) !== length) return false;

  const { bytes } = keys.heap;
  let offset = 0;
  while (offset < length && bytes[keys.start(a) + offset] === bytes[keys.start(b) + offset]) offset++;
  return offset === length;
}
