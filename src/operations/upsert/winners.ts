// The rules of an upsert, for the rows of one key. The key begins with its stored row, or else with a remembered delete.
// The source's rows then apply one by one, in order of arrival, so the outcome does not depend on how they were cut into jobs.

import { ByteBuffer } from '../../core/byte-buffer.ts';
import { RowMarks } from '../../writer/row-marks.ts';
import type { UpsertRequest } from '../request.ts';
import {
  compareLatest,
  DELETES,
  hasFlag,
  hasValuesOf,
  IS_OUTSIDE,
  IS_PARTIAL,
  keyEndAt,
  LACKS_REQUIRED,
  placeAt,
  rowAt,
  sizeAt,
} from './entries.ts';
import { EMPTY, EntryTable } from './entry-table.ts';

// The low two bits of a key's state say what its entry in the table stands for.
const NOTHING = 0;
const STORED_ROW = 1;
const REMEMBERED_DELETE = 2;
const SOURCE_ROW = 3;
const KIND = 3;

// The other bits are flags.
/** The source has several rows of the key. */
const IS_REPEATED = 4;
const WAS_STORED = 8;
const WAS_STORED_TWICE = 16;
/** The source leaves the stored row alone, whatever its own rows say. */
const IS_SETTLED = 32;
/** The entry is a partial row that has been marked as a patch. */
const IS_PATCH = 64;

/** Rows of the source, by spilled batch, and of the table, by file. */
interface BySide {
  readonly source: RowMarks;
  readonly stored: RowMarks;
}

/** What becomes of the rows on both sides of an upsert. */
export class Verdict {
  inserted = 0;
  updated = 0;
  unchanged = 0;
  /** How many partial rows lost to a newer row. */
  droppedPartial = 0;
  /** The rows that are not to be in the table afterwards. */
  readonly losers: BySide;
  /** For each updated key, the stored row and the winner that takes its place. */
  readonly updates: BySide;
  /** The partial rows that follow a row of their key, whose values they keep or would erase. */
  readonly patches: RowMarks;
  /** The rows that a patch follows, and that are not patches themselves. */
  readonly bases: BySide;
  /** The winners that delete their keys, if the table is to remember them. */
  readonly deletions: BySide;
  /** The partial rows that lack a `not null` column, and follow no row. */
  readonly rejected: RowMarks;
  /** All that the verdict depends on in the table: stored rows, and segments of remembered deletes. */
  readonly matched: { readonly stored: RowMarks; readonly remembered: Set<number> };
  readonly #all: RowMarks[] = [];

  /** Each kind of mark gets `maxMemory`. A row has at most four. */
  constructor(maxMemory: number) {
    const marks = (): RowMarks => this.#all[this.#all.push(new RowMarks(maxMemory)) - 1];
    this.losers = { source: marks(), stored: marks() };
    this.updates = { source: marks(), stored: marks() };
    this.matched = { stored: marks(), remembered: new Set() };
    this.patches = marks();
    this.bases = { source: marks(), stored: marks() };
    this.deletions = { source: marks(), stored: marks() };
    this.rejected = marks();
  }

  async spillIfFull(): Promise<void> {
    for (const marks of this.#all) await marks.spillIfFull();
  }

  async clear(): Promise<void> {
    await Promise.all(this.#all.map((marks) => marks.clear()));
  }
}

/** Finds the winner of each key. It takes entries in four passes, one for each of its `add` methods, in their order. */
export class Winners {
  readonly #verdict: Verdict;
  readonly #table: EntryTable;
  readonly #isOrdered: boolean;
  readonly #onlyInserts: boolean;
  readonly #isWholeTable: boolean;
  /** For each stored row that has lost to the source: its key's slot, its place and its index. */
  readonly #displaced = new ByteBuffer();

  constructor(
    verdict: Verdict,
    { latestBy, existingRows, missingRows }: UpsertRequest,
    expectedBytes: number,
  ) {
    this.#verdict = verdict;
    this.#table = new EntryTable(expectedBytes);
    this.#isOrdered = latestBy.length > 0;
    this.#onlyInserts = existingRows === 'skip';
    this.#isWholeTable = missingRows === 'delete';
  }

  /** Takes each entry of the source. Only the source's keys are held, so the size of the table does not matter. */
  addKey(input: ByteBuffer, at: number): void {
    const table = this.#table;
    const slot = table.find(input, at);
    table.put(slot, input, at, at + sizeAt(input, at), table.slots[slot] === EMPTY ? NOTHING : IS_REPEATED);
  }

  addStored(input: ByteBuffer, at: number): void {
    const table = this.#table;
    const { losers, matched } = this.#verdict;
    const slot = table.find(input, at);
    const held = table.slots[slot];
    if (held === EMPTY && (!this.#isWholeTable || hasFlag(input, at, IS_OUTSIDE))) return;

    mark(matched.stored, input, at);
    if (held === EMPTY) {
      mark(losers.stored, input, at);
      return;
    }

    const state = table.stateAt(held);
    if ((state & KIND) === NOTHING) {
      const isSettled = this.#onlyInserts || (this.#isWholeTable && this.#changesNothing(held, input, at));
      this.#hold(slot, input, at, STORED_ROW | WAS_STORED | (isSettled ? IS_SETTLED : 0));
    } else if (this.#onlyInserts) {
      // A key that has several rows keeps them all, since no file is rewritten.
    } else if (this.#compare(input, at, held) >= 0) {
      mark(losers.stored, table.entries, held);
      this.#hold(slot, input, at, STORED_ROW | WAS_STORED | WAS_STORED_TWICE);
    } else {
      mark(losers.stored, input, at);
      table.setState(held, state | WAS_STORED_TWICE);
    }
  }

  /** A key that has a row was written again after its delete, so that no longer counts. */
  addRemembered(input: ByteBuffer, at: number): void {
    const table = this.#table;
    const slot = table.find(input, at);
    const held = table.slots[slot];
    const kind = table.stateAt(held) & KIND;

    this.#verdict.matched.remembered.add(placeAt(input, at));
    if (kind === NOTHING || (kind === REMEMBERED_DELETE && this.#compare(input, at, held) > 0))
      this.#hold(slot, input, at, REMEMBERED_DELETE);
  }

  /** Takes each entry of the source again, in order of arrival. */
  addSource(input: ByteBuffer, at: number): void {
    const table = this.#table;
    const { entries } = table;
    const { losers, bases, patches, rejected } = this.#verdict;
    const slot = table.find(input, at);
    const held = table.slots[slot];
    const state = table.stateAt(held);
    const kind = state & KIND;

    if (kind !== NOTHING && this.#loses(input, at, held)) {
      mark(losers.source, input, at);
      return;
    }

    const followsRow = kind === STORED_ROW || (kind === SOURCE_ROW && !hasFlag(entries, held, DELETES));
    if (!followsRow && hasFlag(input, at, LACKS_REQUIRED)) {
      mark(losers.source, input, at);
      mark(rejected, input, at);
      return;
    }

    const side = kind === STORED_ROW ? 'stored' : 'source';
    const isPatch = followsRow && hasFlag(input, at, IS_PARTIAL);
    if (isPatch) mark(patches, input, at);
    if (isPatch && (state & IS_PATCH) === 0) mark(bases[side], entries, held);
    if (kind === STORED_ROW || kind === SOURCE_ROW) mark(losers[side], entries, held);
    if (kind === STORED_ROW) this.#noteDisplaced(slot, held);
    this.#hold(slot, input, at, SOURCE_ROW | (state & WAS_STORED) | (isPatch ? IS_PATCH : 0));
  }

  /** Marks the winners that are deletions, counts the keys, and empties the table for the next ones. */
  settle(): void {
    const table = this.#table;
    const verdict = this.#verdict;
    this.#markUpdates();
    for (const held of table.slots) {
      const state = held === EMPTY ? NOTHING : table.stateAt(held);
      const kind = state & KIND;
      if (kind === NOTHING) continue;

      const wasStored = (state & WAS_STORED) !== 0;
      const stays = kind === REMEMBERED_DELETE || (state & IS_SETTLED) !== 0;
      if (!stays && hasFlag(table.entries, held, DELETES)) {
        const side = kind === STORED_ROW ? 'stored' : 'source';
        mark(verdict.losers[side], table.entries, held);
        if (this.#isOrdered) mark(verdict.deletions[side], table.entries, held);
        if (!wasStored) verdict.unchanged++;
      } else if (kind === SOURCE_ROW) {
        if (wasStored) verdict.updated++;
        else verdict.inserted++;
      } else if ((state & WAS_STORED_TWICE) === 0) {
        verdict.unchanged++;
      }
    }
    table.clear();
  }

  #noteDisplaced(slot: number, held: number): void {
    const { entries } = this.#table;
    const at = this.#displaced.skip(12);
    const { view } = this.#displaced;
    view.setUint32(at, slot);
    view.setUint32(at + 4, placeAt(entries, held));
    view.setUint32(at + 8, rowAt(entries, held));
  }

  /** A displaced row is updated unless its key's winner is a deletion, which is known only after the last row. */
  #markUpdates(): void {
    const { entries, slots } = this.#table;
    const { updates } = this.#verdict;
    const { view, length } = this.#displaced;
    for (let at = 0; at < length; at += 12) {
      const winner = slots[view.getUint32(at)];
      if (hasFlag(entries, winner, DELETES)) continue;
      updates.stored.mark(view.getUint32(at + 4), view.getUint32(at + 8));
      mark(updates.source, entries, winner);
    }
    this.#displaced.length = 0;
  }

  /** On a tie the later row wins, except that a delete which is remembered need not be remembered again. */
  #loses(input: ByteBuffer, at: number, held: number): boolean {
    const state = this.#table.stateAt(held);
    if (this.#onlyInserts || (state & IS_SETTLED) !== 0) return true;

    const order = this.#compare(input, at, held);
    if (order < 0 && hasFlag(input, at, IS_PARTIAL)) this.#verdict.droppedPartial++;
    return order < 0 || (order === 0 && (state & KIND) === REMEMBERED_DELETE && hasFlag(input, at, DELETES));
  }

  /**
   * Whether the source's rows of a key would leave its stored row as it is. `held` is the last of them. If that is
   * partial, earlier ones may fill it with other values, so it counts as a change.
   */
  #changesNothing(held: number, stored: ByteBuffer, at: number): boolean {
    const { entries } = this.#table;
    const isRepeated = (this.#table.stateAt(held) & IS_REPEATED) !== 0;
    if (hasFlag(entries, held, DELETES) || (isRepeated && hasFlag(entries, held, IS_PARTIAL))) return false;
    return hasValuesOf(stored, at, entries, held);
  }

  #compare(input: ByteBuffer, at: number, held: number): number {
    return this.#isOrdered ? compareLatest(input, at, this.#table.entries, held) : 0;
  }

  /** The entry's tail is kept only if it holds `latestBy`, since a whole stored row may be far larger than the source's. */
  #hold(slot: number, input: ByteBuffer, at: number, state: number): void {
    this.#table.put(slot, input, at, this.#isOrdered ? at + sizeAt(input, at) : keyEndAt(input, at), state);
  }
}

function mark(marks: RowMarks, entries: ByteBuffer, at: number): void {
  marks.mark(placeAt(entries, at), rowAt(entries, at));
}
