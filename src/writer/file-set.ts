import type { Batch } from '../batch/batch.ts';
import { ignore, mapInParallel } from '../core/async.ts';
import { joinPath } from '../core/path.ts';
import type { Encoder } from '../formats/format.ts';
import type { FileFormat } from '../formats/options.ts';
import { partName } from '../table/file-names.ts';
import type { Job } from '../table/hive/job.ts';
import { tempPath } from '../table/hive/paths.ts';
import { Backlog, type Queue } from './backlog.ts';
import { BlockPool } from './block-pool.ts';
import { Budget } from './budget.ts';
import { Intake } from './intake.ts';
import { type FileLimits, notionalFile, PartFile, type StagedPart } from './part-file.ts';

export interface WriteLimits extends FileLimits {
  readonly maxMemory: number;
}

/** The rows that share a file, until it is full. */
export interface Destination {
  /** Relative to the dataset. */
  readonly folder: string;
  readonly task: number;
  readonly bucket?: number;
}

interface Output extends Destination {
  readonly queue: Queue;
  /** How many files it has begun. */
  sequence: number;
  file?: PartFile;
}

/**
 * The temp files of one task. Rows may come in any order, and each output still gets one file: a few large
 * outputs stream to the store as their rows arrive, and the rest wait in the backlog until they are whole.
 */
export class FileSet {
  readonly staged: StagedPart[] = [];
  stagedBytes = 0;
  /** Whether rows have had to leave memory since the last `flush`. */
  hasOverflowed = false;
  readonly #job: Job;
  readonly #format: FileFormat;
  readonly #limits: WriteLimits;
  readonly #budget: Budget;
  readonly #blocks: BlockPool;
  readonly #backlog = new Backlog();
  readonly #intake = new Intake(this.#backlog);
  readonly #outputs: Output[] = [];
  readonly #attempt = crypto.randomUUID().slice(-12);
  #encoder: Encoder | undefined;
  #filesBegun = 0;
  #ratio = 1;
  #isAborted = false;
  /** Runs beside the source, one at a time, so a slow store holds the source back. */
  #draining: Promise<void> = Promise.resolve();

  constructor(job: Job, format: FileFormat, limits: WriteLimits) {
    this.#job = job;
    this.#format = format;
    this.#limits = limits;
    this.#budget = new Budget(limits.maxMemory, job.root.storage.uploadBuffer);
    this.#blocks = new BlockPool(this.#budget.allBlocksBytes);
  }

  /** Gives the number by which `add` knows it. */
  addOutput(destination: Destination): number {
    return this.#outputs.push({ ...destination, queue: this.#backlog.addQueue(), sequence: 0 }) - 1;
  }

  /** Sends each row to the output that `outputs` names. A row past the size limit goes to `tooLarge` instead. */
  async add(
    encoder: Encoder,
    batch: Batch,
    outputs: Int32Array,
    tooLarge: (row: number) => void,
  ): Promise<void> {
    this.#encoder = encoder;
    await this.#intake.add(encoder, batch, outputs, tooLarge);
    if (this.#backlog.size < this.#budget.runBytes) return;

    await this.#draining;
    this.hasOverflowed = true;
    this.#backlog.sort();
    this.#draining = this.#makeRoom();
    this.#draining.catch(ignore);
  }

  /** Writes every waiting row and closes every file. */
  async flush(onOutput?: () => void): Promise<void> {
    await this.#intake.receive();
    await this.#draining;
    this.#backlog.sort();
    const unfinished = this.#outputs.filter((output) => output.queue.rows > 0 || output.file);
    this.#draining = this.#inParallel(unfinished, async (output) => {
      while (output.queue.rows > 0) await this.#writeBlock(output);
      await this.#closeFile(output);
      onOutput?.();
    });
    await this.#draining;
    await this.#backlog.close();
    this.hasOverflowed = false;
  }

  /** Discards every temp file. What a failing store keeps is left for the job's own clean-up. */
  async abort(): Promise<void> {
    this.#isAborted = true;
    await this.#draining.catch(ignore);
    await Promise.allSettled([this.#backlog.close(), ...this.#outputs.map((output) => output.file?.abort())]);
    if (this.#job.dryRun || this.staged.length === 0) return;
    await this.#job.root.storage.discard(this.staged.map((file) => file.temp)).catch(ignore);
  }

  /** Writes what is worth writing before the source has ended, and spills the rest. */
  async #makeRoom(): Promise<void> {
    const { blockBytes, standingFiles } = this.#budget;
    const hasBlock = (output: Output): boolean => output.queue.bytes >= blockBytes;
    const open = this.#outputs.filter((output) => output.file);
    const candidates = this.#outputs.filter((output) => !output.file && hasBlock(output));
    const standing = new Set([...open, ...candidates].slice(0, standingFiles));

    await this.#inParallel([...standing], async (output) => {
      while (hasBlock(output)) await this.#writeBlock(output);
    });

    const hasWholeFile = ({ queue }: Output): boolean =>
      queue.rows >= this.#limits.maxRecordsPerFile || queue.bytes * this.#ratio >= this.#limits.maxFileSize;
    await this.#inParallel(this.#outputs.filter(hasWholeFile), async (output) => {
      while (hasWholeFile(output) || (output.file && output.queue.rows > 0)) await this.#writeBlock(output);
      if (!standing.has(output)) await this.#closeFile(output);
    });

    await this.#backlog.spill();
  }

  /** Large outputs go a few at a time and small ones many at a time, so that both fit the budget. */
  async #inParallel(outputs: readonly Output[], work: (output: Output) => Promise<void>): Promise<void> {
    const byWidth = new Map<number, Output[]>();
    for (const output of outputs) {
      const width = this.#budget.parallelFiles(2 ** Math.ceil(Math.log2(output.queue.bytes)));
      const group = byWidth.get(width) ?? [];
      group.push(output);
      byWidth.set(width, group);
    }
    for (const [width, group] of byWidth) await mapInParallel(group, width, work);
  }

  async #writeBlock(output: Output): Promise<void> {
    this.#job.signal?.throwIfAborted();
    if (this.#isAborted) throw new Error('The task was aborted.');

    output.file ??= this.#beginFile(output);
    const { file } = output;
    const room = file.room();
    const bytes = Math.min(room.bytes, this.#budget.blockBytes);
    // Only the size of the file, never that of a block, may turn a row away.
    const atLeastOne = file.rows === 0 || bytes < room.bytes;
    const rows = await this.#blocks.use(Math.min(bytes, output.queue.bytes), async (buffer) => {
      const block = this.#backlog.take(output.queue, { rows: room.rows, bytes, atLeastOne }, buffer);
      if (block.rows > 0) await file.write(block);
      return block.rows;
    });

    this.#ratio = file.ratio;
    if (rows === 0 || file.isFull) await this.#closeFile(output);
  }

  #beginFile(output: Output): PartFile {
    const { root, id, dryRun } = this.#job;
    const name = partName({ ...output, job: id, sequence: output.sequence++ }, this.#format);
    const target = joinPath(root.path, output.folder, name);
    const temp = tempPath(this.#job, this.#attempt, this.#filesBegun++);
    const file = dryRun ? notionalFile(temp, target) : root.storage.stage(temp, target);
    return new PartFile((this.#encoder as Encoder).startFile(), file, this.#limits);
  }

  async #closeFile(output: Output): Promise<void> {
    if (!output.file) return;
    const part = await output.file.close();
    this.staged.push(part);
    this.stagedBytes += part.size;
    output.file = undefined;
  }
}
