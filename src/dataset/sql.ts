import { LakesinkError } from '../core/error.ts';
import { nameOf } from '../core/path.ts';
import { quote } from '../core/quote.ts';
import { readingOption } from '../layout/csv-rules.ts';
import { extensionOf, parsePartName } from '../layout/file-name.ts';
import { describeDataset } from '../read/describe.ts';
import { extensionIn } from '../read/file-format.ts';
import type { ReadTarget } from '../read/target.ts';
import { duckdbStatement } from './sql/duckdb.ts';
import { sparkStatement } from './sql/spark.ts';
import type { Table } from './sql/table.ts';

/** An engine that `Dataset.sql` writes for. */
export type SqlEngine = 'spark' | 'duckdb';

/** For DuckDB a `SELECT`. For Spark, whose `SELECT` takes no types, a temporary view named after the folder. */
export async function sqlFor(engine: SqlEngine, target: ReadTarget): Promise<string> {
  if (engine !== 'spark' && engine !== 'duckdb') {
    throw new LakesinkError(
      'INVALID_OPTION',
      `sql: the engine must be 'spark' or 'duckdb', not ${quote(engine)}.`,
    );
  }

  const folder = await target.locate();
  const { snapshot, definition } = await describeDataset(target);
  if (!definition || definition.columns.length === 0 || !snapshot.exists) {
    throw new LakesinkError(
      'NOT_FOUND',
      `There is no dataset at ${folder.url}. sql needs a folder that has held rows.`,
    );
  }

  const option = readingOption(definition.format.csv);
  if (option) {
    throw new LakesinkError(
      'INVALID_OPTION',
      `sql cannot express csv.${option}, which ${folder.url} needs. Write what read() gives to a new dataset, and use that.`,
    );
  }

  const names = snapshot.files.map(({ path }) => nameOf(path));
  const table: Table = {
    ...definition,
    partitions: definition.partitions.slice(snapshot.above.length),
    // A mount means nothing to another engine.
    url: folder.storage.url(folder.path),
    extensions: [...new Set((names.length > 0 ? names : [extensionOf(definition.format)]).map(extensionIn))],
    hasLfLines: names.every((name) => parsePartName(name)),
  };
  return engine === 'spark' ? sparkStatement(table) : duckdbStatement(table);
}
