// Reads the log's files of JSON lines: commits, and one form of checkpoint.

import { StringDecoder } from 'node:string_decoder';
import { messageOf } from '../../../core/error.ts';
import type { Location } from '../../../core/location.ts';
import { isObject } from '../../../core/options.ts';
import { fileInMemory, openFile } from '../../../files/open-file.ts';
import { ReadAhead } from '../../../files/read-ahead.ts';
import type { InputFile } from '../../../formats/format.ts';
import { refuseIfNote } from '../../errors.ts';
import type { Action, CommitInfo } from './actions.ts';
import { parseAction } from './check-action.ts';
import { damaged, MAX_LINE_LENGTH } from './damage.ts';
import { inLog, type LogFile } from './log-files.ts';

/** A store may give a whole file as one chunk. It is parsed this much at a time. */
const GROUP_BYTES = 256 * 1024;

/** A commit's file, with its contents if they are remembered. */
export interface CommitFile extends LogFile {
  readonly bytes?: Uint8Array;
}

export interface Commit extends LogFile {
  /** In groups, so that a commit of any size is read in bounded memory. It can be iterated once. */
  readonly actions: AsyncIterable<Action[]>;
}

export interface ActionGroup {
  readonly version: number;
  readonly actions: readonly Action[];
}

/** If a clean-up has removed the file since it was listed, reading it is `DATASET_CHANGED`. */
export function openLogFile(root: Location, { name, size, bytes }: CommitFile): InputFile {
  const location = inLog(root, name);
  return bytes ? fileInMemory(location.url, bytes) : openFile(location, size);
}

/** Fetches nothing until actions are read. If the commits are read in the order given, the next few are fetched ahead. */
export function openCommits<File extends CommitFile>(
  root: Location,
  files: readonly File[],
  signal?: AbortSignal,
): (File & Commit)[] {
  const { inputs } = new ReadAhead(files.map((file) => openLogFile(root, file)));
  return files.map((file, index) => ({ ...file, actions: readActions(inputs[index], signal) }));
}

/** The actions of several commits as one stream of groups, each with the version of its commit. */
export async function* actionsIn(commits: readonly Commit[]): AsyncGenerator<ActionGroup> {
  for (const commit of commits) {
    for await (const actions of commit.actions) yield { version: commit.version, actions };
  }
}

/** Reads only as far as the `commitInfo`. Most writers put it first, and some versions of delta-rs put it last. */
export async function findCommitInfo(groups: Commit['actions']): Promise<CommitInfo> {
  for await (const actions of groups) {
    const info = actions.find(({ commitInfo }) => isObject(commitInfo))?.commitInfo;
    if (info) return info;
  }
  return {};
}

export async function* readActions(file: InputFile, signal?: AbortSignal): AsyncGenerator<Action[]> {
  let lineNumber = 0;
  let isEmpty = true;

  function checkLength(line: string): void {
    if (line.length > MAX_LINE_LENGTH)
      throw damaged(file.url, `line ${lineNumber + 1} is longer than 32 MiB`);
  }

  function parse(line: string): Action[] {
    checkLength(line);
    lineNumber++;
    if (line.trim() === '') return [];
    isEmpty = false;
    try {
      return [parseAction(line)];
    } catch (error) {
      refuseIfNote(file.url, line);
      throw damaged(file.url, `in line ${lineNumber}, ${messageOf(error)}`, error);
    }
  }

  const decoder = new StringDecoder();
  let unfinished = '';
  for await (const chunk of file.read()) {
    for (let start = 0; start < chunk.length; start += GROUP_BYTES) {
      signal?.throwIfAborted();
      const lines = decoder.write(chunk.subarray(start, start + GROUP_BYTES)).split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      yield lines.flatMap(parse);
      checkLength(unfinished);
    }
  }
  yield parse(unfinished + decoder.end());
  if (isEmpty) throw damaged(file.url, 'it is empty');
}
