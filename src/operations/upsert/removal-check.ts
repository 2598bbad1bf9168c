// The checks that an incremental copy makes of each key, before its rows are judged as those of any upsert.

import { columnOf } from '../../batch/batch.ts';
import type { ByteBuffer } from '../../core/byte-buffer.ts';
import type { LakesinkError } from '../../core/error.ts';
import { quoteValue } from '../../schema/outline.ts';
import { toValue } from '../../schema/value.ts';
import { allColumns } from '../../table/metadata/metadata.ts';
import { RowMarks } from '../../writer/row-marks.ts';
import { removedRows, repeatedKey } from '../incremental/removals.ts';
import type { ChangeSet } from './change-set.ts';
import { hasFlag, IS_ADDITION, IS_REMOVAL, keyEndAt, placeAt, rowAt } from './entries.ts';
import { EMPTY, EntryTable } from './entry-table.ts';

// A key's state is the number of stored rows that it may still have.
const NO_ROW = 0;
const ONE_ROW = 1;
/** A first run replaces whatever rows the target has. */
const ANY_ROWS = 2;

/**
 * If removals are refused, no key may end with one. If they are applied, no key may have two rows at once, since the
 * removal of one would then take the other along. It takes a shard's entries of the source, and then the stored ones.
 */
export class RemovalCheck {
  readonly #changes: ChangeSet;
  readonly #applies: boolean;
  /** Each key's last entry in the source. */
  readonly #table = new EntryTable(0);
  #fault: { readonly place: number; readonly row: number } | undefined;

  constructor(changes: ChangeSet) {
    this.#changes = changes;
    this.#applies = changes.options.removals === 'apply';
  }

  addSource(input: ByteBuffer, at: number): void {
    const table = this.#table;
    const slot = table.find(input, at);
    const held = table.slots[slot];
    const isSecondRow =
      held !== EMPTY && !hasFlag(table.entries, held, IS_REMOVAL) && !hasFlag(input, at, IS_REMOVAL);
    if (this.#applies && isSecondRow) this.#noteFault(input, at);
    table.put(
      slot,
      input,
      at,
      keyEndAt(input, at),
      held === EMPTY ? rowsBefore(input, at) : table.stateAt(held),
    );
  }

  addStored(input: ByteBuffer, at: number): void {
    const table = this.#table;
    const held = table.slots[table.find(input, at)];
    if (!this.#applies || held === EMPTY) return;
    if (table.stateAt(held) === NO_ROW) this.#noteFault(table.entries, held);
    if (table.stateAt(held) === ONE_ROW) table.setState(held, NO_ROW);
  }

  /** Throws if a key of the shard has failed. */
  async settle(): Promise<void> {
    const { slots, entries } = this.#table;
    const removed =
      !this.#applies && slots.find((held) => held !== EMPTY && hasFlag(entries, held, IS_REMOVAL));
    if (removed) this.#noteFault(entries, removed);
    if (this.#fault) throw await this.#errorAt(this.#fault.place, this.#fault.row);
  }

  /**
   * Whether this is a removal that a later entry of its key follows. It must not delete the key, since the next row would
   * then lose the values of the columns that only the target has.
   */
  isSuperseded(input: ByteBuffer, at: number): boolean {
    if (!hasFlag(input, at, IS_REMOVAL)) return false;
    const table = this.#table;
    const last = table.slots[table.find(input, at)];
    return (
      placeAt(table.entries, last) !== placeAt(input, at) || rowAt(table.entries, last) !== rowAt(input, at)
    );
  }

  /** Empties the table for the next shard. */
  clear(): void {
    this.#table.clear();
  }

  #noteFault(entries: ByteBuffer, at: number): void {
    this.#fault ??= { place: placeAt(entries, at), row: rowAt(entries, at) };
  }

  async #errorAt(place: number, row: number): Promise<LakesinkError> {
    const changes = this.#changes;
    const columns = allColumns(changes.spilledMetadata).filter(({ name }) =>
      changes.options.key.includes(name),
    );
    const marks = new RowMarks(changes.limits.maxMemory);
    marks.mark(place, row);
    const { value: batch } = await changes.marked(marks, columns)[Symbol.asyncIterator]().next();

    const values = columns.map(({ name, type }) => [name, toValue(type, columnOf(batch, name).get(0))]);
    const key = quoteValue(Object.fromEntries(values));
    const version = batch.positionOf(0).change?.version;
    return this.#applies
      ? repeatedKey(version, key)
      : removedRows(version as number, `the row of key ${key}`);
  }
}

/** How many rows a key may have had before its first entry. */
function rowsBefore(entries: ByteBuffer, at: number): number {
  if (hasFlag(entries, at, IS_REMOVAL)) return ONE_ROW;
  return hasFlag(entries, at, IS_ADDITION) ? NO_ROW : ANY_ROWS;
}
