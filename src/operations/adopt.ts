// Adopting a folder that only other tools wrote: its plain files give the metadata, which a job commits with its own files.

import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { toRows } from '../batch/to-rows.ts';
import { hasCode, LakesinkError, quote } from '../core/error.ts';
import type { Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { asPlainFolder, inferDecoding, isUsersCsv, parquetColumns } from '../files/inference.ts';
import { inTableFile } from '../files/open-file.ts';
import { numberedColumns } from '../files/path-columns.ts';
import type { FileDecoding } from '../files/scan-plan.ts';
import { formatByName } from '../formats/extensions.ts';
import { typeOfUnit } from '../partition/time-rule.ts';
import { FileScan } from '../scan/scan-files.ts';
import { keepsType } from '../schema/merge.ts';
import { recordText } from '../schema/outline.ts';
import { type Field, type Schema, typeName } from '../schema/types.ts';
import { restartIfChanged } from '../table/commit/retry.ts';
import { EMPTY_SPEC, type TableMetadata, type TableSpec } from '../table/metadata/metadata.ts';
import { openTable } from '../table/open.ts';
import { holdsPlainFiles, type Snapshot } from '../table/snapshot.ts';
import type { Job } from './job.ts';

/** The metadata of a snapshot's files. `adopted` is what an earlier `adoptFolder` gave, which spares inferring it again. */
export async function metadataOf(
  job: Job,
  snapshot: Snapshot,
  adopted?: TableMetadata,
): Promise<TableMetadata | undefined> {
  if (!holdsPlainFiles(snapshot)) return snapshot.metadata;
  return adopted?.columns.length ? adopted : adoptFolder(job);
}

export function adoptFolder(job: Job): Promise<TableMetadata | undefined> {
  const { mode, signal } = job.intent;
  return restartIfChanged(signal, () =>
    mode === 'overwrite' ? inferLayoutForOverwrite(job) : inferMetadataForAppend(job),
  ).catch((error: unknown) => {
    throw inTableFile(job.transaction.root, error);
  });
}

/** An overwrite keeps no rows, and needs the old files only for the options that it leaves out. */
async function inferLayoutForOverwrite({ ref, intent: { signal } }: Job): Promise<TableMetadata | undefined> {
  if (ref.spec.format !== undefined && ref.spec.partitionBy !== undefined) return undefined;

  // The overwrite may change the format and the types, so its options are ignored in describing the old files.
  const snapshot = await (await openTable({ ...ref, spec: EMPTY_SPEC })).snapshot({ signal });
  if (!holdsPlainFiles(snapshot)) return snapshot.metadata;
  refuseNumberedColumns(snapshot);
  const plain = await asPlainFolder(EMPTY_SPEC, snapshot);
  if (!isUsersCsv(EMPTY_SPEC, plain)) return inferMetadata(EMPTY_SPEC, snapshot, signal);

  const { format } = await inferDecoding(EMPTY_SPEC, plain, { signal });
  return { format, columns: [], partitions: snapshot.partitions };
}

/** File names show that a folder has buckets, but not by which columns, so those must come from `bucketBy`. */
async function inferMetadataForAppend({ ref, transaction, intent }: Job): Promise<TableMetadata | undefined> {
  const { spec } = ref;
  const { signal } = intent;
  // The job's URL may name one partition folder, and the metadata is that of the whole table.
  const table = await openTable({ ...ref, locate: async () => transaction.root });
  const snapshot = await table.snapshot({ signal });
  // A first job may have committed since this one began.
  if (!holdsPlainFiles(snapshot)) return snapshot.metadata;

  const inferred = await describeFolder(spec, snapshot, signal);
  const isParquet = inferred.format.name === 'parquet';
  const columns = isParquet ? await withExactTypes(snapshot, inferred.columns, signal) : inferred.columns;

  const isBucketed = snapshot.files.every(({ bucket }) => bucket !== undefined);
  if (isBucketed && !spec.bucketBy) {
    throw invalidOption(
      `The files in ${snapshot.root.url} are in buckets. Set bucketBy to the count and columns that they were written with.`,
      { option: 'bucketBy' },
    );
  }

  return { ...inferred, columns, buckets: isBucketed ? spec.bucketBy : undefined };
}

/** The metadata with which a folder can become a table. Its paths do not show time rules, so those come from `partitionBy`. */
export async function describeFolder(
  spec: TableSpec,
  snapshot: Snapshot,
  signal?: AbortSignal,
): Promise<TableMetadata> {
  refuseNumberedColumns(snapshot);
  const inferred = await inferMetadata(spec, snapshot, signal);
  const partitions = inferred.partitions.map((column) => {
    const rule = spec.partitionBy?.find(({ name }) => name === column.name)?.rule;
    return rule ? { name: column.name, type: typeOfUnit(rule.unit), rule } : column;
  });
  return { ...inferred, partitions };
}

function refuseNumberedColumns({ root, files }: Snapshot): void {
  const [column] = numberedColumns(files[0].path);
  if (column === undefined) return;
  throw readOnlyFolderError(
    root,
    `its paths have one folder name twice, which is read as ${quote(column)} the second time`,
  );
}

/**
 * The columns of another tool's Parquet files, as more files must be written. Engines read a folder by the types of
 * one file, or cast between them, so a column that we cannot write in the type that it has is refused.
 */
async function withExactTypes(snapshot: Snapshot, columns: Schema, signal?: AbortSignal): Promise<Schema> {
  const described = await parquetColumns(snapshot, snapshot.files, signal);
  const inFiles = new Map(described.map((field) => [field.name, field]));

  return columns.map((column) => {
    const found = inFiles.get(column.name) ?? column;
    checkWritable(snapshot.root.url, found, column);
    return found.isInt96 ? { ...column, isInt96: true } : column;
  });
}

function checkWritable(url: string, found: Field, wanted: Field): void {
  const place = `Column ${quote(found.name)} of ${url}`;
  if (found.foreignType) {
    throw new LakesinkError(
      'SCHEMA_MISMATCH',
      `${place} holds ${found.foreignType}, which lakesink cannot write. Files with ${typeName(wanted.type)} in ` +
        'its place would change how other engines read the folder, so nothing was written. ' +
        'Write what read() gives to a new dataset, and use that.',
      { column: found.name },
    );
  }
  if (keepsType(found.type, wanted.type)) return;
  throw new LakesinkError(
    'SCHEMA_MISMATCH',
    `${place} is ${typeName(found.type)}, and schema declares ${typeName(wanted.type)}. Other engines need one ` +
      'type in all files, so nothing was written. Take the column out of schema, or write what read() gives to a new dataset.',
    { column: found.name, option: 'schema' },
  );
}

/** The metadata that the files of an unfiltered snapshot follow. Spark keeps bucket columns elsewhere, so it has none. */
export async function inferMetadata(
  spec: TableSpec,
  snapshot: Snapshot,
  signal?: AbortSignal,
): Promise<TableMetadata> {
  const { root, partitions, files } = snapshot;
  if (spec.json?.rows !== undefined) throw readOnlyFolderError(root, 'its rows are inside JSON documents');
  const { format, columns } = await inferStrictDecoding(spec, snapshot, signal);
  if (!formatByName(files[0].path))
    throw readOnlyFolderError(root, `the names of its files do not end in .${format.name}`);

  // Other engines take CSV columns by position, so files with and without a repeated one cannot be mixed.
  const repeated = columns.filter((column) => partitions.some(({ name }) => name === column.name));
  if (repeated.length > 0 && format.name === 'csv') {
    throw readOnlyFolderError(
      root,
      `column ${quote(repeated[0].name)} is both in its folder names and in its files`,
    );
  }

  const own = columns.filter((column) => !repeated.includes(column));
  return { format, columns: own.map(nameAndType), partitions: partitions.map(nameAndType) };
}

/** A dataset's files are read strictly, so hand-made CSV files can become a dataset only if that changes no value. */
async function inferStrictDecoding(
  spec: TableSpec,
  snapshot: Snapshot,
  signal?: AbortSignal,
): Promise<FileDecoding> {
  const request = { types: spec.types, signal };
  const plain = await asPlainFolder(spec, snapshot);
  const usual = await inferDecoding(spec, plain, request);
  if (!isUsersCsv(spec, plain)) return usual;

  const usualRows = await digestOfRows(snapshot, usual, signal);
  try {
    const strict = await inferDecoding(spec, plain, request, { strictly: true });
    const hasSameColumns = isDeepStrictEqual(usual.columns.map(nameAndType), strict.columns.map(nameAndType));
    if (hasSameColumns && usualRows === (await digestOfRows(snapshot, strict, signal))) return strict;
  } catch (error) {
    if (!hasCode(error, 'INVALID_DATA') && !hasCode(error, 'SCHEMA_MISMATCH')) throw error;
  }
  throw readOnlyFolderError(
    snapshot.root,
    'its files are not plain CSV: they have titles, padding, local spellings or words for null',
  );
}

async function digestOfRows(
  snapshot: Snapshot,
  decoding: FileDecoding,
  signal?: AbortSignal,
): Promise<string> {
  const hash = createHash('sha256');
  const scan = new FileScan(snapshot, decoding, [], { columns: decoding.columns, signal });
  for await (const batch of scan.read(snapshot.files)) {
    for (const row of toRows(batch, true)) hash.update(recordText(row));
  }
  return hash.digest('hex');
}

function nameAndType({ name, type }: Field): Field {
  return { name, type };
}

function readOnlyFolderError({ url }: Location, reason: string): LakesinkError {
  return new LakesinkError(
    'SCHEMA_MISMATCH',
    `${url} can only be read, because ${reason}. Write what read() gives to a new dataset, and use that.`,
  );
}
