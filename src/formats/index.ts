import type { FormatName } from '../layout/definition.ts';
import type { Format } from './format.ts';

/** Formats load on first use, so that a program pays only for those that it needs. */
export async function loadFormat(name: FormatName): Promise<Format> {
  switch (name) {
    case 'parquet':
      return (await import('./parquet/format.ts')).parquet;
    case 'csv':
      return (await import('./csv/format.ts')).csv;
    case 'json':
      return (await import('./json/format.ts')).json;
  }
}
