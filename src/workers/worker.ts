import { isDeepStrictEqual } from 'node:util';
import { parentPort } from 'node:worker_threads';
import pLimit from 'p-limit';
import { Column } from '../batch/column.ts';
import { ByteBuffer } from '../core/byte-buffer.ts';
import type { EncodedRows, FileSpec } from '../formats/format.ts';
import { loadEncoder } from '../formats/index.ts';
import { type EncodedGroup, type PackedGroup, Workspace } from '../formats/parquet/write/workspace.ts';

/** A batch as plain data. */
export interface BatchCopy {
  readonly spec: FileSpec;
  readonly length: number;
  readonly columns: readonly { nulls: Uint8Array; words: Int32Array; heap: Uint8Array }[];
}

/** Keeps what was made for the last job, which the next question nearly always comes from. */
function rememberingLast<Spec, Made>(make: (spec: Spec) => Made): (spec: Spec) => Made {
  let last: { spec: Spec; made: Made } | undefined;
  return (spec) => {
    if (!last || !isDeepStrictEqual(last.spec, spec)) last = { spec, made: make(spec) };
    return last.made;
  };
}

const workspaceFor = rememberingLast((spec: FileSpec) => new Workspace(spec));
const encoderFor = rememberingLast(loadEncoder);
const encoded = new ByteBuffer();

const chores = {
  encodeGroup({ spec, group }: { spec: FileSpec; group: PackedGroup }): Promise<EncodedGroup> {
    return workspaceFor(spec).encodeRowGroup(group);
  },

  async encodeRows({ spec, length, columns: copies }: BatchCopy): Promise<EncodedRows> {
    const { schema } = spec;
    const columns = copies.map(({ nulls, words, heap }, index) => {
      const column = new Column(schema[index].type, nulls.length, ByteBuffer.over(heap));
      column.nulls.set(nulls);
      column.words.set(words);
      return column;
    });

    const ends = new Uint32Array(length);
    encoded.length = 0;
    (await encoderFor(spec)).encodeRows({ columns, length }, encoded, ends);
    return { bytes: new Uint8Array(encoded.contents()), ends };
  },
};

export type Chores = typeof chores;

/** Marked, since a module that is preloaded into every thread may send messages of its own. */
export interface Answer {
  readonly from: 'lakesink';
  readonly result?: unknown;
}

function answer(result?: unknown): void {
  parentPort?.postMessage({ from: 'lakesink', result } satisfies Answer);
}

// Answers are matched to questions by their order, so a failure must end the thread before the next is given.
const inOrder = pLimit(1);
parentPort?.on('message', ({ name, input }: { name: keyof Chores; input: never }) =>
  inOrder(async () => {
    try {
      answer(await chores[name](input));
    } catch {
      process.exit(1);
    }
  }),
);
answer();
