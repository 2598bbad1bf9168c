import { ByteBuffer } from '../../../core/byte-buffer.ts';
import type { Datum } from '../../../schema/datum.ts';
import { fromText } from '../../../schema/text.ts';
import { type DataType, type NestedType, type ScalarType, STRING } from '../../../schema/types.ts';
import { LeafValues } from './leaf-values.ts';
import { storeDecimal, storedTypeOf } from './stored-type.ts';

/** Adds a value to the leaves below it. `definition` is the definition level of its parent. */
type Shredder = (datum: Datum, definition: number, repetition: number) => void;

/** Splits a nested column's JSON cells among its leaves, which come depth first. */
export function shred(type: NestedType, cells: LeafValues): LeafValues[] {
  const leaves: LeafValues[] = [];
  const add = shredderOf(type, 0, leaves);
  const { source, starts, ends, definitions } = cells;

  for (let row = 0, index = 0; row < cells.entryCount; row++) {
    const json =
      definitions[row] === 0 ? 'null' : source.bytes.toString('utf8', starts[index], ends[index++]);
    const datum = fromText(type, json);
    if (datum === undefined) throw new TypeError('A nested value does not have the type of its column');
    add(datum, 0, 0);
  }
  return leaves;
}

/** `depth` counts the lists and maps around the type. */
function shredderOf(type: DataType, depth: number, leaves: LeafValues[]): Shredder {
  switch (type.kind) {
    case 'struct':
      return structShredder(type.fields.map((field) => shredderOf(field.type, depth, leaves)));
    case 'array':
      return listShredder(shredderOf(type.element, depth + 1, leaves), depth + 1);
    case 'map': {
      const addKey = scalarShredder(STRING as ScalarType, leaves, 0);
      const addKeys = listShredder(addKey, depth + 1);
      const addValues = listShredder(shredderOf(type.value, depth + 1, leaves), depth + 1);
      return (datum, definition, repetition) => {
        const map = datum as Map<string, Datum> | null;
        addKeys(map && [...map.keys()], definition, repetition);
        addValues(map && [...map.values()], definition, repetition);
      };
    }
    default:
      return scalarShredder(type, leaves, 1);
  }
}

function structShredder(fields: readonly Shredder[]): Shredder {
  return (datum, definition, repetition) => {
    fields.forEach((add, index) => {
      if (datum === null) add(null, definition, repetition);
      else add((datum as Datum[])[index], definition + 1, repetition);
    });
  };
}

/** A list takes two levels: one for not being null, and one for having an item. */
function listShredder(addItem: Shredder, depth: number): Shredder {
  return (datum, definition, repetition) => {
    const items = datum as Datum[] | null;
    if (items === null) addItem(null, definition, repetition);
    else if (items.length === 0) addItem(null, definition + 1, repetition);
    else {
      for (let index = 0; index < items.length; index++) {
        addItem(items[index], definition + 2, index === 0 ? repetition : depth);
      }
    }
  };
}

/** `ownLevels` is 1 if the value may be null, and 0 if not. */
function scalarShredder(type: ScalarType, leaves: LeafValues[], ownLevels: number): Shredder {
  const leaf = new LeafValues();
  const { width } = storedTypeOf(type);
  leaves.push(leaf);

  return (datum, definition, repetition) => {
    leaf.addEntry(datum === null ? definition : definition + ownLevels, repetition);
    if (datum === null) return;
    const start = leaf.source.length;
    appendScalar(type, width, datum, leaf.source);
    leaf.addValue(start);
  };
}

const digits = new ByteBuffer();

function appendScalar({ kind }: ScalarType, width: number, datum: Datum, out: ByteBuffer): void {
  out.reserve(width);
  const { view, length: at } = out;
  out.length += width;

  if (kind === 'string') out.appendText(datum as string);
  else if (kind === 'binary') out.append(datum as Uint8Array);
  else if (kind === 'boolean') view.setUint8(at, Number(datum));
  else if (kind === 'int' || kind === 'date') view.setInt32(at, datum as number, true);
  else if (kind === 'float') view.setFloat32(at, datum as number, true);
  else if (kind === 'double') view.setFloat64(at, datum as number, true);
  else if (kind === 'long' || kind === 'timestamp') view.setBigInt64(at, datum as bigint, true);
  else {
    digits.length = 0;
    digits.appendText(datum as string);
    storeDecimal(digits, 0, digits.length, width, view, at);
  }
}
