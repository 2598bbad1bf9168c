import { LakesinkError, messageOf, quote } from '../core/error.ts';
import type { WriteResult } from '../operations/job.ts';
import type { WriteRequest } from '../operations/request.ts';
import { prepareWrite } from '../operations/write.ts';
import { inCallOrder } from '../table/commit/call-order.ts';
import { retryAfter } from '../table/commit/retry.ts';
import type { TableRef } from '../table/open.ts';
import { OffsetLog } from './offset-log.ts';
import { OffsetFilter, type OpenRows } from './offsets.ts';
import { ReplayingWrite } from './replay.ts';

/**
 * One whole job. The jobs of one stream run in call order. Whatever happens, the source is closed.
 * If a rival moves a stream's offset meanwhile, a source that `canRepeat` is read again. A sink's or a connector's
 * job records its rows instead, and outlasts other conflicts too.
 */
export async function write(
  ref: TableRef,
  open: OpenRows,
  request: WriteRequest,
  canRepeat = false,
): Promise<WriteResult> {
  const { signal, isEndless } = request.job;
  const replaying = isEndless ? new ReplayingWrite(ref, open, request) : undefined;
  const log = !replaying && request.stream && request.deadLetters ? new OffsetLog(request) : undefined;
  const source = replaying?.source ?? new OffsetFilter(ref, open, request, log);
  const stream = request.stream?.stream;

  async function attempt(): Promise<WriteResult> {
    const job = await (replaying?.prepare() ?? prepareWrite(ref, source, source.placingLetters(request)));
    const result = await job.commit();
    if (result.status === 'committed') source.rememberGaps();
    return result;
  }
  const run = (): Promise<WriteResult> =>
    canRepeat && !replaying ? retryAfter(['stream'], signal, attempt) : attempt();

  try {
    if (stream === undefined) return await run();
    // Only its rows show which streams a function names, so such a job takes its turn with those of every stream.
    const name = typeof stream === 'string' ? stream : undefined;
    return await inCallOrder(ref.identify(), ['streams', name], signal, (earlierFailure) => {
      if (earlierFailure) throw notTried(ref, name, earlierFailure.cause);
      return run();
    });
  } finally {
    await Promise.allSettled([source.close(), log?.clear()]);
  }
}

/** This job's offsets would pass over the failed job's rows, and a redelivery of those would then be dropped. */
function notTried({ url }: TableRef, stream: string | undefined, cause: unknown): LakesinkError {
  const streams = stream === undefined ? 'the streams' : `stream ${quote(stream)}`;
  return new LakesinkError(
    'CONFLICT',
    `An earlier write to ${streams} of ${url} failed, so this one was not tried. ` +
      `Write both again, in order. The cause: ${messageOf(cause)}`,
    { retryable: true, cause },
  );
}
