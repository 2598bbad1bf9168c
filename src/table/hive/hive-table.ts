import type { Location } from '../../core/location.ts';
import type { TableSpec } from '../metadata.ts';
import type {
  BeginResult,
  HistoryEntry,
  Intent,
  RepairOptions,
  RepairReport,
  Snapshot,
  SnapshotQuery,
  Table,
  TableState,
  Transaction,
} from '../table.ts';
import type { Head } from './journal.ts';
import { Journal } from './journal.ts';
import { repair } from './repair.ts';
import { findRoot, requireFolder } from './root.ts';
import { takeSnapshot } from './snapshot.ts';
import { decidedJobs, RECENT_JOBS, tableState } from './state.ts';
import { HiveTransaction } from './transaction.ts';

/** A plain folder of `name=value` folders, whose commits a journal keeps atomic. */
export class HiveTable implements Table {
  readonly location: Location;
  readonly #spec: TableSpec;
  readonly #takeoverAfter: number;

  constructor(location: Location, spec: TableSpec, takeoverAfter: number) {
    this.location = location;
    this.#spec = spec;
    this.#takeoverAfter = takeoverAfter;
  }

  async state(): Promise<TableState> {
    return tableState(await this.#head());
  }

  snapshot(query: SnapshotQuery = {}): Promise<Snapshot> {
    return takeSnapshot(this.location, this.#spec, query);
  }

  async begin(intent: Intent): Promise<BeginResult> {
    // A compaction may be asked of one partition folder. Any other job there is refused.
    const root = intent.mode === 'compact' ? await findRoot(this.location) : this.location;
    return new HiveTransaction({ ...intent, root, takeoverAfter: this.#takeoverAfter }).open();
  }

  async resume(intent: Intent): Promise<Transaction> {
    return new HiveTransaction({ ...intent, root: this.location, takeoverAfter: this.#takeoverAfter });
  }

  async history(): Promise<HistoryEntry[]> {
    const head = await this.#head();
    if (head.number === 0) await requireFolder(this.location);

    return decidedJobs(head)
      .slice(-RECENT_JOBS)
      .map((entry) => ({ ...entry, time: new Date(entry.time) }))
      .reverse();
  }

  repair(options: RepairOptions): Promise<RepairReport> {
    return repair(this.location, this.#takeoverAfter, options);
  }

  async #head(): Promise<Head> {
    return new Journal(await findRoot(this.location)).head();
  }
}
