import type { Batch } from '../batch/batch.ts';
import { ignore, mapInParallel } from '../core/async.ts';
import type { EncodedRows, Encoder, GroupCopy } from '../formats/format.ts';
import type { TableMetadata } from '../table/metadata/metadata.ts';
import type { FilePlacement, StagedDataFile, Staging } from '../table/transaction.ts';
import { loadEncoder } from '../workers/pooled-encoder.ts';
import { EncodingQueue } from './encoding-queue.ts';
import { BlockPool, budgetFor, MemoryBudget, type MemoryLimit, MemoryShare } from './memory.ts';
import { type FileLimits, PartFile } from './part-file.ts';
import { PartitionBuffer, type Queue } from './partition-buffer.ts';

export interface WriteLimits extends FileLimits, MemoryLimit {}

/** A partition, task and bucket. Its rows go to one file, and to the next when that is full. */
export type Destination = Omit<FilePlacement, 'sequence'>;

/** The table's metadata, with an encoder for its files. */
export interface FileEncoding {
  readonly metadata: TableMetadata;
  readonly encoder: Encoder;
}

export async function loadFileEncoding(metadata: TableMetadata): Promise<FileEncoding> {
  return { metadata, encoder: await loadEncoder({ schema: metadata.columns, format: metadata.format }) };
}

/** A destination's waiting rows and its open file. */
interface Output {
  readonly destination: Destination;
  readonly queue: Queue;
  readonly staged: StagedDataFile[];
  /** How many files it has begun. */
  sequence: number;
  file?: PartFile;
}

/**
 * The temp files of one task. Rows may come in any order, and each output still gets one file: a few large
 * outputs stream to the store as their rows arrive, and the rest wait in the partition buffer until they are whole.
 */
export class FileSet {
  readonly staged: StagedDataFile[] = [];
  stagedBytes = 0;
  /** Whether the buffer has filled up since the last `flush`. */
  hasOverflowed = false;
  /** The columns that get Bloom filters in the row groups that are encoded from now on. */
  readonly bloomFilters = new Set<string>();
  readonly #staging: Staging;
  readonly #signal: AbortSignal | undefined;
  readonly #limits: WriteLimits;
  readonly #share: MemoryShare;
  #budget: MemoryBudget;
  #wantedLookahead = 0;
  readonly #blocks = new BlockPool(() => this.#budget.allBlocksBytes);
  readonly #buffer = new PartitionBuffer();
  readonly #encodingQueue = new EncodingQueue(this.#buffer);
  readonly #outputs: Output[] = [];
  /** The latest batch's encoding. The caller must `flush` before a change that the open files could not hold. */
  #encoding: FileEncoding | undefined;
  /** A file's bytes for each byte of encoded rows, as last measured. */
  #ratio = 1;
  #isAborted = false;
  /** The writing of sorted rows, which overlaps with reading the source. Only one runs, so a slow store slows the source. */
  #draining: Promise<void> = Promise.resolve();

  constructor(staging: Staging, limits: WriteLimits, signal: AbortSignal | undefined) {
    this.#staging = staging;
    this.#signal = signal;
    this.#limits = limits;
    this.#share = new MemoryShare(limits);
    this.#budget = this.#claimMemory();
  }

  /** Returns the output's number, for `add`. */
  addOutput(destination: Destination): number {
    return this.#outputs.push({ destination, queue: this.#buffer.addQueue(), staged: [], sequence: 0 }) - 1;
  }

  stagedFor(output: number): readonly StagedDataFile[] {
    return this.#outputs[output].staged;
  }

  /** Sends each row to the output that `outputs` names. A row past the size limit goes to `tooLarge` instead. */
  async add(
    encoding: FileEncoding,
    batch: Batch,
    outputs: Int32Array,
    tooLarge: (row: number) => void,
  ): Promise<void> {
    this.#encoding = encoding;
    await this.#encodingQueue.add(encoding.encoder, batch, outputs, tooLarge);
    await this.#drainIfFull();
  }

  /** Like `add`, for rows that have been encoded already. */
  async addEncoded(encoding: FileEncoding, rows: EncodedRows, outputs: Int32Array): Promise<void> {
    this.#encoding = encoding;
    for (let row = 0; row < rows.ends.length; ) {
      row = await this.#encodingQueue.addEncoded(rows, outputs, row);
      await this.#drainIfFull();
    }
  }

  /** Adds a row group of another file, after the rows that the output has had so far. */
  async copy(encoding: FileEncoding, index: number, group: GroupCopy): Promise<void> {
    this.#encoding = encoding;
    await this.#sortWaitingRows();
    this.#draining = this.#writeCopy(this.#outputs[index], group);
    await this.#draining;
  }

  async #writeCopy(output: Output, group: GroupCopy): Promise<void> {
    await this.#writeWaitingRows(output);
    await this.#buffer.spill();

    if (output.file && !output.file.hasRoomFor(group)) await this.#closeFile(output);
    const file = this.#openFile(output);
    await file.copy(group);
    if (file.isFull) await this.#closeFile(output);
  }

  /** Sets aside up to `wanted` bytes of the budget for rows that are still to be added, until `close`, and returns how many. */
  reserveLookahead(wanted: number): number {
    this.#wantedLookahead = wanted;
    this.#budget = this.#claimMemory();
    return this.#budget.lookaheadBytes;
  }

  /** The queue, if there is only one. Each of its blocks is written as soon as it is full, so it never has to spill. */
  get #soleQueue(): Queue | undefined {
    return this.#outputs.length === 1 ? this.#outputs[0].queue : undefined;
  }

  async #drainIfFull(): Promise<void> {
    this.#budget = this.#claimMemory();
    const { runBytes, blockBytes } = this.#budget;
    const sole = this.#soleQueue;
    const hasBlock = sole !== undefined && sole.bytes + sole.incomingBytes >= blockBytes;
    if (!hasBlock && this.#buffer.size < runBytes) return;

    await this.#draining;
    this.hasOverflowed = true;
    this.#buffer.sort();
    this.#draining = this.#makeRoom();
    this.#draining.catch(ignore);
  }

  /** Writes every waiting row and closes every file. */
  async flush(onOutput?: () => void): Promise<void> {
    await this.#finish(this.#outputs, onOutput);
    await this.#buffer.close();
    this.hasOverflowed = false;
  }

  /**
   * Writes these outputs and closes their files, if the buffer is half full or the last of them has an open file.
   * Returns whether it did.
   */
  async finishIfLarge(outputs: readonly number[]): Promise<boolean> {
    const isOpen = outputs.slice(-1).some((output) => this.#outputs[output].file);
    if (!isOpen && 2 * this.#buffer.size < this.#budget.runBytes) return false;
    await this.#finish(outputs.map((output) => this.#outputs[output]));
    await this.#buffer.spill();
    return true;
  }

  async #finish(outputs: readonly Output[], onOutput?: () => void): Promise<void> {
    await this.#sortWaitingRows();
    const unfinished = outputs.filter((output) => output.queue.rows > 0 || output.file);
    this.#draining = this.#inParallel(unfinished, async (output) => {
      await this.#writeWaitingRows(output);
      await this.#closeFile(output);
      onOutput?.();
    });
    await this.#draining;
  }

  async #sortWaitingRows(): Promise<void> {
    await this.#encodingQueue.receive();
    await this.#draining;
    this.#budget = this.#claimMemory();
    this.#buffer.sort();
  }

  async #writeWaitingRows(output: Output): Promise<void> {
    while (output.queue.rows > 0) await this.#writeBlock(output);
  }

  /** The last `flush`, after which the job's memory is free for others. */
  async close(onOutput?: () => void): Promise<void> {
    this.#wantedLookahead = 0;
    await this.flush(onOutput);
    this.#share.release();
  }

  /** Discards every temp file. If the store fails, the transaction's `abort` tries again. */
  async abort(): Promise<void> {
    this.#isAborted = true;
    await this.#draining.catch(ignore);
    await Promise.allSettled([this.#buffer.close(), ...this.#outputs.map((output) => output.file?.abort())]);
    this.#share.release();
    await this.#staging.discard(this.staged).catch(ignore);
  }

  /** Claims enough memory for the waiting rows or, once the buffer has overflowed, as much as is allowed. */
  #claimMemory(): MemoryBudget {
    const runBytes = this.hasOverflowed ? Number.POSITIVE_INFINITY : this.#buffer.size;
    const allowed = this.#share.claim(budgetFor(runBytes, this.#wantedLookahead));
    return new MemoryBudget(allowed, this.#staging.uploadBuffer, this.#wantedLookahead);
  }

  /** Writes full blocks of the few files that stay open, and any output that fills a whole file. Spills the rest. */
  async #makeRoom(): Promise<void> {
    const { blockBytes, openFiles } = this.#budget;
    const hasBlock = (output: Output): boolean => output.queue.bytes >= blockBytes;
    const open = this.#outputs.filter((output) => output.file);
    const candidates = this.#outputs.filter((output) => !output.file && hasBlock(output));
    const staysOpen = new Set([...open, ...candidates].slice(0, openFiles));

    await this.#inParallel([...staysOpen], async (output) => {
      while (hasBlock(output)) await this.#writeBlock(output);
    });

    const hasWholeFile = ({ queue }: Output): boolean =>
      queue.rows >= this.#limits.maxRecordsPerFile || queue.bytes * this.#ratio >= this.#limits.maxFileSize;
    await this.#inParallel(this.#outputs.filter(hasWholeFile), async (output) => {
      while (hasWholeFile(output) || (output.file && output.queue.rows > 0)) await this.#writeBlock(output);
      if (!staysOpen.has(output)) await this.#closeFile(output);
    });

    if (!this.#soleQueue) await this.#buffer.spill();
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
    const file = this.#openFile(output);
    const room = file.room();
    const bytes = Math.min(room.bytes, this.#budget.blockBytes);
    // A row that is larger than a block is taken anyway. Only the file's own size limit can send it to the next file.
    const atLeastOne = file.rows === 0 || bytes < room.bytes;
    const rows = await this.#blocks.use(Math.min(bytes, output.queue.bytes), async (buffer) => {
      const block = this.#buffer.take(output.queue, { rows: room.rows, bytes, atLeastOne }, buffer);
      if (block.rows > 0) await file.write(block, [...this.bloomFilters]);
      return block.rows;
    });

    this.#ratio = file.ratio;
    if (rows === 0 || file.isFull) await this.#closeFile(output);
  }

  /** The file to write to next. It throws if the task must stop. */
  #openFile(output: Output): PartFile {
    this.#signal?.throwIfAborted();
    if (this.#isAborted) throw new Error('The task was aborted.');
    output.file ??= this.#beginFile(output);
    return output.file;
  }

  #beginFile(output: Output): PartFile {
    const { metadata, encoder } = this.#encoding as FileEncoding;
    const file = this.#staging.createFile(metadata, { ...output.destination, sequence: output.sequence++ });
    return new PartFile(encoder.startFile(), file, this.#limits);
  }

  async #closeFile(output: Output): Promise<void> {
    if (!output.file) return;
    const file = await output.file.close();
    this.staged.push(file);
    output.staged.push(file);
    this.stagedBytes += file.size;
    output.file = undefined;
  }
}
