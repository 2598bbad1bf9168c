import { LakesinkError } from './error.ts';

/** A file or folder in a store. */
export interface Entry {
  /** The path from the store's root. */
  readonly path: string;
  readonly isFolder: boolean;
  /** In bytes; 0 for a folder. */
  readonly size: number;
  /** Epoch milliseconds by the store's own clock, which may tick in whole seconds; 0 where it keeps none. */
  readonly modifiedAt: number;
  /** Set for a symbolic link on a local disk. The other fields describe its target. A delete never follows it. */
  readonly isLink?: boolean;
  /** The permission bits, in a store that has them. */
  readonly mode?: number;
}

/** The most that a new file or folder may grant, so that a copy is as private as its source. A store may ignore it. */
export type Permissions = Pick<Entry, 'mode'>;

/** The options of `Storage.list`. */
export interface ListOptions {
  readonly recursive?: boolean;
  /**
   * A hint, never given with `recursive`: the caller needs only the entries whose names sort after this ASCII text.
   * An adapter may leave the others out, or may ignore it.
   */
  readonly startAfter?: string;
}

/** Bytes from `start` up to, but not including, `end`. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

/** Takes a file's ETag, which is any text that changes when the file does. */
export type OnEtag = (etag: string) => void;

/** A complete temp file, ready to publish. It is plain JSON with no secret, so another machine may publish it. */
export interface StagedFile {
  /** The path of the temp file. */
  readonly temp: string;
  /** Where `publish` puts it. */
  readonly target: string;
  /** In bytes. */
  readonly size: number;
  /** Whatever else the adapter needs to publish it, such as an upload's id and parts. */
  readonly ticket?: string;
}

/** A temp file being written. Calls come one at a time, and the last is `close` or `abort`. */
export interface TempFile {
  /** Resolves when there is room for more. The adapter may keep `chunk`, so the caller never changes it. */
  write(chunk: Uint8Array): Promise<void>;
  /** Makes the bytes durable. After a failure of this or of `write`, call `abort`. */
  close(): Promise<StagedFile>;
  /** Waits for requests in flight, then discards what was written. */
  abort(): Promise<void>;
}

/**
 * A disk, bucket or container.
 *
 * A path is `/`-separated from the root, which is `''`. It has no empty, `.` or `..` segment, and is never
 * percent-decoded. Every method may be repeated, and what it did is durable once it resolves. A method that
 * takes a list works on it in parallel, not atomically, and settles only when every request it began has ended.
 *
 * Retries, timeouts and the limit on parallel requests end inside the adapter. Any method may reject with a
 * `LakesinkError`: `ACCESS_DENIED`, `NOT_FOUND` for a missing bucket or container, `UNSUPPORTED` if the store
 * lacks what the call needs, or `STORAGE`. A call that rejected may still have taken effect, or take effect later.
 */
export interface Storage {
  /** The most bytes that one open `TempFile` holds in memory. */
  readonly uploadBuffer: number;

  /** The URL of a path, for people. It holds no secret. */
  url(path: string): string;

  /**
   * Why the store cannot hold a file at this path, as a clause such as `S3 allows at most 1,024 bytes`, or nothing
   * if it can. It makes no request. A row whose partition folder would give such a path is a bad row.
   */
  pathProblem?(path: string): string | undefined;

  /**
   * The files and folders in a folder, in pages, in any order; with `recursive`, all files below it, and those
   * folders that the store records. A missing folder, or a file, has no entries. A listing is no snapshot, but
   * it includes whatever exists from its start to its end.
   */
  list(folder: string, options?: ListOptions): AsyncIterable<readonly Entry[]>;

  /** The file or folder at a path, if there is one. */
  stat(path: string): Promise<Entry | undefined>;

  /**
   * A file's bytes, in chunks that the caller may keep. A range stops at the file's end. `NOT_FOUND` if missing.
   * An adapter that can should call `onEtag` before the first chunk, so that a file which is replaced between two reads
   * is noticed even if its size stays the same. If that call throws, so does the read.
   */
  read(path: string, range?: ByteRange, onEtag?: OnEtag): AsyncIterable<Uint8Array>;

  /**
   * Writes a small file atomically, making its parents. With `ifAbsent`, exactly one of several concurrent callers
   * gets `true` and the others change nothing. After a lost reply, `false` may refer to the caller's own write.
   */
  put(path: string, bytes: Uint8Array, options?: { ifAbsent?: boolean } & Permissions): Promise<boolean>;

  /**
   * Writes a data file of at most a few megabytes atomically, making its parents, and leaves nothing else behind if the
   * process dies. A store has this if it takes fewer requests than `stage` and `publish`. Delta tables then use it.
   */
  putDataFile?(path: string, bytes: Uint8Array): Promise<void>;

  /**
   * Starts a temp file. Nothing is visible at `target` until `publish`. Once any bytes are stored, listings show a
   * file at `temp`, which any process can pass to `discard`.
   */
  stage(temp: string, target: string, limit?: Permissions): TempFile;

  /**
   * Makes each file appear, whole, at its target, making parents and replacing what is there. One that is
   * published already counts as done; one that was discarded is `NOT_FOUND`. Something may stay at `temp`,
   * which `remove` then clears.
   */
  publish(files: readonly StagedFile[]): Promise<void>;

  /** Removes temp files, so that no later `publish` of them can take effect. Published targets stay. */
  discard(temps: readonly string[]): Promise<void>;

  /** Removes files. A missing one counts as removed. The error names a file that could not be removed. */
  remove(paths: readonly string[]): Promise<void>;

  /** Makes a folder and its parents, if missing. */
  makeFolder(path: string, limit?: Permissions): Promise<void>;

  /** Removes a folder, or the object that stands for one, if it is empty. It never removes a file below it. */
  removeFolder(path: string): Promise<void>;
}

/** The entry for a folder that exists only as a prefix of other paths, and so has no modification time. */
export function impliedFolder(path: string): Entry {
  return { path, isFolder: true, size: 0, modifiedAt: 0 };
}

export function fileNotFound(file: string): LakesinkError {
  return new LakesinkError('NOT_FOUND', `There is no file at ${file}.`, { file });
}

export function tempFileDiscarded(file: string): LakesinkError {
  return new LakesinkError('NOT_FOUND', `The temp file for ${file} has been discarded.`, { file });
}
