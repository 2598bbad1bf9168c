export { type Queryable, query } from './query.ts';
export type {
  CopyProgress,
  ReplicaCommit,
  ReplicatedTable,
  ReplicateOptions,
  ReplicationOptions,
  TableName,
  TableOptions,
} from './replication/options.ts';
export { dropReplication, replicate } from './replication/replicate.ts';
