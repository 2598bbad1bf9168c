import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { isHierarchical } from '../../adapters/adls/namespace.ts';
import { openQuestions } from '../../adapters/adls/questions.ts';
import { AdlsStorage } from '../../adapters/adls/storage.ts';
import { conformanceCases } from '../../adapters/conformance/index.ts';
import { applyRemoval, planRemoval } from '../api/fs/remove.ts';
import { hasCode, messageOf } from '../core/error.ts';
import { childOf, folderOf, type Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath } from '../core/path.ts';
import { impliedFolder } from '../core/storage.ts';
import { locate } from '../locate/locate.ts';
import { type Check, PARTS, type Part, type Site, Skipped } from './check.ts';
import { Connection } from './connection.ts';
import { deltaLife, plainLife } from './lives.ts';
import { rivalChecks } from './rivals.ts';

export interface CheckResult {
  readonly part: Part | 'clean-up';
  readonly name: string;
  readonly outcome: 'passed' | 'failed' | 'skipped';
  /** Why it failed or was skipped, or what the service answered. */
  readonly detail?: string;
}

export interface CheckOptions {
  readonly only?: Part;
  readonly signal: AbortSignal;
  /** Gets the URL of the new folder, before anything is written in it. */
  onStart(folder: string): void;
  onResult(result: CheckResult): void;
}

/** Short pages let a few files test paging. */
const SHORT_PAGE = 10;

/** Each connection gets its own page size, because equal options would give them all one client and one set of sockets. */
const PAGE_SIZES = [undefined, SHORT_PAGE, 100, 1000];

const CHECKS: Record<Part, (site: Site) => Check[]> = {
  contract: contractChecks,
  delta: deltaLife,
  plain: plainLife,
  rivals: rivalChecks,
  azure: azureChecks,
};

/** Runs the checks in a new folder below `url`, and removes it. It rejects only if it cannot start, or is aborted. */
export async function checkStore(url: string, options: CheckOptions): Promise<void> {
  const { signal, onStart, onResult } = options;
  // Readers of a table skip a name that starts with `_`, so none sees our files even if the URL is a table's.
  const name = `_lakesink-check-${randomUUID()}`;
  const parent = await locate(url);
  const folder = childOf(parent, name);

  const connections: Connection[] = [];
  for (const pageSize of PAGE_SIZES) {
    const location = await locate(url, { s3: { pageSize }, adls: { pageSize } });
    connections.push(new Connection(childOf(location, name), signal));
  }

  // A wrong bucket or permission fails here, and so is not reported by every check.
  const newParents = await missingFolders(parent);
  await folder.storage.makeFolder(folder.path);
  onStart(folder.url);

  await runChecks({ folder, connections }, options);

  await Promise.all(connections.map((connection) => connection.close()));
  const removal = await resultOf('clean-up', {
    name: `${folder.url} is removed`,
    run: () => removeFolder(folder, newParents),
  });
  onResult(removal);
  // A folder that is left behind matters more than an interruption.
  if (removal.outcome === 'passed') signal.throwIfAborted();
}

async function runChecks(site: Site, { only, signal, onResult }: CheckOptions): Promise<void> {
  let isOutage = false;

  /** A request is retried for a while, so after an outage each further check would take that long to fail. */
  async function untilOutage(check: Check): Promise<unknown> {
    if (isOutage) throw new Skipped('The store stopped answering.');
    return check.run().catch((error) => {
      isOutage = hasCode(error, 'STORAGE') && error.retryable;
      throw error;
    });
  }

  for (const part of only ? [only] : PARTS) {
    for (const check of CHECKS[part](site)) {
      const result = await resultOf(part, { name: check.name, run: () => untilOutage(check) });
      if (signal.aborted) return;
      onResult(result);
    }
  }
}

async function resultOf(part: CheckResult['part'], { name, run }: Check): Promise<CheckResult> {
  try {
    const answer = await run();
    return { part, name, outcome: 'passed', detail: typeof answer === 'string' ? answer : undefined };
  } catch (error) {
    return { part, name, outcome: error instanceof Skipped ? 'skipped' : 'failed', detail: messageOf(error) };
  }
}

/** The paths of this folder and of those above it that do not exist yet, innermost first. */
async function missingFolders(location: Location): Promise<string[]> {
  const { storage, path, url } = location;
  const entry = await storage.stat(path).catch((error) => {
    // The credentials may be limited to what lies below this folder.
    if (hasCode(error, 'ACCESS_DENIED')) return impliedFolder(path);
    throw error;
  });
  if (entry === undefined) return path === '' ? [] : [path, ...(await missingFolders(folderOf(location)))];
  if (entry.isFolder) return [];
  throw invalidOption(`${url} is a file. Give a folder, in which the check can make one of its own.`, {
    file: url,
  });
}

async function removeFolder(folder: Location, newParents: readonly string[]): Promise<void> {
  const { storage, path } = folder;
  const { files, levels } = await planRemoval(folder, impliedFolder(path));
  const paths = files.map((file) => file.path);

  // Any of them may be a temp file, whose unfinished upload only `discard` ends.
  await storage.discard(paths);
  await applyRemoval(storage, [], levels);
  assert.ok(!(await storage.stat(path)), "The store still has it. Delete it with the store's own tools.");
  for (const parent of newParents) await storage.removeFolder(parent);
}

function contractChecks({ connections: [other, storage] }: Site): Check[] {
  return conformanceCases.map(({ name, run }, index) => ({
    name,
    run: () => run({ storage, other, folder: `contract/${index}`, manyFiles: 3 * SHORT_PAGE + 1 }),
  }));
}

function azureChecks({ folder: { storage, path } }: Site): Check[] {
  return openQuestions.map(({ name, isAboutDirectories, ask }, index) => ({
    name,
    async run() {
      if (!(storage instanceof AdlsStorage)) throw new Skipped('The store is not an Azure account.');
      const container = AdlsStorage.containerOf(storage);
      if (isAboutDirectories && (await isHierarchical(container)) === false) {
        throw new Skipped('The account has no hierarchical namespace.');
      }
      const folder = joinPath(path, `azure/${index}`);
      await storage.makeFolder(folder);
      return ask(container, folder);
    },
  }));
}
