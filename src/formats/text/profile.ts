import { LakesinkError, quote } from '../../core/error.ts';
import { MAX_COLUMNS } from '../../schema/limits.ts';
import { BOOLEAN, DATE, type DataType, DOUBLE, LONG, STRING, TIMESTAMP } from '../../schema/types.ts';
import { Cell, Literal, type Records, type Tree } from './records.ts';
import type { DecimalMark } from './spell-number.ts';
import { PLAIN, type Spelling } from './spelling.ts';
import { ALL_TRAITS, BOTH_WAYS, Trait, traitsOf, traitsOfBytes } from './traits.ts';

export const NUMBER_TRAITS = Trait.Long | Trait.CommaLong | Trait.Double;
const SCALAR_TRAITS = NUMBER_TRAITS | Trait.Boolean | Trait.Timestamp;

export function traitsOfCell({ input, cells }: Records, index: number, spelling: Spelling): number {
  return traitsOfBytes(
    cells.kinds[index],
    input.heap.bytes,
    cells.starts[index],
    cells.ends[index],
    spelling,
  );
}

/** What the values in one place of a text file have in common. Where they disagree, they stay text. */
export class Profile {
  traits = ALL_TRAITS;
  readonly #column: { readonly name: string; keys: number };
  readonly #fields = new Map<string, Profile>();
  #items: Profile | undefined;

  constructor(column: string | Profile) {
    this.#column = typeof column === 'string' ? { name: column, keys: 0 } : column.#column;
  }

  has(traits: number): boolean {
    return (this.traits & traits) !== 0;
  }

  /** Whether it is text, whatever values follow. */
  get isText(): boolean {
    return !this.has(Trait.Array | Trait.Object) && !(this.has(SCALAR_TRAITS) && this.has(BOTH_WAYS));
  }

  /** Whether some part of it is text only for want of a value that shows better. */
  get isUnproven(): boolean {
    if (this.isText) return false;
    if (this.has(Trait.Word)) return true;
    if (this.has(Trait.Array)) return this.#items?.isUnproven ?? true;
    const fields = [...this.#fields.values()];
    return this.has(Trait.Object) && (fields.length === 0 || fields.some((field) => field.isUnproven));
  }

  addCell(records: Records, index: number, spelling: Spelling): void {
    if (records.cells.kinds[index] === Cell.Nested) this.#addTree(records.cells.trees[index]);
    else this.traits &= traitsOfCell(records, index, spelling);
  }

  #addTree(tree: Tree): void {
    if (typeof tree === 'string') {
      this.traits &= traitsOf(Cell.String, tree, PLAIN);
    } else if (tree instanceof Literal) {
      this.traits &= traitsOf(Cell.Bare, tree.text, PLAIN);
    } else if (Array.isArray(tree)) {
      this.traits &= Trait.Array;
      this.#items ??= new Profile(this);
      for (const item of tree) this.#items.#addTree(item);
    } else if (tree !== null) {
      this.traits &= Trait.Object;
      for (const [key, item] of tree) this.#field(key).#addTree(item);
    }
  }

  #field(key: string): Profile {
    const known = this.#fields.get(key);
    if (known) return known;
    if (++this.#column.keys > MAX_COLUMNS) {
      throw new LakesinkError(
        'LIMIT_EXCEEDED',
        `Column ${quote(this.#column.name)} has over ${MAX_COLUMNS} different keys. ` +
          'Declare it as a map<string,T> or a string in schema.',
      );
    }
    const field = new Profile(this);
    this.#fields.set(key, field);
    return field;
  }

  /** The narrowest type that holds every value. Arrays and objects that have none stay JSON text. */
  type(mark: DecimalMark = '.'): DataType {
    return this.#commonType(mark) ?? STRING;
  }

  #commonType(mark: DecimalMark): DataType | undefined {
    if (this.has(Trait.Scalar)) return this.isText || this.has(Trait.Word) ? STRING : this.#scalarType(mark);
    if (this.has(Trait.Object)) return this.#objectType();
    const element = this.#items && this.has(Trait.Array) ? this.#items.#commonType(mark) : undefined;
    return element && { kind: 'array', element };
  }

  #scalarType(mark: DecimalMark): DataType {
    const types = [BOOLEAN, DATE, TIMESTAMP, LONG, DOUBLE];
    return types.find((type) => this.fits(type, mark)) ?? STRING;
  }

  #objectType(): DataType | undefined {
    // No engine reads a struct with no fields.
    if (this.#fields.size === 0) return { kind: 'map', value: STRING };
    const fields = [];
    for (const [name, field] of this.#fields) {
      const type = field.#commonType('.');
      if (!type) return undefined;
      fields.push({ name, type });
    }
    return { kind: 'struct', fields };
  }

  /** Whether a type that was inferred from other values holds these as well. */
  fits(type: DataType, mark: DecimalMark = '.'): boolean {
    if (this.has(Trait.Blank)) return true;
    switch (type.kind) {
      case 'boolean':
        return this.has(Trait.Boolean);
      case 'long':
        return this.has(mark === '.' ? Trait.Long : Trait.CommaLong);
      case 'double':
        return this.has(Trait.Double);
      case 'date':
        return this.has(Trait.Date);
      case 'timestamp':
        return this.has(Trait.Timestamp);
      case 'array':
        return this.#items?.fits(type.element) ?? false;
      case 'map':
        return this.has(Trait.Object) && [...this.#fields.values()].every((field) => field.fits(type.value));
      case 'struct': {
        const known = type.fields.filter(({ name, type }) => this.#fields.get(name)?.fits(type));
        return this.has(Trait.Object) && known.length === this.#fields.size;
      }
      default:
        return this.has(Trait.Scalar);
    }
  }
}
