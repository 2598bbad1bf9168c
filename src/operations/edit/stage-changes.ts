// Turns the changes to a table's rows into staged files, and keeps those files from one attempt at a commit to the next.

import { bestEffort } from '../../core/async.ts';
import { digestOf, type RowSet, unionOf } from '../../files/row-set.ts';
import type { DataFile, RowDeletion, ScanTask } from '../../files/scan-plan.ts';
import type { TableMetadata } from '../../table/metadata/metadata.ts';
import type { Change, StagedDataFile } from '../../table/transaction.ts';
import { NO_OUTPUT } from '../../writer/encoding-queue.ts';
import type { Destination, WriteLimits } from '../../writer/file-set.ts';
import type { RoutedBatch } from '../../writer/spilled-batches.ts';
import type { Job } from '../job.ts';
import { checkMayRewrite, type FileGroup, outputKey, rewriteGroups } from '../rewrite.ts';
import type { NewRows, RowChanges } from './row-changes.ts';
import type { SearchedFiles } from './searched-files.ts';

/** Smaller files are merged up to this size. It bounds the work that is lost when another job replaces one of them. */
const MERGED_BYTES = 8 * 1024 * 1024;

/** Rows that must be written: those that one file keeps, or all the new rows of one partition and bucket. */
interface Input {
  /** The same in two attempts only if the rows are. */
  readonly signature: string;
  /** Names the partition and the bucket. */
  readonly output: string;
  readonly placement: Pick<Destination, 'partition' | 'bucket'>;
  readonly deletion?: RowDeletion;
}

/** Staged files, and the inputs whose rows they hold. They are of use for as long as all of those stand. */
interface Piece {
  readonly signatures: readonly string[];
  readonly staged: readonly StagedDataFile[];
}

/** Stages the files that a job's changes need. A file that loses some of its rows is written again without them. */
export class ChangeStager {
  readonly #job: Job;
  readonly #files: SearchedFiles;
  readonly #metadata: TableMetadata;
  readonly #limits: WriteLimits;
  #pieces: Piece[] = [];
  /** The signatures of the last attempt's inputs. */
  #earlier: ReadonlySet<string> | undefined;
  /** For each output, how many groups it has had. That number tells their files' names apart. */
  readonly #groupCounts = new Map<string, number>();

  constructor(job: Job, files: SearchedFiles, metadata: TableMetadata, limits: WriteLimits) {
    this.#job = job;
    this.#files = files;
    this.#metadata = metadata;
    this.#limits = limits;
  }

  /** It writes only what no earlier call has. */
  async stage(changes: RowChanges): Promise<Pick<Change, 'add' | 'remove'>> {
    const copied = changes.deleteRows.map(({ file }) => file);
    checkMayRewrite(this.#job.ref, this.#files.snapshot, this.#metadata, copied);

    const inputs = await inputsOf(this.#metadata, changes);
    const wanted = new Set(inputs.map(({ signature }) => signature));
    await this.#discardAllBut(wanted);

    const done = new Set(this.#pieces.flatMap(({ signatures }) => signatures));
    const groups = this.#group(inputs.filter(({ signature }) => !done.has(signature)));
    if (groups.length > 0) await this.#write(groups, changes.newRows);
    this.#earlier = wanted;
    // A piece that lacks a missing file's rows is discarded by the next call, which no longer has that input.
    this.#files.checkNoneMissing();

    const files = [...changes.removeFiles, ...copied].sort((a, b) => (a.path < b.path ? -1 : 1));
    return {
      add: this.#pieces.flatMap(({ staged }) => staged),
      remove: files.length > 0 ? { files } : undefined,
    };
  }

  async #discardAllBut(wanted: ReadonlySet<string>): Promise<void> {
    const stands = ({ signatures }: Piece): boolean => signatures.every((signature) => wanted.has(signature));
    const outdated = this.#pieces.filter((piece) => !stands(piece)).flatMap(({ staged }) => staged);
    this.#pieces = this.#pieces.filter(stands);
    await bestEffort(this.#job.transaction.staging.discard(outdated));
  }

  /**
   * The inputs that are to share files. New rows count as the smallest input of their output. An input that has changed
   * since the last attempt is likely to change again, so it is kept apart from those that have not.
   */
  #group(inputs: readonly Input[]): Input[][] {
    const sizeOf = ({ deletion }: Input): number => deletion?.file.size ?? 0;
    const groups: Input[][] = [];
    const open = new Map<string, { group: Input[]; bytes: number }>();

    for (const input of inputs.toSorted((a, b) => sizeOf(a) - sizeOf(b))) {
      const key = `${this.#earlier?.has(input.signature)} ${input.output}`;
      let last = open.get(key);
      if (!last || (last.bytes > 0 && last.bytes + sizeOf(input) > MERGED_BYTES)) {
        last = { group: [], bytes: 0 };
        groups.push(last.group);
        open.set(key, last);
      }
      last.group.push(input);
      last.bytes += sizeOf(input);
    }
    return groups;
  }

  async #write(groups: readonly Input[][], newRows: readonly NewRows[]): Promise<void> {
    const { snapshot, noteMissing } = this.#files;
    const deletions = groups.flat().flatMap(({ deletion }) => deletion ?? []);
    const rowsOf = new Map(deletions.map(({ file, rows }) => [file, rows]));

    function taskFor(file: DataFile): ScanTask {
      const task = snapshot.taskFor(file);
      const rows = rowsOf.get(file) as RowSet;
      return { ...task, deletedRows: task.deletedRows ? unionOf(task.deletedRows, rows) : rows };
    }

    const staged = await rewriteGroups(
      this.#job,
      { ...snapshot, taskFor },
      this.#metadata,
      groups.map((group) => this.#fileGroup(group)),
      this.#limits,
      { newRows: rowsForGroups(this.#metadata, groups, newRows), onMissing: noteMissing },
    );
    for (const [index, group] of groups.entries())
      this.#pieces.push({ signatures: group.map(({ signature }) => signature), staged: staged[index] });
  }

  #fileGroup(group: readonly Input[]): FileGroup {
    const [{ output, placement }] = group;
    const task = this.#groupCounts.get(output) ?? 0;
    this.#groupCounts.set(output, task + 1);

    const files = group
      .flatMap(({ deletion }) => deletion?.file ?? [])
      .sort((a, b) => (a.path < b.path ? -1 : 1));
    const { partition, bucket } = files.at(0) ?? placement;
    return { destination: { partition, bucket, task, replaces: files.at(0) }, files };
  }
}

async function inputsOf(metadata: TableMetadata, { deleteRows, newRows }: RowChanges): Promise<Input[]> {
  const added = new Map<string, Input>();
  for (const [source, { destinations, signatures }] of newRows.entries()) {
    for (const [index, placement] of destinations.entries()) {
      if (signatures[index] === undefined) continue;
      const output = outputKey(metadata, placement);
      const signature = `${added.get(output)?.signature ?? output} ${source}:${signatures[index]}`;
      added.set(output, { signature, output, placement });
    }
  }

  const inputs = [...added.values()];
  for (const deletion of deleteRows) {
    const { file, rows } = deletion;
    const signature = `${JSON.stringify(file)} ${await digestOf([rows])}`;
    inputs.push({ signature, output: outputKey(metadata, file), placement: file, deletion });
  }
  return inputs;
}

/** The new rows that belong to one of these groups, with that group's index as their output. */
async function* rowsForGroups(
  metadata: TableMetadata,
  groups: readonly Input[][],
  newRows: readonly NewRows[],
): AsyncIterable<RoutedBatch> {
  const groupOf = new Map<string, number>();
  for (const [index, group] of groups.entries()) {
    for (const { output, deletion } of group) if (!deletion) groupOf.set(output, index);
  }

  for (const { destinations, batches } of newRows) {
    const indexes = destinations.map(
      (destination) => groupOf.get(outputKey(metadata, destination)) ?? NO_OUTPUT,
    );
    if (indexes.every((index) => index === NO_OUTPUT)) continue;
    for await (const batch of batches()) {
      const outputs = batch.outputs.map((output) => (output < 0 ? NO_OUTPUT : indexes[output]));
      if (outputs.some((output) => output !== NO_OUTPUT)) yield { ...batch, outputs };
    }
  }
}
