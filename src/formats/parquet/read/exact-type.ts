// What a file's column is stored as, where that is not what we write for the type that it is read as.

import type { Field } from '../../../schema/types.ts';
import { Physical } from '../spec.ts';
import { leavesOf, type Shape, typeOf } from './shape.ts';

export function fieldOf(name: string, shape: Shape): Field {
  const times = leavesOf(shape).filter(({ scalar }) => scalar.type.kind === 'timestamp');
  const int96s = times.filter(({ scalar }) => scalar.physical === Physical.INT96);
  const mixture = int96s.length > 0 && int96s.length < times.length;
  return {
    name,
    type: typeOf(shape),
    foreignType: foreignTypeIn(shape) ?? (mixture ? 'INT96 timestamps beside others' : undefined),
    isInt96: times.length > 0 ? int96s.length > 0 : undefined,
  };
}

function foreignTypeIn(shape: Shape): string | undefined {
  switch (shape.kind) {
    case 'leaf':
      return shape.scalar.foreignType;
    case 'struct':
      return shape.foreignType ?? [...shape.fields.values()].map(foreignTypeIn).find(Boolean);
    case 'array':
      return shape.foreignType ?? foreignTypeIn(shape.element);
    case 'map':
      if (typeOf(shape.key).kind !== 'string') return 'a map whose keys are not strings';
      return foreignTypeIn(shape.key) ?? foreignTypeIn(shape.value);
  }
}
