// How the compiler checks a call that writes or reads.
//
// The types of options are plain interfaces, so that programs can extend them, spread them, and choose a mode at run
// time. Each call also infers `Options`, the type of what it was really given, and the types here judge that. They
// refuse only what is certain to fail. What depends on a value that is not known yet is checked when the job runs.
//
// The types in signatures are conditional at the top, because an editor then shows their names and not their bodies.

import type { Rows } from '../batch/row-cursor.ts';
import type { ColumnName, IfTyped, KnownColumn } from '../filter/column-types.ts';
import type { Where } from '../filter/where.ts';
import type { UpsertOptions, WriteMode } from '../operations/options.ts';
import type { UpdateOptions } from '../operations/update/update.ts';
import type { ChangeType } from '../scan/changes/change-scan.ts';
import type { ColumnPath, QueriedRow, ReadRow } from './read-row.ts';

/** What a job can write: an iterable, async iterable or stream of rows or of arrays of rows, or a `DataFrame`. */
export type Source<Row = object> = Rows<Row>;

/** The options of `read`. */
export interface ReadOptions<Row = object, Path extends string = ColumnPath<Row>> {
  /** Conditions on partition columns choose the folders to list; others filter rows. */
  where?: Where<Row>;
  /**
   * The columns to read, in this order. By default all, with partition columns last. `'address.city'` selects a field
   * of a struct, unless a column has that very name. Arrays and maps are selected whole.
   */
  columns?: readonly Path[];
  /** Adds a column of this name, with each row's file relative to the URL. It is last, unless `columns` names it. */
  fileColumn?: string;
  /** Stop after this many rows. */
  limit?: number;
  /** For a Delta table: the version to read, or a time, which stands for the version that was then the newest. */
  asOf?: number | Date;
  /** Read every `long` as a `bigint`, and not only those past 2^53. */
  bigint?: boolean;
}

/** The options of `changes`. */
export interface ChangesOptions<Row = object, Path extends string = ColumnPath<Row> | keyof ChangeColumns> {
  /** Give the changes after this version. A time stands for the version that was then the newest. By default, all. */
  after?: number | Date;
  /** The last version to give the changes of, in the same forms. By default, the newest. */
  until?: number | Date;
  /** As in `read`. It judges an update's old and new row each alone, and may name the three added columns. */
  where?: Where<IfTyped<Row, Row | ChangeColumns, Row>>;
  /** As in `read`. The three added columns come last, unless this names them. */
  columns?: readonly Path[];
  /** Read every `long` as a `bigint`, and not only those past 2^53. */
  bigint?: boolean;
}

/** The columns that `changes` adds to each row. */
export interface ChangeColumns<Version = number> {
  /** Where a commit has no change files, an update is a `'delete'` and an `'insert'`. */
  _change_type: ChangeType;
  _commit_version: Version;
  /** As `history` shows it. */
  _commit_timestamp: Date;
}

/**
 * A call infers `Options` from this, in a branch that is never taken: a parameter of the type `Options` would let a
 * misspelt option through. Being mapped, it lets the compiler see the mode before it has typed the callbacks.
 */
type Inferred<Options> = { [Name in keyof Options]: Options[Name] };

/** The type of one option, or `Default` if it was left out. */
type Option<Options, Name, Default = undefined> = Name extends keyof Options ? Options[Name] : Default;

/** The names that an option gives, as one or as a list. */
type NamesIn<Value> = Extract<Value extends readonly (infer Item)[] ? Item : NoInfer<Value>, string>;

// Each of these tests is `true` if it is certain, and otherwise `never`. So `&` means "and", and `|` means "or".
type Is<Value, Wanted> = unknown extends Value
  ? never
  : [Value, Wanted] extends [Wanted, Value]
    ? true
    : never;
type IsNot<Value, Wanted> = [Value & Wanted] extends [never] ? true : never;
type Has<Options, Name extends string> = [Options] extends [Record<Name, unknown>]
  ? Is<Extract<Option<Options, Name>, undefined | false>, never>
  : never;
type Lacks<Options, Name> = Name extends keyof Options ? never : true;

type When<Test, Reason> = [Test] extends [never] ? never : Reason;

/** If `Test` holds, a reason for each of these options that was given. */
type Refuse<Test, Options, Name extends string, Reason extends string> = When<
  Test,
  Name extends unknown ? When<Has<Options, Name>, `${Name} ${Reason}`> : never
>;

/** The reasons for which `checkCombination` or `newFilesOnly` would refuse these options, or `never`. */
type Reasons<Options, Mode> =
  | When<Is<Mode, 'upsert'> & Lacks<Options, 'key'>, "The mode 'upsert' needs key">
  | Refuse<IsNot<Mode, 'upsert'>, Options, keyof UpsertOptions, "needs the mode 'upsert'">
  | Refuse<
      Has<Options, 'existingRows'>,
      Options,
      'latestBy' | 'deleteWhen' | 'missingRows',
      'cannot go with existingRows'
    >
  | Refuse<
      Has<Options, 'missingRows'>,
      Options,
      'latestBy' | 'deadLetter' | 'offsets' | 'newFilesOnly',
      'cannot go with missingRows'
    >
  | Refuse<
      IsNot<Mode, 'append' | 'upsert'>,
      Options,
      'offsets' | 'newFilesOnly',
      "needs the mode 'append' or 'upsert'"
    >
  | IncrementalReasons<Options, Mode>
  | Refuse<IsNot<Mode, undefined>, Options, 'replaceWhere', 'takes the place of mode'>
  | Refuse<
      IsNot<Mode, Overwrite | 'upsert'> & Lacks<Options, 'replaceWhere'>,
      Options,
      'ifUnchangedSince',
      'is for a job that replaces or changes rows'
    >
  | Refuse<IsNot<Option<Options, 'newFilesOnly'>, true>, Options, 'changedFiles', 'needs newFilesOnly'>
  | When<
      IsNot<Mode, 'upsert'> & Is<Option<Options, 'changedFiles'>, 'reload'>,
      "changedFiles: 'reload' needs the mode 'upsert'"
    >
  | When<
      Has<Options, 'deadLetter'> & Lacks<Option<Options, 'deadLetter'>, 'maxRows'>,
      When<Replaces<Options, Mode>, 'A job that replaces data needs deadLetter.maxRows'>
    >;

/** Those of `checkIncremental`. */
type IncrementalReasons<
  Options,
  Mode,
  Applies = Is<Option<Option<Options, 'incremental'>, 'deletes'>, 'apply'>,
> =
  | Refuse<
      IsNot<Mode, 'append' | 'upsert' | 'overwrite'>,
      Options,
      'incremental',
      "needs the mode 'append', 'upsert' or 'overwrite'"
    >
  | Refuse<
      Has<Options, 'incremental'>,
      Options,
      'offsets' | 'newFilesOnly' | 'missingRows',
      'cannot go with incremental'
    >
  | When<Applies & Is<Mode, 'append'>, "deletes: 'apply' needs the mode 'upsert'">
  | Refuse<Applies, Options, 'latestBy' | 'existingRows' | 'deadLetter', "cannot go with deletes: 'apply'">;

type Overwrite = 'overwrite' | 'overwritePartitions';
type Replaces<Options, Mode> =
  IsNot<Mode, Exclude<WriteMode, Overwrite> | undefined> | Has<Options, 'replaceWhere'>;

/** No options have this type, so the compiler's message shows the reason. */
interface InvalidOptions<Reason> {
  readonly invalidOptions: Reason;
}

type Verdict<Reason> = [Reason] extends [never] ? unknown : InvalidOptions<Reason>;

/** Adds nothing to the type of a job's options if they can go together, and otherwise says why they cannot. */
export type Compatible<Options, DefaultMode = undefined> = [Options] extends [unknown]
  ? Verdict<Reasons<Options, Option<Options, 'mode', DefaultMode>>>
  : Inferred<Options>;

/** `Compatible` for a job that many machines write. */
export type Distributable<Options> = [Is<Option<Options, 'mode'>, 'upsert'>] extends [never]
  ? Compatible<Options>
  : InvalidOptions<'A job that many machines write cannot upsert'>;

/** The names that `key` and `latestBy` take. A literal must be a column, and a plain `string` is checked later. */
export type KeyColumn<Row, Options> =
  'any name' extends NamesIn<Option<Options, 'key' | 'latestBy'>> ? string : KnownColumn<Row>;

/** A dataset's own row type, so that a misspelt column does not compile; or if it names none, the source's. */
export type WrittenRow<Row, Given> = [keyof Row] extends [never] ? Given : Row;

/** The row that a job takes. Only an upsert's may lack columns. */
export type JobRow<Row, Options> = [IsUpsert<Options>] extends [never]
  ? Row
  : Row | IfTyped<Row, UpsertRow<Row, Option<Options, 'deleteWhen', unknown>>, Row>;

/** `Options` is `never` while the compiler types a call that is the source, such as `read()`. */
type IsUpsert<Options> = [Options] extends [never]
  ? never
  : Is<Option<Options, 'mode'>, 'upsert'> | Has<Options, 'deleteWhen'> | Has<Options, 'missingColumns'>;

/** Any column may be missing, and there may be others that only `deleteWhen` names. */
type UpsertRow<Row, Conditions> = { [Name in keyof Row]?: Row[Name] | undefined } & {
  [Name in Exclude<keyof Conditions, ColumnName<Row>>]?: unknown;
};

/** What `update` takes as `set`: new values, or a function that gives them for a row and returns `Given`. */
export type ValuesOrFunction<Row, AsRead, Options, Given> = IsErased<Options> | IsErased<Given> extends true
  ? never
  :
      | NewValues<Row, AsRead>
      | ((
          row: ReadRow<Row, AsRead, IsTrue<Option<Options, 'bigint'>>>,
        ) => Given & Awaitable<NewValues<Row, AsRead> & NoOthers<Awaited<Given>, Row | AsRead>>);

/** Each value may be as it is written, or as it is read. */
type NewValues<Row, AsRead> = IfTyped<Row, SomeColumns<Row | ReadRow<Row, AsRead, boolean>>, object>;
type SomeColumns<Rows> = { [Name in ColumnName<Rows>]?: ValueIn<Rows, Name> };
type ValueIn<Row, Name> = Row extends unknown ? Option<Row, Name, never> : never;

/** Refuses a misspelt column, since the compiler does not look for unknown properties in what a function returns. */
type NoOthers<Given, Row> = { [Name in Exclude<keyof Given, KnownColumn<Row>>]: never };
type Awaitable<Value> = Value | PromiseLike<Value>;

/** The options of `update`, from which a call infers `Options`. */
export type UpdateOptionsFor<Options> = [Options] extends [unknown] ? UpdateOptions : Inferred<Options>;

/**
 * The source that `write` takes, once it has inferred that the rows are `Given`. Signatures put `Source<Row>` beside it,
 * or the compiler would widen the literals that an inline generator yields.
 */
export type SourceFor<Row, AsRead, Given, Options = unknown> = unknown extends Given
  ? Source<Given>
  : Source<
      [keyof Row] extends [never]
        ? Given
        : OrAsRead<JobRow<Row, Options>, JobRow<ReadRow<Row, AsRead>, Options>, Given>
    >;

/** Adds the rows that `read` gives only if that makes `Given` fit. Beside two types, an error may name the wrong column. */
type OrAsRead<Row, Read, Given> = [Given] extends [Row]
  ? Row
  : [Given] extends [Row | Read]
    ? Row | Read
    : Row;

/**
 * The parameters of an overload that is only for a dataset whose `Row` names its columns. Such an overload has several
 * type parameters and no defaults, so that a call with one type argument, such as `read<Out>()`, skips it too.
 */
export type TypedOnly<Row, Options> = IfTyped<Row, [options?: Options], never>;

/**
 * `ReadOptions` in which literal names must be columns. `where` and `columns` may also name the `fileColumn`.
 * The second branch is never taken, and only lets a call infer the three options that decide the type of its rows.
 */
export type ReadOptionsFor<Row, Columns, FileColumn, Big> = [Columns] extends [unknown]
  ? ReadOptions<
      Row | When<NamesIn<FileColumn>, Record<NamesIn<FileColumn>, string>>,
      'any name' extends NamesIn<Columns> ? string : ColumnPath<Row> | NamesIn<FileColumn>
    >
  : { columns?: Columns; fileColumn?: FileColumn; bigint?: Big };

/** The row that `read` gives with these values of the options `columns`, `fileColumn` and `bigint`. */
export type ResultRow<Row, AsRead, Columns, FileColumn, Big> =
  IsErased<Big> extends true
    ? // biome-ignore lint/suspicious/noExplicitAny: options of the type `any` also come here, and must still compile.
      any
    : QueriedRow<ReadRow<Row, AsRead, IsTrue<Big>>, NamesIn<Columns>, NamesIn<FileColumn>>;

/** `ChangesOptions` in which literal names must be columns. */
export type ChangesOptionsFor<Row, Columns, Big> = [Columns] extends [unknown]
  ? ChangesOptions<Row, 'any name' extends NamesIn<Columns> ? string : ColumnPath<Row> | keyof ChangeColumns>
  : { columns?: Columns; bigint?: Big };

/** The row that `changes` gives with these values of the options `columns` and `bigint`. */
export type ChangedRow<Row, AsRead, Columns, Big> = [Columns] extends [unknown]
  ? Omit<ResultRow<Row, AsRead, Columns, unknown, Big>, keyof ChangeColumns> &
      ChangeColumns<IsTrue<Big> extends false ? number : bigint>
  : never;

/**
 * To compare two datasets, the compiler erases their methods' type parameters to `any`. A type that then no longer
 * depends on `Row` keeps typed and untyped datasets assignable to each other.
 */
type IsErased<Parameter> = 0 extends 1 & Parameter ? true : false;

type IsTrue<Value> = Value extends true ? true : false;
