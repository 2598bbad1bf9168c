import { LakesinkError, quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { extensionIn, extensionOf } from '../../formats/extensions.ts';
import { inferMetadata } from '../../scan/infer-metadata.ts';
import type { TableRef } from '../../table/open.ts';
import { openTable } from '../../table/open.ts';
import {
  checkCsvHeaders,
  checkCsvOptions,
  checkDistinctFolders,
  checkNoBlankLines,
  checkNoUnfinishedJob,
} from './checks.ts';
import { duckdbStatement } from './duckdb.ts';
import { sparkStatement } from './spark.ts';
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
  const snapshot = await opened.snapshot();
  const { files, undescribed } = snapshot;
  const metadata = undescribed ? await inferMetadata(ref.spec, snapshot) : snapshot.metadata;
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
    repeatsFolderNames: Boolean(undescribed?.numberedColumns.length),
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
