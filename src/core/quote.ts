import { inspect } from 'node:util';

/** A user's name or value as a message shows it: on one line, cut short, control characters escaped. */
export function quote(value: unknown): string {
  return inspect(value, {
    breakLength: Number.POSITIVE_INFINITY,
    compact: true,
    depth: 2,
    maxArrayLength: 8,
    maxStringLength: 80,
  });
}

export function quoteAll(values: readonly unknown[]): string {
  const shown = values.slice(0, 20).map(quote).join(', ');
  return values.length > 20 ? `${shown} and ${values.length - 20} more` : shown;
}
