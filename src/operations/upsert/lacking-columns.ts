import type { Batch } from '../../batch/batch.ts';
import { LakesinkError, quoteAll } from '../../core/error.ts';
import { columnRules, type Evolution } from '../../table/evolve.ts';

/** The whole of a source, or one of its files. */
interface Part {
  readonly file: string | undefined;
  /** The stored columns that none of its rows has had so far. */
  lacking: readonly string[];
  /** Whether it has a row to write. Deletions need no column but the key. */
  hasWholeRow: boolean;
}

/**
 * Finds the stored columns that an upsert's source lacks. A row replaces the whole stored row, so a column that was left
 * out by mistake would be erased. Each file is judged alone, or the outcome would depend on which others came with it.
 */
export class LackingColumns {
  /** For `ScanRequest.unseen`. */
  readonly unseen = new Set<string>();
  readonly #evolution: Evolution;
  readonly #needed: readonly string[];
  #parts: Part[] = [];

  constructor(evolution: Evolution) {
    const derived = evolution.current?.partitions.filter(({ rule }) => rule).map(({ name }) => name) ?? [];
    const stored = columnRules(evolution).stored.map(({ name }) => name);
    this.#evolution = evolution;
    this.#needed = stored.filter((name) => !derived.includes(name));
  }

  /** Call it with each batch, as soon as the source has given it. */
  observe(batch: Batch): void {
    if (batch.length === 0) return;
    const { url: file } = batch.positionOf(0);
    let part = this.#parts.at(-1);
    if (!part || part.file !== file) {
      part = { file, lacking: this.#needed, hasWholeRow: false };
      this.#parts.push(part);
    }
    if (part.lacking.length === 0) return;
    const given = new Set(batch.schema.map(({ name }) => name));
    part.lacking = part.lacking.filter((name) => !given.has(name) || this.unseen.has(name));
  }

  /** The batch that was observed last has a row to write. */
  noteWholeRow(): void {
    (this.#parts.at(-1) as Part).hasWholeRow = true;
  }

  clear(): void {
    this.#parts = [];
  }

  /** Throws if a column is lacking that `schema` does not declare. */
  check(): void {
    const { url, spec } = this.#evolution;
    for (const { file, lacking, hasWholeRow } of this.#parts) {
      const undeclared = lacking.filter((name) => !spec.types.has(name));
      if (!hasWholeRow || undeclared.length === 0) continue;
      throw new LakesinkError(
        'SCHEMA_MISMATCH',
        `${file ?? 'The source'} has no column ${quoteAll(undeclared)}, and an upsert replaces whole rows of ${url}. ` +
          'Nothing was changed. Add it to the source. If you declare it in schema instead, the stored values of the ' +
          'changed rows become null.',
        { file, column: undeclared[0] },
      );
    }
  }

  warnings(): string[] {
    const part = this.#parts.find(({ lacking, hasWholeRow }) => hasWholeRow && lacking.length > 0);
    if (!part) return [];
    return [
      `${part.file ?? 'The source'} has no column ${quoteAll(part.lacking)}, which schema declares, so it is null. ` +
        'Check the spelling.',
    ];
  }
}
