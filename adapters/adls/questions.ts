// What Azure does where its documentation is silent, and where only an emulator has answered so far. Each question
// sends its requests as they are, without the adapter's ways around a quirk.

import assert from 'node:assert/strict';
import { quoteAll } from '../../src/core/error.ts';
import { prefixOf, relativeTo } from '../../src/core/path.ts';
import { failedWith, RequestError } from '../remote/errors.ts';
import type { Container } from './client.ts';
import { list, listPages, type PageOptions } from './list.ts';
import { detectNamespace, isHierarchical, MISSING_PARENT, rename, withParents } from './namespace.ts';

export interface Question {
  readonly name: string;
  /** Whether it has a meaning only on an account with a hierarchical namespace. */
  readonly isAboutDirectories: boolean;
  /**
   * Gives the service's answer as a sentence, and rejects only if the adapter relies on another, or if there was none.
   * It writes only below `folder`, which exists and is empty, and leaves its files there.
   */
  ask(container: Container, folder: string): Promise<string>;
}

const BYTES = Buffer.from('rows');

export const openQuestions: readonly Question[] = [
  {
    name: 'how is a rename onto a file answered, if it has If-None-Match?',
    isAboutDirectories: true,
    async ask(container, folder) {
      const [source, target] = [`${folder}/source`, `${folder}/target`];
      for (const path of [source, target]) await container.put(path, BYTES, {});
      return rename(container, source, target, { ifNoneMatch: '*' }).then(() => 'Accepted.', describeRefusal);
    },
  },
  {
    name: 'does Put Blob make missing parents?',
    isAboutDirectories: true,
    ask: (container, folder) =>
      container.put(`${folder}/a/b/file`, BYTES, {}).then(
        () => describeListing(container, folder),
        (error) => {
          const answer = describeRefusal(error);
          assert.ok(
            failedWith(error, ...MISSING_PARENT),
            `${answer} lakesink expects a code for a missing path.`,
          );
          return answer;
        },
      ),
  },
  {
    name: 'does a staged block, or its missing parent, show before it is committed?',
    isAboutDirectories: false,
    async ask(container, folder) {
      const path = `${folder}/a/file`;
      const blob = container.blob(path);
      try {
        return await container
          .send((options) => blob.stageBlock(btoa('block'), BYTES, BYTES.length, options))
          .then(() => describeListing(container, folder), describeRefusal);
      } finally {
        // Azure keeps an uncommitted block for a week. Put Blob drops it, and leaves a file that can be removed.
        await putWithParents(container, path);
      }
    },
  },
  {
    name: 'what becomes of a folder whose name ends in a dot?',
    isAboutDirectories: false,
    ask: (container, folder) =>
      putWithParents(container, `${folder}/Inc./file`).then(
        () => describeListing(container, folder),
        describeRefusal,
      ),
  },
  {
    name: 'what does List Paths give for a file?',
    isAboutDirectories: true,
    async ask(container, folder) {
      const path = `${folder}/file`;
      await container.put(path, BYTES, {});
      return container
        .send(async (options) => {
          const names: string[] = [];
          for await (const { name = '' } of container.paths.listPaths({ ...options, path })) names.push(name);
          return describeNames(folder, names);
        })
        .catch(describeRefusal);
    },
  },
  {
    name: "may this identity read the ACL of the container's root?",
    isAboutDirectories: false,
    async ask(container) {
      const answer = await container
        .send((options) => container.dfs('').getAccessControl(options))
        .then(() => 'Accepted.', describeRefusal);
      return `${answer} Commits ${(await isHierarchical(container)) ? 'rename' : 'copy'} their files.`;
    },
  },
  {
    name: 'which of 1, 2a, 2b and 3 does a listing of one level give, if startFrom is the full path of 2?',
    isAboutDirectories: false,
    async ask(container, folder) {
      const later = ['2a', '2b', '3'];
      for (const name of ['1', ...later]) await container.put(`${folder}/${name}`, BYTES, {});
      const answer = await describeListing(container, folder, { startFrom: `${folder}/2` }).catch(
        describeRefusal,
      );

      const listed: string[] = [];
      for await (const page of list(container, folder, { startAfter: '2' })) {
        listed.push(...page.map(({ path }) => relativeTo(folder, path)));
      }
      const missed = later.filter((name) => !listed.includes(name));
      assert.ok(missed.length === 0, `${answer} So lakesink misses ${missed.join(', ')}.`);
      return answer;
    },
  },
];

async function putWithParents(container: Container, path: string): Promise<void> {
  await withParents(await detectNamespace(container), path, () => container.put(path, BYTES, {}));
}

/** A refusal is an answer. An outage is not, so it is thrown again. */
function describeRefusal(error: unknown): string {
  if (!(error instanceof RequestError) || error.status === undefined || error.transient) throw error;
  return `Refused with ${error.message}.`;
}

async function describeListing(
  container: Container,
  folder: string,
  options: PageOptions = { recursive: true },
): Promise<string> {
  const names: string[] = [];
  for await (const { blobItems } of listPages(container, prefixOf(folder), options)) {
    names.push(...blobItems.map(({ name }) => name));
  }
  return describeNames(folder, names);
}

function describeNames(folder: string, paths: readonly string[]): string {
  return `Accepted. The listing has ${quoteAll(paths.map((path) => relativeTo(folder, path))) || 'nothing'}.`;
}
