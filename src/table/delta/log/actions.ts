// The actions of a Delta log under the protocol's own names: their types, their lines of JSON and their columns in a
// checkpoint. A field that is null in the log is absent here. Fields that we do not know are kept.

import { LakesinkError } from '../../../core/error.ts';
import { parseType } from '../../../schema/parse-type.ts';
import type { DataType } from '../../../schema/types.ts';
import { MAX_LINE_LENGTH } from './damage.ts';

export type TextMap = Readonly<Record<string, string | null>>;

export interface Protocol {
  readonly minReaderVersion: number;
  readonly minWriterVersion: number;
  readonly readerFeatures?: readonly string[];
  readonly writerFeatures?: readonly string[];
}

export interface MetaData {
  readonly id: string;
  readonly name?: string;
  readonly description?: string;
  readonly format: { readonly provider: string; readonly options?: TextMap };
  readonly schemaString: string;
  readonly partitionColumns: readonly string[];
  readonly configuration: TextMap;
  readonly createdTime?: number;
}

/** Where to find the positions of the rows that are in a file but deleted from its table, as a Delta log says it. */
export interface DeletionVector {
  readonly storageType: string;
  readonly pathOrInlineDv: string;
  readonly offset?: number;
  readonly sizeInBytes: number;
  /** How many rows it deletes. */
  readonly cardinality: number;
}

/** What `add` and `remove` have in common. */
export interface FileAction {
  /** A URI, as the log spells it. `storedPath` decodes it. */
  readonly path: string;
  readonly dataChange: boolean;
  /** By physical name. */
  readonly partitionValues?: TextMap;
  readonly size?: number;
  /** JSON. It is also set if a checkpoint holds the statistics only as `stats_parsed`. */
  readonly stats?: string;
  readonly tags?: TextMap;
  readonly deletionVector?: DeletionVector;
  readonly baseRowId?: number;
  readonly defaultRowCommitVersion?: number;
}

export interface Add extends FileAction {
  readonly partitionValues: TextMap;
  readonly size: number;
  readonly modificationTime: number;
  readonly clusteringProvider?: string;
}

export interface Remove extends FileAction {
  readonly deletionTimestamp?: number;
  readonly extendedFileMetadata?: boolean;
}

/** A change file. If a commit has any, they hold all its changes, and a reader of the feed ignores its other files. */
export interface Cdc extends Pick<Add, 'path' | 'partitionValues' | 'size' | 'dataChange'> {}

export interface Txn {
  readonly appId: string;
  readonly version: bigint;
  readonly lastUpdated?: number;
}

export interface DomainMetadata {
  readonly domain: string;
  readonly configuration: string;
  readonly removed: boolean;
}

export interface Sidecar {
  readonly path: string;
  readonly sizeInBytes: number;
}

/** Writers may put any JSON here, so no field has a certain type. */
export type CommitInfo = Readonly<Record<string, unknown>>;

/** One line of a commit, or one row of a checkpoint. At most one of these is set. */
export interface Action {
  readonly protocol?: Protocol;
  readonly metaData?: MetaData;
  readonly add?: Add;
  readonly remove?: Remove;
  readonly cdc?: Cdc;
  readonly txn?: Txn;
  readonly domainMetadata?: DomainMetadata;
  readonly sidecar?: Sidecar;
  readonly commitInfo?: CommitInfo;
}

const MAX_LONG = 2n ** 63n - 1n;

/**
 * A table from lakesink 0.2 may hold an offset past 64 bits, which no checkpoint or other engine can. It is written
 * again as the nearest long, which tells new rows from duplicates in the same way.
 */
export function withLongVersion(txn: Txn): Txn {
  if (BigInt.asIntN(64, txn.version) === txn.version) return txn;
  return { ...txn, version: txn.version > 0n ? MAX_LONG : -MAX_LONG - 1n };
}

/** An action as a line of a commit, with its line break. It refuses a line that we would not read again. */
export function actionLine(action: Action): string {
  const line = action.txn ? txnJson(action.txn) : JSON.stringify(action);
  if (line.length <= MAX_LINE_LENGTH) return `${line}\n`;
  throw new LakesinkError(
    'LIMIT_EXCEEDED',
    `The job's ${Object.keys(action)[0]} would take more than 32 MiB of the Delta log. Nothing was changed. ` +
      'Use fewer or shorter names and conditions.',
  );
}

/** `JSON.stringify` cannot write a bigint. */
function txnJson(txn: Txn): string {
  const { version, ...rest } = withLongVersion(txn);
  return `{"txn":${JSON.stringify(rest).slice(0, -1)},"version":${version}}}`;
}

const TEXT_MAP = 'map<string,string>';
const DELETION_VECTOR =
  'struct<storageType:string,pathOrInlineDv:string,offset:int,sizeInBytes:int,cardinality:long>';
const ROW_TRACKING = { baseRowId: 'long', defaultRowCommitVersion: 'long' };

function struct(fields: Readonly<Record<string, string>>): DataType & { kind: 'struct' } {
  return {
    kind: 'struct',
    fields: Object.entries(fields).map(([name, type]) => ({ name, type: parseType(type) })),
  };
}

/** The columns of a checkpoint, one for each kind of action. Lines of JSON are checked against them too. */
export const ACTION_TYPES = {
  protocol: struct({
    minReaderVersion: 'int',
    minWriterVersion: 'int',
    readerFeatures: 'array<string>',
    writerFeatures: 'array<string>',
  }),
  metaData: struct({
    id: 'string',
    name: 'string',
    description: 'string',
    format: `struct<provider:string,options:${TEXT_MAP}>`,
    schemaString: 'string',
    partitionColumns: 'array<string>',
    configuration: TEXT_MAP,
    createdTime: 'long',
  }),
  txn: struct({ appId: 'string', version: 'long', lastUpdated: 'long' }),
  domainMetadata: struct({ domain: 'string', configuration: 'string', removed: 'boolean' }),
  sidecar: struct({ path: 'string', sizeInBytes: 'long', modificationTime: 'long' }),
  add: struct({
    path: 'string',
    partitionValues: TEXT_MAP,
    size: 'long',
    modificationTime: 'long',
    dataChange: 'boolean',
    stats: 'string',
    tags: TEXT_MAP,
    deletionVector: DELETION_VECTOR,
    ...ROW_TRACKING,
    clusteringProvider: 'string',
  }),
  remove: struct({
    path: 'string',
    deletionTimestamp: 'long',
    dataChange: 'boolean',
    extendedFileMetadata: 'boolean',
    partitionValues: TEXT_MAP,
    size: 'long',
    tags: TEXT_MAP,
    deletionVector: DELETION_VECTOR,
    ...ROW_TRACKING,
  }),
};

export type ActionKind = keyof typeof ACTION_TYPES;

/**
 * Whether an action changes rows, or holds a condition on rows or statistics that may be of deleted ones. A clean-up of
 * the log deletes a commit that has such an action, so an incremental copy must move past it.
 */
export function concernsRows({ add, remove, cdc, commitInfo }: Action): boolean {
  const file = add ?? remove;
  if (cdc || (file && file.dataChange !== false) || add?.deletionVector || remove?.stats) return true;
  return commitInfo?.operation === 'DELETE' || commitInfo?.operation === 'UPDATE';
}
