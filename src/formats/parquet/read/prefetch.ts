import type { DecodeRequest, InputFile, Prefetcher } from '../../format.ts';
import { leavesIn, planFetches, projectColumns, sizeOf, tailBytesFor } from './decode.ts';
import { FileBytes, mergeRanges } from './file-bytes.ts';
import { footerBytes, readFooter } from './footer.ts';

/** Up to this size, one request for the whole file is faster than one for its footer and more for its columns. */
const WHOLE_FILE_BYTES = 1024 * 1024;

/** The room for a footer when nothing else is wanted. A longer footer is fetched when its file is read. */
const FOOTER_BYTES = 1024 * 1024;

/** Fetches a file's footer and then, if they fit, the column chunks that decoding starts with. */
export function parquetPrefetcher(request: DecodeRequest): Prefetcher {
  const { schema, columns, mayMatch } = request;
  const isCount = columns.length === 0;
  const wantsEverything = !mayMatch && schema.every((field, index) => field === columns[index]);

  function bytesFor({ size }: InputFile, maxBytes: number): number {
    return Math.min(size, maxBytes, isCount ? FOOTER_BYTES : size);
  }

  async function fetch(file: InputFile, maxBytes: number, signal: AbortSignal): Promise<InputFile> {
    const room = bytesFor(file, maxBytes);
    const isWhole = !isCount && file.size <= room && (wantsEverything || file.size <= WHOLE_FILE_BYTES);
    const tailBytes = isWhole ? file.size : tailBytesFor(file, request);
    if (tailBytes > maxBytes) return file;

    const bytes = new FileBytes(file, signal);
    const tail = await bytes.prefetchTail(tailBytes);
    const endBytes = Math.max(tail.length, footerBytes(tail));
    if (tail.length === file.size || endBytes > room) return bytes.asInputFile();

    await bytes.prefetchTail(endBytes);
    if (isCount) return bytes.asInputFile();

    const footer = await readFooter(bytes, endBytes);
    const [{ ranges }] = planFetches(footer, leavesIn(projectColumns(footer, request)), request);
    if (Math.min(file.size, endBytes + sizeOf(mergeRanges(ranges))) <= room) await bytes.prefetch(ranges);
    return bytes.asInputFile();
  }

  return { bytesFor, fetch };
}
