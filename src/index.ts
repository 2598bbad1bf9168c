export type { ChangeColumns, ChangesOptions, ReadOptions, Source } from './api/call-types.ts';
export { type Dataset, dataset } from './api/dataset.ts';
export type { DatasetOptions } from './api/dataset-options.ts';
export { createDataFrame, type FrameOptions, type ParseOptions } from './api/frame/create-data-frame.ts';
export type { ColumnInfo, DataFrame } from './api/frame/data-frame.ts';
export type { ShowOptions } from './api/frame/show.ts';
export { fs, type HeadOptions, type MountInfo, type PutOptions, type RecurseOptions } from './api/fs/fs.ts';
export type { FileInfo, ListOptions } from './api/fs/list.ts';
export type { ReadRow } from './api/read-row.ts';
export type { SqlEngine } from './api/sql/index.ts';
export {
  day,
  hour,
  month,
  type TimePartition,
  type TimePartitionOptions,
  year,
} from './api/time-partition.ts';
export { type ErrorCode, type ErrorDetails, LakesinkError } from './core/error.ts';
export type { Duration } from './core/options.ts';
export type { Comparisons, Where, WhereValue } from './filter/where.ts';
export type { Compression, CsvOptions, FormatName, JsonOptions } from './formats/options.ts';
export type { StoreOptions } from './locate/stores.ts';
export type { AlterOptions } from './operations/alter.ts';
export type { CompactOptions } from './operations/compact.ts';
export type { DeleteOptions } from './operations/delete.ts';
export type { Description } from './operations/describe.ts';
export type { BeginJobOptions, JobTicket, TaskResult } from './operations/distributed.ts';
export type { Incremental, IncrementalOptions } from './operations/incremental/options.ts';
export type { WriteResult } from './operations/job.ts';
export type { NewFilesOptions } from './operations/load/new-files.ts';
export type { MaintainResult } from './operations/maintain.ts';
export type {
  DeadLetterOptions,
  OffsetOptions,
  Progress,
  TaskOptions,
  UpsertOptions,
  WriteMode,
  WriteOptions,
} from './operations/options.ts';
export type { UpdateOptions } from './operations/update/update.ts';
export type { Partition } from './scan/partitions.ts';
export type { CommitEvery } from './streaming/commit-every.ts';
export type { Sink, SinkOptions } from './streaming/sink.ts';
export type { Writer } from './streaming/writer.ts';
export type { HistoryEntry, HistoryOptions } from './table/history.ts';
export type { SchemaChanges } from './table/metadata/alteration.ts';
export type { SettingOptions } from './table/metadata/settings.ts';
export type {
  ConvertOptions,
  ConvertResult,
  LeftFile,
  MaintainOptions,
  MovedStream,
  RepairOptions,
  RepairReport,
  RestoreOptions,
  RestoreResult,
  VacuumOptions,
  VacuumResult,
} from './table/upkeep.ts';
export type { DeadLetter } from './writer/dead-letters.ts';
