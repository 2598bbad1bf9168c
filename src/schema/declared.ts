import { quote } from '../core/error.ts';
import { invalidOption } from '../core/options.ts';
import { parseFieldType } from './parse-type.ts';
import type { DataType, UnixUnit } from './types.ts';
import { isTimestamp, typeName, UNIX_UNITS, unixUnitOf } from './types.ts';

/** What the options `schema` and `unixTime` say of the columns. */
export interface Declared {
  /** The declared types, by column. */
  readonly types: ReadonlyMap<string, DataType>;
  /** The columns that are declared `not null`. */
  readonly notNull?: ReadonlySet<string>;
}

export function parseDeclared(
  schema: Readonly<Record<string, unknown>>,
  unixTime: Readonly<Record<string, unknown>> = {},
): Declared {
  const types = new Map<string, DataType>();
  const notNull = new Set<string>();
  for (const [name, text] of Object.entries(schema)) {
    if (text === undefined) continue;
    const field = parseFieldType(String(text), `In schema, column ${quote(name)}`);
    types.set(name, field.type);
    if (field.notNull) notNull.add(name);
  }
  for (const [name, unit] of Object.entries(unixTime)) {
    if (unit !== undefined) types.set(name, unixType(name, types.get(name), unit as UnixUnit));
  }
  return { types, notNull };
}

function unixType(column: string, declared: DataType | undefined, unit: UnixUnit): DataType {
  const facts = { option: 'unixTime', column };
  if (!UNIX_UNITS.includes(unit)) {
    throw invalidOption(
      `In unixTime, column ${quote(column)} must be 'seconds', 'millis', 'micros' or 'days', not ${quote(unit)}.`,
      facts,
    );
  }

  const type: DataType =
    unit === 'days'
      ? { kind: 'date', unixUnit: unit }
      : { kind: declared && isTimestamp(declared) ? declared.kind : 'timestamp', unixUnit: unit };
  if (!declared || declared.kind === type.kind) return type;
  throw invalidOption(
    `unixTime makes column ${quote(column)} a ${type.kind}, and schema declares it ${typeName(declared)}. Remove one.`,
    facts,
  );
}

/** Keeps only `unixTime` and `not null`, which apply to a job's rows even after the table's types are settled. */
export function rowRulesOf({ types, notNull }: Declared): Declared {
  return { types: new Map([...types].filter(([, type]) => unixUnitOf(type))), notNull };
}
