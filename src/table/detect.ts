// Tells a Delta table from a Hive folder, without loading the code for Delta.

import { type LakesinkError, quote } from '../core/error.ts';
import { childOf, folderOf, type Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import { joinPath, nameOf } from '../core/path.ts';
import type { FormatName } from '../formats/options.ts';
import { isHidden } from './file-names.ts';
import { Journal } from './hive/journal.ts';
import { findDataFile, tableLogError } from './hive/listing.ts';
import { unlessDenied } from './hive/requests.ts';
import { isFolder, refuseTableLogAbove } from './hive/root.ts';

const LOG = '_delta_log';

/**
 * It costs one request. `knownEntry` is a file that the log has held, which is cheaper to look up than a page of a
 * long log. A `stat` of the folder would take two requests on S3 and Azure.
 */
export async function hasDeltaLog({ storage, path }: Location, knownEntry?: string): Promise<boolean> {
  if (knownEntry && (await storage.stat(joinPath(path, LOG, knownEntry)))) return true;
  for await (const page of storage.list(joinPath(path, LOG))) if (page.length > 0) return true;
  return false;
}

/**
 * For `format: 'delta'` on a folder whose log has no entry. A table's first job makes the log's folder before it
 * publishes a file, so data files with no such folder belong to a plain folder.
 */
export async function checkMayBecomeDelta(folder: Location): Promise<void> {
  await refuseTableLogAbove(folder, 'INVALID_OPTION');
  await refuseInsideDelta(folder);
  const hasLogFolder = (): Promise<boolean> => isFolder(childOf(folder, LOG));
  if (await hasLogFolder()) return;

  // The listing fails if it meets a log that a first job has made meanwhile.
  const isPlain = await holdsData(folder).catch(async (error: unknown) => {
    if (await hasLogFolder()) return false;
    throw error;
  });
  if (!isPlain || (await hasLogFolder())) return;
  throw invalidOption(
    `${folder.url} holds data and has no ${LOG}, so it is not a Delta table. Leave format out, or use another ` +
      'folder. convertToDelta makes a Delta table of a Hive folder of Parquet files, in place.',
    { option: 'format' },
  );
}

async function holdsData(folder: Location): Promise<boolean> {
  if ((await findDataFile(folder, () => true)) || (await new Journal(folder).head()).definition) return true;
  return (await folder.storage.stat(folder.path))?.isFolder === false;
}

/** A Delta table may keep its files in folders with random names, which do not look like partitions. */
export async function refuseInsideDelta(folder: Location): Promise<void> {
  if (folder.path === '' || isHidden(nameOf(folder.path))) return;
  const parent = folderOf(folder);
  if (await unlessDenied(hasDeltaLog(parent))) throw tableLogError('INVALID_OPTION', parent.url, LOG);
}

export function notThatFormat({ url }: Location, format: FormatName): LakesinkError {
  return invalidOption(
    `${url} holds ${LOG}, so it is a Delta table, and format is ${quote(format)}. Leave format out, or use another folder.`,
    { option: 'format', suggestions: [{ option: 'format', values: ['delta'] }] },
  );
}
