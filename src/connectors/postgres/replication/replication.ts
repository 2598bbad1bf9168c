import { Dataset, dataset } from '../../../api/dataset.ts';
import { quote } from '../../../core/error.ts';
import { invalidOption } from '../../../core/options.ts';
import { checkUrl } from '../../../locate/locate.ts';
import type { WriteResult } from '../../../operations/job.ts';
import { percent } from '../../../partition/hive-names.ts';
import { parseDeclared } from '../../../schema/declared.ts';
import { type CommitLimits, commitLimits } from '../../../streaming/commit-every.ts';
import { warn } from '../../../streaming/warnings.ts';
import { settingsOf } from '../../../table/metadata/settings.ts';
import type { TableRef } from '../../../table/open.ts';
import type { ColumnChoice } from './definition.ts';
import type { ReplicaCommit, ReplicatedTable, ReplicateOptions, TableName, TableOptions } from './options.ts';
import { checkedTables } from './options.ts';
import { Replica } from './replica.ts';

/** An entry of `tables`. It follows whichever table has its name. */
export interface Target {
  readonly name: TableName;
  readonly choice: ColumnChoice;
  readonly replica: Replica;
  readonly totals: ReplicatedTable;
  /** Set until `resync` has copied it. */
  isResyncing: boolean;
}

/** What one call of `replicate` keeps from one session to the next. Positions and definitions are read anew by each session. */
export class Replication {
  readonly options: ReplicateOptions;
  readonly name: string;
  readonly tables: readonly TableOptions[];
  readonly every: CommitLimits;
  readonly isOnce: boolean;
  /** Empty until a session has looked the names up. */
  targets: readonly Target[] = [];
  /** With `once`, the position to reach. */
  goal: bigint | undefined;
  hasConnected = false;
  hasSlot = false;
  /**
   * The id of the server process through which this call made the slot. While it is set, a failure drops the slot again.
   * It is unset as soon as a table may depend on the slot.
   */
  slotMaker: number | undefined;
  commits = 0;
  readonly #warnedOnce = new Set<string>();

  constructor(options: ReplicateOptions) {
    this.tables = checkedTables(options);
    if (typeof options.to === 'string') checkUrl(options.to, {});
    this.options = options;
    this.name = options.name;
    this.every = commitLimits(options.commitEvery);
    this.isOnce = Boolean(options.once || options.resync);
  }

  /** `names` are those of `tables`, in order. */
  setTargets(names: readonly TableName[]): void {
    const { maxMemory, maxFileSize, maxPartitions, maxRecordsPerFile } = this.options;
    const { userMetadata, maintain, resync = false } = this.options;
    const jobOptions = { maxMemory, maxFileSize, maxPartitions, maxRecordsPerFile, userMetadata };
    const tablesByUrl = new Map<string, string>();

    this.targets = this.tables.map(({ table, columns, schema = {} }, index) => {
      const ref = this.#refOf(names[index]);
      const { url } = ref;
      const other = tablesByUrl.get(url);
      if (other !== undefined)
        throw invalidOption(`Both ${quote(other)} and ${quote(table)} would be written to ${url}.`, {
          option: 'tables',
        });
      tablesByUrl.set(url, table);

      return {
        name: names[index],
        choice: { columns, types: new Map([...ref.spec.types, ...parseDeclared(schema).types]) },
        replica: new Replica(ref, this.name, jobOptions, { maintain }),
        totals: { table, url, copied: 0, inserted: 0, updated: 0, deleted: 0 },
        isResyncing: resync,
      };
    });
  }

  noteCommit({ totals }: Target, kind: ReplicaCommit['kind'], result: WriteResult): void {
    this.commits++;
    this.slotMaker = undefined;
    if (kind === 'copy') totals.copied += result.rows;
    for (const count of ['inserted', 'updated', 'deleted'] as const) totals[count] += result[count] ?? 0;
    for (const warning of result.warnings) this.warn(warning);
  }

  warn(message: string): void {
    if (this.options.onWarning) this.options.onWarning(message);
    else warn('LAKESINK_REPLICATION', message);
  }

  /** Warns of a lasting state, which every later check would report again. */
  warnOnce(message: string): void {
    if (!this.#warnedOnce.has(message)) this.warn(message);
    this.#warnedOnce.add(message);
  }

  #refOf(table: TableName): TableRef {
    const { to, properties } = this.options;
    const given =
      typeof to === 'string' ? dataset(`${to}/${folderOf(table.schema)}/${folderOf(table.name)}`) : to(table);
    if (!(given instanceof Dataset))
      throw invalidOption("The function to must return a dataset, such as dataset('s3://lake/orders').", {
        option: 'to',
      });

    const ref = Dataset.refOf(given);
    const { format, protocol, settings } = ref.spec;
    if (format && !protocol)
      throw invalidOption(`replicate writes Delta tables, and ${ref.url} has the format ${quote(format)}.`, {
        option: 'to',
      });
    const merged = settings
      ? { ...settings, properties: { ...settingsOf({ properties })?.properties, ...settings.properties } }
      : settingsOf({ properties });
    return { ...ref, spec: { ...ref.spec, protocol: 'delta', format: 'parquet', settings: merged } };
  }
}

/** A name in PostgreSQL may hold any character, so it could otherwise leave the folder, or look like a partition. */
function folderOf(name: string): string {
  return name.replace(/[^\p{L}\p{N}_$-]/gu, percent);
}
