// The upkeep that a sink or a connector does between its commits.

import { messageOf } from '../core/error.ts';
import { nameOf, parentOf } from '../core/path.ts';
import { parsePartName } from '../files/names.ts';
import type { DataFile } from '../files/scan-plan.ts';
import { HOUR } from '../table/commit/store.ts';
import { openTable, type TableRef } from '../table/open.ts';
import { type CompactRequest, compactFiles } from './compact.ts';
import { isSmall } from './compaction-plan.ts';
import { FullFiles, type SizedFile } from './full-files.ts';
import type { WriteResult } from './job.ts';
import { maintain } from './maintain.ts';
import type { Limits, WriteRequest } from './request.ts';
import { traceJob, traceUpkeep } from './trace-job.ts';

/** The option of every sink and connector. */
export interface UpkeepOptions {
  /**
   * With `true`, each partition that it writes is compacted once it has 50 small files, and `maintain` runs about
   * hourly. By default an upsert only compacts, and an append does neither. Upkeep that fails is a warning.
   */
  maintain?: boolean;
}

const MAX_SMALL_FILES = 50;

/** A compaction that leaves a partition full is tried again after this many more files. */
const FILES_BEFORE_RETRY = 10;

/** A compaction also takes one other partition that the stream has written, if that has this many small files. */
const FILES_LEFT_BEHIND = 10;

/**
 * Compacts and maintains the table of one stream. A failure becomes a warning, so no method rejects.
 *
 * Listing the table after each commit would cost more than the commit, so it estimates the number of small files in each
 * output from the commits' results, and lists only when an estimate reaches the limit. An output is one bucket of one
 * partition folder.
 */
export class StreamUpkeep {
  readonly #ref: TableRef;
  readonly #limits: Limits;
  readonly #compacts: boolean;
  readonly #warnings: string[] = [];
  /** The estimated number of small files in each output. It is absent until the table has been listed. */
  #smallFiles: Map<string, number> | undefined;
  /** How many commits others have made since the listing. Each is taken to have added a file to every partition. */
  #otherCommits = 0;
  #version = -1;
  /** Only files below this size are merged. It shrinks if a compaction runs out of time, so that the next one finishes. */
  #sizeLimit = Number.POSITIVE_INFINITY;
  readonly #fullFiles: FullFiles;
  /** The outputs that the stream has written since it last compacted them. */
  readonly #uncompacted = new Set<string>();
  #nextMaintenance: number;
  #compaction: Promise<void> | undefined;
  #maintenance: Promise<void> | undefined;

  constructor(
    ref: TableRef,
    { operation, limits }: Pick<WriteRequest, 'operation' | 'limits'>,
    { maintain }: UpkeepOptions,
  ) {
    this.#ref = ref;
    this.#limits = limits;
    this.#fullFiles = new FullFiles(limits.maxRecordsPerFile);
    this.#compacts = maintain ?? operation === 'upsert';
    this.#nextMaintenance = maintain ? 0 : Number.POSITIVE_INFINITY;
  }

  /**
   * Compacts what the commit has filled. Await it before the next commit, which could otherwise conflict with it.
   * `maintain` may take long, so it goes on in the background. Calls may overlap.
   */
  async afterCommit(result: WriteResult, signal: AbortSignal): Promise<void> {
    if (!this.#compacts || result.status !== 'committed') return;
    this.#note(result);

    const written = new Set(result.files.map(({ path }) => outputOf(path)));
    for (const output of written) this.#uncompacted.add(output);
    if (!this.#compaction && [...written].some((output) => this.#mayBeFull(output))) {
      this.#compaction = this.#withWarnings('compact', () => this.#compact(written, signal));
      await this.#compaction;
      this.#compaction = undefined;
    }
    if (!this.#maintenance && Date.now() >= this.#nextMaintenance) this.#beginMaintenance(signal);
  }

  /** Resolves when no upkeep is running in the background. */
  async idle(): Promise<void> {
    await this.#maintenance;
  }

  /** The warnings since the last call. */
  takeWarnings(): string[] {
    return this.#warnings.splice(0);
  }

  #note(result: WriteResult): void {
    this.#fullFiles.note(result.files);
    this.#count(result);
    this.#fullFiles.forget(result.replaced);
  }

  #count({ version, files, replaced }: WriteResult): void {
    const counts = this.#smallFiles;
    if (!counts || version <= this.#version) return;
    this.#otherCommits += version - this.#version - 1;
    this.#version = version;

    const add = (some: readonly SizedFile[], step: number): void => {
      for (const { path } of some.filter((file) => this.#isSmall(file)))
        counts.set(outputOf(path), (counts.get(outputOf(path)) ?? 0) + step);
    };
    add(files, 1);
    add(replaced, -1);
  }

  get #sizes(): Pick<CompactRequest, 'limits' | 'isFull'> {
    return { limits: this.#limits, isFull: (file) => this.#fullFiles.has(sized(file)) };
  }

  #isSmall(file: SizedFile): boolean {
    const { bytes } = file;
    return bytes < this.#sizeLimit && isSmall(bytes, this.#limits.maxFileSize) && !this.#fullFiles.has(file);
  }

  #mayBeFull(output: string): boolean {
    return !this.#smallFiles || (this.#smallFiles.get(output) ?? 0) + this.#otherCommits >= MAX_SMALL_FILES;
  }

  async #compact(written: ReadonlySet<string>, signal: AbortSignal): Promise<string[]> {
    const files = await this.#listFiles(signal);
    const full = new Set([...written].filter((output) => this.#mayBeFull(output)));
    if (full.size === 0) return [];

    const chosen = new Set([...full, ...this.#fullestOther(full)]);
    for (const output of chosen) this.#uncompacted.delete(output);

    // Large files are included for their deletion vectors, which no other job could remove while the stream adds to them.
    const selects = ({ path, size }: DataFile): boolean =>
      size < this.#sizeLimit && chosen.has(outputOf(path));
    try {
      const request = { ...this.#sizes, selects, signal };
      const result = await traceJob('compact', this.#ref, () => compactFiles(this.#ref, request));
      this.#note(result);
      return result.warnings;
    } catch (error) {
      if (signal.aborted) this.#sizeLimit = halfOfLargest(files.filter(selects));
      throw error;
    } finally {
      for (const output of [...full].filter((output) => this.#mayBeFull(output)))
        this.#smallFiles?.set(output, MAX_SMALL_FILES - FILES_BEFORE_RETRY - this.#otherCommits);
    }
  }

  /**
   * A partition that the stream has left, such as yesterday's, may never become full, and every later upsert may have to
   * open its files. Taking only one keeps each compaction short.
   */
  #fullestOther(full: ReadonlySet<string>): string[] {
    const countOf = (output: string): number => this.#smallFiles?.get(output) ?? 0;
    return [...this.#uncompacted]
      .filter((output) => !full.has(output) && countOf(output) >= FILES_LEFT_BEHIND)
      .sort((a, b) => countOf(b) - countOf(a))
      .slice(0, 1);
  }

  /** Lists the table's files, and replaces the estimates with exact counts. */
  async #listFiles(signal: AbortSignal): Promise<readonly DataFile[]> {
    const { files, version } = await (await openTable(this.#ref)).snapshot({ signal });
    const listed = files.map(sized);
    this.#fullFiles.noteListing(listed);
    const small = listed.filter((file) => this.#isSmall(file));
    const counts = new Map<string, number>();
    for (const { path } of small) counts.set(outputOf(path), (counts.get(outputOf(path)) ?? 0) + 1);

    this.#smallFiles = counts;
    this.#otherCommits = 0;
    this.#version = version;
    return files;
  }

  #beginMaintenance(signal: AbortSignal): void {
    const ref = this.#ref;
    // Processes that began together drift apart.
    this.#nextMaintenance = Date.now() + HOUR * (0.9 + 0.2 * Math.random());
    this.#maintenance = this.#withWarnings('maintain', async () => {
      const result = await traceUpkeep('maintain', ref, () => maintain(ref, { signal }, this.#sizes));
      this.#fullFiles.note(result.compacted?.files ?? []);
      return result.warnings;
    }).then(() => {
      this.#maintenance = undefined;
    });
  }

  /** Keeps the warnings of a step, or its failure as one. */
  async #withWarnings(call: string, step: () => Promise<string[]>): Promise<void> {
    try {
      this.#warnings.push(...(await step()));
    } catch (error) {
      this.#warnings.push(
        `The stream goes on, but ${call}() of ${this.#ref.url} did not finish, and will be tried again. If this ` +
          `lasts, call it from a job of its own. The cause: ${messageOf(error)}`,
      );
    }
  }
}

function sized({ path, size, rows }: DataFile): SizedFile {
  return { path, bytes: size, rows };
}

/** Names the output that a file belongs to. */
function outputOf(path: string): string {
  return `${parentOf(path)}/${parsePartName(nameOf(path))?.bucket ?? ''}`;
}

/** Half the largest file's size, but at least twice the median, so that a stream's own small files are still merged. */
function halfOfLargest(files: readonly DataFile[]): number {
  const sizes = files.map(({ size }) => size).sort((a, b) => a - b);
  return Math.max(sizes[sizes.length - 1] / 2, 2 * sizes[sizes.length >> 1]);
}
