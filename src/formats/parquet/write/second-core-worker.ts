import { isDeepStrictEqual } from 'node:util';
import { parentPort } from 'node:worker_threads';
import pLimit from 'p-limit';
import { type FileSpec, type PackedGroup, Workspace } from './workspace.ts';

/** Answers come in the order of their questions. */
const inOrder = pLimit(1);
let last: { spec: FileSpec; workspace: Workspace } | undefined;

// A failure is left unhandled: it ends this thread, and the main one then meets it for itself.
parentPort?.on('message', ({ spec, group }: { spec: FileSpec; group: PackedGroup }) =>
  inOrder(async () => {
    if (!last || !isDeepStrictEqual(last.spec, spec)) last = { spec, workspace: new Workspace(spec) };
    parentPort?.postMessage(await last.workspace.encodeRowGroup(group));
  }),
);
