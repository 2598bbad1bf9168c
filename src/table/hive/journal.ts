import { LakesinkError, quoteAll } from '../../core/error.ts';
import type { Location } from '../../core/location.ts';
import { TableLogError } from '../../files/nesting.ts';
import { jsonBytes, provePutIfAbsent, readJson } from '../commit/store.ts';
import { isChangeLog } from './changes.ts';
import { journalFolder, recordNumber, recordPath } from './folder.ts';
import { EMPTY_STATE, type State } from './state.ts';

const FORMAT_VERSION = 2;

/** Records this far behind the newest may be trimmed. It is a constant of the format. */
const KEPT_RECORDS = 100;
const TRIM_AT_ONCE = 20;

/** The records of a folder that becomes a Delta table require this. No job's record may follow them. */
const CLOSED = 'delta';

interface JournalRecord extends State {
  readonly formatVersion: number;
  /** The table's id: random, and the same in all of a journal's records. */
  readonly dataset: string;
  /** Random for each record, so that a writer can recognise its own. */
  readonly nonce: string;
  /**
   * Names of later additions that a program must know in order to use the dataset. This version knows `delta`.
   * An addition that is safe to ignore needs no name, since unknown fields are copied from record to record.
   */
  readonly requires?: readonly string[];
}

/** A record that was the newest at some moment while it was being read. Number 0 stands for no journal. */
export interface Head extends JournalRecord {
  readonly number: number;
  /** By the store's clock. */
  readonly writtenAt: number;
}

const NO_JOURNAL: Head = {
  ...EMPTY_STATE,
  formatVersion: FORMAT_VERSION,
  dataset: '',
  nonce: '',
  number: 0,
  writtenAt: 0,
};

/** A listing of the journal: when each record was written, by number. */
type Records = ReadonlyMap<number, number>;

/** The journal that a job was writing to is gone, or has been replaced by another. */
export class FolderDeleted extends LakesinkError {
  constructor(root: Location) {
    super('CONFLICT', `${root.url} was deleted while this job was committing to it. Run the job again.`, {
      retryable: true,
    });
  }
}

export function isClosed({ requires }: State & Partial<Head>): boolean {
  return requires?.includes(CLOSED) ?? false;
}

/** Whether the folder belongs to a Delta table. One that is closed and not claimed is being converted. */
export function isClaimed(head: Head): boolean {
  return isClosed(head) && !head.definition;
}

/**
 * The state after an idle head that ends the journal. It has no pending job, so there is nothing to roll back.
 * `definition` is the metadata of the files that are yet to be converted.
 */
export function closed(head: Head, definition: State['definition']): Head {
  return { ...head, definition, requires: [CLOSED] };
}

export function refuseIfClaimed({ url }: Location, head: Head): void {
  if (!isClaimed(head)) return;
  throw new LakesinkError(
    'CONFLICT',
    `Another job has made ${url} a Delta table, and this call took it for a plain folder. Nothing was changed. ` +
      "Run it again, with format 'delta'.",
    { retryable: true, suggestions: [{ option: 'format', values: ['delta'] }] },
  );
}

export function refuseIfClosed(root: Location, head: Head): void {
  if (!isClosed(head)) return;
  refuseIfClaimed(root, head);
  throw new LakesinkError(
    'CONFLICT',
    `convertToDelta has closed ${root.url} as a Hive folder, so this call changed nothing. Run it again. If the ` +
      'conversion was interrupted, first call convertToDelta, which finishes it.',
    { retryable: true },
  );
}

/** Runs a step that fails if it meets `_delta_log`. If the journal says why that folder is there, that is the error. */
export async function explainingLog<Result>(root: Location, step: Promise<Result>): Promise<Result> {
  try {
    return await step;
  } catch (error) {
    if (error instanceof TableLogError) refuseIfClosed(root, await new Journal(root).head());
    throw error;
  }
}

/** A compare-and-swap register, made of numbered records that are put if absent. */
export class Journal {
  readonly root: Location;
  #listed: Records = new Map();

  constructor(root: Location) {
    this.root = root;
  }

  /** Reads the newest record. That costs only one listing if `known` is still the newest. */
  async head(known?: Head): Promise<Head> {
    const records = await this.#list();
    return known && isNewest(known, records) ? known : this.#newestOf(records);
  }

  /**
   * Tries to write `state` as the record after `from`, and returns the head afterwards. Only that head says what
   * happened, because the put's own answer can mislead: a reply can be lost, a retried put reports its own first
   * success as a conflict, and a stalled writer can put a number that was used and trimmed long ago.
   * If this rejects, the record may still be written later.
   */
  async advance(from: Head, state: State): Promise<Head> {
    if (!isClosed(state)) refuseIfClosed(this.root, from);
    await provePutIfAbsent(this.root);
    const number = from.number + 1;
    const record = recordAfter(from, state);
    const [put] = await Promise.allSettled([this.#put(number, record)]);
    const won = put.status === 'fulfilled' && put.value;

    const records = await this.#list();
    const writtenAt = records.get(number);
    const head =
      won && writtenAt !== undefined && newest(records) === number
        ? { ...record, number, writtenAt }
        : await this.#newestOf(records);

    if (from.number > 0 && !continues(head, from, records)) {
      if (won || head.nonce === record.nonce) await this.#remove([number]);
      throw new FolderDeleted(this.root);
    }
    if (put.status === 'rejected' && head.number === from.number) throw put.reason;
    return head;
  }

  /** Removes old records, going by the last listing, once there are enough to be worth a request. */
  async trim(): Promise<void> {
    const last = newest(this.#listed) - KEPT_RECORDS;
    const old = [...this.#listed.keys()].filter((number) => number <= last);
    if (old.length >= TRIM_AT_ONCE) await this.#remove(old);
  }

  async #newestOf(listed: Records): Promise<Head> {
    for (let records = listed; records.size > 0; ) {
      const number = newest(records);
      const record = await this.#get(number);

      // Between the listing and the get, the record may have been trimmed and then put again by a stalled writer.
      records = await this.#list();
      const writtenAt = records.get(number);
      if (record && writtenAt !== undefined && newest(records) < number + KEPT_RECORDS) {
        return { ...record, number, writtenAt };
      }
    }
    return NO_JOURNAL;
  }

  async #list(): Promise<Records> {
    const records = new Map<number, number>();
    for await (const page of this.root.storage.list(journalFolder(this.root))) {
      for (const { path, modifiedAt } of page) {
        const number = recordNumber(path);
        if (number !== undefined) records.set(number, modifiedAt);
      }
    }
    this.#listed = records;
    return records;
  }

  async #get(number: number): Promise<JournalRecord | undefined> {
    const record = await readJson(this.root.storage, recordPath(this.root, number), isValid);
    if (!record) return undefined;

    if (record.formatVersion > FORMAT_VERSION) throw this.#tooNew(`of format ${record.formatVersion}`);
    const unknown = record.requires?.filter((name) => name !== CLOSED) ?? [];
    if (unknown.length > 0) throw this.#tooNew(`that requires ${quoteAll(unknown)}`);
    return record.formatVersion === 1 ? fromFormat1(record) : record;
  }

  #tooNew(what: string): LakesinkError {
    return new LakesinkError(
      'UNSUPPORTED',
      `${this.root.url} has a journal ${what}, which this version does not know. Upgrade lakesink.`,
    );
  }

  #put(number: number, record: JournalRecord): Promise<boolean> {
    return this.root.storage.put(recordPath(this.root, number), jsonBytes(record), { ifAbsent: true });
  }

  #remove(numbers: readonly number[]): Promise<void> {
    return this.root.storage.remove(numbers.map((number) => recordPath(this.root, number)));
  }
}

function recordAfter(from: Head, state: State & Partial<Head>): JournalRecord {
  const { number: _number, writtenAt: _writtenAt, ...fields } = state;
  return {
    ...fields,
    formatVersion: FORMAT_VERSION,
    dataset: from.dataset || crypto.randomUUID(),
    nonce: crypto.randomUUID(),
  };
}

/** Format 1 has no version and no change log. Its count of jobs rises with each commit, so that is the version. */
function fromFormat1(record: JournalRecord): JournalRecord {
  const version = record.ended + (record.pending?.phase === 'committed' ? 1 : 0);
  return { ...record, version, changes: { since: version, partitions: {} } };
}

function newest(records: Records): number {
  let highest = 0;
  for (const number of records.keys()) highest = Math.max(highest, number);
  return highest;
}

function isNewest(head: Head, records: Records): boolean {
  return newest(records) === head.number && records.get(head.number) === head.writtenAt;
}

/** False if the folder was deleted since `from` was read, whether or not it was made again. */
function continues(head: Head, from: Head, records: Records): boolean {
  if (head.dataset !== from.dataset) return false;
  return head.number > from.number + 1 || records.get(from.number) === from.writtenAt;
}

/** Job ids and key digests become paths, so a record that holds anything else in them counts as damaged. */
function isValid(record: JournalRecord): boolean {
  if (record.formatVersion > FORMAT_VERSION) return true;
  const { formatVersion, recent, aborted, pending, loaded = [] } = record;
  const jobs = [...recent, ...aborted, ...loaded, ...(pending ? [pending] : [])].map(({ job }) => job);
  const names = [...jobs, ...(pending?.keys ?? [])];
  const isKnown = formatVersion === 1 || (formatVersion === FORMAT_VERSION && isChangeLog(record.changes));
  return (
    isKnown &&
    loaded.every(({ version }) => Number.isInteger(version)) &&
    names.every((name) => /^[\w-]+$/.test(name))
  );
}
