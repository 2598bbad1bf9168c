// These refuse to give a statement where no statement could make the engine return the same rows as `read`.

import { mapInParallel } from '../../core/async.ts';
import { LakesinkError, quote, quoteAll } from '../../core/error.ts';
import { childOf, type Location, listAll } from '../../core/location.ts';
import { invalidOption } from '../../core/options.ts';
import { relativeTo } from '../../core/path.ts';
import { readingOption } from '../../formats/options.ts';
import { describeInputs } from '../../scan/infer-files.ts';
import { tableSource } from '../../scan/scan-table.ts';
import { typesByName } from '../../schema/types.ts';
import { isHidden, writerByName } from '../../table/file-names.ts';
import type { TableRef } from '../../table/open.ts';
import { openFile } from '../../table/open-file.ts';
import type { DataFile, Snapshot } from '../../table/table.ts';
import type { SqlTable } from './table.ts';

const CONCURRENCY = 8;

const COPY_IT = 'Write what read() gives to a new dataset, and use that.';

export function checkCsvOptions({ url, format }: SqlTable): void {
  const option = readingOption(format.csv);
  if (!option) return;
  throw invalidOption(`sql cannot express csv.${option}, which ${url} needs. ${COPY_IT}`);
}

export function checkDistinctFolders({ url, repeatsFolderNames }: SqlTable): void {
  if (!repeatsFolderNames) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `The paths in ${url} have one folder name twice, which a Spark view cannot express. ${COPY_IT}`,
  );
}

/** Both engines take CSV columns by position. Our own files keep the stored order. */
export async function checkCsvHeaders(
  table: SqlTable,
  root: Location,
  foreign: readonly DataFile[],
): Promise<void> {
  const { format, columns } = table;
  if (format.name !== 'csv' || format.csv.header === false) return;

  const request = { types: typesByName(columns) };
  await mapInParallel(foreign, CONCURRENCY, async ({ path, size }) => {
    const file = openFile(childOf(root, path), size);
    const contents = await describeInputs([file], 'csv', { ...format.csv, header: true }, request);
    const names = contents.columns.map(({ name }) => name);
    if (names.every((name, index) => name === columns[index]?.name)) return;
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `Other engines take CSV columns by position, but ${file.url} has ${quoteAll(names)} ` +
        `where the dataset has ${quoteAll(columns.map(({ name }) => name))}. ${COPY_IT}`,
    );
  });
}

/** In CSV of one column a null is a blank line, and no option keeps Spark from skipping it. */
export async function checkNoBlankLines({ url, format, columns }: SqlTable, ref: TableRef): Promise<void> {
  if (format.name !== 'csv' || format.csv.nullValue || columns.length > 1) return;

  const [{ name }] = columns;
  if ((await tableSource(ref, { where: { [name]: null }, limit: 1 }).count()) === 0) return;
  throw new LakesinkError(
    'INVALID_DATA',
    `Spark would skip the rows of ${url} where ${quote(name)} is null: in CSV of one column they are blank lines. ` +
      'Write the dataset with a csv.nullValue, or in another format.',
  );
}

/** Only marker files tell which files a Databricks job left unfinished or replaced, and DuckDB does not read them. */
export async function checkNoUnfinishedJob(folder: Location, { root, files }: Snapshot): Promise<void> {
  const committed = new Set(files.map(({ path }) => path));
  const unfinished = (await listAll(folder, { recursive: true }))
    .filter((entry) => !entry.isFolder)
    .map((entry) => relativeTo(root.path, entry.path))
    .find(
      (path) =>
        !committed.has(path) &&
        path.split('/').every((name) => !isHidden(name) && writerByName(name) !== 'lakesink'),
    );
  if (unfinished === undefined) return;
  throw new LakesinkError(
    'INVALID_DATA',
    `DuckDB would read ${childOf(root, unfinished).url}, whose job has not committed or was overwritten. ` +
      'Wait for that job, or run VACUUM.',
  );
}
