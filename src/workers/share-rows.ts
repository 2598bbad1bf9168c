import type { Batch } from '../batch/batch.ts';
import { LakesinkError } from '../core/error.ts';
import type { EncodedRows, Encoder, FileSpec } from '../formats/format.ts';
import { SecondCore } from './thread.ts';

/** Below this many bytes of encoded rows, starting a thread costs a job more than it saves. */
const WORTH_A_THREAD = 16 * 1024 * 1024;

/** More is not worth copying. It also keeps every row that is sent far below the limit on its size. */
const MAX_HEAP_BYTES = 2 * 1024 * 1024;

/** Lets the second core encode a large job's rows while the main thread takes in the next. */
export function sharingRows(encoder: Encoder, spec: FileSpec): Encoder {
  let encodedBytes = 0;

  return {
    startFile: () => encoder.startFile(),

    encodeRows(batch, out, ends) {
      const start = out.length;
      encoder.encodeRows(batch, out, ends);
      encodedBytes += out.length - start;
    },

    encodeAside(batch) {
      const core = encodedBytes > WORTH_A_THREAD ? SecondCore.start() : undefined;
      // Packing a Parquet row costs no more than sending it. There the thread is started for the row groups.
      if (!core?.isFree || spec.format.name === 'parquet') return undefined;
      const size = heapBytes(batch);
      if (size > MAX_HEAP_BYTES) return undefined;

      const columns = batch.columns.map(({ nulls, words, heap }) => ({ nulls, words, heap: heap.bytes }));
      return core.ask('encodeRows', { spec, length: batch.length, columns }, size).then(orFail);
    },
  };
}

/** A copy takes the whole of each buffer, once. */
function heapBytes({ columns }: Batch): number {
  const buffers = new Set(columns.map(({ heap }) => heap.bytes.buffer));
  return [...buffers].reduce((sum, buffer) => sum + buffer.byteLength, 0);
}

/** The batch's memory has been reused by now, so its rows cannot be encoded here instead. */
function orFail(rows: EncodedRows | undefined): EncodedRows {
  if (rows) return rows;
  throw new LakesinkError(
    'STORAGE',
    'The thread that was encoding rows died, perhaps for lack of memory. Nothing was written. Run the job again.',
    { retryable: true },
  );
}
