import { LakesinkError, quote } from '../../core/error.ts';
import { invalidOption } from '../../core/options.ts';
import { nameOf } from '../../core/path.ts';
import { extensionIn, extensionOf } from '../../formats/extensions.ts';
import { describeFolder } from '../../scan/describe.ts';
import type { ReadTarget } from '../../scan/target.ts';
import { isNamedByUs, parsePartName } from '../../table/file-names.ts';
import {
  checkCsvHeaders,
  checkCsvOptions,
  checkDistinctFolders,
  checkNoBlankLines,
  checkNoUnfinishedJob,
} from './checks.ts';
import { duckdbStatement } from './duckdb.ts';
import { sparkStatement } from './spark.ts';
import type { Table } from './table.ts';

/** An engine that `Dataset.sql` writes for. */
export type SqlEngine = 'spark' | 'duckdb';

/** For DuckDB a `SELECT`. For Spark, whose `SELECT` takes no types, a temporary view named after the folder. */
export async function sqlFor(engine: SqlEngine, target: ReadTarget): Promise<string> {
  if (engine !== 'spark' && engine !== 'duckdb') {
    throw invalidOption(`sql: the engine must be 'spark' or 'duckdb', not ${quote(engine)}.`);
  }

  const folder = await target.locate();
  const { snapshot, definition, numbered } = await describeFolder(target);
  if (!definition || definition.columns.length === 0 || !snapshot.exists) {
    throw new LakesinkError(
      'NOT_FOUND',
      `There is no dataset at ${folder.url}. sql needs a folder that has held rows.`,
    );
  }

  const names = snapshot.files.map(({ path }) => nameOf(path));
  const foreign = snapshot.files.filter(({ path }) => !isNamedByUs(nameOf(path)));
  const table: Table = {
    ...definition,
    partitions: definition.partitions.slice(snapshot.above.length),
    // A mount means nothing to another engine.
    url: folder.storage.url(folder.path),
    extensions: [...new Set((names.length > 0 ? names : [extensionOf(definition.format)]).map(extensionIn))],
    hasLfLines: names.every((name) => parsePartName(name)),
    hasForeignFiles: foreign.length > 0,
    repeatsFolderNames: numbered.length > 0,
  };
  checkCsvOptions(table);
  await checkCsvHeaders(table, snapshot.root, foreign);

  if (engine === 'spark') {
    checkDistinctFolders(table);
    await checkNoBlankLines(table, target);
    return sparkStatement(table);
  }
  if (table.hasForeignFiles) await checkNoUnfinishedJob(folder, snapshot);
  return duckdbStatement(table);
}
