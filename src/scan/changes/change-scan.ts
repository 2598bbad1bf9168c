// Turns what commits did to files into the rows that they removed and added.

import { type Batch, columnOf, takeColumns, takeRows } from '../../batch/batch.ts';
import type { Column } from '../../batch/column.ts';
import { ByteBuffer } from '../../core/byte-buffer.ts';
import { LakesinkError, quote } from '../../core/error.ts';
import { corruptFile } from '../../files/open-file.ts';
import { filesWhere } from '../../files/path-columns.ts';
import type { DataFile, ScanTask, ScanTasks } from '../../files/scan-plan.ts';
import { compileWhere } from '../../filter/where.ts';
import { type Field, type Schema, STRING } from '../../schema/types.ts';
import type { CommitFiles, FileRows } from '../../table/changes.ts';
import { NO_COLUMNS } from '../../table/snapshot.ts';
import { type MemoryLimit, MemoryShare } from '../../writer/memory.ts';
import { RowMarks } from '../../writer/row-marks.ts';
import { bindQuery, type Query } from '../query.ts';
import { type FileBatch, FileScan, type Projection, runsOf } from '../scan-files.ts';
import { RowDifference } from './row-difference.ts';

const REMOVALS = ['delete', 'update_preimage'] as const;
const ADDITIONS = ['insert', 'update_postimage'] as const;

/** Delta's names for what happened to a row. */
export type ChangeType = (typeof REMOVALS | typeof ADDITIONS)[number];

export const CHANGE_TYPE: Field = { name: '_change_type', type: STRING };

export function isRemoval(type: ChangeType): boolean {
  return REMOVALS.some((removal) => removal === type);
}

/** Rows that one commit changed in the same way. */
export interface ChangeBatch extends Batch {
  readonly version: number;
  readonly type: ChangeType;
}

/**
 * The changed rows of one file. For a data file, `type` is what happened to all of them. For a change file, whose rows
 * each carry a type, it lists the types to take.
 */
interface Part extends FileRows {
  readonly version: number;
  readonly type: ChangeType | readonly ChangeType[];
}

/** Reads the changes of commits in their order, and within a commit the removed rows first. */
export class ChangeScan {
  /** The columns of the batches that `read` gives. */
  readonly schema: Schema;
  readonly #tasks: ScanTasks;
  readonly #columns: Schema;
  readonly #query: Query;
  readonly #limit: MemoryLimit;
  readonly #signal: AbortSignal | undefined;

  /**
   * `columns` are the table's, with its partition columns. Two rows are the same if they agree in all of them, whichever
   * the query selects. `limit` is for comparing the rows of one commit.
   */
  constructor(tasks: ScanTasks, columns: Schema, query: Query, limit: MemoryLimit, signal?: AbortSignal) {
    this.schema = bindQuery(query, columns, []).schema;
    this.#tasks = tasks;
    this.#columns = columns;
    this.#query = query;
    this.#limit = limit;
    this.#signal = signal;
  }

  async *read(commits: readonly CommitFiles[]): AsyncIterable<ChangeBatch> {
    // The commits that need no comparing are read together, so that the files of the next ones are fetched ahead.
    let waiting: Part[][] = [];
    for (const commit of commits.map((commit) => this.#inChosenPartitions(commit))) {
      if (commit.changeFiles || commit.removed.length === 0 || commit.added.length === 0) {
        waiting.push(partsOf(commit));
        continue;
      }
      yield* this.#readParts(waiting.flat());
      waiting = [];
      yield* this.#readDifference(commit);
    }
    yield* this.#readParts(waiting.flat());
  }

  #inChosenPartitions({ version, removed, added, changeFiles }: CommitFiles): CommitFiles {
    const choose = (all: readonly FileRows[]): FileRows[] =>
      runsOf(all, layoutOf).flatMap((run) => {
        const files = run.map(({ file }) => file);
        const chosen = new Set(filesWhere(files, this.#partitionsOf(files[0]), this.#query.where));
        return run.filter(({ file }) => chosen.has(file));
      });
    return {
      version,
      removed: choose(removed),
      added: choose(added),
      changeFiles: changeFiles && choose(changeFiles),
    };
  }

  /** Reads the commit's files once to find the rows that differ, and then those of the files that have any. */
  async *#readDifference({ version, removed, added }: CommitFiles): AsyncIterable<ChangeBatch> {
    const files = [...removed, ...added].map((rows, place) => ({ ...rows, place }));
    const { unreadable } = this.#tasks.matching;
    const compared = this.#columns.filter(({ name }) => !unreadable.includes(name));

    const share = new MemoryShare(this.#limit);
    const maxMemory = share.claim(this.#limit.maxMemory);
    const difference = new RowDifference(maxMemory, this.#signal);
    const marks = new RowMarks(maxMemory / 8);
    try {
      for (const run of runsOf(files, layoutOf)) {
        const partitions = this.#partitionsOf(run[0].file);
        const columns = compared.filter((column) => !partitions.includes(column));
        for await (const [{ place }, batch] of this.#readRows(run, partitions, { columns })) {
          const ordered = { ...batch, ...takeColumns(batch, compared) };
          await difference.add(place < removed.length ? -1 : 1, place, ordered);
        }
      }
      await difference.markRemaining(marks);
      await difference.clear();
      share.release();

      const remaining = files.map(({ file, place }) => ({ file, only: marks.rowsIn(place) }));
      const net = {
        version,
        removed: remaining.slice(0, removed.length),
        added: remaining.slice(removed.length),
      };
      yield* this.#readParts(partsOf(net).filter(({ only }) => only?.count !== 0));
    } finally {
      share.release();
      await Promise.all([difference.clear(), marks.clear()]);
    }
  }

  async *#readParts(parts: readonly Part[]): AsyncIterable<ChangeBatch> {
    for (const run of runsOf(parts, (part) => `${isChangeFile(part)} ${layoutOf(part)}`)) {
      const partitions = this.#partitionsOf(run[0].file);
      const { needed, filter } = bindQuery(this.#query, this.#columns, partitions);
      const { selectRows } = compileWhere(this.#query.where ?? {}, this.#columns, partitions, 'where');
      const columns = isChangeFile(run[0]) ? [...needed, CHANGE_TYPE] : needed;

      for await (const [part, batch] of this.#readRows(run, partitions, { columns, filter })) {
        for (const type of [part.type].flat()) {
          const ofType = isChangeFile(part) ? takeRows(batch, this.#rowsOfType(batch, type)) : batch;
          const chosen = takeColumns(selectRows(ofType), this.schema);
          if (chosen.length > 0) yield { ...chosen, version: part.version, type };
        }
      }
    }
  }

  /** Gives each batch with the item that it is from. The files must have the same partition columns. */
  async *#readRows<Item extends FileRows>(
    items: readonly Item[],
    partitions: Schema,
    projection: Projection,
  ): AsyncIterable<[Item, FileBatch]> {
    // Two items may name the same change file, so each gets its own copy of the file's record as a key.
    const byFile = new Map<DataFile, Item>(items.map((item) => [{ ...item.file }, item]));
    const decoding = { ...NO_COLUMNS, columns: projection.columns };
    const taskFor = (file: DataFile): ScanTask => ({
      ...this.#tasks.taskFor(file),
      onlyRows: byFile.get(file)?.only,
    });
    const scan = new FileScan({ ...this.#tasks, taskFor }, decoding, partitions, {
      ...projection,
      signal: this.#signal,
    });

    for await (const batch of scan.read([...byFile.keys()])) yield [byFile.get(batch.file) as Item, batch];
  }

  #partitionsOf({ partition }: DataFile): Schema {
    return this.#columns.filter(({ name }) => Object.hasOwn(partition, name));
  }

  #rowsOfType(batch: Batch, type: ChangeType): number[] {
    const types = columnOf(batch, CHANGE_TYPE.name);
    const rows: number[] = [];
    for (let row = 0; row < batch.length; row++) {
      const found = typeAt(types, row);
      if (found === type) rows.push(row);
      if (found !== undefined) continue;

      const { url, number } = batch.positionOf(row);
      const message = `Row ${number} of ${url} has the change type ${quote(types.get(row))}, which Delta does not define.`;
      throw corruptFile(this.#tasks.root, new LakesinkError('CORRUPT', message, { file: url }));
    }
    return rows;
  }
}

/** The bytes of the files that hold the commits' changes. */
export function sizeOfCommits(commits: readonly CommitFiles[]): number {
  const files = commits.flatMap(({ removed, added, changeFiles }) => changeFiles ?? [...removed, ...added]);
  return files.reduce((bytes, { file }) => bytes + file.size, 0);
}

function partsOf({ version, removed, added, changeFiles }: CommitFiles): Part[] {
  const parts = (files: readonly FileRows[], type: Part['type']): Part[] =>
    files.map((rows) => ({ ...rows, version, type }));
  return changeFiles
    ? [...parts(changeFiles, REMOVALS), ...parts(changeFiles, ADDITIONS)]
    : [...parts(removed, 'delete'), ...parts(added, 'insert')];
}

function isChangeFile({ type }: Part): boolean {
  return typeof type !== 'string';
}

/** An overwrite may partition a table anew, so the files of a range can differ in which columns they hold. */
function layoutOf({ file }: FileRows): string {
  return JSON.stringify(Object.keys(file.partition));
}

const SPELLINGS = [...REMOVALS, ...ADDITIONS].map((type) => ({
  type,
  bytes: ByteBuffer.over(Buffer.from(type)),
}));

function typeAt(types: Column, row: number): ChangeType | undefined {
  if (types.nulls[row] === 1) return undefined;
  const start = types.start(row);
  for (const { type, bytes } of SPELLINGS) {
    if (types.end(row) - start === bytes.length && types.heap.hasAt(start, bytes)) return type;
  }
  return undefined;
}
