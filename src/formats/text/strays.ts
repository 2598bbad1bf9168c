import { describePosition } from '../../batch/batch.ts';
import { quote } from '../../core/error.ts';
import { NUMBER_TRAITS } from './profile.ts';
import { cellText, type Records } from './records.ts';
import { MAX_SCALAR_LENGTH } from './spelling.ts';
import { Trait } from './traits.ts';

/** Strays are few if there are at most this many, or if they are at most this share of the values. */
const FEW = 10;
const SMALL_SHARE = 0.05;

const KINDS = ['numbers', 'dates', 'booleans', 'text'] as const;

/** The values of one kind in a column. */
interface Group {
  readonly kind: (typeof KINDS)[number];
  readonly first: { readonly text: string; readonly place: string };
  count: number;
}

/** Counts a column's values by kind, to tell whether only a few strays made it text. */
export class StrayCounter {
  /** The column is text in its own right, so counting can stop. */
  isSettled = false;

  /** In the order of their first values. */
  readonly #groups: Group[] = [];
  readonly #byKind: (Group | undefined)[] = KINDS.map(() => undefined);
  #total = 0;

  add(records: Records, index: number, traits: number): void {
    // Only a blank, or a word for null, fits both a boolean and a date.
    if (traits & Trait.Boolean && traits & Trait.Date) return;

    const kind = kindOf(traits);
    const group = this.#byKind[kind] ?? this.#startGroup(kind, records, index);
    group.count++;
    this.#total++;
    if (group.kind === 'text' && !this.#areFew(group.count)) this.isSettled = true;
  }

  /** For a column that was inferred to be text. */
  warning(name: string): string | undefined {
    const usual = this.#groups.find(({ count }) => 3 * count >= 2 * this.#total);
    const stray = this.#groups.find((group) => group !== usual)?.first;
    if (this.isSettled || !usual || !stray || usual.kind === 'text') return undefined;
    // Digits that stayed text are a code, such as `00501`, and then so are the column's numbers.
    if (!this.#areFew(this.#total - usual.count) || (usual.kind === 'numbers' && /^\+?\d+$/.test(stray.text)))
      return undefined;

    return (
      `In ${stray.place}: ${quote(stray.text)} makes column ${quote(name)} text, though most of its values are ` +
      `${usual.kind}. Correct the value, name it in csv.nullValue if it stands for no value, ` +
      `or declare schema: ${quote({ [name]: 'string' })} if text is meant.`
    );
  }

  #areFew(count: number): boolean {
    return count <= FEW || count <= SMALL_SHARE * this.#total;
  }

  #startGroup(kind: number, records: Records, index: number): Group {
    const place = describePosition({ unit: 'line', number: records.line, url: records.input.url });
    const text = cellText(records, index).slice(0, MAX_SCALAR_LENGTH);
    const group = { kind: KINDS[kind], first: { text, place }, count: 0 };
    this.#byKind[kind] = group;
    this.#groups.push(group);
    return group;
  }
}

/** An index into `KINDS`. */
function kindOf(traits: number): number {
  if (traits & NUMBER_TRAITS) return 0;
  if (traits & Trait.Timestamp) return 1;
  return traits & Trait.Boolean ? 2 : 3;
}
