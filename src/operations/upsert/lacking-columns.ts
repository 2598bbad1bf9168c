import { type Batch, columnOf, type Lacks } from '../../batch/batch.ts';
import { fileRuns } from '../../batch/origins.ts';
import { LakesinkError, quoteAll } from '../../core/error.ts';
import type { Schema } from '../../schema/types.ts';
import type { Evolution } from '../../table/evolve.ts';
import { allColumns, type TableMetadata } from '../../table/metadata.ts';

/** The whole of a source, or one of its files or frames. */
interface Part {
  readonly file: string | undefined;
  readonly lacks: Lacks | undefined;
  /** The columns that it has had so far. */
  readonly given: Set<string>;
  /** Those that it had only as nulls while `lacks` named them. */
  readonly filled: Set<string>;
  /** Whether it has a row to write. Deletions need no column but the key. */
  hasWholeRow: boolean;
}

/** A part that has rows to write, and its columns. */
type WholePart = Pick<Part, 'file' | 'given'>;

/**
 * Finds the stored columns that an upsert's source lacks. A row replaces the whole stored row, so a column that was left
 * out by mistake would be erased. Each file is judged alone, or the outcome would depend on which others came with it.
 */
export class LackingColumns {
  /** For `ScanRequest.unseen`. */
  readonly unseen = new Set<string>();
  readonly #evolution: Evolution;
  #needed: readonly string[];
  /** Of the parts that have ended, only those that are the first to lack some column. */
  #ended: WholePart[] = [];
  /** The columns that every one of those has. */
  #common: string[] | undefined;
  #open: Part[] = [];
  /** Where each part's rows are in the batch that was observed last. */
  #runs: { readonly part: Part; readonly start: number; readonly end: number }[] = [];

  constructor(evolution: Evolution) {
    this.#evolution = evolution;
    this.#needed = neededBy(evolution.current);
  }

  /** Call it with each batch, as soon as the source has given it. `kept` are its columns that are saved. */
  observe(batch: Batch, kept: Schema): void {
    this.#endParts(this.#open.length - 1);
    this.#runs = [];
    let end = 0;
    for (const { file, lacks, rows } of fileRuns(batch)) {
      const start = end;
      end += rows;
      // After `map`, the files of a dataset count as one source.
      const part = this.#partFor(lacks ? file : batch.positionOf(start).url, lacks);
      this.#runs.push({ part, start, end });

      for (const { name } of kept) {
        if (part.given.has(name) || this.unseen.has(name)) continue;
        // `map` or `validate` may supply a column that the file lacks. A null may be the one that they were given.
        const isFilled = lacks?.(name) && !columnOf(batch, name).nulls.subarray(start, end).includes(0);
        (isFilled ? part.filled : part.given).add(name);
      }
    }
  }

  /** Says which rows of the batch that was observed last are to be written. */
  noteWholeRows(isWhole: (row: number) => boolean): void {
    for (const { part, start, end } of this.#runs) {
      for (let row = start; row < end && !part.hasWholeRow; row++) part.hasWholeRow = isWhole(row);
    }
  }

  clear(): void {
    this.#ended = [];
    this.#common = undefined;
    this.#open = [];
  }

  /** Call it when the source has ended. It throws if a column is lacking that `schema` does not declare. */
  check(): void {
    this.#endParts(this.#open.length);
    this.#refuse(this.#undeclared(), '');
  }

  /** Takes the table's columns as an attempt finds them, and gives the undeclared ones that the source lacks. */
  compareWith(current: TableMetadata | undefined): string[] {
    this.#needed = neededBy(current);
    return this.#undeclared().filter((name) => this.#firstToLack([name]));
  }

  /** Throws if stored rows that are to be replaced have a value. The batch has the columns that `compareWith` gave. */
  checkReplaced({ schema, columns, length }: Batch): void {
    const withValues = schema.filter((_, at) => columns[at].nulls.subarray(0, length).includes(0));
    this.#refuse(
      withValues.map(({ name }) => name),
      'Another job added and filled it while this one ran. ',
    );
  }

  warnings(): string[] {
    const found = this.#firstToLack(this.#needed.filter((name) => this.#evolution.spec.types.has(name)));
    if (!found) return [];
    return [
      `${found.file ?? 'The source'} has no column ${quoteAll(found.lacking)}, which schema declares, so it is null. ` +
        'Check the spelling.',
    ];
  }

  #partFor(file: string | undefined, lacks: Lacks | undefined): Part {
    const last = this.#open.at(-1);
    if (last && last.file === file && last.lacks === lacks) return last;
    const part: Part = { file, lacks, given: new Set(), filled: new Set(), hasWholeRow: false };
    this.#open.push(part);
    return part;
  }

  #endParts(count: number): void {
    for (const { file, lacks, given, filled, hasWholeRow } of this.#open.splice(0, count)) {
      if (!hasWholeRow) continue;
      for (const name of filled) if (!lacks?.(name)) given.add(name);
      const common = (this.#common ?? [...given]).filter((name) => given.has(name));
      if (common.length !== this.#common?.length) this.#ended.push({ file, given });
      this.#common = common;
    }
  }

  #undeclared(): string[] {
    return this.#needed.filter((name) => !this.#evolution.spec.types.has(name));
  }

  #firstToLack(names: readonly string[]): { file: string | undefined; lacking: string[] } | undefined {
    return this.#ended
      .map(({ file, given }) => ({ file, lacking: names.filter((name) => !given.has(name)) }))
      .find(({ lacking }) => lacking.length > 0);
  }

  /** Throws if the source lacks one of these columns. `cause` is a sentence for the message, or empty. */
  #refuse(names: readonly string[], cause: string): void {
    const found = this.#firstToLack(names);
    if (!found) return;
    const { file, lacking } = found;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `${file ?? 'The source'} has no column ${quoteAll(lacking)}, and an upsert replaces whole rows of ` +
        `${this.#evolution.url}. ${cause}Nothing was changed. Add it to the source. If you declare it in schema ` +
        'instead, the stored values of the changed rows become null.',
      { file, column: lacking[0] },
    );
  }
}

/** The stored columns, without those that a time rule derives. */
function neededBy(table: TableMetadata | undefined): string[] {
  if (!table?.columns.length) return [];
  const derived = table.partitions.filter(({ rule }) => rule).map(({ name }) => name);
  return allColumns(table)
    .map(({ name }) => name)
    .filter((name) => !derived.includes(name));
}
