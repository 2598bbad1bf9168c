import { invalidOption } from '../core/options.ts';
import { quote, quoteAll } from '../core/quote.ts';
import type { Field, Schema } from '../schema/types.ts';

/** The column that an option names. `kind` is what the message calls the columns of `schema`. */
export function findColumn(schema: Schema, name: string, option: string, kind = 'column'): Field {
  const field = schema.find((column) => column.name === name);
  if (field) return field;

  const names = schema.map((column) => column.name);
  const wayOut = names.length === 0 ? 'The dataset has none' : `Use one of ${quoteAll(names)}`;
  throw invalidOption(`${option}: there is no ${kind} ${quote(name)}. ${wayOut}.`);
}
