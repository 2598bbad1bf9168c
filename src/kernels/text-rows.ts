// Calls the kernels that turn CSV and JSON Lines into packed rows. The tables that it lays out for them are the classes
// of assembly/row-writer.ts, with a 32-bit word for each field.

import { isUtf8 } from 'node:buffer';
import type { Address } from './exports.ts';
import type { Kernels } from './kernels.ts';

/** The types that the kernels read. In a column of any other, they take only null. */
const TYPES = [
  'string',
  'boolean',
  'byte',
  'short',
  'int',
  'long',
  'float',
  'double',
  'date',
  'timestamp',
  'timestamp_ntz',
];

const CELL_WORDS = 3;
const COLUMN_WORDS = 4;
const NO_MAX_BYTES = 2 ** 32 - 1;

/** The kernels give up if rows take more than this many times their text, as two bytes of text may become 13. */
const MAX_EXPANSION = 7;

/** A record has at least one byte of text and a line end. */
const MIN_RECORD_BYTES = 2;

const LF = 0x0a;

export interface TextColumn {
  /** The column's index in `TextTable.names`. If it is absent, the column is null in every row. */
  readonly cell?: number;
  /** The kind of the column's type. If it is absent, the kernel gives up at any value but null. */
  readonly kind?: string;
  readonly isRequired: boolean;
  readonly maxBytes?: number;
}

export interface TextTable {
  readonly syntax: { readonly delimiter: string; readonly escaper: string } | 'json';
  readonly names: readonly string[];
  readonly columns: readonly TextColumn[];
  /** The columns that decide a row's file. */
  readonly keyColumns: readonly TextColumn[];
}

/** The packed rows that a kernel has made of some text. They lie in the kernels' memory. */
export interface TextRows {
  readonly lines: number;
  readonly count: number;
  readonly start: Address;
  /** The address of each row's end, in four bytes. */
  readonly ends: Address;
  /** A slice for each row, whose bytes are the packed cells of its key columns. */
  readonly keys: Address;
}

/** Returns nothing if the text is not whole lines of UTF-8, if the kernel gives up, or if the rows pass `maxBytes`. */
export function readTextRows(
  kernels: Kernels,
  { syntax, names, columns, keyColumns }: TextTable,
  chunks: readonly Uint8Array[],
  maxBytes: number,
): TextRows | undefined {
  const size = chunks.reduce((sum, { length }) => sum + length, 0);
  const text = kernels.allocate(size);
  let textEnd = text;
  for (const chunk of chunks) {
    kernels.memory.write(textEnd, chunk);
    textEnd += chunk.length;
  }
  if (kernels.bytes(text, textEnd).at(-1) !== LF || !isUtf8(kernels.bytes(text, textEnd))) return undefined;

  // One more cell follows those of the text. It stays cleared, which means that it is missing.
  const cells = kernels.placeWords(new Array(CELL_WORDS * (names.length + 1)).fill(0));
  const room = Math.min(MAX_EXPANSION * size, maxBytes);

  function placeOutput(list: readonly TextColumn[], out: Address): Address {
    const words = list.flatMap(({ cell = names.length, kind = '', isRequired, maxBytes = NO_MAX_BYTES }) => [
      cells + 4 * CELL_WORDS * cell,
      1 + TYPES.indexOf(kind),
      Number(isRequired),
      maxBytes,
    ]);
    const first = kernels.placeWords(words);
    return kernels.placeWords([first, first + 4 * COLUMN_WORDS * list.length, out, out + room]);
  }

  const start = kernels.allocate(room);
  const outputs = [placeOutput(columns, start), placeOutput(keyColumns, kernels.allocate(room))];
  const maxRows = Math.floor(size / MIN_RECORD_BYTES);
  const ends = kernels.allocate(4 * maxRows);
  const keys = kernels.allocate(8 * maxRows);
  const settings = [cells, names.length, ...outputs, maxRows, ends, keys];
  // The kernel counts rows and lines in the two words after the settings.
  const writer = kernels.placeWords([...settings, 0, 0]);

  if (syntax === 'json') {
    const slices = placeKeys(kernels, names);
    if (!kernels.call.readJsonLines(writer, text, textEnd, slices)) return undefined;
  } else {
    const { delimiter, escaper } = syntax;
    if (!kernels.call.readCsv(writer, text, textEnd, delimiter.charCodeAt(0), escaper.charCodeAt(0)))
      return undefined;
  }
  const [count, lines] = kernels.words(writer + 4 * settings.length, 2);
  return { lines, count, start, ends, keys };
}

function placeKeys(kernels: Kernels, names: readonly string[]): Address {
  const keys = names.map((name) => Buffer.from(JSON.stringify(name)));
  return kernels.placeWords(keys.flatMap((key) => [kernels.place(key), key.length]));
}
