import type { Field } from '../../schema/types.ts';
import { Profile } from './profile.ts';
import { Cell } from './records.ts';
import { PLAIN } from './spelling.ts';
import { Trait, traitsOf } from './traits.ts';

/** The type of a column of texts, from ISO and plain spellings only. */
export function inferTextType(values: Iterable<string>): Omit<Field, 'name'> {
  const profile = new Profile('');
  for (const value of values) profile.traits &= traitsOf(Cell.Bare, value, PLAIN);
  const type = profile.type();
  return type.kind === 'long' && profile.has(Trait.Int) ? { type, fitsInt: true } : { type };
}
