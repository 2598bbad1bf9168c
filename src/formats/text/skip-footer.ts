import { LakesinkError } from '../../core/error.ts';
import { MAX_RECORD_BYTES } from '../../schema/limits.ts';
import { byteSet, CR, LF } from './ascii.ts';

/** A line of only these is blank, as are the empty rows that a spreadsheet saves below its table. */
export const BLANK_BYTES = byteSet([...Buffer.from(' \t\r\n,;|')]);

/** The text without its last `count` lines. Blank lines among and below them go too, and do not count. */
export async function* withoutFooter(
  url: string,
  pieces: AsyncIterable<Uint8Array>,
  count: number,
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
  yield release();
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
  );
}
