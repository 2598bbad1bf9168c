import { isSmall } from './compaction-plan.ts';

export interface SizedFile {
  readonly path: string;
  readonly bytes: number;
  readonly rows?: number;
}

/**
 * Tells which files have about `maxRecordsPerFile` rows, so that merging them would only write them again. A plain
 * folder's listing has no row counts. A file whose count has never been seen is full if it is about as large as one that is.
 */
export class FullFiles {
  readonly #maxRows: number;
  #smallestFull = Number.POSITIVE_INFINITY;
  /** The paths of the live files that have room, although their size says that they are full. */
  #withRoom = new Set<string>();

  constructor(maxRecordsPerFile: number) {
    this.#maxRows = maxRecordsPerFile;
  }

  has({ path, bytes, rows }: SizedFile): boolean {
    if (rows !== undefined) return !isSmall(rows, this.#maxRows);
    return !this.#withRoom.has(path) && !isSmall(bytes, this.#smallestFull);
  }

  /** Learns from those of the files whose rows are counted. */
  note(files: readonly SizedFile[]): void {
    const counted = files.filter(({ rows }) => rows !== undefined);
    for (const file of counted) {
      if (this.has(file)) this.#smallestFull = Math.min(this.#smallestFull, file.bytes);
    }
    for (const file of counted) {
      if (!this.has(file) && !isSmall(file.bytes, this.#smallestFull)) this.#withRoom.add(file.path);
    }
  }

  forget(files: readonly SizedFile[]): void {
    for (const { path } of files) this.#withRoom.delete(path);
  }

  /** Like `note`, for all of the table's files. It forgets every other. */
  noteListing(files: readonly SizedFile[]): void {
    this.#withRoom = new Set(files.map(({ path }) => path).filter((path) => this.#withRoom.has(path)));
    this.note(files);
  }
}
