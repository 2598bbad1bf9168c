// The interface between the operations and a table's protocol. See README.md in this folder.

import type { Location } from '../core/location.ts';
import type { ChangeRange, RangeQuery } from './changes.ts';
import type { TableHead } from './commit/conflicts.ts';
import type { HistoryEntry } from './history.ts';
import type { Settings, SettingsEffect } from './metadata/settings.ts';
import type { Snapshot, SnapshotQuery } from './snapshot.ts';
import type { BeginResult, Intent, Transaction } from './transaction.ts';
import type {
  Inspection,
  MaintainRequest,
  Maintenance,
  MoveRequest,
  MoveResult,
  RepairRequest,
  RestoreRequest,
  RestoreResult,
  TableRepair,
  VacuumRequest,
  VacuumResult,
} from './upkeep.ts';

export interface Table {
  readonly protocol: 'hive' | 'delta';
  /** The folder that was opened. */
  readonly location: Location;
  state(): Promise<TableHead>;
  /** It writes nothing, and waits for no writer. */
  snapshot(query?: SnapshotQuery): Promise<Snapshot>;
  /** It reads no data file. Throws if the table keeps no earlier versions, or no longer those of the range. */
  changes(query: RangeQuery): Promise<ChangeRange>;
  /** Makes the checks that need no rows, so that a job that will fail or be skipped does not read its source. */
  begin(intent: Intent): Promise<BeginResult>;
  /** The transaction of a distributed job that `begin` has accepted, perhaps on another machine. */
  resume(intent: Intent): Promise<Transaction>;
  /** What an `alter` with these settings would do to the newest version. Throws if the table cannot take them. */
  effectOf(settings: Settings, signal?: AbortSignal): Promise<SettingsEffect>;
  /** Newest first, with the jobs in progress, and at most `limit` entries in all. It writes nothing. */
  history(limit?: number): Promise<HistoryEntry[]>;
  /** It writes nothing. */
  inspect(): Promise<Inspection>;
  /** Throws if the options ask for less than the table's retention. It changes nothing. */
  beginMaintenance(request: MaintainRequest): Promise<Maintenance>;
  repair(options: RepairRequest): Promise<TableRepair>;
  /** Moves those of the files whose paths engines would spell differently in a log. Gives nothing if there are none. */
  moveFiles(request: MoveRequest): Promise<MoveResult | undefined>;
  vacuum(options: VacuumRequest): Promise<VacuumResult>;
  /** `asOf` is a version, or the time at which it was the newest. */
  restore(asOf: number | Date, request: RestoreRequest): Promise<RestoreResult>;
}

/** What a `Dataset` remembers of its table from one call to the next. Each protocol keeps its own kind of entry. */
export class TableCache {
  /** The name of a log's file that showed which protocol the table has. Looking it up again is cheaper than a listing. */
  evidence: string | undefined;
  readonly #entries = new Map<unknown, unknown>();

  /** The one instance of this class, which is made on first use. */
  of<Entry>(Kind: new () => Entry): Entry {
    if (!this.#entries.has(Kind)) this.#entries.set(Kind, new Kind());
    return this.#entries.get(Kind) as Entry;
  }
}
