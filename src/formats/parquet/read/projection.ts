// Matches the fields that a read wants with those of a file.

import type { DataType, Field, ScalarType, Schema } from '../../../schema/types.ts';
import { isNested, typeName } from '../../../schema/types.ts';
import { canConvert } from './convert.ts';
import { DecodeError } from './errors.ts';
import { type Leaf, leavesOf, type Shape, typeOf } from './shape.ts';
import { ALWAYS_NULL } from './widen.ts';

/** The part of a file's value that is read, and the type that it is read as. */
export interface Projection {
  readonly type: DataType;
  readonly shape: Shape;
  /** One for each child of a column of `type`, or `undefined` for a field that the file lacks. */
  readonly children: readonly (Projection | undefined)[];
  /** The leaves to decode. There is at least one, and the first one's levels tell where this value is null. */
  readonly leaves: readonly LeafProjection[];
}

export interface LeafProjection {
  readonly leaf: Leaf;
  readonly type: ScalarType;
}

export type FindField = (field: Field) => Shape | undefined;

/** Looks fields up by their physical names or, with `byId`, by the ids of those that have one. */
export function fieldFinder(shapes: ReadonlyMap<string, Shape>, byId = false): FindField {
  const ids = new Map(byId ? Array.from(shapes.values(), (shape) => [shape.fieldId, shape]) : []);
  if (ids.size === 1 && ids.has(undefined)) {
    return ({ name, physicalName, fieldId }) => {
      if (fieldId === undefined) return shapes.get(physicalName ?? name);
      throw new DecodeError(
        'SCHEMA_MISMATCH',
        'its fields have no ids, and the table finds its columns by id. Write the file again through the table.',
      );
    };
  }
  return ({ name, physicalName, fieldId }) =>
    byId && fieldId !== undefined ? ids.get(fieldId) : shapes.get(physicalName ?? name);
}

/** Returns `undefined` if the file has no values for the field. Throws if they cannot be read as `type`. */
export function project(shape: Shape | undefined, type: DataType, byId = false): Projection | undefined {
  if (!shape) return undefined;
  if (shape.kind === 'leaf' && !isNested(type) && canConvert(shape.scalar.type, type)) {
    return { type, shape, children: [], leaves: [{ leaf: shape, type }] };
  }
  if (typeOf(shape) === ALWAYS_NULL) return undefined;

  const children = partsOf(shape, type, byId).map(([part, partType]) => project(part, partType, byId));
  const leaves = children.flatMap((child) => child?.leaves ?? []);
  if (leaves.length > 0) return { type, shape, children, leaves };

  const [leaf] = leavesOf(shape);
  return { type, shape, children, leaves: [{ leaf, type: leaf.scalar.type }] };
}

function partsOf(shape: Shape, type: DataType, byId: boolean): [Shape | undefined, DataType][] {
  if (shape.kind === 'array' && type.kind === 'array') return [[shape.element, type.element]];
  if (shape.kind === 'map' && type.kind === 'map') {
    return [
      [shape.key, type.key],
      [shape.value, type.value],
    ];
  }
  if (shape.kind === 'struct' && type.kind === 'struct') {
    const find = fieldFinder(shape.fields, byId);
    return type.fields.map((field) => [find(field), field.type]);
  }
  const message =
    `it holds ${typeName(typeOf(shape))}, which cannot be read as ${typeName(type)} with nothing lost. ` +
    "Declare the file's type in schema, or write the file again.";
  throw new DecodeError('SCHEMA_MISMATCH', message, 'schema');
}

/** The path of a field of the file, at any depth, that `fields` lacks. */
export function findUnknownField(
  shapes: ReadonlyMap<string, Shape>,
  fields: Schema,
  byId = false,
): string[] | undefined {
  const find = fieldFinder(shapes, byId);
  const types = new Map(fields.map((field) => [find(field), field.type]));
  for (const [name, shape] of shapes) {
    const type = types.get(shape);
    const path = type ? unknownFieldIn(shape, type, byId) : [];
    if (path) return [name, ...path];
  }
  return undefined;
}

function unknownFieldIn(shape: Shape, type: DataType, byId: boolean): string[] | undefined {
  if (shape.kind === 'array' && type.kind === 'array')
    return unknownFieldIn(shape.element, type.element, byId);
  if (shape.kind === 'map' && type.kind === 'map') return unknownFieldIn(shape.value, type.value, byId);
  const isStruct = shape.kind === 'struct' && type.kind === 'struct';
  return isStruct ? findUnknownField(shape.fields, type.fields, byId) : undefined;
}
