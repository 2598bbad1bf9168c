import { LakesinkError } from '../core/error.ts';
import { childOf, type Location } from '../core/location.ts';
import { invalidOption } from '../core/options.ts';
import type { Compression, FormatName } from '../layout/definition.ts';
import type { DataFile } from '../listing/data-files.ts';

const FORMATS = new Map<string, FormatName>([
  ['parquet', 'parquet'],
  ['csv', 'csv'],
  ['tsv', 'csv'],
  ['json', 'json'],
  ['jsonl', 'json'],
  ['ndjson', 'json'],
]);

const EXTENSION = /\.([a-z]+)(?:\.gz)?$/i;

/** The end of a file's name that tells its format, such as `.csv.gz`. */
export function extensionIn(path: string): string {
  return EXTENSION.exec(path)?.[0] ?? '';
}

export function formatByName(path: string): FormatName | undefined {
  return FORMATS.get(EXTENSION.exec(path)?.[1].toLowerCase() ?? '');
}

/** A Parquet file names its codec inside, so for that format this only chooses the codec of files to come. */
export function compressionByName(format: FormatName, path: string): Compression {
  if (format !== 'parquet') return /\.gz$/i.test(path) ? 'gzip' : 'none';
  if (/\.(?:gz|gzip)\.parquet$/i.test(path)) return 'gzip';
  return /\.zstd?\.parquet$/i.test(path) ? 'zstd' : 'snappy';
}

export function unknownFormat(url: string): LakesinkError {
  return invalidOption(
    `The format of ${url} cannot be told from its name. Give format: 'parquet', 'csv' or 'json'.`,
  );
}

/** The one format of files that no journal describes. Where no name tells it, it must be `given`. */
export function commonFormat(root: Location, files: readonly DataFile[], given?: FormatName): FormatName {
  const named = files.map(({ path }) => formatByName(path)).find((format) => format !== undefined);
  if (named) checkFormat(root, files, given ?? named);

  const format = given ?? named;
  if (format) return format;
  throw unknownFormat(childOf(root, files[0].path).url);
}

/** Skipping a stray file could lose rows, and reading it could invent them. */
export function checkFormat(root: Location, files: readonly DataFile[], format: FormatName): void {
  const stray = files.find(({ path }) => formatByName(path) !== format);
  if (!stray) return;
  throw new LakesinkError(
    'INVALID_DATA',
    `${root.url} is read as ${format}, but ${childOf(root, stray.path).url} is not named as a ${format} file. ` +
      "Correct the format option, move the file away, or start its name with '_' to hide it.",
  );
}
