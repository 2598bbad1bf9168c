import type { FileEncoder, GroupCopy } from '../formats/format.ts';
import type { PendingFile, StagedDataFile } from '../table/transaction.ts';
import type { Block } from './partition-buffer.ts';

export interface FileLimits {
  readonly maxRecordsPerFile: number;
  readonly maxFileSize: number;
}

/** A file this close to `maxFileSize` is full: what is left is for its footer, and not worth a row group. */
const NEARLY_FULL = 0.95;

/** One data file on its way to the store. */
export class PartFile {
  readonly #encoder: FileEncoder;
  readonly #file: PendingFile;
  readonly #limits: FileLimits;
  #encodedBytes = 0;
  #copiedBytes = 0;
  rows = 0;
  size = 0;

  constructor(encoder: FileEncoder, file: PendingFile, limits: FileLimits) {
    this.#encoder = encoder;
    this.#file = file;
    this.#limits = limits;
  }

  /** The file's bytes for each byte of encoded rows, so far. */
  get ratio(): number {
    return this.#encodedBytes === 0 ? 1 : (this.size - this.#copiedBytes) / this.#encodedBytes;
  }

  get isFull(): boolean {
    if (this.#encoder.isFull) return true;
    return this.rows >= this.#limits.maxRecordsPerFile || this.size >= this.#limits.maxFileSize * NEARLY_FULL;
  }

  /** How many more encoded rows fit. The estimate is low on purpose, and lower while `ratio` is not yet measured. */
  room(): { rows: number; bytes: number } {
    const caution = this.#encodedBytes === 0 ? 0.5 : 0.9;
    return {
      rows: this.#limits.maxRecordsPerFile - this.rows,
      bytes: Math.floor(((this.#limits.maxFileSize - this.size) / this.ratio) * caution),
    };
  }

  async write({ bytes, rows }: Block, bloomFilters: readonly string[]): Promise<void> {
    await this.#send(await this.#encoder.write(bytes, rows, bloomFilters));
    this.rows += rows;
    this.#encodedBytes += bytes.length;
  }

  hasRoomFor({ rowCount, bytes }: GroupCopy): boolean {
    const { maxRecordsPerFile, maxFileSize } = this.#limits;
    return this.rows + rowCount <= maxRecordsPerFile && this.size + bytes.length <= maxFileSize * NEARLY_FULL;
  }

  /** Only for a format that is made of row groups. */
  async copy(group: GroupCopy): Promise<void> {
    await this.#send((this.#encoder as Required<FileEncoder>).copy(group));
    this.rows += group.rowCount;
    this.#copiedBytes += group.bytes.length;
  }

  async close(): Promise<StagedDataFile> {
    await this.#send(await this.#encoder.end());
    return this.#file.close(this.rows, () => this.#encoder.statistics?.());
  }

  abort(): Promise<void> {
    return this.#file.abort();
  }

  async #send(chunks: readonly Uint8Array[]): Promise<void> {
    for (const chunk of chunks) {
      await this.#file.write(chunk);
      this.size += chunk.length;
    }
  }
}
