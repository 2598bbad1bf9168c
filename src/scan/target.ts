import type { Location } from '../core/location.ts';
import type { CsvOptions, FormatName } from '../formats/options.ts';
import type { DataType } from '../schema/types.ts';

/** A dataset, a partition folder or one file, with what the user declared about it. */
export interface ReadTarget {
  locate(): Promise<Location>;
  /** For files that no journal describes, as is `csv`. */
  readonly format?: FormatName;
  readonly csv: CsvOptions;
  readonly types: ReadonlyMap<string, DataType>;
}
