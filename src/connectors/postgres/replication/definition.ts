import { createHash } from 'node:crypto';
import { quote, quoteAll } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import { type DataType, isNested, STRING, typeName } from '../../../schema/types.ts';
import { type SourceColumn, sourceColumn } from '../values.ts';
import type { CatalogColumn, CatalogTable } from './catalog.ts';
import type { Relation } from './pgoutput.ts';

/** What the user has asked of a table's columns. */
export interface ColumnChoice {
  readonly columns?: readonly string[];
  readonly types: ReadonlyMap<string, DataType>;
}

/** What a Delta table stores of the definition that its rows follow. */
export interface StoredDefinition {
  /** The number of the last column that the table had. */
  readonly lastColumn: number;
  /** The highest id among the table and its partitions. */
  readonly lastPart: number;
  readonly digest: bigint;
}

export interface ReplicatedColumn extends SourceColumn {
  /** Its type in the Delta table. */
  readonly stored: DataType;
  /** Its place in a tuple of the stream. */
  readonly cell: number;
  readonly inCatalog: CatalogColumn;
}

/** A table as the catalog showed it at one moment, with the columns that are replicated. */
export class Definition implements StoredDefinition {
  readonly table: CatalogTable;
  readonly key: readonly string[];
  readonly columns: readonly ReplicatedColumn[];
  readonly lastColumn: number;
  readonly lastPart: number;
  readonly digest: bigint;
  readonly warnings: string[] = [];
  /** The columns that the stream sends, in its order. */
  readonly #published: readonly CatalogColumn[];

  /** The table has a key. Throws if the choice does not suit it. */
  constructor(table: CatalogTable, choice: ColumnChoice) {
    const isChosen = ({ name, isDropped }: CatalogColumn): boolean =>
      !isDropped && (choice.columns?.includes(name) ?? true);
    this.table = table;
    this.key = table.key ?? [];
    checkChoice(table, choice);

    this.#published = table.columns.filter(({ isDropped, isGenerated }) => !isDropped && !isGenerated);
    this.columns = this.#published.flatMap((column, cell) => {
      if (!isChosen(column)) return [];
      const { name, exactType } = column;
      // An upsert cannot compare such a key, so it is kept as text.
      const isOpaqueKey = this.key.includes(name) && (isNested(exactType) || exactType.kind === 'json');
      const stored = choice.types.get(name) ?? (isOpaqueKey ? STRING : exactType);
      return { ...sourceColumn(name, exactType, stored), stored, cell, inCatalog: column };
    });
    this.lastColumn = table.columns.length;
    this.lastPart = table.parts.reduce((last, { oid }) => Math.max(last, oid), 0);
    this.digest = this.#digestUpTo(this.lastColumn, this.lastPart);

    const generated = table.columns.filter((column) => column.isGenerated && isChosen(column));
    if (generated.length > 0) {
      this.warnings.push(
        `PostgreSQL does not send generated columns, so ${quoteAll(generated.map(({ name }) => name))} of ${table.title} ` +
          'will not be in the lake. Listing the others in columns ends this warning.',
      );
    }
  }

  /** Whether rows that were stored under an earlier definition still hold, with null in each column that is new. */
  keepsRowsOf({ lastColumn, lastPart, digest }: StoredDefinition): boolean {
    if (this.#digestUpTo(lastColumn, lastPart) !== digest) return false;

    // Waiting changes may have values of a new column that is gone again, or labels of its enum that were renamed since.
    const isNew = ({ number }: CatalogColumn): boolean => number > lastColumn;
    const added = this.columns.map(({ inCatalog }) => inCatalog).filter(isNew);
    return (
      !this.table.columns.some((column) => isNew(column) && column.isDropped) &&
      added.every(({ hasImplicitValues, typeParts }) => !hasImplicitValues && typeParts.length === 0)
    );
  }

  /** Whether changes that were made under these columns can be read by this definition. They may lack its last ones. */
  reads({ columns }: Relation): boolean {
    return (
      columns.every(
        ({ name, type }, cell) => this.#published[cell]?.name === name && this.#published[cell].oid === type,
      ) && this.key.every((key) => columns.some(({ name, isKey }) => name === key && isKey))
    );
  }

  #digestUpTo(lastColumn: number, lastPart: number): bigint {
    const { oid, membership, parts } = this.table;
    const files = parts
      .filter((part) => part.oid <= lastPart)
      .map((part) => [part.oid, part.fileNode, part.attachedBy]);
    const columns = this.columns
      .filter(({ inCatalog }) => inCatalog.number <= lastColumn)
      .map(({ name, stored, inCatalog }) => [
        inCatalog.number,
        name,
        inCatalog.oid,
        inCatalog.typeParts,
        typeName(stored),
      ]);
    return digestOf(JSON.stringify([oid, membership, this.key, files, columns]));
  }
}

/** 63 bits, since a marker is a signed number. */
export function digestOf(text: string): bigint {
  return createHash('sha256').update(text).digest().readBigUInt64BE() >> 1n;
}

function checkChoice({ title, key, columns }: CatalogTable, choice: ColumnChoice): void {
  const names = columns.filter(({ isDropped }) => !isDropped).map(({ name }) => name);
  for (const [option, named] of [
    ['columns', choice.columns ?? []],
    ['schema', [...choice.types.keys()]],
  ] as const) {
    const column = named.find((name) => !names.includes(name));
    if (column === undefined) continue;
    const message = `${option} names ${quote(column)}, which ${title} does not have. It has ${quoteAll(names)}.`;
    throw invalidOption(message, { option, column });
  }

  const column = key?.find((name) => choice.columns && !choice.columns.includes(name));
  if (column === undefined) return;
  const message = `The columns of ${title} must include ${quote(column)}, which is in its key.`;
  throw invalidOption(message, { option: 'columns', column });
}
