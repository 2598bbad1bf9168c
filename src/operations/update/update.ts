import { setImmediate } from 'node:timers/promises';
import type { Batch } from '../../batch/batch.ts';
import { BOOLEAN, checkOptions, type Rules } from '../../core/options.ts';
import { type Where, whereEntries } from '../../filter/where.ts';
import { columnRules, evolveMetadata } from '../../table/metadata/evolve.ts';
import { allColumns } from '../../table/metadata/metadata.ts';
import type { TableRef } from '../../table/open.ts';
import { SpilledBatches } from '../../writer/spilled-batches.ts';
import type { Edit } from '../edit/edit-rows.ts';
import {
  EDIT_RULES,
  type EditOptions,
  editWhere,
  type MatchEditor,
  type Search,
} from '../edit/edit-where.ts';
import { RoutedRows } from '../edit/routed-rows.ts';
import type { OutOfTurn } from '../edit/turns.ts';
import { FunctionCalls } from '../edit/update-function.ts';
import { NO_ROWS, type WriteResult } from '../job.ts';
import { checkMayRewrite, droppableColumns } from '../rewrite.ts';
import { type Assignments, checkAssignments, columnSetter } from './set-columns.ts';

/** The options of `update`. */
export interface UpdateOptions extends EditOptions {
  /** Give the function every `long` as a `bigint`, and not only those past 2^53. */
  bigint?: boolean;
}

const RULES: Rules<UpdateOptions> = { ...EDIT_RULES, bigint: BOOLEAN };

export async function updateRows(
  ref: TableRef,
  where: Where,
  set: Assignments,
  options: UpdateOptions,
): Promise<WriteResult> {
  checkOptions('update()', options, RULES);
  whereEntries(where, 'where');
  checkAssignments(set);
  return editWhere(ref, 'update', where, options, (search) => updater(search, set, options.bigint ?? false));
}

/** An updated row leaves its file, and is added again as a new row, which may belong in another partition. */
function updater(
  { job, metadata, limits, files, findMatches, leaveQueue }: Search,
  set: Assignments,
  bigint: boolean,
): MatchEditor {
  const { ref, transaction } = job;
  const evolution = {
    url: ref.url,
    current: metadata,
    spec: ref.spec,
    policy: 'keep',
    rules: transaction.rules,
  } as const;
  // This refuses a declared type that is not the stored one, as a write does.
  evolveMetadata(evolution);
  const calls = new FunctionCalls(ref, leaveQueue);
  const assignments = typeof set === 'function' ? calls.timed(set) : set;
  const setColumns = columnSetter(metadata, columnRules(evolution), assignments, bigint);

  const names = allColumns(metadata).map(({ name }) => name);
  const updated = new RoutedRows(metadata, transaction.staging, limits);
  /** The places of the files whose matching rows have been read. */
  const done = new Set<number>();
  /** The rows that wait for the function, by the places of their files. */
  const held = new SpilledBatches({ maxMemory: limits.maxMemory / 8, sharesMemory: limits.sharesMemory });
  const heldPlaces = new Set<number>();

  async function apply(place: number, batch: Batch): Promise<void> {
    await updated.add(place, await setColumns(batch));
  }

  function hold(place: number, batch: Batch): Promise<void> {
    const outputs = new Int32Array(batch.length);
    heldPlaces.add(place);
    return held.add(batch, outputs, [...outputs.keys()], place);
  }

  async function applyToHeld(): Promise<void> {
    for (const place of [...heldPlaces].filter(files.has)) {
      for (const batch of held.readCopies(place)) {
        await apply(place, batch);
        job.noteProgress();
        await setImmediate();
        job.intent.signal?.throwIfAborted();
      }
    }
    heldPlaces.clear();
    await held.clear();
  }

  async function findEdit(outOfTurn: OutOfTurn): Promise<Edit> {
    const { matches, count } = await findMatches();
    const touched = files.withMarks(matches);
    const waiting = touched.filter(({ place }) => !done.has(place));
    for (const { place } of waiting) done.add(place);

    const dataFiles = waiting.map(({ file }) => file);
    checkMayRewrite(ref, files.snapshot, metadata, dataFiles);
    if (dataFiles.length > 0) transaction.checkRewrite(dataFiles);
    const take = typeof set === 'function' ? hold : apply;
    const mayDrop = droppableColumns(files.snapshot, metadata);
    for await (const batch of files.scanMarked(waiting, matches, names, mayDrop))
      await take(batch.place, batch);
    if (heldPlaces.size > 0) await outOfTurn(() => calls.during(applyToHeld));

    const places = touched.map(({ place }) => place);
    return {
      ...(await files.deletionsOf(matches, matches)),
      newRows: [updated.rowsOf(places, 'update')],
      bloomFilters: files.bloomFilters,
      counts: { ...NO_ROWS, updated: count },
    };
  }

  async function close(): Promise<void> {
    await Promise.all([held.clear(), updated.clear()]);
  }

  return { findEdit, close };
}
