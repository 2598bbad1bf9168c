import { quote } from '../../../core/error.ts';
import { MAX_COLUMNS, MAX_NESTING } from '../../../schema/limits.ts';
import { type DataType, type ScalarType, type Schema, STRING } from '../../../schema/types.ts';
import { Converted, Logical, MAX_SCHEMA_ELEMENTS, Repetition } from '../spec.ts';
import { DecodeError, damaged, tooLarge } from './errors.ts';
import { logicalName, type Scalar, scalarOf } from './scalar.ts';
import type { ThriftStruct } from './thrift-struct.ts';

/** A leaf column, which holds the values of one scalar field at any depth. */
export interface Leaf {
  readonly kind: 'leaf';
  /** The index of its chunk in each row group. */
  readonly index: number;
  /** The names from its column down to it, joined by dots. */
  readonly path: string;
  readonly fieldId?: number;
  readonly scalar: Scalar;
  readonly maxDefinition: number;
  readonly maxRepetition: number;
}

/**
 * The levels of a struct, list or map. It is null in an entry whose definition level is below `definition`. A list or map
 * has an item in an entry whose level is above that, and each item after its first has the level `repetition`.
 */
export interface Levels {
  readonly definition: number;
  readonly repetition: number;
}

interface Group extends Levels {
  /** Names the stored type, if it is one that we read as a struct or list but cannot write. */
  readonly foreignType?: string;
}

/** The structure of a value in a file, with Parquet's several forms of lists and maps reduced to one. */
export type Shape = { readonly fieldId?: number } & (
  | Leaf
  | (Group & { readonly kind: 'struct'; readonly fields: ReadonlyMap<string, Shape> })
  | (Group & { readonly kind: 'array'; readonly element: Shape })
  | (Levels & { readonly kind: 'map'; readonly key: Leaf; readonly value: Shape })
);

export interface FileSchema {
  readonly columns: ReadonlyMap<string, Shape>;
  readonly leaves: readonly Leaf[];
}

/** A SchemaElement with its children, and the levels down to it. */
interface Node extends Group {
  readonly name: string;
  readonly fieldId?: number;
  readonly isRepeated: boolean;
  readonly annotation?: 'list' | 'map';
  readonly children: readonly Node[];
  readonly leaf?: Leaf;
}

export function parseSchema(
  elements: Iterator<ThriftStruct, undefined>,
  guard: (scalar: Scalar) => Scalar,
): FileSchema {
  const leaves: Leaf[] = [];
  let count = 0;

  function next(): ThriftStruct {
    if (++count > MAX_SCHEMA_ELEMENTS) {
      throw tooLarge('its schema has too many fields', MAX_SCHEMA_ELEMENTS, 'Write it with fewer');
    }
    const { value } = elements.next();
    if (!value) throw damaged('its schema ends early');
    return value;
  }

  function childrenOf(element: ThriftStruct, levels: Levels, prefix: string, depth: number): Node[] {
    const length = element.has(5) ? element.size(5) : 0;
    if (length > MAX_COLUMNS) throw tooLarge(`it has ${length} columns`, MAX_COLUMNS, 'Write it with fewer');
    // Each list or map adds two levels of schema elements.
    if (length > 0 && depth > 2 * MAX_NESTING) throw nestsTooDeep();
    return Array.from({ length }, () => nodeOf(next(), levels, prefix, depth + 1));
  }

  function nodeOf(element: ThriftStruct, parent: Levels, prefix: string, depth: number): Node {
    const name = element.binary(4).toString();
    const path = prefix + name;
    const rule = element.integer(3);
    const isRepeated = rule === Repetition.REPEATED;
    const definition = parent.definition + (rule === Repetition.REQUIRED ? 0 : 1);
    const repetition = parent.repetition + (isRepeated ? 1 : 0);
    const children = childrenOf(element, { definition, repetition }, `${path}.`, depth);
    const fieldId = element.optionalInteger(9);
    const node = { name, fieldId, isRepeated, definition, repetition, children };
    if (children.length > 0) return Object.assign(node, groupAnnotationOf(element));

    const leaf: Leaf = {
      kind: 'leaf',
      index: leaves.length,
      path,
      fieldId,
      scalar: guard(scalarOf(element)),
      maxDefinition: definition,
      maxRepetition: repetition,
    };
    leaves.push(leaf);
    return { leaf, ...node };
  }

  return { columns: fieldsOf(childrenOf(next(), { definition: 0, repetition: 0 }, '', 0), 0), leaves };
}

function nestsTooDeep(): DecodeError {
  return tooLarge('a column nests too deep', MAX_NESTING, 'Write it with flatter columns');
}

function groupAnnotationOf(element: ThriftStruct): Pick<Node, 'annotation' | 'foreignType'> {
  const converted = element.optionalInteger(6);
  const logical = element.optionalStruct(10)?.variant;
  if (converted === Converted.LIST || logical === Logical.LIST) return { annotation: 'list' };
  const isMap =
    converted === Converted.MAP || converted === Converted.MAP_KEY_VALUE || logical === Logical.MAP;
  if (isMap) return { annotation: 'map' };
  return logical === undefined ? {} : { foreignType: logicalName(logical) };
}

function fieldsOf(nodes: readonly Node[], depth: number): Map<string, Shape> {
  const fields = new Map<string, Shape>();
  for (const node of nodes) {
    if (fields.has(node.name)) {
      throw new DecodeError(
        'INVALID_DATA',
        `two columns are named ${quote(node.name)}. Write it with one renamed.`,
      );
    }
    const shape = fieldShape(node, depth);
    fields.set(node.name, shape.kind === 'leaf' ? shape : { fieldId: node.fieldId, ...shape });
  }
  return fields;
}

/** A repeated field outside a list is a list by itself. */
function fieldShape(node: Node, depth: number): Shape {
  return node.isRepeated ? listShape(node, valueShape(node, depth + 1)) : valueShape(node, depth);
}

function listShape({ definition, repetition }: Node, element: Shape, foreignType?: string): Shape {
  return { kind: 'array', definition: definition - 1, repetition, element, foreignType };
}

/** `depth` counts the lists, maps and structs around the node. */
function valueShape(node: Node, depth: number): Shape {
  if (depth > MAX_NESTING) throw nestsTooDeep();
  if (node.leaf) return node.leaf;

  const { definition, repetition, children, annotation, foreignType } = node;
  const [items] = children;
  if (!annotation || children.length > 1 || !items.isRepeated) {
    return { kind: 'struct', definition, repetition, fields: fieldsOf(children, depth + 1), foreignType };
  }
  if (annotation === 'map' && items.children.length === 2) {
    const [key, value] = items.children.map((child) => fieldShape(child, depth + 1));
    // Our maps have scalar keys, so a map with nested keys is read as an array of key-value structs.
    if (key.kind === 'leaf') return { kind: 'map', definition, repetition: items.repetition, key, value };
    return listShape(items, valueShape(items, depth + 1), 'a map with nested keys');
  }
  const element = valueShape(isElement(items, node) ? items : items.children[0], depth + 1);
  return listShape(items, element, annotation === 'map' ? 'a map with no values' : undefined);
}

/** Whether the repeated field is itself the element, by Parquet's compatibility rules for two-level lists. */
function isElement({ name, children }: Node, list: Node): boolean {
  return children.length !== 1 || children[0].isRepeated || name === 'array' || name === `${list.name}_tuple`;
}

/** The type that holds a shape's values exactly. */
export function typeOf(shape: Shape): DataType {
  switch (shape.kind) {
    case 'leaf':
      return shape.scalar.type;
    case 'struct':
      return { kind: 'struct', fields: schemaOf(shape.fields) };
    case 'array':
      return { kind: 'array', element: typeOf(shape.element) };
    case 'map':
      return { kind: 'map', key: keyTypeOf(shape.key), value: typeOf(shape.value) };
  }
}

/** Old writers do not mark text as such, and keys are nearly always text. */
function keyTypeOf({ scalar: { type } }: Leaf): ScalarType {
  return type.kind === 'binary' ? STRING : type;
}

function schemaOf(fields: ReadonlyMap<string, Shape>): Schema {
  return Array.from(fields, ([name, shape]) => ({ name, type: typeOf(shape) }));
}

export function leavesOf(shape: Shape): Leaf[] {
  switch (shape.kind) {
    case 'leaf':
      return [shape];
    case 'struct':
      return [...shape.fields.values()].flatMap(leavesOf);
    case 'array':
      return leavesOf(shape.element);
    case 'map':
      return [...leavesOf(shape.key), ...leavesOf(shape.value)];
  }
}
