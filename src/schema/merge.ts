// Merges and compares two nested types. The comparisons are rules for the one walk in `mergeTypes`.

import type { DataType, Field, ScalarType, Schema } from './types.ts';
import { ALWAYS_NULL, isNested, sameType } from './types.ts';

/** What `mergeTypes` makes of each pair that it meets. `undefined` means that the types do not merge. */
interface MergeRule {
  /** For two types that the walk cannot enter together. */
  leaf(a: DataType, b: DataType): DataType | undefined;
  /** For the keys of two maps. Without it, maps are leaves. */
  key?(a: ScalarType, b: ScalarType): DataType | undefined;
  /** For a field that both structs have, given its merged type. Without it, the field keeps all else from `a`. */
  field?(a: Field, b: Field, type: DataType): Field | undefined;
}

/** Merges arrays by their elements, and structs by their fields' names. The fields that only `b` has come last. */
export function mergeTypes(a: DataType, b: DataType, rule: MergeRule): DataType | undefined {
  if (a.kind === 'array' && b.kind === 'array') {
    const element = mergeTypes(a.element, b.element, rule);
    return element && { ...a, element };
  }
  if (a.kind === 'map' && b.kind === 'map' && rule.key) {
    const key = rule.key(a.key, b.key) as ScalarType | undefined;
    const value = mergeTypes(a.value, b.value, rule);
    return key && value && { ...a, key, value };
  }
  if (a.kind === 'struct' && b.kind === 'struct') {
    const fields = mergeFields(a.fields, b.fields, rule);
    return fields && { ...a, fields };
  }
  return rule.leaf(a, b);
}

function mergeFields(a: Schema, b: Schema, rule: MergeRule): Schema | undefined {
  const fields = new Map(a.map((field) => [field.name, field]));
  for (const other of b) {
    const own = fields.get(other.name);
    // Older rows have no value in a new field, so it cannot be `not null`.
    let merged: Field | undefined = { name: other.name, type: other.type };
    if (own) {
      const type = mergeTypes(own.type, other.type, rule);
      merged = type && (rule.field ? rule.field(own, other, type) : { ...own, type });
    }
    if (!merged) return undefined;
    fields.set(other.name, merged);
  }
  return [...fields.values()];
}

/** Whether a type is a struct, or an array of structs at any depth. */
export function canGainFields(type: DataType): boolean {
  return type.kind === 'array' ? canGainFields(type.element) : type.kind === 'struct';
}

/** `type` with the fields that only `other` has, or `type` itself if there are none. No field of `type` changes. */
export function withFieldsOf(type: DataType, other: DataType | undefined): DataType {
  const merged = other && mergeTypes(type, other, { leaf: (own) => own });
  return !merged || sameType(merged, type) ? type : merged;
}

/** Whether two types are the same, apart from the order of their structs' fields and those that only one has. */
export function agreeOnFields(a: DataType, b: DataType): boolean {
  const merged = mergeTypes(a, b, {
    leaf: (own, other) => (sameType(own, other) ? own : undefined),
    field: (own, other) => (!own.notNull === !other.notNull ? own : undefined),
  });
  return merged !== undefined;
}

/** Whether `type` is `earlier`, or `earlier` with more fields. */
export function hasGrownFrom(type: DataType, earlier: DataType): boolean {
  return agreeOnFields(type, earlier) && withFieldsOf(type, earlier) === type;
}

/** Whether a file's column has the declared type. That may add fields to a struct, and give a type to what is always null. */
export function keepsType(found: DataType, declared: DataType): boolean {
  function leaf(own: DataType, other: DataType): DataType | undefined {
    const isJsonText = own.kind === 'string' && other.kind === 'json';
    return 'isAlwaysNull' in own || isJsonText || sameType(own, other) ? own : undefined;
  }
  return mergeTypes(found, declared, { leaf, key: leaf }) !== undefined;
}

/** Whether a Parquet column of type `from` can be read as `to`, given a test for its scalars. No field may be left out. */
export function canRead(
  from: DataType,
  to: DataType,
  test: (from: ScalarType, to: ScalarType) => boolean,
): boolean {
  const merged = mergeTypes(to, from, {
    leaf: (wanted, found) =>
      found === ALWAYS_NULL || (!isNested(found) && !isNested(wanted) && test(found, wanted))
        ? wanted
        : undefined,
    // Binary keys are described as strings, unless they are declared.
    key: (wanted, found) =>
      (found.kind === 'string' && wanted.kind === 'binary') || test(found, wanted) ? wanted : undefined,
  });
  return merged !== undefined && sameType(merged, to);
}
