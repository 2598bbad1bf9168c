// What users give to `replicate`, and what they get from it. No type here needs those of `pg`.

import type { Dataset } from '../../../api/dataset.ts';
import * as options from '../../../core/options.ts';
import type { WriteResult } from '../../../operations/job.ts';
import { LIMIT_RULES, type LimitOptions } from '../../../operations/options.ts';
import type { CommitEvery } from '../../../streaming/commit-every.ts';
import { COMMIT_RULES, type CommitOptions } from '../../../table/history.ts';
import { SETTING_RULES, type SettingOptions } from '../../../table/metadata/settings.ts';

/** A database, and one replication of it. */
export interface ReplicationOptions {
  /** A `postgres://` URL, or the options of a `pg.Client`. What it leaves out comes from the `PG*` variables. */
  connection?: string | object;
  /** Names the replication slot and the publication: lower-case letters, digits and `_`. */
  name: string;
}

/** A table, and how its columns are copied. */
export interface TableOptions {
  /** As SQL names it, such as `'public.orders'`. */
  table: string;
  /** Only these, which must include the key. The others never reach the lake. */
  columns?: readonly string[];
  /** Types in place of those that the database gives, such as `{ total: 'decimal(18,2)', due: 'string' }`. */
  schema?: Readonly<Record<string, string>>;
}

/** A table's schema and name, as the catalog spells them. */
export interface TableName {
  readonly schema: string;
  readonly name: string;
}

/** A commit to one table. */
export interface ReplicaCommit extends WriteResult {
  /** The PostgreSQL table, as SQL names it. */
  table: string;
  /** Whether it copied the whole table, applied changes, or had no rows and only stored a later position. */
  kind: 'copy' | 'changes' | 'position';
  /** The WAL that the database has written past the table's position, and how long the oldest of its changes took to arrive. */
  lag: { bytes: number; ms: number };
}

/** How far the copy of a table has come. */
export interface CopyProgress {
  table: string;
  rows: number;
  /** By the database's statistics. It is 0 if the table has none yet. */
  estimatedRows: number;
}

/** What one call did to a table. */
export interface ReplicatedTable {
  table: string;
  /** Where its Delta table is. */
  url: string;
  /** The rows of its copies. */
  copied: number;
  inserted: number;
  updated: number;
  deleted: number;
}

/** The options of `replicate`. */
export interface ReplicateOptions
  extends ReplicationOptions,
    LimitOptions,
    CommitOptions,
    Pick<SettingOptions, 'properties'> {
  tables: readonly (string | TableOptions)[];
  /** The folder in which each table lies at `<schema>/<table>`, or a function that gives each one's dataset. */
  to: string | ((table: TableName) => Dataset);
  /** Resolve once the lake has all that was committed before the call. By default it runs until its `signal`. */
  once?: boolean;
  /** Copy every table again, in place of whatever its Delta table holds, and then resolve as `once` does. */
  resync?: boolean;
  /** When to commit, counting the changes of all tables. It commits only between two transactions. */
  commitEvery?: CommitEvery;
  /** By default a table is compacted once it has 50 small files. `true` also runs `maintain` about hourly, and `false` neither. */
  maintain?: boolean;
  /** Called, and awaited, after each commit. */
  onCommit?: (commit: ReplicaCommit) => unknown;
  /** Called while a table is being copied. */
  onProgress?: (progress: CopyProgress) => void;
  /** Gets what needs attention, such as a lost connection. By default that is a warning of the process. */
  onWarning?: (message: string) => void;
  /** Stops it. With `once`, the call then rejects, since it has not caught up. */
  signal?: AbortSignal;
}

const { BOOLEAN, FUNCTION, isObject, OBJECT, required, SIGNAL, secret, TEXT } = options;

export const REPLICATION_RULES: options.Rules<ReplicationOptions> = {
  connection: secret({
    expected:
      'the options of a pg.Client, or a URL such as postgres://user:password@host/database, with any @, /, ? or # in ' +
      'its password percent-encoded',
    accepts: (value) =>
      typeof value === 'string' ? isClearUrl(value) : isObject(value) && !('query' in value),
  }),
  name: required({
    expected: 'up to 63 lower-case letters, digits and _',
    accepts: (value) => typeof value === 'string' && /^[a-z0-9_]{1,63}$/.test(value),
  }),
};

/** `pg` takes any text for a URL. It would use a part of a misplaced password as a host or a database, which errors show. */
function isClearUrl(text: string): boolean {
  return /^postgres(ql)?:\/\/[^/?#]*(\/[^?#@]*(\?[^#]*)?|\?[^#@]*)?$/.test(text);
}

const RULES: options.Rules<ReplicateOptions> = {
  ...REPLICATION_RULES,
  tables: required({
    expected: "a list of tables, such as ['public.orders']",
    accepts: (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.every((entry) => TEXT.accepts(entry) || isObject(entry)),
  }),
  to: secret(
    required({
      expected: "a folder's URL, or a function that gives each table's dataset",
      accepts: (value) => TEXT.accepts(value) || FUNCTION.accepts(value),
    }),
  ),
  once: BOOLEAN,
  resync: BOOLEAN,
  properties: SETTING_RULES.properties,
  commitEvery: OBJECT,
  maintain: BOOLEAN,
  onCommit: FUNCTION,
  onProgress: FUNCTION,
  onWarning: FUNCTION,
  signal: SIGNAL,
  ...LIMIT_RULES,
  ...COMMIT_RULES,
};

const TABLE_RULES: options.Rules<TableOptions> = {
  table: required(TEXT),
  columns: {
    expected: 'a list of column names',
    accepts: (value) => Array.isArray(value) && value.every(TEXT.accepts),
  },
  schema: { ...OBJECT, expected: "an object such as { total: 'decimal(18,2)' }" },
};

/** Checks the options, and gives each entry of `tables` in its long form. */
export function checkedTables(given: ReplicateOptions): TableOptions[] {
  options.checkOptions('replicate()', given, RULES);
  const tables = given.tables.map((entry) => (typeof entry === 'string' ? { table: entry } : entry));
  for (const table of tables) options.checkOptions('tables', table, TABLE_RULES);
  return tables;
}
