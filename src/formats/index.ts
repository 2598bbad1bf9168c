import type { Format } from './format.ts';
import type { FormatName } from './options.ts';

const LOADERS: Record<FormatName, () => Promise<Format>> = {
  parquet: async () => (await import('./parquet/format.ts')).parquet,
  csv: async () => (await import('./csv/format.ts')).csv,
  json: async () => (await import('./json/format.ts')).json,
};

const loaded: Partial<Record<FormatName, Promise<Format>>> = {};

/** Formats load on first use, so that a program pays only for those that it needs. */
export function loadFormat(name: FormatName): Promise<Format> {
  loaded[name] ??= LOADERS[name]();
  return loaded[name];
}
