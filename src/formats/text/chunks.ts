import { isAscii } from 'node:buffer';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { getBOMEncoding, normalizeEncoding, TextDecoder } from '@exodus/bytes/encoding.js';
import { ignore } from '../../core/async.ts';
import { LakesinkError, messageOf, quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import { byteSet, CR, hasBytesAt, LF } from './ascii.ts';

type Chunks = AsyncIterable<Uint8Array>;

const PIECE_BYTES = 256 * 1024;
const GZIP_MAGIC = Uint8Array.of(0x1f, 0x8b);
const UTF8_BOM_BYTES = 3;

/** Bytes that can be read from their start more than once. */
export interface Rereadable {
  readonly url: string;
  read(): AsyncIterable<Uint8Array>;
}

export interface InputOptions {
  readonly encoding?: string;
  readonly skipFooter?: number;
  readonly notes?: TextNotes;
  readonly signal?: AbortSignal;
}

/** Signs that the options may not suit a file. They are filled in when the file has been read to its end. */
export interface TextNotes {
  /** It was decoded by a single-byte encoding, though it is valid UTF-8 and not all ASCII. */
  isMisreadUtf8?: boolean;
  /** The lines that `skipFooter` left out. */
  footer?: Uint8Array;
}

/** A file's bytes without gzip, in pieces of bounded size. The first holds the whole of any byte order mark. */
export function unpacked(file: Rereadable): AsyncGenerator<Uint8Array> {
  return peekAndChoose(withoutGzip(file), (_, from) => from(0));
}

function withoutGzip(file: Rereadable): Chunks {
  const { url } = file;
  return peekAndChoose(file.read(), (start, from) => {
    if (hasBytesAt(start, 0, GZIP_MAGIC)) return gunzip(url, from(0));
    // Gzip of an empty text still has a header, so a file with less than that was cut short.
    if (/\.gz$/i.test(url) && start.length < GZIP_MAGIC.length) {
      throw damaged(url, start.length === 0 ? 'the file has no bytes' : 'unexpected end of file');
    }
    return from(0);
  });
}

/**
 * A file's text as UTF-8, without its footer, in pieces of bounded size. UTF-8 passes through unchecked, since its
 * reader can name the line of a bad byte.
 */
export function textPieces(file: Rereadable, options: InputOptions): AsyncGenerator<Uint8Array> {
  const { encoding: label = 'utf-8', skipFooter, notes = {} } = options;
  const pieces = peekAndChoose(withoutGzip(file), (start, from) => {
    const marked = getBOMEncoding(start);
    const encoding = marked ?? encodingOf(label);
    if (encoding !== 'utf-8') return transcode(file.url, from(0), encoding, notes);
    return from(marked ? UTF8_BOM_BYTES : 0);
  });
  return skipFooter ? withoutFooter(file.url, pieces, skipFooter, notes) : pieces;
}

function encodingOf(label: string): string {
  const encoding = normalizeEncoding(label);
  if (encoding !== null && encoding !== 'replacement') return encoding;
  throw invalidOption(
    `csv.encoding: ${quote(label)} is not an encoding. Use a label such as 'windows-1252' or 'utf-16le'.`,
    { option: 'csv.encoding' },
  );
}

/**
 * Shows `choose` the first bytes of a stream, and yields what it returns. It is also given `from`, which opens the stream
 * at an offset within those bytes.
 */
async function* peekAndChoose(
  chunks: Chunks,
  choose: (start: Uint8Array, from: (offset: number) => Chunks) => Chunks,
): AsyncGenerator<Uint8Array> {
  const pieces = split(chunks);
  let start = Buffer.alloc(0);

  async function* from(offset: number): Chunks {
    yield start.subarray(offset);
    yield* pieces;
  }

  try {
    while (start.length < UTF8_BOM_BYTES) {
      const next = await pieces.next();
      if (next.done) break;
      start = Buffer.concat([start, next.value]);
    }
    yield* choose(start, from);
  } finally {
    // This is not awaited, because gunzip reads ahead and may be waiting on an idle input.
    pieces.return(undefined).catch(ignore);
  }
}

async function* split(chunks: Chunks): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield chunk.subarray(at, at + PIECE_BYTES);
  }
}

async function* gunzip(url: string, chunks: Chunks): Chunks {
  try {
    yield* pipeline(Readable.from(chunks), createGunzip({ chunkSize: PIECE_BYTES }), ignore);
  } catch (error) {
    if (!(error instanceof Error && 'code' in error && String(error.code).startsWith('Z_'))) throw error;
    throw damaged(url, messageOf(error), error);
  }
}

function damaged(url: string, detail: string, cause?: unknown): LakesinkError {
  return new LakesinkError(
    'INVALID_DATA',
    `${url} is damaged or cut short (gzip: ${detail}). Fetch or compress it again.`,
    { cause, file: url },
  );
}

async function* transcode(url: string, chunks: Chunks, encoding: string, notes: TextNotes): Chunks {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const check = isSingleByte(encoding) ? new Utf8Check() : undefined;

  function decode(chunk?: Uint8Array): Uint8Array {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
    } catch (error) {
      throw new LakesinkError(
        'INVALID_DATA',
        `${url} is not valid ${encoding}. Set csv.encoding to the encoding that it was saved in.`,
        { cause: error, file: url, suggestions: [{ option: 'csv.encoding' }] },
      );
    }
  }

  for await (const chunk of chunks) {
    check?.add(chunk);
    yield decode(chunk);
  }
  notes.isMisreadUtf8 = check?.end();
  yield decode();
}

/** A line of only these is blank, as are the empty rows that a spreadsheet saves below its table. */
export const BLANK_BYTES = byteSet([...Buffer.from(' \t\r\n,;|')]);

/** The text without its last `count` lines. Blank lines among and below them go too, and do not count. */
async function* withoutFooter(
  url: string,
  pieces: Chunks,
  count: number,
  notes: TextNotes,
): AsyncGenerator<Uint8Array> {
  let held: Uint8Array[] = [];
  let heldBytes = 0;
  let searchedBytes = 0;

  function release(): Uint8Array {
    const text = Buffer.concat(held);
    const end = startOfLastLines(text, count);
    held = [text.subarray(end)];
    heldBytes = text.length - end;
    searchedBytes = heldBytes;
    return text.subarray(0, end);
  }

  for await (const piece of pieces) {
    held.push(piece);
    heldBytes += piece.length;
    // What is held gets searched again, so waiting until it has doubled keeps the time linear.
    if (heldBytes >= 2 * searchedBytes) yield release();
    if (searchedBytes > MAX_RECORD_BYTES) throw tooLong(url);
  }
  const last = release();
  notes.footer = held[0];
  yield last;
}

function startOfLastLines(text: Uint8Array, count: number): number {
  let at = text.length;
  for (let lines = 0; lines < count && at > 0; lines++) {
    while (at > 0 && BLANK_BYTES[text[at - 1]] !== 0) at--;
    while (at > 0 && text[at - 1] !== LF && text[at - 1] !== CR) at--;
  }
  return at;
}

function tooLong(url: string): LakesinkError {
  return new LakesinkError(
    'LIMIT_EXCEEDED',
    `In ${url}, the lines that csv.skipFooter holds back are longer than ${MAX_RECORD_BYTES / 2 ** 20} MiB. ` +
      'Give a smaller number, or remove the footer from the file.',
    { file: url, option: 'csv.skipFooter' },
  );
}

/** Text in such an encoding is hardly ever valid UTF-8 too, unless it is all ASCII. */
export function isSingleByte(label: string): boolean {
  return /^(?:windows-|iso-8859-|koi8-|ibm866|macintosh|x-mac-)/.test(normalizeEncoding(label) ?? '');
}

/** Tells whether some bytes, which come in pieces, are valid UTF-8 and not all ASCII. */
export class Utf8Check {
  readonly #decoder = new TextDecoder('utf-8', { fatal: true });
  #isValid = true;
  #isAscii = true;

  /** Returns false once the bytes are invalid. */
  add(piece: Uint8Array): boolean {
    this.#isAscii &&= isAscii(piece);
    return this.#isAscii || this.#decodes(piece);
  }

  end(): boolean {
    return !this.#isAscii && this.#decodes();
  }

  #decodes(piece?: Uint8Array): boolean {
    try {
      if (this.#isValid) this.#decoder.decode(piece, { stream: piece !== undefined });
    } catch {
      this.#isValid = false;
    }
    return this.#isValid;
  }
}
