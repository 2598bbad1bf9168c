import { mapInParallel } from '../../core/async.ts';
import { LakesinkError, quote, quoteAll } from '../../core/error.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf, relativeTo } from '../../core/path.ts';
import { parquetColumns } from '../../files/inference.ts';
import { isVisibleFile, writerByName } from '../../files/names.ts';
import { refuseInsideDelta } from '../../files/nesting.ts';
import { inTableFile, notFound, openFile } from '../../files/open-file.ts';
import { numberedColumns } from '../../files/path-columns.ts';
import type { DataFile } from '../../files/scan-plan.ts';
import { extensionIn, extensionOf } from '../../formats/extensions.ts';
import { readingOption } from '../../formats/options.ts';
import { describeFiles } from '../../ingest/index.ts';
import { inferMetadata } from '../../operations/adopt.ts';
import { tableSource } from '../../scan/scan-table.ts';
import { withFieldsOf } from '../../schema/merge.ts';
import { type Schema, typesByName } from '../../schema/types.ts';
import { allColumns, type TableMetadata } from '../../table/metadata/metadata.ts';
import { openTable, type TableRef } from '../../table/open.ts';
import { holdsPlainFiles, type Snapshot } from '../../table/snapshot.ts';
import type { Table } from '../../table/table.ts';
import { duckdbDeltaStatement, duckdbStatement } from './duckdb.ts';
import { sparkDeltaStatement, sparkStatement } from './spark.ts';
import type { SqlTable } from './table.ts';

/** An engine that `Dataset.sql` writes for. */
export type SqlEngine = 'spark' | 'duckdb';

/** For DuckDB a `SELECT`. For Spark, whose `SELECT` takes no types, a temporary view named after the folder. */
export async function sqlFor(engine: SqlEngine, ref: TableRef): Promise<string> {
  if (engine !== 'spark' && engine !== 'duckdb') {
    throw invalidOption(`sql: the engine must be 'spark' or 'duckdb', not ${quote(engine)}.`);
  }

  const opened = await openTable(ref);
  const folder = opened.location;
  if (opened.protocol === 'delta') return deltaStatement(engine, opened);

  const snapshot = await opened.snapshot();
  const { files } = snapshot;
  if (holdsPlainFiles(snapshot)) await refuseInsideDelta([folder]);
  const metadata = holdsPlainFiles(snapshot) ? await inferMetadata(ref.spec, snapshot) : snapshot.metadata;
  if (!metadata || metadata.columns.length === 0 || !snapshot.exists) {
    throw new LakesinkError(
      'NOT_FOUND',
      `There is no dataset at ${folder.url}. sql needs a folder that has held rows.`,
    );
  }

  const names = files.length > 0 ? files.map(({ path }) => path) : [extensionOf(metadata.format)];
  const foreign = files.filter(({ writer }) => writer !== 'lakesink');
  const table: SqlTable = {
    ...metadata,
    partitions: metadata.partitions.slice(metadata.partitions.length - snapshot.partitions.length),
    // A mount means nothing to another engine.
    url: folder.storage.url(folder.path),
    extensions: [...new Set(names.map(extensionIn))],
    hasLfLines: foreign.every(({ writer }) => writer === 'spark'),
    hasForeignFiles: foreign.length > 0,
    addedColumns: engine === 'duckdb' ? await addedColumns(metadata, snapshot) : [],
    repeatsFolderNames: files.length > 0 && numberedColumns(files[0].path).length > 0,
  };
  checkCsvOptions(table);
  await checkCsvHeaders(table, snapshot.root, foreign);

  if (engine === 'spark') {
    checkDistinctFolders(table);
    await checkNoBlankLines(table, ref);
    return sparkStatement(table);
  }
  if (table.hasForeignFiles) await checkNoUnfinishedJob(folder, snapshot);
  return duckdbStatement(table);
}

/** The columns that the last file lacks, whole or in part. It does no harm to name one that other files have. */
async function addedColumns({ format, columns }: TableMetadata, snapshot: Snapshot): Promise<Schema> {
  const { files } = snapshot;
  if (format.name !== 'parquet' || files.length === 0) return [];
  const inFile = typesByName(await parquetColumns(snapshot, files.slice(-1)));
  return columns.filter(({ name, type }) => {
    const found = inFile.get(name);
    return !found || withFieldsOf(found, type) !== found;
  });
}

/** Both engines take all that they need from the log. */
async function deltaStatement(engine: SqlEngine, table: Table): Promise<string> {
  const { metadata } = await table.state();
  if (!metadata) throw notFound(table.location);
  const url = table.location.storage.url(table.location.path);
  return engine === 'spark' ? sparkDeltaStatement(url) : duckdbDeltaStatement(url, allColumns(metadata));
}

const CONCURRENCY = 8;

const COPY_IT = 'Write what read() gives to a new dataset, and use that.';

// The checks below refuse to give a statement where no statement could make the engine return the same rows as `read`.

function checkCsvOptions({ url, format }: SqlTable): void {
  const option = readingOption(format.csv);
  if (!option) return;
  throw invalidOption(`sql cannot express csv.${option}, which ${url} needs. ${COPY_IT}`);
}

function checkDistinctFolders({ url, repeatsFolderNames }: SqlTable): void {
  if (!repeatsFolderNames) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `The paths in ${url} have one folder name twice, which a Spark view cannot express. ${COPY_IT}`,
  );
}

/** Both engines take CSV columns by position. Our own files keep the stored order. */
async function checkCsvHeaders(table: SqlTable, root: Location, foreign: readonly DataFile[]): Promise<void> {
  const { format, columns } = table;
  if (format.name !== 'csv' || format.csv.header === false) return;

  const request = { types: typesByName(columns) };
  await mapInParallel(foreign, CONCURRENCY, async ({ path, size }) => {
    const file = openFile(childOf(root, path), size);
    const contents = await describeFiles([file], 'csv', { ...format.csv, header: true }, request).catch(
      (error: unknown) => Promise.reject(inTableFile(root, error)),
    );
    const names = contents.schema.map(({ name }) => name);
    if (names.every((name, index) => name === columns[index]?.name)) return;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Other engines take CSV columns by position, but ${file.url} has ${quoteAll(names)} ` +
        `where the dataset has ${quoteAll(columns.map(({ name }) => name))}. ${COPY_IT}`,
    );
  });
}

/** In CSV of one column a null is a blank line, and no option keeps Spark from skipping it. */
async function checkNoBlankLines({ url, format, columns }: SqlTable, ref: TableRef): Promise<void> {
  if (format.name !== 'csv' || format.csv.nullValue || columns.length > 1) return;

  const [{ name }] = columns;
  if ((await tableSource(ref, { where: { [name]: null }, limit: 1 }).count()) === 0) return;
  throw new LakesinkError(
    'UNSUPPORTED',
    `Spark would skip the rows of ${url} where ${quote(name)} is null: in CSV of one column they are blank lines. ` +
      'Write the dataset with a csv.nullValue, or in another format.',
  );
}

/**
 * Databricks records in `_started_` and `_committed_` files which data files are unfinished or replaced. DuckDB does not
 * read those records, and would take such data files for rows.
 */
async function checkNoUnfinishedJob(folder: Location, { root, files }: Snapshot): Promise<void> {
  const committed = new Set(files.map(({ path }) => path));
  const unfinished = (await listAll(folder, { recursive: true }))
    .filter((entry) => !entry.isFolder)
    .map((entry) => relativeTo(root.path, entry.path))
    .find((path) => !committed.has(path) && isVisibleFile(path) && writerByName(nameOf(path)) !== 'lakesink');
  if (unfinished === undefined) return;
  throw new LakesinkError(
    'UNSUPPORTED',
    `DuckDB would read ${childOf(root, unfinished).url}, whose job has not committed or was overwritten. ` +
      'Wait for that job, or run VACUUM.',
  );
}
