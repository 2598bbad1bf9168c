// Structs that gain fields.

import { TypeInferrer } from './infer.ts';
import { meaningOf } from './instances.ts';
import { entriesOf } from './nested.ts';
import { type DataType, sameType, typesByName } from './types.ts';

/** Whether a type is a struct, or an array of structs at any depth. */
export function canGainFields(type: DataType): boolean {
  return type.kind === 'array' ? canGainFields(type.element) : type.kind === 'struct';
}

/** `type`, with the fields that only `other` has placed last in each struct. No field of `type` changes. */
export function withFieldsOf(type: DataType, other: DataType | undefined): DataType {
  if (type.kind === 'array' && other?.kind === 'array') {
    const element = withFieldsOf(type.element, other.element);
    return element === type.element ? type : { ...type, element };
  }
  if (type.kind !== 'struct' || other?.kind !== 'struct') return type;

  const [own, others] = [typesByName(type.fields), typesByName(other.fields)];
  const kept = type.fields.map((field) => ({
    ...field,
    type: withFieldsOf(field.type, others.get(field.name)),
  }));
  // Older rows have no value in a new field, so it cannot be `not null`.
  const added = other.fields.filter(({ name }) => !own.has(name)).map(({ name, type }) => ({ name, type }));
  const isSame = added.length === 0 && kept.every((field) => field.type === own.get(field.name));
  return isSame ? type : { ...type, fields: [...kept, ...added] };
}

/** Whether two types are the same, apart from the order of their structs' fields and those that only one has. */
export function agreeOnFields(a: DataType, b: DataType): boolean {
  if (a.kind === 'array' && b.kind === 'array') return agreeOnFields(a.element, b.element);
  if (a.kind !== 'struct' || b.kind !== 'struct') return sameType(a, b);
  const others = new Map(b.fields.map((field) => [field.name, field]));
  return a.fields.every(({ name, type, notNull }) => {
    const other = others.get(name);
    return !other || (!notNull === !other.notNull && agreeOnFields(type, other.type));
  });
}

/** Whether `type` is `earlier`, or `earlier` with more fields. */
export function hasGrownFrom(type: DataType, earlier: DataType): boolean {
  return agreeOnFields(type, earlier) && withFieldsOf(type, earlier) === type;
}

/** Infers the fields that JavaScript values have and a known type lacks. A field of only nulls does not count. */
export class FieldInferrer {
  readonly #type: DataType;
  readonly #element: FieldInferrer | undefined;
  /** Every known field has a key, and those that can gain fields have a value. */
  readonly #known = new Map<unknown, FieldInferrer | undefined>();
  readonly #added: TypeInferrer;

  constructor(column: string, type: DataType, onFirstValue?: () => void) {
    const inferrerFor = (inner: DataType): FieldInferrer | undefined =>
      canGainFields(inner) ? new FieldInferrer(column, inner, onFirstValue) : undefined;
    this.#type = type;
    this.#added = new TypeInferrer(column, onFirstValue);
    if (type.kind === 'array') this.#element = inferrerFor(type.element);
    if (type.kind === 'struct')
      for (const field of type.fields) this.#known.set(field.name, inferrerFor(field.type));
  }

  observe(given: unknown): void {
    const value = meaningOf(given);
    if (Array.isArray(value)) for (const item of value) this.#element?.observe(item);
    if (this.#type.kind !== 'struct') return;

    for (const [name, item] of entriesOf(value) ?? []) {
      if (this.#known.has(name)) this.#known.get(name)?.observe(item);
      else if (typeof name === 'string' && item !== null && item !== undefined)
        this.#added.observeField(name, item);
    }
  }

  /** The known type itself, if the values have nothing new. */
  type(): DataType {
    const type = this.#type;
    if (type.kind === 'array')
      return withFieldsOf(type, { ...type, element: this.#element?.type() ?? type.element });
    if (type.kind !== 'struct') return type;

    this.#added.checkDates();
    const known = type.fields.map(({ name, type }) => ({
      name,
      type: this.#known.get(name)?.type() ?? type,
    }));
    return withFieldsOf(type, { kind: 'struct', fields: [...known, ...this.#added.fields(true)] });
  }
}
