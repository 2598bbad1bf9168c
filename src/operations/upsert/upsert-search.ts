import { type Batch, columnOf, conform } from '../../batch/batch.ts';
import { changesOf } from '../../batch/origins.ts';
import { ignore } from '../../core/async.ts';
import { phase } from '../../core/telemetry.ts';
import { digestOf } from '../../files/row-set.ts';
import type { Filter, Where } from '../../filter/where.ts';
import type { Schema } from '../../schema/types.ts';
import type { Marker } from '../../table/markers.ts';
import { allColumns, type TableMetadata } from '../../table/metadata/metadata.ts';
import { DELETION, NO_OUTPUT } from '../../writer/encoding-queue.ts';
import { MemoryShare } from '../../writer/memory.ts';
import type { Edit } from '../edit/edit-rows.ts';
import { RoutedRows } from '../edit/routed-rows.ts';
import type { NewBatch, NewRows } from '../edit/row-changes.ts';
import type { SearchedFiles } from '../edit/searched-files.ts';
import type { Job } from '../job.ts';
import type { ChangeSet } from './change-set.ts';
import { deletionsIn } from './delete-when.ts';
import { DELETES, IS_ADDITION, IS_OUTSIDE, IS_PARTIAL, IS_REMOVAL, LACKS_REQUIRED } from './entries.ts';
import { KeyJoin } from './key-join.ts';
import { BASE, INSERTING_PATCH, PATCH, PartialRows, UPDATING_PATCH } from './partial-rows.ts';
import { RememberedDeletes } from './remembered-deletes.ts';
import type { Verdict } from './winners.ts';

interface SearchedTable {
  readonly where: Where;
  readonly filter: Filter;
  readonly files: SearchedFiles;
  /** Of the new files. It has no columns if the table has none, and the source only deletions. */
  readonly metadata: TableMetadata;
  /** The metadata by which both sides are read. */
  readonly searchedBy: TableMetadata;
}

/** Works out what an upsert does to a table, and again, with what it has kept, after the table has changed. */
export class UpsertSearch {
  readonly table: SearchedTable;
  readonly #changes: ChangeSet;
  readonly #columns: Schema;
  /** The columns that some row of the source lacks. There are none if the options make a missing cell the same as null. */
  readonly #lacking: readonly string[];
  /** Under `missingRows`, the columns in which a row must equal the stored one to leave it alone. */
  readonly #values: readonly string[];
  readonly #share: MemoryShare;
  readonly #maxMemory: number;
  readonly #join: KeyJoin;
  readonly #remembered: RememberedDeletes | undefined;
  /** The winners whose missing cells were filled. Each verdict has one list for its inserts, and one for its updates. */
  readonly #filled: RoutedRows;
  #lists = 0;
  #hasSource = false;
  #verdict: Verdict | undefined;
  /** The new rows for `#verdict`. They are set last, once its patches are applied and its deletes are stored. */
  #newRows: NewRows[] | undefined;
  #deletionsDigest: string | undefined;

  constructor(job: Job, changes: ChangeSet, table: SearchedTable) {
    const { limits, options } = changes;
    const { searchedBy } = table;
    const derived = searchedBy.partitions.filter(({ rule }) => rule).map(({ name }) => name);
    this.table = table;
    this.#changes = changes;
    this.#columns = allColumns(searchedBy);

    const given = this.#columns.map(({ name }) => name).filter((name) => !derived.includes(name));
    this.#lacking = given.filter((name) => changes.mindsMissing && changes.isLacking(name));
    this.#values = options.missingRows ? given.filter((name) => !options.key.includes(name)) : [];

    this.#share = new MemoryShare(limits);
    this.#maxMemory = this.#share.claim(limits.maxMemory);
    this.#join = new KeyJoin(changes, this.#values, this.#maxMemory);
    this.#remembered =
      options.latestBy.length > 0
        ? new RememberedDeletes(job, changes, this.#columns, this.#maxMemory)
        : undefined;
    this.#filled = new RoutedRows(searchedBy, job.transaction.staging, limits);
  }

  /** The verdict behind the last edit. */
  get verdict(): Verdict {
    return this.#verdict as Verdict;
  }

  get warnings(): string[] {
    const count = this.verdict.droppedPartial;
    if (count === 0) return [];
    return [
      `${count === 1 ? '1 row that lacks columns was' : `${count} rows that lack columns were`} dropped whole, since a ` +
        'newer row of the same key had come before. That is as expected in a replay. Otherwise their values are not in the dataset.',
    ];
  }

  async findEdit(): Promise<Edit> {
    this.#share.claim(this.#maxMemory);
    try {
      return await phase('search', () => this.#search());
    } finally {
      // Only the marks and the join's filter stay in memory while the files are written.
      this.#share.release();
      this.#share.claim(this.#maxMemory / 8);
    }
  }

  /** What the commit of the last edit must set and check, besides its files. */
  async markers(): Promise<Marker[]> {
    return this.#remembered ? [await this.#remembered.marker()] : [];
  }

  /** For a job that is aborted. */
  async abort(): Promise<void> {
    await this.#remembered?.discard();
  }

  async clear(): Promise<void> {
    this.#share.release();
    await Promise.all([
      this.#join.clear(),
      this.#verdict?.clear(),
      this.#remembered?.clear(),
      this.#filled.clear(),
    ]);
  }

  async #search(): Promise<Edit> {
    if (!this.#hasSource) await this.#addSource();
    this.#hasSource = true;
    await this.#addStored();
    await this.#remembered?.search(this.#join);

    const { files } = this.table;
    const live = { stored: files.has, remembered: this.#remembered?.has ?? (() => false) };
    const verdict = await this.#join.settle(live, this.#verdict);
    if (verdict !== this.#verdict) {
      await this.#verdict?.clear();
      this.#verdict = verdict;
      this.#newRows = undefined;
    }
    files.noteFound(verdict.matched.stored);

    const { inserted, updated, unchanged, losers, updates } = verdict;
    const deletions = await files.deletionsOf(losers.stored, updates.stored);
    this.#newRows ??= await this.#apply(verdict);
    const counts = { inserted, updated, deleted: losers.stored.total - updated, unchanged };
    return { ...deletions, newRows: this.#newRows, bloomFilters: this.#changes.options.key, counts };
  }

  async #addSource(): Promise<void> {
    const changes = this.#changes;
    const required = changes.required.filter((name) => this.#lacking.includes(name));
    const columns = this.#named([...changes.compared, ...this.#lacking, ...this.#values]);

    for await (const batch of changes.spilledAs(columns)) {
      const flags = Uint8Array.from(batch.outputs, (output) => (output === DELETION ? DELETES : 0));
      flagMissing(batch, this.#lacking, IS_PARTIAL, flags);
      flagMissing(batch, required, LACKS_REQUIRED, flags);
      if (changes.options.removals) flagChanges(batch, flags);
      await this.#join.addSource(batch, (row) => flags[row]);
    }
  }

  async #addStored(): Promise<void> {
    const { compared, deleteWhen, options } = this.#changes;
    const { files, filter } = this.table;
    // A stored row that wins is judged by `deleteWhen` too, if the table has its columns.
    const tested = deleteWhen.map(({ name }) => name);
    const tests = this.#named(tested).length === tested.length ? deleteWhen : [];

    for await (const batch of files.scanNew([...compared, ...tested, ...this.#values], filter)) {
      const isDeletion = deletionsIn('stored', batch, tests);
      const inside =
        options.missingRows && filter.rowColumns.length > 0 && new Set(filter.matchingRows(batch));
      const isOutside = (row: number): boolean => inside instanceof Set && !inside.has(row);
      await this.#join.addStored(
        batch,
        (row) => (isDeletion(row) ? DELETES : 0) | (isOutside(row) ? IS_OUTSIDE : 0),
      );
    }
  }

  async #apply(verdict: Verdict): Promise<NewRows[]> {
    const newRows = [await this.#wholeWinners(verdict)];
    if (verdict.patches.total > 0) newRows.push(...(await this.#applyPatches(verdict)));
    await this.#rememberDeletions(verdict);
    return newRows;
  }

  /** The winners that are written as they came. */
  async #wholeWinners({ losers, patches, updates }: Verdict): Promise<NewRows> {
    const changes = this.#changes;
    const { columns } = this.table.metadata;
    const leftOut = changes.options.missingColumns === 'keep' ? [losers.source, patches] : [losers.source];

    async function* batches(): AsyncIterable<NewBatch> {
      for await (const batch of changes.spilledAs(columns)) {
        const [isLoser, isFilled = isLoser] = leftOut.map((marks) => marks.testFor(batch.place));
        yield {
          ...batch,
          outputs: batch.outputs.map((output, row) => (isLoser(row) || isFilled(row) ? NO_OUTPUT : output)),
          isUpdate: updates.source.testFor(batch.place),
        };
      }
    }

    const signature = await digestOf([...leftOut, updates.source].flatMap((marks) => changes.setsOf(marks)));
    return {
      destinations: changes.destinations,
      signatures: changes.destinations.map(() => signature),
      batches,
    };
  }

  /** Under `missingColumns: 'keep'` it gives the winners that are patches. Otherwise it checks that they erase nothing. */
  async #applyPatches({ losers, bases, patches, updates }: Verdict): Promise<NewRows[]> {
    const { files } = this.table;
    const { key, missingColumns } = this.#changes.options;
    const needed = [...key, ...this.#lacking];
    const schema = missingColumns === 'keep' ? this.#columns : this.#named(needed);
    const rows = new PartialRows(schema, key, this.#maxMemory);

    try {
      for await (const batch of files.scanMarked(files.withMarks(bases.stored), bases.stored, needed))
        await rows.add(conform(batch, schema, ignore), new Int32Array(batch.length).fill(BASE));

      for await (const batch of this.#changes.spilledAs(schema)) {
        const isLoser = losers.source.testFor(batch.place);
        const isBase = bases.source.testFor(batch.place);
        const isPatch = patches.testFor(batch.place);
        const isUpdate = updates.source.testFor(batch.place);
        const roles = batch.outputs.map((_, row) => {
          if (!isPatch(row)) return isBase(row) ? BASE : NO_OUTPUT;
          if (isLoser(row)) return PATCH;
          return isUpdate(row) ? UPDATING_PATCH : INSERTING_PATCH;
        });
        await rows.add(batch, roles);
      }

      if (missingColumns !== 'keep') {
        await rows.checkNothingErased();
        return [];
      }
      const [inserts, replacements] = [this.#lists++, this.#lists++];
      for await (const { role, batch } of rows.filled())
        await this.#filled.add(role === UPDATING_PATCH ? replacements : inserts, batch);
      return [this.#filled.rowsOf([inserts], 'insert'), this.#filled.rowsOf([replacements], 'update')];
    } finally {
      await rows.clear();
    }
  }

  async #rememberDeletions({ deletions: { source, stored } }: Verdict): Promise<void> {
    const changes = this.#changes;
    const { files } = this.table;
    if (!this.#remembered) return;
    // Stored rows among the deletions are rare, and are simply stored again after each conflict.
    const digest = stored.total === 0 ? await digestOf(changes.setsOf(source)) : undefined;
    if (digest !== undefined && digest === this.#deletionsDigest) return;

    const compared = this.#named(changes.compared);
    async function* batches(): AsyncIterable<Batch> {
      yield* changes.marked(source, compared);
      yield* files.scanMarked(files.withMarks(stored), stored, changes.compared);
    }
    this.#deletionsDigest = undefined;
    await this.#remembered.remember(source.total + stored.total, batches());
    this.#deletionsDigest = digest;
  }

  #named(names: readonly string[]): Schema {
    return this.#columns.filter(({ name }) => names.includes(name));
  }
}

function flagChanges(batch: Batch, flags: Uint8Array): void {
  for (const [row, change] of changesOf(batch).entries()) {
    if (change) flags[row] |= change.isRemoval ? IS_REMOVAL : IS_ADDITION;
  }
}

/** Sets a flag for each row that is no deletion, and lacks one of these columns. */
function flagMissing(batch: Batch, names: readonly string[], flag: number, flags: Uint8Array): void {
  for (const name of names) {
    const { missing } = columnOf(batch, name);
    if (!missing) continue;
    for (let row = 0; row < batch.length; row++) {
      if (missing[row] === 1 && flags[row] !== DELETES) flags[row] |= flag;
    }
  }
}
