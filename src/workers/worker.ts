import { isDeepStrictEqual } from 'node:util';
import { parentPort } from 'node:worker_threads';
import pLimit from 'p-limit';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { EncodedGroup, EncodedRows, FileSpec } from '../formats/format.ts';
import { loadFormat } from '../formats/index.ts';
import { type PackedGroup, RowGroupEncoder } from '../formats/parquet/write/encoder.ts';
import { type ColumnCopy, fromCopy } from './column-copy.ts';
import type { SplitTask } from './encode-split.ts';
import type { EncodedSplit } from './split-job.ts';

/** A batch as plain data, which can be sent to a thread. */
export interface BatchCopy {
  readonly spec: FileSpec;
  readonly length: number;
  readonly columns: readonly ColumnCopy[];
}

/** Caches the result for the last spec, since consecutive tasks nearly always come from one job. */
function memoizeLast<Spec, Made>(make: (spec: Spec) => Made): (spec: Spec) => Made {
  let last: { spec: Spec; made: Made } | undefined;
  return (spec) => {
    if (!last || !isDeepStrictEqual(last.spec, spec)) last = { spec, made: make(spec) };
    return last.made;
  };
}

const groupEncoderFor = memoizeLast((spec: FileSpec) => new RowGroupEncoder(spec));
const encoderFor = memoizeLast(async ({ schema, format }: FileSpec) =>
  (await loadFormat(format.name)).encoder(schema, format),
);
const encoded = new ByteBuffer();

const tasks = {
  async encodeSplit(task: SplitTask): Promise<EncodedSplit | undefined> {
    const { encodeSplit } = await import('./encode-split.ts');
    return encodeSplit(task, await encoderFor(task.job.spec));
  },

  encodeRowGroup({ spec, group }: { spec: FileSpec; group: PackedGroup }): Promise<EncodedGroup> {
    return groupEncoderFor(spec).encodeRowGroup(group);
  },

  async encodeRows({ spec, length, columns: copies }: BatchCopy): Promise<EncodedRows> {
    const columns = copies.map(fromCopy);
    const ends = new Uint32Array(length);
    encoded.length = 0;
    (await encoderFor(spec)).encodeRows({ columns, length }, encoded, ends);
    return { bytes: new Uint8Array(encoded.contents()), ends };
  },
};

export type Tasks = typeof tasks;

/** `from` tells our replies from the messages of a module that is preloaded into every thread. */
export interface Reply {
  readonly from: 'lakesink';
  readonly result?: unknown;
}

function reply(result?: unknown): void {
  parentPort?.postMessage({ from: 'lakesink', result } satisfies Reply);
}

// Replies are matched to tasks by their order, so a failure must end the thread before the next reply.
const inOrder = pLimit(1);
parentPort?.on('message', ([[name, input]]: Map<keyof Tasks, never>) =>
  inOrder(async () => {
    try {
      reply(await tasks[name](input));
    } catch {
      process.exit(1);
    }
  }),
);
reply();
