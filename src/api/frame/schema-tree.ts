import { type DataType, INT, isNested, type Schema, typeName } from '../../schema/types.ts';
import { printable } from './printable.ts';

/** The tree that Spark's `printSchema` prints. Every line ends in a newline. */
export function formatSchema(schema: Schema): string {
  return `root\n${fieldLines(schema, ' |')}`;
}

function fieldLines(fields: Schema, prefix: string): string {
  return fields
    .map(({ name, type, fitsInt }) => lines(prefix, printable(name), fitsInt ? INT : type, 'nullable'))
    .join('');
}

function lines(prefix: string, label: string, type: DataType, nullability: string): string {
  return `${prefix}-- ${label}: ${shortName(type)} (${nullability} = true)\n${childLines(type, `${prefix}    |`)}`;
}

function childLines(type: DataType, prefix: string): string {
  switch (type.kind) {
    case 'array':
      return lines(prefix, 'element', type.element, 'containsNull');
    case 'map':
      return `${prefix}-- key: string\n${lines(prefix, 'value', type.value, 'valueContainsNull')}`;
    case 'struct':
      return fieldLines(type.fields, prefix);
    default:
      return '';
  }
}

function shortName(type: DataType): string {
  if (type.kind === 'int') return 'integer';
  return isNested(type) ? type.kind : typeName(type);
}
