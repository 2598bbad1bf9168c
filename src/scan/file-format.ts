import { LakesinkError } from '../core/error.ts';
import { childOf, type Location } from '../core/location.ts';
import { formatByName, unknownFormat } from '../formats/extensions.ts';
import type { FormatName } from '../formats/options.ts';
import type { DataFile } from '../table/hive/data-files.ts';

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
