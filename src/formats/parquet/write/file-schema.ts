import { LakesinkError, quote } from '../../../core/error.ts';
import {
  type DataType,
  type Field,
  isNested,
  type ScalarType,
  type Schema,
  STRING,
} from '../../../schema/types.ts';
import { Converted, Logical, MAX_SCHEMA_ELEMENTS, Physical, Repetition, TimeUnit } from '../spec.ts';
import { INT96, type StoredType, storedTypeOf } from './stored-type.ts';
import { ThriftWriter } from './thrift-writer.ts';

/** A leaf column, which holds the values of one scalar field at any depth. */
export interface Leaf extends StoredType {
  readonly type: ScalarType;
  /** The names of the schema elements from the column down to the leaf. */
  readonly fieldPath: readonly string[];
  /** The same names in UTF-8, as the footer holds them. */
  readonly path: readonly Uint8Array[];
  readonly maxDefinition: number;
  readonly maxRepetition: number;
}

/** An element of Parquet's schema. A group has a `childCount`; the inner one of a list or map has no `type`. */
interface Element {
  readonly name: string;
  readonly repetition: number;
  readonly type?: DataType;
  readonly childCount?: number;
  /** Only a scalar has this. */
  readonly stored?: StoredType;
}

type Parent = Omit<Leaf, keyof StoredType | 'type'> & Pick<Field, 'isInt96'>;

/** Converts our schema to Parquet's, with standard three-level lists and maps. Only map keys are required. */
export class FileSchema {
  /** The leaves of each column, depth first. */
  readonly leaves: Leaf[][] = [];
  elementCount = 1;
  readonly #thrift = new ThriftWriter();

  constructor(schema: Schema) {
    this.#thrift.begin().binary(4, Buffer.from('schema')).i32(5, schema.length).end();
    const root = { fieldPath: [], path: [], maxDefinition: 0, maxRepetition: 0 };
    for (const { name, type, isInt96 } of schema) {
      this.leaves.push(this.#addField(name, type, { ...root, isInt96 }));
    }
  }

  get encodedElements(): Uint8Array {
    return this.#thrift.out.contents();
  }

  #addField(name: string, type: DataType, parent: Parent, repetition: number = Repetition.OPTIONAL): Leaf[] {
    if (!isNested(type)) {
      const stored = type.kind === 'timestamp' && parent.isInt96 ? INT96 : storedTypeOf(type);
      return [{ ...this.#add({ name, repetition, type, stored }, parent), ...stored, type }];
    }

    const childCount = type.kind === 'struct' ? type.fields.length : 1;
    const group = this.#add({ name, repetition, type, childCount }, parent);
    if (childCount === 0) throw emptyStruct(group);

    switch (type.kind) {
      case 'struct':
        return type.fields.flatMap((field) => this.#addField(field.name, field.type, group));
      case 'array': {
        const list = this.#add({ name: 'list', repetition: Repetition.REPEATED, childCount: 1 }, group);
        return this.#addField('element', type.element, list);
      }
      case 'map': {
        const pair = this.#add({ name: 'key_value', repetition: Repetition.REPEATED, childCount: 2 }, group);
        return [
          ...this.#addField('key', STRING, pair, Repetition.REQUIRED),
          ...this.#addField('value', type.value, pair),
        ];
      }
    }
  }

  #add(element: Element, parent: Parent): Parent {
    if (++this.elementCount > MAX_SCHEMA_ELEMENTS) {
      throw new LakesinkError(
        'LIMIT_EXCEEDED',
        `The schema has more than ${MAX_SCHEMA_ELEMENTS} columns and nested fields. Move some into a map column.`,
      );
    }
    writeElement(this.#thrift, element);
    return {
      ...parent,
      fieldPath: [...parent.fieldPath, element.name],
      path: [...parent.path, Buffer.from(element.name)],
      maxDefinition: parent.maxDefinition + (element.repetition === Repetition.REQUIRED ? 0 : 1),
      maxRepetition: parent.maxRepetition + (element.repetition === Repetition.REPEATED ? 1 : 0),
    };
  }
}

function emptyStruct({ fieldPath: [column] }: Parent): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `Column ${quote(column)} holds only empty objects, and Parquet has no struct without fields. ` +
      'Declare its fields in schema, or declare it as a map.',
    { column, suggestions: [{ option: 'schema' }] },
  );
}

function writeElement(thrift: ThriftWriter, { name, repetition, type, childCount, stored }: Element): void {
  thrift.begin();
  if (stored) {
    const { physical, width } = stored;
    thrift.i32(1, physical);
    if (physical === Physical.FIXED_LEN_BYTE_ARRAY) thrift.i32(2, width);
  }
  thrift.i32(3, repetition).binary(4, Buffer.from(name));
  if (childCount !== undefined) thrift.i32(5, childCount);
  if (type && stored !== INT96) annotate(thrift, type);
  thrift.end();
}

/** Writes both the converted type, for old readers, and the logical type. */
function annotate(thrift: ThriftWriter, type: DataType): void {
  switch (type.kind) {
    case 'string':
      thrift.i32(6, Converted.UTF8).begin(10).begin(Logical.STRING);
      break;
    case 'date':
      thrift.i32(6, Converted.DATE).begin(10).begin(Logical.DATE);
      break;
    case 'array':
      thrift.i32(6, Converted.LIST).begin(10).begin(Logical.LIST);
      break;
    case 'map':
      thrift.i32(6, Converted.MAP).begin(10).begin(Logical.MAP);
      break;
    case 'decimal':
      thrift.i32(6, Converted.DECIMAL).i32(7, type.scale).i32(8, type.precision);
      thrift.begin(10).begin(Logical.DECIMAL).i32(1, type.scale).i32(2, type.precision);
      break;
    case 'timestamp':
      thrift.i32(6, Converted.TIMESTAMP_MICROS).begin(10).begin(Logical.TIMESTAMP);
      thrift.boolean(1, true); // isAdjustedToUTC
      thrift.begin(2).begin(TimeUnit.MICROS).end().end();
      break;
    default:
      return;
  }
  thrift.end().end();
}
