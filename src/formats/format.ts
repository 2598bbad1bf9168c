import type { Batch } from '../batch/batch.ts';
import type { ScanRequest } from '../batch/source.ts';
import type { ByteBuffer } from '../core/byte-buffer.ts';
import type { ByteRange } from '../core/storage.ts';
import type { RowFilter } from '../filter/where.ts';
import type { Schema } from '../schema/types.ts';
import type { CsvOptions, FileFormat } from './options.ts';

/** The schema and format of the files that an encoder writes. */
export interface FileSpec {
  readonly schema: Schema;
  readonly format: FileFormat;
}

/** A batch's values, which is all that encoding needs. */
export type Values = Pick<Batch, 'columns' | 'length'>;

/**
 * Writes files in two steps, so that rows can be sorted into files and spilled as plain bytes in between.
 * In a text format an encoded row is its line; in Parquet it is a private, packed form.
 */
export interface Encoder {
  /** Appends each row to `out`, and sets `ends[row]` to `out.length` after it. The batch has the encoder's schema. */
  encodeRows(batch: Values, out: ByteBuffer, ends: Uint32Array): void;
  /** Encodes on a worker thread, or returns `undefined` if the caller should. The batch may be reused at once. */
  encodeOnWorker?(batch: Batch): Promise<EncodedRows> | undefined;
  startFile(): FileEncoder;
}

export interface EncodedRows {
  readonly bytes: Uint8Array;
  readonly ends: Uint32Array;
}

/** Turns encoded rows into one file. Several may be open at once; calls on each come one at a time. */
export interface FileEncoder {
  /**
   * Takes `count` whole rows, which in Parquet become one row group, and gives the file's next bytes.
   * The caller reuses `rows` once this resolves, so the result must not share its memory.
   * In Parquet, the columns that `bloomFilters` names get a Bloom filter, if their type can have one.
   */
  write(rows: Uint8Array, count: number, bloomFilters?: readonly string[]): Promise<Uint8Array[]>;
  /** Like `write`, for a row group of another file. Only for a format that has `layoutOf`. */
  copy?(group: GroupCopy): Uint8Array[];
  /** Whether the format has no room for another `write`, so that further rows need a new file. */
  readonly isFull?: boolean;
  end(): Promise<Uint8Array[]>;
  /** The whole file's statistics, after `end`. Only Parquet has them, and none for values in arrays or maps. */
  statistics?(): ColumnStats[];
}

/** What is kept of a Parquet row group until its file ends. */
export interface FooterEntry {
  readonly rowCount: number;
  readonly metadata: Uint8Array;
  /** Locates each chunk's statistics in `metadata`. Plain numbers are cheap to send between threads. */
  readonly statistics: readonly number[];
}

export interface EncodedGroup extends FooterEntry {
  readonly bytes: Uint8Array;
}

/** A row group whose bytes are in memory, for a new file to take as they are. */
export interface GroupCopy {
  readonly rowCount: number;
  readonly bytes: Uint8Array;
  /** Its footer entry for a file in which it starts at `offset`. */
  entryAt(offset: number): FooterEntry;
}

/** A row group of a file that we wrote. */
export interface StoredGroup {
  /** The index of its first row in the file. */
  readonly firstRow: number;
  readonly rowCount: number;
  readonly size: number;
  readonly uncompressedSize: number;
  /** Whether it is encoded as it would be in a file of this spec, in which these columns have Bloom filters. */
  suits(spec: FileSpec, bloomFilters: ReadonlySet<string>): boolean;
  /** Fetches its bytes and verifies their checksums. The row group must suit the spec. */
  read(spec: FileSpec): Promise<GroupCopy>;
}

/** What a rewrite can keep of a file that we wrote. */
export interface RowGroupLayout {
  /** Those of the request's columns that have a Bloom filter in the file. */
  readonly bloomFilters: ReadonlySet<string>;
  readonly groups: readonly StoredGroup[];
}

/** What a file holds in one scalar column, or in a scalar field that only structs enclose. It is plain JSON. */
export interface ColumnStats {
  /** The column's name, followed by those of the fields down to the value, as the file spells them. */
  readonly path: readonly string[];
  /** The rows in which the value, or a struct around it, is null. */
  readonly nulls: number;
  /** True bounds on the values, which need not be values themselves, as `toText` spells them. Absent if unknown. */
  readonly min?: string;
  readonly max?: string;
}

/** What wrote a data file, as far as its name or its folder shows. `'engine'` is any engine but Spark. */
export type FileWriter = 'lakesink' | 'spark' | 'engine';

/** A file that can be read more than once. */
export interface InputFile {
  readonly url: string;
  readonly size: number;
  readonly writer?: FileWriter;
  read(range?: ByteRange): AsyncIterable<Uint8Array>;
}

/** Bytes of a file that are in memory. */
export interface Excerpt {
  readonly start: number;
  readonly bytes: Uint8Array;
}

/** A file that reads from memory any range that lies within one excerpt. */
export function withExcerpts(file: InputFile, excerpts: readonly Excerpt[]): InputFile {
  async function* read(range?: ByteRange): AsyncIterable<Uint8Array> {
    const from = range?.start ?? 0;
    const to = Math.min(range?.end ?? file.size, file.size);
    const held = excerpts.find(({ start, bytes }) => start <= from && to <= start + bytes.length);
    if (held) yield held.bytes.subarray(from - held.start, to - held.start);
    else yield* file.read(range);
  }
  return { ...file, read };
}

/** Neighbouring row groups, by their indexes, and the bytes that hold them. */
export interface Section {
  readonly start: number;
  readonly end: number;
  readonly rowGroups: readonly number[];
}

export interface Sections {
  /** The file's footer, which decoding any section needs. */
  readonly tail: Excerpt;
  readonly sections: readonly Section[];
}

export interface DecodeRequest extends Pick<ScanRequest, 'reject' | 'signal'> {
  readonly csv: CsvOptions;
  /** The columns of the dataset's files, in order. An older file may lack some, which are then null. */
  readonly schema: Schema;
  /**
   * The columns of `schema` to decode, which are each batch's schema. With none, batches only count rows.
   * In Parquet, a struct may list only some of its fields.
   */
  readonly columns: Schema;
  /** If set, a file's column that is in neither this nor `schema` fails the read, as a rewrite would lose it. */
  readonly mayDrop?: Schema;
  /** In Parquet, how a field is found in the file. By default it is by its exact name. */
  readonly matchFields?: FieldMatch;
  /** In Parquet, decodes only the row groups at these ascending indexes. */
  readonly rowGroups?: readonly number[];
  /** Rows that do not match may be left out, as far as that saves work. The caller still has to test the others. */
  readonly filter?: RowFilter;
  /** Likewise, consecutive rows for which this is false may be left out. `first` is an index in the file. */
  readonly hasWantedRow?: (first: number, count: number) => boolean;
}

/** By its `fieldId` if it has one, or by its name in any letter case, as Spark does. */
export type FieldMatch = 'byId' | 'inAnyCase';

/** The schema and options that were worked out for files that have no table metadata. */
export interface FileDescription {
  readonly schema: Schema;
  /** The options that were given, completed by what the files show. Empty for other formats. */
  readonly csv: CsvOptions;
  /** Replaces the format's own `decode`, for files which that would misread. */
  readonly decode?: Format['decode'];
  readonly warnings?: readonly string[];
}

/** Fetches what decoding a file will ask for first, while earlier files are decoded. */
export interface Prefetcher {
  /** The most bytes that `fetch` holds for this file. */
  bytesFor(file: InputFile, maxBytes: number): number;
  /** Gives the file, reading from memory what was fetched. It settles only when its requests have ended. */
  fetch(file: InputFile, maxBytes: number, signal: AbortSignal): Promise<InputFile>;
}

/** One file format, for the files of a dataset. */
export interface Format {
  encoder(schema: Schema, format: FileFormat): Encoder;
  /** Only for a format whose files state their schema. That of CSV and JSON is inferred, in `src/ingest`. */
  describe?(files: readonly InputFile[], csv: CsvOptions, request: ScanRequest): Promise<FileDescription>;
  decode(file: InputFile, request: DecodeRequest): AsyncIterable<Batch>;
  /** Only for a format whose files can be decoded a section at a time. It gives nothing for a file that cannot. */
  sections?(file: InputFile): Promise<Sections | undefined>;
  /** Only for a format whose files are made of row groups. It gives nothing for another writer's file. */
  layoutOf?(file: InputFile, request: DecodeRequest): Promise<RowGroupLayout | undefined>;
  /** Only for a format that reads parts of a file. Files of the others are fetched whole. */
  prefetcher?(request: DecodeRequest): Promise<Prefetcher>;
}
