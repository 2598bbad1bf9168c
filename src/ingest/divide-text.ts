// Cuts a CSV or JSON Lines file into splits for other threads.
//
// Each cut is a guess at a record's end. A thread's rows count only if the records before its split ended exactly at
// the cut, so a wrong guess, such as a line break in quotes, costs time and nothing else.

import type { Batch } from '../batch/batch.ts';
import type { InputFile } from '../formats/format.ts';
import { CR, LF, QUOTE } from '../formats/text/ascii.ts';
import { BLANK_BYTES, type InputOptions, textPieces } from '../formats/text/chunks.ts';
import { Input } from '../formats/text/input.ts';
import { Batcher, type RowReader } from '../formats/text/row-reader.ts';
import { type FinishedSplit, Lookahead, type Offer, type RecordsPlan, type Threads } from './splits.ts';
import type { InferredRowReader } from './types/inferred-reader.ts';

/** Each split costs a message and a reader, so a large file has larger splits. A small one still has many. */
const SPLITS_PER_FILE = 256;
const MIN_SPLIT_BYTES = 256 * 1024;
const MAX_SPLIT_BYTES = 768 * 1024;

/** After this many lines that seem to end inside quotes, the last line is as good a guess as any. */
const MAX_CUT_TRIES = 100;

interface TextSplit<Finished> {
  readonly chunks: Uint8Array[];
  readonly size: number;
  /** Whether it starts and ends at a cut. More text then follows, so it does not hold the file's footer. */
  readonly isBetweenCuts: boolean;
  offered?: { readonly offer: Offer<Finished>; readonly reader: RowReader };
}

/** Like `readBatches`, but yields the splits that other threads have read in place of their batches. */
export async function* divideText<Finished extends FinishedSplit>(
  file: InputFile,
  options: InputOptions,
  syntax: RecordsPlan['syntax'],
  open: (input: Input) => Promise<InferredRowReader>,
  threads: Threads<Finished>,
): AsyncGenerator<Batch | Finished> {
  const splitBytes = Math.min(Math.max(file.size / SPLITS_PER_FILE, MIN_SPLIT_BYTES), MAX_SPLIT_BYTES);
  const splits = new Lookahead<TextSplit<Finished>>(
    cutIntoSplits(textPieces(file, options), syntax, splitBytes),
  );
  /** The chunks left of a split that this thread has begun. */
  let begun: Uint8Array[] = [];

  async function* unclaimedText(): AsyncGenerator<Uint8Array> {
    for (let split = await splits.take(); split; split = await splits.take()) {
      split.offered?.offer.cancel();
      begun = split.chunks;
      for (let chunk = begun.shift(); chunk; chunk = begun.shift()) yield chunk;
    }
  }

  function offerTo(reader: InferredRowReader, split: TextSplit<Finished>): void {
    if (!split.isBetweenCuts) return;
    const plan = { kind: 'records', syntax, names: reader.records.names, state: reader.state } as const;
    const offer = threads.offer({ plan, chunks: split.chunks, schema: reader.wanted.schema });
    split.offered = offer && { offer, reader };
  }

  async function claim(split: TextSplit<Finished>): Promise<Finished | undefined> {
    const { offered } = split;
    split.offered = undefined;
    const finished = await offered?.offer.claim();
    if (finished) await splits.take();
    return finished;
  }

  try {
    const input = new Input(file, options, unclaimedText());
    const batcher = new Batcher(await open(input));
    for (;;) {
      for (let batch = batcher.next(); batch; batch = batcher.next()) yield batch;

      const { reader } = batcher;
      await splits.fill(threads.lookahead, (split) => offerTo(reader, split));
      const next = begun.length === 0 ? splits.first : undefined;
      const isUsable =
        next?.offered?.reader === reader && input.position === input.limit && !reader.records.followsBlank;
      const finished = isUsable && (await claim(next));
      if (finished) {
        input.line += finished.lines;
        yield finished;
      } else if (!(await input.refill(next?.size))) {
        return;
      }
    }
  } finally {
    await splits.close();
  }
}

/** Cuts the text into splits. The cuts depend only on the text, so the batches are the same with any number of threads. */
async function* cutIntoSplits(
  pieces: AsyncIterable<Uint8Array>,
  syntax: RecordsPlan['syntax'],
  splitBytes: number,
): AsyncGenerator<TextSplit<never>> {
  const hasQuotes = syntax !== 'json' && syntax.quote !== false;
  const delimiter = hasQuotes ? syntax.delimiter.charCodeAt(0) : undefined;
  let chunks: Uint8Array[] = [];
  let size = 0;
  let startsAtCut = false;

  try {
    for await (const piece of pieces) {
      if (piece.length === 0) continue;
      if (size + piece.length < splitBytes) {
        chunks.push(piece);
        size += piece.length;
        continue;
      }

      const cut = lastCut(Buffer.from(piece.buffer, piece.byteOffset, piece.length), delimiter);
      const end = cut || piece.length;
      chunks.push(piece.subarray(0, end));
      const split = { chunks, size: size + end, isBetweenCuts: startsAtCut && cut > 0 };
      startsAtCut = cut > 0;
      chunks = startsAtCut ? [piece.subarray(end)] : [];
      size = piece.length - end;
      yield split;
    }
  } catch (error) {
    if (size > 0) yield { chunks, size, isBetweenCuts: false };
    throw error;
  }
  if (size > 0) yield { chunks, size, isBetweenCuts: false };
}

/** The start of the last line that has text and seems to start a record, or 0. Only quoted CSV has a `delimiter`. */
function lastCut(text: Buffer, delimiter: number | undefined): number {
  const lastText = text.findLastIndex((byte) => BLANK_BYTES[byte] === 0);
  const lastLineEnd = lastText < 0 ? -1 : text.lastIndexOf(LF, lastText);

  let lineEnd = delimiter === undefined ? -1 : lastLineEnd;
  for (let tries = 0; tries < MAX_CUT_TRIES && lineEnd >= 0; tries++) {
    const quote = text.lastIndexOf(QUOTE, lineEnd);
    if (quote < 0 || closesField(text, quote, delimiter)) return lineEnd + 1;
    lineEnd = text.lastIndexOf(LF, quote);
  }
  return lastLineEnd + 1;
}

/** Whether the quote at this place seems to end a field. Doubled quotes are text, unless they are the whole field. */
function closesField(text: Buffer, quote: number, delimiter: number | undefined): boolean {
  const isEdge = (at: number): boolean => text[at] === delimiter || text[at] === LF || text[at] === CR;
  let count = 1;
  while (text[quote - count] === QUOTE) count++;
  return isEdge(quote + 1) && isEdge(quote - count) === (count % 2 === 0);
}
