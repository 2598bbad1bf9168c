// The state of a Delta table at a version, apart from its files.

import { mapInParallel } from '../../../core/async.ts';
import { LakesinkError } from '../../../core/error.ts';
import { concatenate, type Location } from '../../../core/location.ts';
import { notFound } from '../../../files/open-file.ts';
import { restartIfChanged } from '../../commit/retry.ts';
import type { TableMetadata } from '../../metadata/metadata.ts';
import { TableCache } from '../../table.ts';
import type { Action, DomainMetadata, Txn } from './actions.ts';
import { damaged } from './damage.ts';
import { checkReadable, type Definition } from './features.ts';
import type { Checkpoint, LogFile, LogListing, Segment } from './log-files.ts';
import {
  commitsBetween,
  gapInLog,
  inLog,
  keptCommits,
  lastCheckpointHint,
  listLog,
  newestVersion,
  oldestVersion,
  segmentOf,
} from './log-files.ts';
import { Txns } from './markers.ts';
import { fallbackFinder, readCheckpoint } from './read-checkpoint.ts';
import type { ActionGroup, Commit, CommitFile } from './read-commits.ts';
import { actionsIn, openCommits, openLogFile } from './read-commits.ts';
import { tableMetadata } from './schema-json.ts';

/** One version of a table that we can read. It never changes. `replay.ts` streams its files. */
export interface LogState extends Segment, Definition {
  readonly commits: readonly CommitFile[];
  readonly metadata: TableMetadata;
  readonly txns: Txns;
  /** The domains that have not been removed, by name. */
  readonly domains: ReadonlyMap<string, DomainMetadata>;
}

/** What a `Dataset` remembers of the log from one call to the next. */
class LogCache {
  newest?: {
    readonly state: LogState;
    /** The state's last commit, or its checkpoint if that is all there is, and the first bytes of that file. */
    readonly commit: LogFile;
    readonly start: Buffer;
  };
}

/** The newest commits are remembered whole, up to this many bytes in all. */
const REMEMBERED_BYTES = 8 * 1024 * 1024;

/** A larger commit of our own is not remembered. Parsing it takes time, which is wasted if the process then ends. */
const MAX_OWN_COMMIT_BYTES = 256 * 1024;

/** A commit starts with its time or with a random id, so this much tells it from another of the same size. */
const START_BYTES = 1024;

/** If a checkpoint saves reading more commits than this, it is read in their place. */
const CHECKPOINT_COST = 20;

const CONCURRENCY = 16;

const STATE_KINDS = ['protocol', 'metaData', 'txn', 'domainMetadata'] as const;

export class DeltaLog {
  readonly root: Location;
  readonly #cache: TableCache;

  constructor(root: Location, cache = new TableCache()) {
    this.root = root;
    this.#cache = cache;
  }

  /** The newest version, or nothing before the first commit. Only what is new since the last call is fetched. */
  latest(signal?: AbortSignal): Promise<LogState | undefined> {
    return restartIfChanged(signal, async () => {
      const cache = this.#cache.of(LogCache);
      const newest = await this.#readNewest(cache.newest, signal);
      cache.newest = newest;
      this.#cache.evidence = newest?.commit.name;
      return newest?.state;
    });
  }

  /** Takes note of the commit that this process has put after `previous`, so that the next call need not fetch it. */
  async remember(previous: LogState, commit: Required<CommitFile>): Promise<void> {
    if (commit.size > MAX_OWN_COMMIT_BYTES) return;
    const commits = [...previous.commits, commit];
    const segment = { version: commit.version, checkpoint: previous.checkpoint, commits };
    const state = await this.#replay(segment, commits, previous);
    const start = await this.#startOf(commit);

    const cache = this.#cache.of(LogCache);
    if (cache.newest?.state.version !== previous.version) return;
    cache.newest = { state, commit, start };
    this.#cache.evidence = commit.name;
  }

  /** Fails with `NOT_FOUND` if there is no table, or it has no such version, or has it no longer. */
  at(version: number, signal?: AbortSignal): Promise<LogState> {
    return restartIfChanged(signal, async () => {
      const listing = await listLog(this.root, 0, signal);
      const segment = version >= listing.start && segmentOf(listing, version);
      if (segment) return this.#replay(segment, [], undefined, signal);

      const [oldest, newest] = [oldestVersion(listing), newestVersion(listing)];
      if (newest < 0) throw notFound(this.root);
      if (version >= oldest && version <= newest) throw gapInLog(this.root, listing, version);
      throw new LakesinkError(
        'NOT_FOUND',
        `${this.root.url} has no version ${version}. Its log holds the versions ${oldest} to ${newest}.`,
        { option: 'asOf' },
      );
    });
  }

  /** The commits after `version` up to that of `state`, oldest first, or nothing if a clean-up has removed any. */
  async commitsAfter(version: number, state: LogState, signal?: AbortSignal): Promise<Commit[] | undefined> {
    const files =
      commitsBetween(state.commits, version, state.version) ??
      commitsBetween(keptCommits(await listLog(this.root, version + 1, signal)), version, state.version);
    return files && openCommits(this.root, files, signal);
  }

  /** The actions between two states. Gives nothing if a clean-up has removed any, or the table was made anew. */
  async actionsBetween(
    earlier: LogState,
    later: LogState,
    signal?: AbortSignal,
  ): Promise<AsyncIterable<ActionGroup> | undefined> {
    if (later.metaData.id !== earlier.metaData.id || later.version < earlier.version) return undefined;
    const commits = await this.commitsAfter(earlier.version, later, signal);
    return commits && actionsIn(commits);
  }

  async #readNewest(known: LogCache['newest'], signal?: AbortSignal): Promise<LogCache['newest']> {
    // The listing starts at the remembered checkpoint, and not at the last commit, to notice a clean-up.
    const from = known ? known.state.checkpoint?.version : await lastCheckpointHint(this.root);
    // These two run together, since the time from here to a commit's put limits the rate of commits.
    const [{ listing, segment }, hasSameStart] = await Promise.all([
      this.#listNewest(from, signal),
      known && this.#hasSameStart(known),
    ]);
    if (!segment) return undefined;

    const base = known && hasSameStart && isListed(known.commit, listing) ? known.state : undefined;
    const state = await this.#replay(segment, keptCommits(listing), base, signal);
    if (known && base?.version === state.version) return { ...known, state };

    const last = state.commits.at(-1) ?? listing.commits.find(({ version }) => version === state.version);
    const commit = last ?? (state.checkpoint?.parts[0] as LogFile);
    return { state, commit, start: await this.#startOf(commit) };
  }

  /** Lists the log and finds the files of its newest version. An empty log has no segment. */
  async #listNewest(from = 0, signal?: AbortSignal): Promise<{ listing: LogListing; segment?: Segment }> {
    const first = await listLog(this.root, from, signal);
    const seen = newestVersion(first);
    if (seen < 0 && from === 0) return { listing: first };
    const segment = seen < 0 ? undefined : segmentOf(first, seen);
    if (segment) return { listing: first, segment };

    // The hint may be wrong, or the listing may have missed a commit that was made while it ran.
    // A second listing of the whole log shows all that there is up to the version seen in the first.
    const hint = (await lastCheckpointHint(this.root)) ?? -1;
    const listing = await listLog(this.root, 0, signal);
    const newest = Math.max(hint, newestVersion(listing));
    if (newest < 0) return { listing };

    const found =
      segmentOf(listing, newest) ?? (seen >= Math.max(0, hint) ? segmentOf(listing, seen) : undefined);
    if (!found) throw gapInLog(this.root, listing, newest);
    return { listing, segment: found };
  }

  /** A store's clock may tick in seconds, so size and time alone would miss a table that was quickly made anew. */
  #hasSameStart({ commit, start }: NonNullable<LogCache['newest']>): Promise<boolean> {
    return this.#startOf({ ...commit, bytes: undefined }).then(
      (found) => found.equals(start),
      () => false,
    );
  }

  #startOf(file: CommitFile): Promise<Buffer> {
    return concatenate(
      openLogFile(this.root, file).read({ start: 0, end: Math.min(file.size, START_BYTES) }),
    );
  }

  /** Goes on from `known` if `listed` has all the commits since, and otherwise from the segment's start. */
  async #replay(
    segment: Segment,
    listed: readonly LogFile[],
    known: LogState | undefined,
    signal?: AbortSignal,
  ): Promise<LogState> {
    const since = known && commitsBetween(listed, known.version, segment.version);
    const base = since && since.length <= segment.commits.length + CHECKPOINT_COST ? known : undefined;
    const commits = await this.#withContents(segment.commits, known);

    const state = base ? new Reconciliation(base) : await this.#reconcile(segment.checkpoint, signal);
    const fetched = new Map(commits.map((commit) => [commit.version, commit]));
    const unread = base && since ? since.map((file) => fetched.get(file.version) ?? file) : commits;
    for (const { actions } of openCommits(this.root, unread, signal)) await state.apply(actions);

    const { protocol, metaData, txns, domains } = state;
    if (!protocol || !metaData)
      throw damaged(
        inLog(this.root).url,
        `version ${segment.version} has no ${protocol ? 'metaData' : 'protocol'}`,
      );

    const definition = { protocol, metaData };
    checkReadable(this.root.url, definition);
    const isSame = base?.protocol === protocol && base.metaData === metaData;
    const metadata = isSame ? base.metadata : tableMetadata(this.root.url, definition);
    return { ...segment, ...definition, commits, metadata, txns, domains };
  }

  /** The state at a checkpoint, or the empty one before the first commit. */
  async #reconcile(
    checkpoint: Checkpoint | undefined,
    signal?: AbortSignal,
    findFallback = fallbackFinder(this.root, signal),
  ): Promise<Reconciliation> {
    if (!checkpoint) return new Reconciliation();
    try {
      const state = new Reconciliation();
      await state.apply(readCheckpoint(this.root, checkpoint, STATE_KINDS, signal));
      return state;
    } catch (error) {
      const fallback = await findFallback(checkpoint, error);
      const state = await this.#reconcile(fallback.checkpoint, signal, findFallback);
      for (const { actions } of openCommits(this.root, fallback.commits, signal)) await state.apply(actions);
      return state;
    }
  }

  /** Gives the newest commits their bytes, as far as those may be remembered. It fetches the ones that `known` lacks. */
  async #withContents(commits: readonly CommitFile[], known: LogState | undefined): Promise<CommitFile[]> {
    const remembered = new Map(known?.commits.map(({ version, bytes }) => [version, bytes]));
    let room = REMEMBERED_BYTES;
    const lastTooOld = commits.findLastIndex(({ size }) => {
      room -= size;
      return room < 0;
    });

    return mapInParallel(commits, CONCURRENCY, async (commit, index) => {
      if (index <= lastTooOld) return { ...commit, bytes: undefined };
      const bytes =
        remembered.get(commit.version) ??
        commit.bytes ??
        (await concatenate(openLogFile(this.root, commit).read()));
      return { ...commit, bytes };
    });
  }
}

function isListed({ name, size, modifiedAt }: LogFile, { commits }: LogListing): boolean {
  return commits.some(
    (listed) => listed.name === name && listed.size === size && listed.modifiedAt === modifiedAt,
  );
}

/** The protocol's rules for all actions but those on files: the latest of each wins. */
class Reconciliation {
  protocol: Action['protocol'];
  metaData: Action['metaData'];
  txns: Txns;
  readonly domains: Map<string, DomainMetadata>;

  constructor(base?: LogState) {
    this.protocol = base?.protocol;
    this.metaData = base?.metaData;
    this.txns = base?.txns ?? new Txns();
    this.domains = new Map(base?.domains);
  }

  async apply(groups: AsyncIterable<readonly Action[]>): Promise<void> {
    const txns: Txn[] = [];
    for await (const actions of groups) {
      for (const { protocol, metaData, txn, domainMetadata: domain } of actions) {
        this.protocol = protocol ?? this.protocol;
        this.metaData = metaData ?? this.metaData;
        if (txn) txns.push(txn);
        if (domain?.removed) this.domains.delete(domain.domain);
        else if (domain) this.domains.set(domain.domain, domain);
      }
    }
    this.txns = this.txns.with(txns);
  }
}
