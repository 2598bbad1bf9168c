export type { HistoryEntry } from './commit/history.ts';
export type { RepairReport } from './commit/repair.ts';
export { type ErrorCode, LakesinkError } from './core/error.ts';
export type { CompactOptions } from './dataset/compact.ts';
export { type Dataset, dataset, type ReadOptions, type RepairOptions } from './dataset/dataset.ts';
export type { Source } from './dataset/job-input.ts';
export type { JobTicket, TaskResult } from './dataset/job-ticket.ts';
export type { WriteResult } from './dataset/result.ts';
export type { BeginJobOptions } from './dataset/shared-job.ts';
export type { CommitEvery, Sink, SinkOptions } from './dataset/sink.ts';
export type { SqlEngine } from './dataset/sql.ts';
export type { DatasetOptions } from './dataset/target.ts';
export {
  day,
  hour,
  month,
  type TimePartition,
  type TimePartitionOptions,
  year,
} from './dataset/time-partition.ts';
export type {
  DeadLetterOptions,
  OffsetOptions,
  Progress,
  TaskOptions,
  WriteMode,
  WriteOptions,
} from './dataset/write-options.ts';
export type { Writer } from './dataset/writer.ts';
export { createDataFrame, type FrameOptions, type ParseOptions } from './frame/create-data-frame.ts';
export type { ColumnInfo, DataFrame } from './frame/data-frame.ts';
export type { ShowOptions } from './frame/show.ts';
export { fs, type MountInfo } from './fs/fs.ts';
export type { FileInfo } from './fs/list.ts';
export type { HeadOptions, ListOptions, PutOptions, RecurseOptions } from './fs/options.ts';
export type { Compression, CsvOptions, FormatName } from './layout/definition.ts';
export type { Comparisons, Where, WhereValue } from './layout/where.ts';
export type { StoreOptions } from './locate/options.ts';
export type { Partition } from './read/partitions.ts';
export type { DeadLetter } from './write/dead-letters.ts';
