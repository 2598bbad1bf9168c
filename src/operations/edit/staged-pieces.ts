// Keeps a job's staged files from one attempt at a commit to the next, for as long as it still needs exactly their rows.

import { bestEffort } from '../../core/async.ts';
import type { DataFile } from '../../files/scan-plan.ts';
import type { TableMetadata } from '../../table/metadata/metadata.ts';
import type { StagedDataFile, Staging } from '../../table/transaction.ts';
import { NO_OUTPUT } from '../../writer/encoding-queue.ts';
import type { Destination } from '../../writer/file-set.ts';
import { type FileGroup, outputKey } from '../rewrite.ts';
import type { NewBatch, NewRows } from './row-changes.ts';

/** Smaller inputs are merged up to this size. It bounds the work that is lost when another job replaces one of them. */
const MERGED_BYTES = 8 * 1024 * 1024;

/** Some rows of a stored file, which must be written. */
export interface FileInput {
  readonly file: DataFile;
  /** The same in two attempts only if the rows are. */
  readonly signature: string;
  /** The approximate size of the rows. */
  readonly bytes: number;
}

/** Rows of one file, or all the new rows of one partition and bucket. */
interface Input extends Omit<FileInput, 'file'> {
  readonly file?: DataFile;
  /** Names the partition and the bucket. */
  readonly output: string;
  readonly placement: Pick<Destination, 'partition' | 'bucket'>;
}

/** Staged files, and the inputs whose rows they hold. The files are kept while every one of those inputs is still wanted. */
interface Piece {
  readonly signatures: readonly string[];
  readonly staged: readonly StagedDataFile[];
}

/** Stages each group's rows, and gives the files by group. The outputs of the new rows are indexes of groups. */
export type GroupWriter = (
  groups: readonly FileGroup[],
  newRows: AsyncIterable<NewBatch>,
) => Promise<(readonly StagedDataFile[])[]>;

export class StagedPieces {
  readonly #staging: Staging;
  readonly #metadata: TableMetadata;
  #pieces: Piece[] = [];
  /** The signatures of the last attempt's inputs. */
  #earlier: ReadonlySet<string> | undefined;
  /** For each output, how many groups it has had. That number tells their files' names apart. */
  readonly #groupCounts = new Map<string, number>();

  constructor(staging: Staging, metadata: TableMetadata) {
    this.#staging = staging;
    this.#metadata = metadata;
  }

  /** Gives files that hold exactly these rows. It has `write` stage only what no earlier call has. */
  async stage(
    stored: readonly FileInput[],
    newRows: readonly NewRows[],
    write: GroupWriter,
  ): Promise<StagedDataFile[]> {
    const metadata = this.#metadata;
    const inputs = [
      ...inputsOfNewRows(metadata, newRows),
      ...stored.map((input) => ({
        ...input,
        output: outputKey(metadata, input.file),
        placement: input.file,
      })),
    ];
    const wanted = new Set(inputs.map(({ signature }) => signature));
    await this.#discardAllBut(wanted);

    const done = new Set(this.#pieces.flatMap(({ signatures }) => signatures));
    const groups = this.#group(inputs.filter(({ signature }) => !done.has(signature)));
    if (groups.length > 0) {
      const fileGroups = groups.map((group) => this.#fileGroup(group));
      const staged = await write(fileGroups, rowsForGroups(metadata, groups, newRows));
      for (const [index, group] of groups.entries())
        this.#pieces.push({ signatures: group.map(({ signature }) => signature), staged: staged[index] });
    }
    this.#earlier = wanted;
    return this.#pieces.flatMap(({ staged }) => staged);
  }

  async #discardAllBut(wanted: ReadonlySet<string>): Promise<void> {
    const stands = ({ signatures }: Piece): boolean => signatures.every((signature) => wanted.has(signature));
    const outdated = this.#pieces.filter((piece) => !stands(piece)).flatMap(({ staged }) => staged);
    this.#pieces = this.#pieces.filter(stands);
    await bestEffort(this.#staging.discard(outdated));
  }

  /**
   * The inputs that are to share files. An input that has changed since the last attempt is likely to change again, so
   * it is kept apart from those that have not.
   */
  #group(inputs: readonly Input[]): Input[][] {
    const groups: Input[][] = [];
    const open = new Map<string, { group: Input[]; bytes: number }>();

    for (const input of inputs.toSorted((a, b) => a.bytes - b.bytes)) {
      const key = `${this.#earlier?.has(input.signature)} ${input.output}`;
      let last = open.get(key);
      if (!last || (last.bytes > 0 && last.bytes + input.bytes > MERGED_BYTES)) {
        last = { group: [], bytes: 0 };
        groups.push(last.group);
        open.set(key, last);
      }
      last.group.push(input);
      last.bytes += input.bytes;
    }
    return groups;
  }

  #fileGroup(group: readonly Input[]): FileGroup {
    const [{ output, placement }] = group;
    const task = this.#groupCounts.get(output) ?? 0;
    this.#groupCounts.set(output, task + 1);

    const files = group.flatMap(({ file }) => file ?? []).sort((a, b) => (a.path < b.path ? -1 : 1));
    const { partition, bucket } = files.at(0) ?? placement;
    return { destination: { partition, bucket, task, replaces: files.at(0) }, files };
  }
}

/** New rows count as the smallest input of their output. */
function inputsOfNewRows(metadata: TableMetadata, newRows: readonly NewRows[]): Input[] {
  const inputs = new Map<string, Input>();
  for (const [source, { destinations, signatures }] of newRows.entries()) {
    for (const [index, placement] of destinations.entries()) {
      if (signatures[index] === undefined) continue;
      const output = outputKey(metadata, placement);
      const signature = `${inputs.get(output)?.signature ?? output} ${source}:${signatures[index]}`;
      inputs.set(output, { signature, output, placement, bytes: 0 });
    }
  }
  return [...inputs.values()];
}

/** The new rows that belong to one of these groups, with that group's index as their output. */
async function* rowsForGroups(
  metadata: TableMetadata,
  groups: readonly Input[][],
  newRows: readonly NewRows[],
): AsyncIterable<NewBatch> {
  const groupOf = new Map<string, number>();
  for (const [index, group] of groups.entries()) {
    for (const { output, file } of group) if (!file) groupOf.set(output, index);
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
