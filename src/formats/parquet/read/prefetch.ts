import type { ByteRange } from '../../../core/storage.ts';
import type { DecodeRequest, InputFile, Prefetcher } from '../../format.ts';
import { FileBytes, mergeRanges, sizeOf } from './file-bytes.ts';
import { footerBytes, readFooter } from './footer.ts';
import { ReadPlan, tailBytesFor } from './plan.ts';

/** Up to this size, one request for the whole file is faster than one for its footer and more for its columns. */
const WHOLE_FILE_BYTES = 1024 * 1024;

/** The room for a footer when nothing else is wanted. A longer footer is fetched when its file is read. */
const FOOTER_BYTES = 1024 * 1024;

/** Fetches a file's footer and then, if they fit, the Bloom filters and column chunks that decoding starts with. */
export function parquetPrefetcher(request: DecodeRequest): Prefetcher {
  const { schema, columns, filter } = request;
  const isCount = columns.length === 0;
  const wantsEverything = !filter && schema.every((field, index) => field === columns[index]);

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

    const plan = new ReadPlan(await readFooter(bytes, endBytes), request);
    const [run] = plan.runs();
    const fits = (ranges: readonly ByteRange[]): boolean =>
      Math.min(file.size, endBytes + sizeOf(mergeRanges(run.filters)) + sizeOf(mergeRanges(ranges))) <= room;
    if (!fits([])) return bytes.asInputFile();

    // The deferred chunks come too if they fit, or a scan in which each file has a match would wait for each.
    const [{ ranges = [], deferred = [] } = {}] = await plan.fetchesFor(run, bytes);
    const all = [...ranges, ...deferred.map(({ range }) => range)];
    await bytes.prefetchMore([all, ranges].find(fits) ?? []);
    return bytes.asInputFile();
  }

  return { bytesFor, fetch };
}
