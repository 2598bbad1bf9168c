import { takeColumns } from '../../batch/batch.ts';
import { UnusableRow } from '../../batch/row-loader.ts';
import type { Scan } from '../../batch/source.ts';
import { quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { isRecord } from '../../schema/datum.ts';
import { type Schema, STRING } from '../../schema/types.ts';
import { mapBatches } from './plan.ts';

export function checkNames(names: readonly unknown[]): void {
  const areNames = names.every((name) => typeof name === 'string');
  if (areNames && names.length > 0 && new Set(names).size === names.length) return;
  throw invalidOption(
    `createDataFrame: the columns must be one or more different names, not ${quote(names)}.`,
  );
}

/** Names a tuple's values. Of an object it takes the properties with those names. */
export function nameValues(names: readonly string[], item: unknown): unknown {
  if (isRecord(item)) {
    return Object.fromEntries(names.map((name) => [name, Object.hasOwn(item, name) ? item[name] : null]));
  }
  if (Array.isArray(item) && item.length === names.length) {
    return Object.fromEntries(names.map((name, index) => [name, item[index]]));
  }
  return new UnusableRow(
    `${quote(item)} is not a tuple of ${names.length} values, one for each column.`,
    item,
  );
}

/** An object puts keys such as `'2024'` first, and no rows at all would give no columns. */
export function inOrder(names: readonly string[], scan: Scan): Scan {
  function order(schema: Schema): Schema {
    const byName = new Map(schema.map((field) => [field.name, field]));
    return names.map((name) => byName.get(name) ?? { name, type: STRING });
  }

  let given = scan.schema;
  let ordered = order(given);
  return mapBatches(
    scan,
    (batch) => {
      if (batch.schema !== given) [given, ordered] = [batch.schema, order(batch.schema)];
      return takeColumns(batch, ordered);
    },
    ordered,
  );
}
